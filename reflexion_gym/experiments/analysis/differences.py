"""Comparing two arms: within a run, between two runs and across a table, over tasks or over streams."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from reflexion_gym.experiments.analysis import sequential, statistics
from reflexion_gym.experiments.analysis.correction import Chain, corrected
from reflexion_gym.experiments.analysis.statistics import Scores

ALPHA = 0.05
NEGLIGIBLE = 0.05
"""Two arms are called alike only if the whole interval of their difference is this close to 0."""
FEWEST_STREAMS = 6
"""With fewer, not even a win in every stream would be rare enough by luck."""
_OUT_OF_TURN = 0.001
"""The level for a loss to a control, or a control's own gain, while it waits for the arm's first test."""

Conclusion = Literal["better", "worse", "equivalent", "undecided", "invalid"]
Pair = tuple[str, str]
"""An arm and its baseline."""


@dataclass(frozen=True)
class Sample:
    """Two arms' outcomes from 0 to 1, with a row for a task and a column for a seed. What is not known is NaN."""

    arm: Scores
    baseline: Scores
    graded: bool = False
    """They are more than pass or fail."""
    in_sequence: bool = False
    """This is more than one look at a sample whose size was fixed beforehand."""
    streams: NDArray[np.int64] | None = None
    """The stream of each row. The streams are then what is tested."""
    is_whole: bool = True
    """No stream is unfinished."""


@dataclass(frozen=True)
class Measurement:
    """How the arms of some pairs differ by one measure."""

    samples: Mapping[Pair, Sample]
    chains: Sequence[Chain[Pair]]


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float]
    p: float
    by_task: tuple[float, ...] = ()
    by_stream: tuple[float, ...] = ()
    is_tested: bool = True
    """It is not if there is no task, or if the streams are too few or unfinished."""
    p_holm: float = 1.0
    level: float = ALPHA
    """What `p` must be below, if no other arm is decided."""
    conclusion: Conclusion = "undecided"
    waits_for: Pair | None = None
    """It is undecided, and cannot be won until this comparison is."""
    could_flip: bool = False
    """The tasks with no result could change the conclusion, which is therefore undecided."""
    invalid_because: str = ""


def conclude(measurements: Sequence[Measurement]) -> list[dict[Pair, Difference]]:
    """With one correction over all of them."""
    found = _assuming(measurements, None)
    samples = (sample for measurement in measurements for sample in measurement.samples.values())
    if any(np.isnan(each.arm + each.baseline).any() for each in samples):
        for seen, *extremes in zip(found, _assuming(measurements, 0), _assuming(measurements, 1), strict=True):
            for pair, each in seen.items():
                if any(other[pair].conclusion != each.conclusion for other in extremes):
                    seen[pair] = replace(each, conclusion="undecided", could_flip=True)
    return found


def in_order(found: Mapping[Pair, Difference], chains: Sequence[Chain[Pair]]) -> dict[Pair, Difference]:
    """An arm beats its other controls only after its main baseline."""
    ordered = dict(found)
    for chain in chains:
        for pair in (pair for group in chain.then for pair in group if pair[0] == chain.first[0]):
            if found[chain.first].conclusion != "better" and found[pair].conclusion in ("better", "undecided"):
                ordered[pair] = replace(found[pair], conclusion="undecided", waits_for=chain.first)
    return ordered


def difference(sample: Sample, unknown_as: float | None = None) -> Difference:
    """With no conclusion yet. An unknown outcome is left out, or is `unknown_as` for the arm and the opposite for the
    baseline."""
    arm, baseline = sample.arm, sample.baseline
    if unknown_as is not None:
        arm, baseline = np.nan_to_num(arm, nan=unknown_as), np.nan_to_num(baseline, nan=1 - unknown_as)
    known = np.isfinite((arm + baseline).sum(axis=1))
    if not known.any():
        return Difference(0.0, (-1.0, 1.0), 1.0, is_tested=False)
    arm, baseline = arm[known], baseline[known]
    by_task, mean = (arm.mean(axis=1) - baseline.mean(axis=1)).round(9), float(arm.mean() - baseline.mean())
    if sample.in_sequence:
        low, high = sequential.interval(by_task)
        return Difference(mean, (min(low, mean), max(high, mean)), sequential.p_value(by_task), tuple(by_task.tolist()))
    interval = (statistics.score_difference_interval if sample.graded else statistics.difference_interval)(
        arm, baseline
    )
    if sample.streams is None:
        return Difference(mean, interval, statistics.paired_p(arm, baseline), tuple(by_task.tolist()))
    by_stream = means_by_stream(by_task, sample.streams[known])
    if np.ptp(by_stream):  # Else the streams show no spread, and the tasks' own is the least that there can be.
        interval = statistics.student_interval(by_stream, lowest=-1)
    is_tested = sample.is_whole and len(by_stream) >= FEWEST_STREAMS
    p = statistics.stream_p(by_stream) if is_tested else 1.0
    return Difference(
        float(by_stream.mean()), interval, p, tuple(by_task.tolist()), tuple(by_stream.tolist()), is_tested
    )


def means_by_stream(values: Scores, streams: NDArray[np.int64]) -> Scores:
    _, places = np.unique(streams, return_inverse=True)
    return np.asarray((np.bincount(places, values) / np.bincount(places)).round(9), float)


def _assuming(measurements: Sequence[Measurement], unknown_as: float | None) -> list[dict[Pair, Difference]]:
    found = {
        (place, pair): difference(sample, unknown_as)
        for place, measurement in enumerate(measurements)
        for pair, sample in measurement.samples.items()
    }
    chains = [
        Chain((place, chain.first), tuple(tuple((place, pair) for pair in group) for group in chain.then))
        for place, measurement in enumerate(measurements)
        for chain in measurement.chains
    ]
    p_holm = corrected({key: each.p for key, each in found.items()}, chains)
    later = {key: chain.first for chain in chains for group in chain.then for key in group}
    for key, (_, (arm, _)) in later.items():
        if key[1][0] != arm or found[key].mean < 0:  # A plain loss should not be hidden by a first test that is open.
            p_holm[key] = min(p_holm[key], found[key].p * len(later) * ALPHA / _OUT_OF_TURN)
    return [
        {
            pair: _with_conclusion(found[place, pair], p_holm[place, pair], ALPHA / len(chains))
            for pair in measurement.samples
        }
        for place, measurement in enumerate(measurements)
    ]


def _with_conclusion(found: Difference, p_holm: float, level: float) -> Difference:
    is_close = found.is_tested and max(map(abs, found.interval)) <= NEGLIGIBLE
    conclusion: Conclusion = "equivalent" if is_close else "undecided"
    if p_holm < ALPHA:
        conclusion = "better" if found.mean > 0 else "worse"
    return replace(found, p_holm=p_holm, level=level, conclusion=conclusion)
