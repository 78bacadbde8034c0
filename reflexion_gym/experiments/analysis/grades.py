"""Which number is a run's score from 0 to 1, and what the scores say."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from reflexion_gym.experiments.analysis.results import Results, Score
from reflexion_gym.experiments.analysis.verdict import ALPHA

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
    source, of = ("score", _grade) if any(score.grade is not None for score in scores) else ("reward", _reward)
    # On an unknown scale there is no fair score for an attempt that was cut short: with costs, 0 would be the best.
    if not all(-_ROUNDING <= of(score) <= 1 + _ROUNDING for score in scores):
        return Scale("solved", _solved, graded=False)
    graded = any(abs(of(score) - score.solved) > _ROUNDING for score in scores)
    return Scale(source, of if graded else _solved, graded)


def _grade(score: Score) -> float:
    return _solved(score) if score.grade is None else score.grade


def _reward(score: Score) -> float:
    return score.reward


def _solved(score: Score) -> float:
    return float(score.solved)


def score_findings(summary: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each comparison, to stand under the verdict, which is about the share of tasks solved."""
    for each in summary["comparisons"] if summary["graded"] else ():
        arm, baseline = each["arm"], each["baseline"]
        if each["score_p_holm"] < ALPHA:
            claim = f"{arm} scored {'higher' if each['score_difference'] > 0 else 'lower'} than {baseline}"
        else:
            claim = f"these tasks do not tell {arm} from {baseline}"
        yield f"By mean score, {claim}: {score_gap(each)}, p = {each['score_p_holm']:.2g}."


def score_gap(comparison: Mapping[str, Any]) -> str:
    low, high = comparison["score_interval"]
    return f"{comparison['score_difference']:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
