"""Best of n: independent attempts, of which the evaluator's favourite counts. With an oracle, that is pass@n."""

from collections.abc import Iterator

from reflexion_gym.core.records import Attempt, merit
from reflexion_gym.methods.context import TaskContext


def best_of_n(task: TaskContext) -> Iterator[Attempt]:
    best = task.attempt()
    yield best
    while merit(best) < (True, 1.0):  # Nothing can beat a pass with a full score.
        best = max(best, task.attempt(), key=merit)
        yield best
