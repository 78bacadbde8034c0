"""Inside the sandbox: what LeetCode gives a Python solution, and how it calls one."""

import ast
import importlib.util
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from typing import Any

from reflexion_gym.parsing.python_source import has_method

_MODULES = (
    "typing string re datetime collections heapq bisect copy math random statistics itertools functools operator io "
    "sys json builtins"  # `builtins` comes last, to take back `pow` and `open`.
)
_DEPTH = 550_000
_SCALARS = {int, bool, str}


class _Packages:
    """Finds packages without a look at the folder that holds them, which a solution may not read."""

    def __init__(self, origins: dict[str, str]) -> None:
        self._origins = origins

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self._origins[name]) if name in self._origins else None


def provide(packages: dict[str, str]) -> None:
    sys.meta_path.append(_Packages(packages))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # A thread for each core would use up the address space.


def prepare(names: dict[str, Any], packages: dict[str, str]) -> None:
    provide(packages)
    modules = ["sortedcontainers", *_MODULES.split()]
    exec("".join(f"from {name} import *\n" for name in modules) + f"import {', '.join(modules)}", names)
    sys.setrecursionlimit(_DEPTH)


def entry(names: dict[str, Any], tree: ast.Module, entry_point: str) -> Callable[..., object]:
    """The solution in `tree` as a function. Each call of a method gets a new `Solution`."""
    is_method = has_method(tree, entry_point)

    def call(*arguments: object, **keywords: object) -> object:
        function = getattr(names["Solution"](), entry_point) if is_method else names[entry_point]
        return _as_lists(function(*arguments, **keywords))

    return call


def _as_lists(value: Any) -> object:
    """An array may come as any sequence, and numbers as NumPy's."""
    if type(value).__module__ == "numpy":
        return value.tolist()
    if not isinstance(value, list | tuple | deque | range | Iterator):
        return value
    return [each if type(each) in _SCALARS else _as_lists(each) for each in value]


def submission(trees: list[ast.Module], entry_point: str) -> str:
    parts = [ast.unparse(tree) for tree in trees]
    if not has_method(trees[-1], entry_point):
        parts.append(
            f"class Solution:\n    def {entry_point}(self, *arguments):\n        return {entry_point}(*arguments)"
        )
    return "\n\n".join(parts) + "\n"
