"""From results to conclusions: which measures are tested, and what the record then makes invalid."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reflexion_gym.experiments.analysis.cautions import Caution, Found, cautions
from reflexion_gym.experiments.analysis.differences import Difference, Measurement, Pair, Sample, conclude, in_order
from reflexion_gym.experiments.analysis.pairs import chains_of, controls, distinct_at_once, pairs_of
from reflexion_gym.experiments.analysis.results import Results, Score
from reflexion_gym.experiments.analysis.scale import scale_of
from reflexion_gym.experiments.analysis.statistics import Scores

Measure = Callable[[Score], float | None]
"""From 0 to 1, or `None` where it is not known."""


@dataclass(frozen=True)
class Contest:
    """The pairs of one run, or of two runs whose results were joined."""

    results: Results
    pairs: Sequence[Pair]
    check: Callable[[Found], list[Caution]]
    controls: Sequence[str] = ()
    at_trial_1: Sequence[Pair] = ()
    """The pairs that are also compared before any retry."""


@dataclass(frozen=True)
class Decision:
    solved: Found
    """By the grader, where there is one."""
    scored: Found
    """By mean score. It is `solved` where scores say no more than that."""
    at_trial_1: Found
    cautions: list[Caution]


def within(results: Results) -> Contest:
    settings = results.settings
    pairs = pairs_of(results) if results.played else []
    with_playbook = [pair for pair in pairs if pair[0] in settings.playbooks] if settings.trials > 1 else []
    at_once = distinct_at_once(results, with_playbook)
    return Contest(results, pairs, partial(cautions, results), controls(settings), at_once)


def decide(contests: Sequence[Contest]) -> list[Decision]:
    """With one correction over every pair and measure of them all."""
    taken = [_measurements(each) for each in contests]
    found = iter(conclude([measurement for measurements in taken for measurement in measurements.values()]))
    return [
        _decision(contest, measurements, {name: next(found) for name in measurements})
        for contest, measurements in zip(contests, taken, strict=True)
    ]


def is_sequential(results: Results) -> bool:
    """Whether this is more than one look at a sample whose size was fixed beforehand."""
    settings = results.settings
    return not settings.streams and (settings.stop_when_decided or bool(settings.extended or results.unfinished))


def deciding(results: Results) -> Measure:
    return (lambda score: score.right_in_meaning) if results.settings.grader else (lambda score: score.solved)


def samples(
    results: Results, pairs: Sequence[Pair], measure: Measure, *, graded: bool = False, trial: int | None = None
) -> dict[Pair, Sample]:
    """By default at the final trial."""
    settings, streams = results.settings, None
    rows, width = [[arms] for arms in results.played.values()], 1
    if settings.streams:
        streams = np.array([job.seed for job in results.played], np.int64)
    else:
        end = settings.task_ids.index(results.unfinished[0]) if results.unfinished else None
        tasks = [task for task in settings.task_ids[:end] if task in results.scores or task in results.errors]
        rows, width = [results.scores.get(task, []) for task in tasks], len(settings.seeds)

    def outcomes(arm: str) -> Scores:
        values = [[measure(arms[arm][:trial][-1]) for arms in row] or [None] * width for row in rows]
        return np.array(values, float).reshape(-1, width)

    by_arm = {arm: outcomes(arm) for arm in {arm for pair in pairs for arm in pair}}
    is_whole = not (results.unfinished or results.errors)
    return {
        (arm, base): Sample(by_arm[arm], by_arm[base], graded, is_sequential(results), streams, is_whole)
        for arm, base in pairs
    }


def _measurements(contest: Contest) -> dict[str, Measurement]:
    results, scale = contest.results, scale_of(contest.results)

    def take(pairs: Sequence[Pair], measure: Measure, *, graded: bool = False, trial: int | None = None) -> Measurement:
        return Measurement(
            samples(results, pairs, measure, graded=graded, trial=trial), chains_of(pairs, contest.controls)
        )

    measurements = {
        "solved": take(contest.pairs, deciding(results)),
        "at trial 1": take(contest.at_trial_1, deciding(results), trial=1),
    }
    return measurements | ({"scored": take(contest.pairs, scale.of, graded=True)} if scale.graded else {})


def _decision(contest: Contest, measurements: Mapping[str, Measurement], found: Mapping[str, Found]) -> Decision:
    said = contest.check(found["solved"])

    def checked(name: str, against: Sequence[Caution]) -> dict[Pair, Difference]:
        valid = dict(found[name])
        for pair, each in found[name].items():
            if reason := next((caution.reason for caution in against if caution.voids(pair)), ""):
                valid[pair] = replace(each, conclusion="invalid", invalid_because=reason)
        return in_order(valid, measurements[name].chains)

    solved = checked("solved", said)
    scored = checked("scored", contest.check(found["scored"])) if "scored" in found else solved
    for pair, each in solved.items():
        if each.conclusion == "equivalent" and scored[pair].conclusion != "equivalent":
            solved[pair] = replace(each, conclusion="undecided")  # Arms that pass alike may still score far apart.
    return Decision(solved, scored, checked("at trial 1", [each for each in said if not each.of_retries]), said)
