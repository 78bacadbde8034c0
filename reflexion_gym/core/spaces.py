"""A text space for real text: any Unicode, and intact after an async vector env's shared memory."""

import ctypes
import multiprocessing
import string
from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

from reflexion_gym.core.errors import InputError

MAX_LENGTH = 1_000_000
_SAMPLE_LENGTH = 32
_BYTES_PER_CHARACTER = 4


class UnicodeText(Text):
    """Any string of up to `max_length` characters. Samples are short and printable."""

    def __init__(self, max_length: int = MAX_LENGTH) -> None:
        super().__init__(max_length, min_length=0, charset=string.ascii_letters + string.digits + " ")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) and len(x) <= self.max_length

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        if mask is None and probability is None:
            mask = (min(_SAMPLE_LENGTH, self.max_length), None)
        return super().sample(mask, probability)

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, UnicodeText) and other.max_length == self.max_length

    def __repr__(self) -> str:
        return f"UnicodeText({self.max_length})"


# For each env, the size of its text in bytes and the buffer that holds it.
_Slots = list[tuple[Any, Any]]


class _LiveTexts(Sequence[str]):
    """The vector env reads shared memory once and deep-copies the result after each step."""

    def __init__(self, slots: _Slots) -> None:
        self._slots = slots

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        size, buffer = self._slots[index]
        return ctypes.string_at(buffer, size.value).decode("utf-8", "surrogatepass")

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(UnicodeText)
def _create(space: UnicodeText, n: int = 1, ctx: Any = multiprocessing) -> Any:
    size = space.max_length * _BYTES_PER_CHARACTER
    return [(ctx.RawValue("q"), ctx.RawArray("c", size)) for _ in range(n)]


@read_from_shared_memory.register(UnicodeText)
def _read(space: UnicodeText, shared_memory: _Slots, n: int = 1) -> Any:
    return _LiveTexts(shared_memory)


@write_to_shared_memory.register(UnicodeText)
def _write(space: UnicodeText, index: int, value: str, shared_memory: _Slots) -> None:
    if len(value) > space.max_length:
        raise InputError(
            f"An observation of {len(value):,} characters is over the limit of {space.max_length:,}. "
            "Shorten it, or pass shared_memory=False to the vector env."
        )
    size, buffer = shared_memory[index]
    encoded = value.encode("utf-8", "surrogatepass")
    buffer.raw = encoded
    size.value = len(encoded)
