"""How one measure differs between the arms of each pair, and what may be concluded from that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import stats

from reflexion_gym.experiments.analysis import sequential, statistics
from reflexion_gym.experiments.analysis.results import Results, Score
from reflexion_gym.experiments.analysis.statistics import Scores

ALPHA = 0.05
NEGLIGIBLE = 0.05
"""Two arms are called alike only if the whole interval of their difference is this close to 0."""
POWER = 0.8

Conclusion = Literal["better", "worse", "equivalent", "undecided", "invalid"]
Pair = tuple[str, str]
Measure = Callable[[Score], float | None]
"""From 0 to 1, or `None` where it is not known."""


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float]
    p: float
    p_holm: float = 1.0
    conclusion: Conclusion = "undecided"
    could_flip: bool = False
    """The tasks with no result could change the conclusion, which is therefore undecided."""
    by_task: tuple[float, ...] = ()


def is_sequential(results: Results) -> bool:
    """Whether this is more than one look at a sample whose size was fixed beforehand."""
    return results.settings.stop_when_decided or bool(results.settings.extended or results.unfinished)


def differences(
    results: Results, pairs: Sequence[Pair], measure: Measure, *, graded: bool, trial: int | None = None
) -> dict[Pair, Difference]:
    """By default at the final trial."""
    settings = results.settings
    tasks = [task for task in settings.task_ids if task in results.scores or task in results.errors]
    # Quick tasks finish first and are no random sample, so the sequential test stops at the first unfinished one.
    in_order = settings.task_ids.index(results.unfinished[0]) if results.unfinished else len(tasks)
    nothing = [None] * len(settings.seeds)

    def outcomes(arm: str) -> Scores:
        rows = [[measure(arms[arm][:trial][-1]) for arms in results.scores.get(task, ())] or nothing for task in tasks]
        return np.array(rows, float)

    by_arm = {arm: outcomes(arm) for pair in pairs for arm in pair}

    def compared(unknown_as: float | None) -> list[Difference]:
        found = []
        for pair in pairs:
            arm, baseline = (by_arm[name] for name in pair)
            if unknown_as is not None:
                arm, baseline = np.nan_to_num(arm, nan=unknown_as), np.nan_to_num(baseline, nan=1 - unknown_as)
            known = np.isfinite((arm + baseline).sum(axis=1))
            ordered = int(known[:in_order].sum()) if is_sequential(results) else None
            found.append(_tested(arm[known], baseline[known], ordered, graded))
        return list(map(_concluded, found, statistics.holm([each.p for each in found])))

    seen = compared(None)
    if any(np.isnan(each).any() for each in by_arm.values()):
        for place, extremes in enumerate(zip(compared(0), compared(1), strict=True)):
            if any(each.conclusion != seen[place].conclusion for each in extremes):
                seen[place] = replace(seen[place], conclusion="undecided", could_flip=True)
    return dict(zip(pairs, seen, strict=True))


def _tested(arm: Scores, baseline: Scores, in_order: int | None, graded: bool) -> Difference:
    """By the sequential test on the first `in_order` tasks, or else by one look at all."""
    if not len(arm):
        return Difference(0.0, (-1.0, 1.0), 1.0)
    by_task, mean = arm.mean(axis=1) - baseline.mean(axis=1), float(arm.mean() - baseline.mean())
    if in_order is None:
        interval = (statistics.score_difference_interval if graded else statistics.difference_interval)(arm, baseline)
        p = statistics.paired_p(arm, baseline)
    else:
        low, high = sequential.interval(by_task[:in_order])
        interval = min(low, mean), max(high, mean)
        p = sequential.p_value(by_task[:in_order]) if by_task[:in_order].sum() * mean > 0 else 1.0
    return Difference(mean, interval, p, by_task=tuple(by_task.round(9).tolist()))


def _concluded(difference: Difference, p_holm: float) -> Difference:
    conclusion: Conclusion = "equivalent" if max(map(abs, difference.interval)) <= NEGLIGIBLE else "undecided"
    if p_holm < ALPHA:
        conclusion = "better" if difference.mean > 0 else "worse"
    return replace(difference, p_holm=p_holm, conclusion=conclusion)


def tasks_needed(difference: Difference, comparisons: int, *, in_sequence: bool) -> int:
    """How many in all would give 80% power for the difference seen, or for a negligible one if that is more."""
    gain, alpha = max(abs(difference.mean), NEGLIGIBLE), ALPHA / comparisons
    # Tasks that agree so far cannot all go on agreeing if there is a gain.
    square = max(float(np.mean(np.square(difference.by_task or [0]))), gain**2, gain * (not any(difference.by_task)))
    z, needed = float(stats.norm.isf(alpha / 2)), 0.0
    for _ in range(3 if in_sequence else 1):  # The sequential test's bar depends a little on the number of tasks.
        # Connor's (1987) formula, with a correction for counting in whole tasks.
        needed = (z * math.sqrt(square) + stats.norm.ppf(POWER) * math.sqrt(square - gain**2)) ** 2 / gain**2 + 2 / gain
        z = sequential.critical_z(needed * square, alpha)
    return max(math.ceil(needed), len(difference.by_task) + 1)
