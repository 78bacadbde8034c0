"""A user's memory inside a method."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_gym.core.protocols import Memory
from reflexion_gym.core.records import Attempt
from reflexion_gym.methods.context import TaskContext


@dataclass(frozen=True)
class KeptMemory:
    """It may have moved on when its method is run again. So what it recalled is kept, and it is told nothing twice."""

    memory: Memory
    task: TaskContext

    def remember(self, attempt: Attempt, reflection: str) -> None:
        self.task.keep(lambda: bool(self.memory.remember(attempt, reflection)))  # type: ignore[func-returns-value]

    def recall(self, attempt: Attempt) -> Sequence[str]:
        return self.task.keep(lambda: list(self.memory.recall(attempt)))

    def observe(self, attempt: Attempt) -> None:
        if observe := getattr(self.memory, "observe", None):
            self.task.keep(lambda: bool(observe(attempt)))
