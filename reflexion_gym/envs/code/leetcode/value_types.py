"""The types that a problem's arguments and result can have, in both languages."""

from itertools import chain
from typing import Any, NamedTuple, get_args, get_origin

from reflexion_gym.envs.code.leetcode.inputs import I64, within

_RUST: dict[object, str] = {int: "i32", I64: "i64", bool: "bool", str: "String"}
_PYTHON = {"i32": int, "i64": int, "bool": bool, "String": str}
_BITS = {"i32": 31, "i64": 63}


class ValueType(NamedTuple):
    """A scalar, by its name in Rust, inside `depth` lists."""

    scalar: str
    depth: int = 0

    @classmethod
    def of(cls, annotation: object) -> "ValueType | None":
        depth = 0
        while get_origin(annotation) is list and get_args(annotation):
            annotation, depth = get_args(annotation)[0], depth + 1
        return next((cls(name, depth) for known, name in _RUST.items() if known == annotation), None)

    @property
    def python(self) -> str:
        return "List[" * self.depth + _PYTHON[self.scalar].__name__ + "]" * self.depth

    @property
    def rust(self) -> str:
        return "Vec<" * self.depth + self.scalar + ">" * self.depth

    def fits(self, value: object) -> bool:
        """Whether both languages can hold `value` as this type."""
        scalars = self._scalars(value)
        if scalars is None or not set(map(type, scalars)) <= {_PYTHON[self.scalar]}:
            return False
        bits = _BITS.get(self.scalar)
        return bits is None or within(scalars, -(1 << bits), (1 << bits) - 1)

    def admits(self, answer: object) -> bool:
        """Whether a solution may return this. Too large a number is only wrong, and 0 or 1 will do for a bool."""
        scalars = self._scalars(answer)
        allowed = {bool, int} if self.scalar == "bool" else {_PYTHON[self.scalar]}
        return scalars is not None and set(map(type, scalars)) <= allowed

    def _scalars(self, value: object) -> list[Any] | None:
        items: list[Any] = [value]
        for _ in range(self.depth):
            if not set(map(type, items)) <= {list}:
                return None
            items = list(chain.from_iterable(items))
        return items
