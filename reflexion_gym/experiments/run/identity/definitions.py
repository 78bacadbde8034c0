"""Hashes of a part's definition, and of all that it refers to.

A part that has a `settings` dict is known by that and its class. Any other object is known by its attributes.
"""

import argparse
import functools
import gc
import hashlib
import logging
import operator
import re
import string
import sys
import threading
from collections import deque
from collections.abc import Container, Iterator, Mapping
from dataclasses import is_dataclass
from datetime import date, timedelta
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import (
    BuiltinMethodType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    TracebackType,
)
from typing import Any

import numpy as np

from reflexion_gym.core.credentials import is_secret
from reflexion_gym.core.prompts import Prompts
from reflexion_gym.experiments.run.identity.code import is_ours, is_own_file
from reflexion_gym.experiments.run.tasks import without_temporary_names
from reflexion_gym.experiments.store.encoding import as_stored, digest

_SCALARS = (str, bytes, Number, PurePath, Enum, date, timedelta, range, type(None))
_LISTS = (list, tuple, set, frozenset, deque)
_MOST_OBJECTS = 20_000
_MOST_KEYS = 100
"""A larger dict of plain data is hashed whole."""
_NOT_SEARCHED = (ModuleType, type, CodeType, FrameType, TracebackType, logging.Logger, threading.Thread, *_SCALARS)
_FIELDS = ("__annotations__", "__pydantic_fields__")
Named = Iterator[tuple[str, object]]


def hashes_of(part: object, but: Container[str] = ()) -> dict[str, str]:
    """By the name under which each was reached."""
    hashes, seen = {}, {id(part): part}
    hashes["(definition)"] = digest(_identity(part, is_root=True))
    waiting = deque(each for each in _inside(part, "", is_root=True) if each[0] not in but)
    while waiting and len(seen) < _MOST_OBJECTS:
        path, value = waiting.popleft()
        if path in hashes or _is_a_key(path, value):
            continue
        hashes[path] = digest(_identity(value))
        if id(value) not in seen and not _is_whole(value):
            seen[id(value)] = value
            waiting += _inside(value, f"{path}.")
    return hashes


def _identity(value: Any, *, is_root: bool = False) -> object:
    if _is_whole(value):
        return as_stored(_steady(value))
    if isinstance(value, FunctionType) and (_is_own(value) or (is_root and not is_ours(value))):
        hints = getattr(value, "__annotations__", {})  # A framework shows them to the model, with the docstring.
        return [_code(value.__code__), re.sub(" at 0x[0-9a-f]+", "", repr(hints))]
    if isinstance(value, dict):
        return [_steady(key) if _is_plain(key) else None for key in list(value)]
    if isinstance(value, _LISTS):
        return len(value)
    if isinstance(value, re.Pattern | string.Template):
        return value.template if isinstance(value, string.Template) else [repr(value.pattern), value.flags]
    if isinstance(value, operator.itemgetter | operator.attrgetter | operator.methodcaller):
        return repr(value)
    if hasattr(type(value), "__array__") and not isinstance(value, type):
        return _of_array(value)
    if isinstance(value, Prompts):
        return value.replaced
    if isinstance(value, FunctionType | BuiltinMethodType | type | ModuleType):
        return value.__name__
    if callable(getattr(type(value), "complete", None)) and not is_root:
        return str(getattr(value, "name", type(value).__name__))
    return type(value).__name__


def _inside(value: Any, path: str, *, is_root: bool = False) -> Named:
    if isinstance(value, dict):
        yield from (
            (f"{path}{key if _is_plain(key) else n}", each) for n, (key, each) in enumerate(list(value.items()))
        )
    elif isinstance(value, list | tuple | deque):
        yield from ((f"{path}{number}", each) for number, each in enumerate(list(value)))
    elif isinstance(value, functools.partial):
        yield f"{path}(function)", value.func
        yield from ((f"{path}argument {number}", each) for number, each in enumerate(value.args, 1))
        yield from ((path + name, each) for name, each in value.keywords.items())
    elif isinstance(value, MethodType):
        yield f"{path}(function)", value.__func__
        yield f"{path}self", value.__self__
    elif isinstance(value, BuiltinMethodType) and not isinstance(value.__self__, ModuleType):
        yield f"{path}self", value.__self__
    elif isinstance(value, FunctionType) and _is_own(value):
        yield from _referred_to(value, path)
    elif isinstance(value, type):
        yield from _of_class(value) if _is_own(value) else ()
    elif _is_own(kind := type(value)) or is_ours(kind) or _is_record(value) or is_root:
        yield from _of_instance(value, path)
    elif not isinstance(value, ModuleType):
        yield from ((f"{path}({each.__qualname__})", each) for each in _own_code_in(value))


