"""The control: the agent alone, tried again."""

from collections.abc import Iterator

from reflexion_gym.core.records import Attempt
from reflexion_gym.methods.context import TaskContext


def retry(task: TaskContext) -> Iterator[Attempt]:
    while True:
        attempt = task.attempt()
        yield attempt
        if attempt.passed:
            return
