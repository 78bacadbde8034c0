"""Which number is a run's score from 0 to 1."""

from collections.abc import Callable
from typing import NamedTuple

from reflexion_gym.experiments.analysis.results import Results, Score

_ROUNDING = 1e-9
"""Ten rewards of 0.1 need not add up to exactly 1."""


class Scale(NamedTuple):
    """One for the whole run, so that all arms are measured alike."""

    source: str
    """`score`, `reward`, or `solved` where the env's own numbers leave the range from 0 to 1."""
    of: Callable[[Score], float]
    graded: bool
    """Some score says more than solved or not."""


def scale_of(results: Results) -> Scale:
    scores = [score for arm in results.settings.arms for run in results.runs(arm) for score in run]
    source, of = ("score", _credit) if any(score.credit is not None for score in scores) else ("reward", _reward)
    # On an unknown scale there is no fair score for an attempt that was cut short: with costs, 0 would be the best.
    if not all(-_ROUNDING <= of(score) <= 1 + _ROUNDING for score in scores):
        return Scale("solved", _solved, graded=False)
    graded = any(abs(of(score) - score.solved) > _ROUNDING for score in scores)
    return Scale(source, of if graded else _solved, graded)


def _credit(score: Score) -> float:
    return _solved(score) if score.credit is None else score.credit


def _reward(score: Score) -> float:
    return score.reward


def _solved(score: Score) -> float:
    return float(score.solved)
