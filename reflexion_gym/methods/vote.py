"""Voting, or self-consistency (Wang et al., 2023): independent attempts, of which the commonest answer counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from reflexion_gym.core.records import Attempt
from reflexion_gym.core.scoring import normalised
from reflexion_gym.methods.context import TaskContext


@dataclass(frozen=True)
class Vote:
    """It needs no evaluator, but it needs short answers. A tie goes to the answer that came first."""

    judged: ClassVar[bool] = False

    def __call__(self, task: TaskContext) -> Iterator[Attempt]:
        votes: dict[str, list[Attempt]] = {}
        while True:
            attempt = task.attempt()
            if attempt.terminated and attempt.answer.strip():  # An attempt that gave no answer has no vote.
                votes.setdefault(normalised(attempt.answer), []).append(attempt)
            yield max(votes.values(), key=len, default=[attempt])[0]
