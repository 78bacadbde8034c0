"""The paper's memory: the last few reflections on the task in hand."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_gym.core.errors import check_count
from reflexion_gym.core.records import Attempt


@dataclass(frozen=True)
class SlidingWindow:
    """Recalls the last `size` reflections on this task. It keeps nothing itself, so envs can share one."""

    size: int = 3

    def __post_init__(self) -> None:
        check_count("size", self.size)

    def remember(self, attempt: Attempt, reflection: str) -> None:
        """The wrapper already holds this task's reflections."""

    def recall(self, attempt: Attempt) -> Sequence[str]:
        return attempt.reflections[-self.size :]
