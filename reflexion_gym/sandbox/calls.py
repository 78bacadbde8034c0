"""A call from a test to a solution in another process, made to look like a call within one.

Arguments go as a pickle, whose memo numbers their parts alike on both sides. The answer is plain data that refers to
objects by number. So a change in place, a part that is shared and a cycle all come back as they are. An iterator or a
function stays with the solution, and is called again when the test uses it.
"""

import binascii
import builtins
import io
import itertools
import json
import operator
import pickle
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from reflexion_gym.sandbox import values

MODULE = "solution"
"""Both sides give their code this name, so that an argument of a class from the prompt can be pickled across."""
_CONTAINERS = tuple(values.MUTABLE.values())
_FUNCTIONS = FunctionType, BuiltinFunctionType, MethodType, partial
_SINGLY, _AT_ONCE = 100, 1000


class UnsendableError(BaseException):
    """The fault of the test, which must not be able to catch it."""


def _changeable(value: object) -> Any:
    """The container in which `value` can change, or `None`."""
    if isinstance(value, _CONTAINERS):
        return value
    is_instance = type(value).__module__ == MODULE and not isinstance(value, type | Enum | tuple | int | float | str)
    return getattr(value, "__dict__", None) if is_instance else None


class SolutionSide:
    """The solution's side, for one call. `functions` are those that a test may call, the solution first."""

    def __init__(self, functions: list[Callable[..., object]], packed: str) -> None:
        reader = pickle.Unpickler(io.BytesIO(binascii.a2b_base64(packed)))
        number, arguments, keywords, classes = reader.load()
        self._classes = classes.split()
        self._call = partial(functions[number], *arguments, **keywords)
        self._functions = functions
        self._given: dict[int, Any] = reader.memo.copy()
        self._numbers = {id(each): number for number, each in self._given.items() if _is_shared(each)}
        self._new: list[object] = []
        self._empties: list[object] = []

    def answer(self, describe: Callable[[BaseException], str]) -> values.Encoded:
        """New objects, still empty; the contents of those and of changed arguments; the result; and any exception."""
        watched = [(number, held) for number, each in self._given.items() if (held := _changeable(each)) is not None]
        before = [values.contents(held) for _, held in watched]
        result = failure = None
        try:
            result = self._call()
        except Exception as error:
            failure = [kind.__name__ for kind in type(error).__mro__], error.args, describe(error)
        outcome = values.encode(result, self._refer), failure and values.encode(failure, self._refer)
        fills = [
            self._fill(number, now)
            for (number, held), old in zip(watched, before, strict=True)
            if len(now := values.contents(held)) != len(old) or not all(map(operator.is_, now, old))
        ]
        # `_new` grows while it is read.
        fills += [self._fill(~place, values.contents(_changeable(each))) for place, each in enumerate(self._new)]
        return values.Encoded([self._empties, fills[::-1], *outcome])  # A key must be whole before it is hashed.

    def _fill(self, number: int, contents: list[object]) -> object:
        return {"fill": [number, *(values.encode(each, self._refer) for each in contents)]}

    def _refer(self, value: Any) -> object:
        if id(value) in self._numbers:
            return {"at": [self._numbers[id(value)]]}
        name = type(value).__name__
        from_prompt = type(value).__module__ == MODULE and name in self._classes
        if kind := values.mutable_kind(value):
            return self._add(value, [kind, values.encode(values.setting(value), self._refer)])
        if from_prompt and isinstance(value, Enum):
            return {"member": [name, value.name]}
        if from_prompt and isinstance(value, tuple):
            return {"record": [name, *(values.encode(each, self._refer) for each in value)]}
        if from_prompt and _changeable(value) is not None:
            return self._add(value, ["", name])
        if isinstance(value, Iterator):
            self._functions.append(lambda count: list(itertools.islice(value, count)))
            return {"iterator": [len(self._functions) - 1]}
        if isinstance(value, _FUNCTIONS) or hasattr(type(value), "cache_info"):
            self._functions.append(value)
            return {"function": [len(self._functions) - 1]}
        return None

    def _add(self, value: object, empty: list[object]) -> object:
        self._numbers[id(value)] = ~len(self._new)
        self._new.append(value)
        self._empties.append({"new": empty})
        return self._refer(value)


def _is_shared(value: object) -> bool:
    return isinstance(value, tuple | frozenset | Enum) or _changeable(value) is not None


class TesterSide:
    """The test's side. It trusts nothing in an answer, and builds objects of no class but the prompt's."""

    def __init__(self, exchange: Callable[[str], str], names: dict[str, Any]) -> None:
        """`names` holds only the prompt so far. `exchange` sends a call, and returns the JSON of its answer."""
        self._exchange, self._names = exchange, names
        self._classes = [name for name, each in names.items() if isinstance(each, type) and each.__module__ == MODULE]
        self.last: list[object] = []
        """The solution's latest result, once it has been called."""

    def solution(self, /, *arguments: object, **keywords: object) -> object:
        self.last = [None]
        self.last = [result := self._call(0, *arguments, **keywords)]
        return result

    def _call(self, number: int, /, *arguments: object, **keywords: object) -> Any:
        writer = pickle.Pickler(packed := io.BytesIO())
        try:
            writer.dump((number, arguments, keywords, " ".join(self._classes)))
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise UnsendableError(error) from None
        objects = {number: each for number, each in writer.memo.copy().values() if _is_shared(each)}
        answer = self._exchange(binascii.b2a_base64(packed.getvalue(), newline=False).decode())
        *_, result, failure = json.loads(answer, object_hook=partial(self._decode, objects, itertools.count()))
        if failure:
            raise self._error(*failure)
        return result

    def _decode(self, objects: dict[int, Any], places: Iterator[int], tagged: dict[str, Any]) -> object:
        [(tag, parts)] = tagged.items()
        match tag, parts:
            case "at", [number]:
                return objects[number]
            case "new", [kind, detail]:
                objects[~next(places)] = values.empty(kind, detail) if kind else object.__new__(self._class(detail))
            case "fill", [number, *items]:
                held = values.fill(_changeable(target := objects[number]), items)
                if held is not target:
                    for name in [name for name in held if callable(getattr(type(target), name, None))]:
                        del held[name]  # It would stand in for a method that a test may rely on.
            case "member", [name, member]:
                return self._class(name).__members__[member]
            case "record", [name, *items]:
                return tuple.__new__(self._class(name), items)
            case "iterator", [number]:
                return self._items(number)
            case "function", [number]:
                return partial(self._call, number)
            case _:
                return values.decode(tagged)
        return None

    def _class(self, name: str) -> Any:
        if name not in self._classes:
            raise TypeError(f"the prompt has no class {name}")
        return self._names[name]

    def _items(self, number: int) -> Iterator[object]:
        taken = 0
        while items := self._call(number, 1 if taken < _SINGLY else _AT_ONCE):
            taken += len(items)
            yield from items

    def _error(self, lineage: list[str], arguments: tuple[object, ...], described: str) -> Exception:
        """A test may expect a ValueError. No exception may end it, or one of its loops, as if all were well."""
        known = {**vars(builtins), **{name: self._names[name] for name in self._classes}}
        kind = next((known[name] for name in lineage if name in known), None)
        forbidden = StopIteration, StopAsyncIteration, AssertionError
        if not (isinstance(kind, type) and issubclass(kind, Exception)) or issubclass(kind, forbidden):
            kind = RuntimeError
        error: Any = kind.__new__(kind, *arguments)
        error.args, error.described = arguments, str(described)
        return error  # type: ignore[no-any-return]