def _referred_to(function: FunctionType, path: str) -> Named:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        yield from ((path + name, each) for each in gc.get_referents(cell))  # A cell may be empty.
    yield f"{path}(defaults)", [function.__defaults__, function.__kwdefaults__]
    yield from ((path + name, each) for name, each in vars(function).items())
    names = sorted(_names(function.__code__))
    spaces = [function.__globals__]
    for space in spaces:
        module = str(space.get("__name__"))
        for name in (each for each in names if each in space):
            if isinstance(value := space[name], ModuleType):
                if _is_own(value) and not any(vars(value) is each for each in spaces):
                    spaces.append(vars(value))
            else:
                yield f"{module}.{name}", value


def _of_class(kind: type) -> Named:
    yield f"{_name(kind)}.(bases)", kind.__bases__
    yield f"{_name(kind)}.(fields)", re.sub(" at 0x[0-9a-f]+", "", repr([vars(kind).get(each) for each in _FIELDS]))
    for name, value in list(vars(kind).items()):
        value = getattr(value, "__func__", getattr(value, "fget", getattr(value, "func", value)))
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc")):
            yield f"{_name(kind)}.{name}", value


def _of_instance(value: object, path: str) -> Named:
    kind = type(value)
    if _is_own(kind):
        yield _name(kind), kind
    if isinstance(declared := getattr(value, "settings", None), Mapping):
        yield from ((f"{path}{name}", each) for name, each in declared.items())
        return
    slots = (name for each in kind.__mro__ for name in getattr(each, "__slots__", ()) if not name.startswith("__"))
    attributes = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    if _is_own(kind):  # Our own classes may gain an attribute with a release.
        yield f"{path}(attributes)", sorted(name for name in attributes if not name.startswith("_"))
    for name, each in attributes.items():
        if (
            not name.startswith("_")
            or isinstance(each, Prompts)
            or _is_own(kind)
            or (isinstance(each, FunctionType) and _is_own(each))
        ):
            yield path + name, each


def _of_array(value: Any) -> object:
    """Such as a DataFrame."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):  # It is on a GPU, say.
        return type(value).__name__
    content = (
        array.tolist() if array.dtype.hasobject else hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()
    )
    return [array.shape, list(map(str, getattr(value, "columns", ()))), content]


def _is_a_key(name: object, value: object) -> bool:
    """A key may be renewed. But `stop_token` is none."""
    return isinstance(value, str) and is_secret(name) and (len(value) >= 20 or not str(name).lower().endswith("token"))


def _is_own(definition: Any) -> bool:
    if isinstance(definition, FunctionType):
        file = definition.__globals__.get("__file__")
        return is_own_file(file) if isinstance(file, str) else True
    module = definition if isinstance(definition, ModuleType) else sys.modules.get(str(definition.__module__))
    if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
        return is_own_file(file)
    return module is None or module.__name__ == "__main__"


def _name(definition: Any) -> str:
    return f"{definition.__module__}.{definition.__qualname__}"


def _is_record(value: object) -> bool:
    return (
        is_dataclass(value)
        or isinstance(value, SimpleNamespace | argparse.Namespace)
        or hasattr(type(value), "__pydantic_fields__")
    )


def _is_plain(value: object, depth: int = 8) -> bool:
    if isinstance(value, dict):
        return depth > 0 and all(_is_plain(each, depth - 1) for pair in list(value.items()) for each in pair)
    if isinstance(value, _LISTS):
        return depth > 0 and all(_is_plain(each, depth - 1) for each in list(value))
    return isinstance(value, _SCALARS)


def _is_whole(value: object) -> bool:
    """A small dict is taken apart, as one of its values may be a counter."""
    return not (isinstance(value, dict) and len(value) <= _MOST_KEYS) and _is_plain(value)


def _steady(value: object) -> object:
    """The same after a key has been renewed, and in another temporary folder."""
    if isinstance(value, dict):
        return {str(key): _steady(each) for key, each in list(value.items()) if not _is_a_key(key, each)}
    if isinstance(value, list | tuple | deque):
        return [_steady(each) for each in list(value)]
    if isinstance(value, str | PurePath) and not isinstance(value, Enum):
        return without_temporary_names(str(value))
    return value


def _code(code: CodeType) -> object:
    """Without line numbers and comments, and as it is loaded, whatever its file holds by now."""
    constants = [
        _code(each)
        if isinstance(each, CodeType)
        else sorted(map(repr, each))
        if isinstance(each, frozenset)
        else repr(each)
        for each in code.co_consts
    ]
    return [code.co_code.hex(), constants, code.co_names, code.co_varnames]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _own_code_in(value: object) -> Iterator[FunctionType]:
    """The user's functions that a library's object holds, such as the nodes of a graph."""
    seen, waiting = {id(value): value}, deque([value])
    while waiting and len(seen) < _MOST_OBJECTS:
        each = waiting.popleft()
        if isinstance(each, FunctionType) and _is_own(each):
            yield each
            continue
        held = [*(each.__closure__ or ()), vars(each)] if isinstance(each, FunctionType) else gc.get_referents(each)
        for inner in held:
            if id(inner) not in seen and not issubclass(type(inner), _NOT_SEARCHED):
                seen[id(inner)] = inner
                waiting.append(inner)
