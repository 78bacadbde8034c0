"""The start of a function, which a reply is read against."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Stub:
    """What a solution is to complete."""

    prompt: str
    entry_point: str
    leetcode: ClassVar[bool] = False


class LeetcodeStub(Stub):
    """Its solution may be a method of `Solution`, and runs as on LeetCode: with its imports, and optimised."""

    leetcode = True
