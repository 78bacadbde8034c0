"""Memory decides which reflections a trial gets to read."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from reflexion_gym.core.records import Attempt
from reflexion_gym.memory.window import SlidingWindow

__all__ = ["Memory", "SlidingWindow"]


@runtime_checkable
class Memory(Protocol):
    """It may also have `observe(attempt)`, which is called with each attempt once that has its verdict."""

    def remember(self, attempt: Attempt, reflection: str) -> None:
        """Called with each new reflection and the attempt that it is about."""

    def recall(self, attempt: Attempt) -> Sequence[str]:
        """The lessons for a trial that is starting. `attempt.reflections` holds all that its task has had."""
