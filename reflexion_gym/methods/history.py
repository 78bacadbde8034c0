"""The control for lessons: a retry that is shown the failures themselves. No model writes anything for it."""

from collections.abc import Iterator

from reflexion_gym.core.failing import CONTEXT_LIMIT
from reflexion_gym.core.notes import Notes
from reflexion_gym.core.records import Attempt
from reflexion_gym.core.text import without_middle
from reflexion_gym.methods.context import TaskContext
from reflexion_gym.parsing.actions import without_reasoning

_SHORTEST = 250
_GAP = "\n[... left out ...]\n"


def history(task: TaskContext) -> Iterator[Attempt]:
    """Shows the last attempt and, as far back as Reflexion's memory reaches, each earlier answer, with the feedback.

    They are numbered, so that no two retries get the same prompt.
    """
    failed: list[Attempt] = []
    longest = None
    while True:
        reach = list(enumerate(failed, 1))[-max(task.defaults.memory, 1) :]
        texts = [each.history if each is failed[-1] else _answer(each) for _, each in reach]
        if failed and _feedback(failed[-1]).startswith(CONTEXT_LIMIT):
            # As for the reflector, what did not fit is halved, and keeps its two ends.
            longest = max((longest or max(map(len, texts))) // 2, _SHORTEST)
        shown = (
            f"Attempt {number}:\n{without_middle(text, longest or len(text), _GAP)}\nFeedback: {_feedback(each)}"
            for (number, each), text in zip(reach, texts, strict=True)
        )
        attempt = task.attempt(Notes(("history",), history="\n\n".join(shown)))
        yield attempt
        if attempt.passed:
            return
        failed.append(attempt)


def _answer(attempt: Attempt) -> str:
    """Where there is none, the actions stand in."""
    if attempt.submitted is not None:
        return f"Answer: {attempt.submitted}"
    return "Actions: " + ("; ".join(without_reasoning(action for action, _ in attempt.steps)) or "(none)")


def _feedback(attempt: Attempt) -> str:
    """All of the verdict that the reflector is told."""
    verdict = attempt.verdict
    score = f" Score: {verdict.score:.3g}." if verdict and verdict.score else ""
    return f"{verdict.feedback if verdict and verdict.feedback else 'It failed.'}{score}"
