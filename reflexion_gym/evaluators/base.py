"""What an evaluator is."""

from collections.abc import Callable

import numpy as np

from reflexion_gym.core.records import Attempt, Verdict

Evaluator = Callable[[Attempt], Verdict | bool]
"""It may also have `oracle = True`, and `should_stop(attempt) -> str | None` to cut a trial short."""


def is_oracle(evaluator: Evaluator) -> bool:
    return bool(getattr(evaluator, "oracle", False))


def judge(evaluator: Evaluator, attempt: Attempt) -> Verdict:
    """The evaluator's answer as a `Verdict` of plain Python values."""
    answer: object = evaluator(attempt)
    verdict = answer if isinstance(answer, Verdict) else Verdict(answer)  # type: ignore[arg-type]
    # By truthiness a score of 0.1 or the text "FAIL" would pass, and a forgotten return would fail.
    if not isinstance(verdict.passed, bool | np.bool_):
        raise TypeError(
            f"An evaluator must return a bool or a Verdict whose `passed` is one, not {answer!r}. For a scalar, "
            "return Verdict(score >= threshold, score). To read attempt.success or .reward, set `oracle = True` on it."
        )
    score = verdict.score if answer is verdict else verdict.passed
    return Verdict(bool(verdict.passed), float(score), str(verdict.feedback))
