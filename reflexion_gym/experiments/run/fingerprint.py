"""A hash of the user's own code and settings, so that a run does not go on under another agent unnoticed."""

import functools
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from reflexion_gym.core.credentials import HIDDEN, is_secret
from reflexion_gym.experiments.store.records import digest
from reflexion_gym.models import Model

PYTHON = f"{sys.implementation.name} {sys.version_info.major}.{sys.version_info.minor}"
"""Hashes from different Pythons cannot be compared."""

_SCALAR = str | int | float | None
_CODE = (types.FunctionType, types.MethodType, type, functools.partial)
_CLIENTS = ("openai", "anthropic", "litellm", "langchain", "ollama", "cohere", "mistralai", "requests", "httpx")


def fingerprint(*parts: object) -> str:
    """Covers bytecode, arguments, scalar attributes, and the functions, classes and constants of their own modules."""
    found = (each for part in parts for each in _walk(part, None, set()))
    return digest([each.value for each in found if each.is_setting])


def env_fingerprint(env: Any) -> str:
    """Of an env that has just been made. Its tasks have hashes of their own, and its private attributes are state."""
    layers = [env]
    while hasattr(layers[-1], "env"):
        layers.append(layers[-1].env)
    parts: list[object] = []
    for layer in layers:
        settings = {
            name: value
            for name, value in vars(layer).items()
            if isinstance(value, _CODE) or (isinstance(value, _SCALAR) and not name.startswith("_"))
        }
        parts += [type(layer), settings]
    arguments = getattr(env.unwrapped.spec, "kwargs", {})
    return fingerprint(
        *parts, {name: arguments[name] for name in arguments if name not in ("data", "split", "task_ids")}
    )


def has_own_model(part: object, given: Model) -> bool:
    """Whether it holds or names a model other than `given`, or a library that is likely to call one."""
    for value in (each.value for each in _walk(part, None, set()) if not each.is_setting):
        library = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", "")
        if (isinstance(value, Model) and value is not given) or str(library).startswith(_CLIENTS):
            return True
    return False


class _Found(NamedTuple):
    value: object
    is_setting: bool = True


def _walk(value: object, module: str | None, seen: set[int]) -> Iterator[_Found]:
    """`module` is that of the code which uses `value`, or `None` if the user handed it in."""
    if isinstance(value, _SCALAR):
        yield _Found(value)
    elif id(value) in seen:
        return
    elif isinstance(value, functools.partial):
        keywords = {name: each for name, each in value.keywords.items() if name != "prompts"}  # Stored as text.
        for each in (value.func, value.args, keywords):
            yield from _walk(each, module, seen)
    elif isinstance(value, types.MethodType | staticmethod | classmethod):
        yield from _walk(value.__func__, module, seen)
        yield from _walk(getattr(value, "__self__", ()), module, seen)
    elif isinstance(value, dict | list | tuple):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(name, module, seen)
            yield from _walk(HIDDEN if is_secret(name) else each, module, seen | {id(value)})
    else:
        yield _Found(value, is_setting=False)
        if isinstance(value, types.FunctionType | type):
            # Ours changes with its version, which a run records.
            if value.__module__ == (module or value.__module__) and not value.__module__.startswith("reflexion_gym."):
                seen.add(id(value))
                yield from _definition(value, seen)
        elif module is None and not isinstance(value, types.ModuleType | Model):
            seen.add(id(value))
            yield from _walk(type(value), None, seen)
            for name, each in getattr(value, "__dict__", {}).items():
                yield from _named(name, each, None if isinstance(each, _CODE) else type(value).__module__, seen)


def _named(name: str, value: object, module: str | None, seen: set[int]) -> Iterator[_Found]:
    """A list or dict is a setting only if its name says that it is a constant. Any other may be a log or a cache."""
    if name.isupper() or not isinstance(value, dict | list):
        yield from _walk(HIDDEN if is_secret(name) else value, module, seen)


def _definition(value: types.FunctionType | type, seen: set[int]) -> Iterator[_Found]:
    if isinstance(value, type):
        used = [(name, each) for name, each in vars(value).items() if callable(each) or not name.startswith("__")]
    else:
        codes = list(_nested(value.__code__))
        for code in codes:
            constants = [each for each in code.co_consts if not isinstance(each, types.CodeType)]
            yield _Found((code.co_code.hex(), code.co_names, constants))
        used = [(name, value.__globals__.get(name)) for code in codes for name in code.co_names]
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        used += [(name, cell.cell_contents) for name, cell in cells if cell != types.CellType()]
        used += [("", value.__defaults__), *(value.__kwdefaults__ or {}).items()]
    for name, each in used:
        yield from _named(name, each, value.__module__, seen)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)
