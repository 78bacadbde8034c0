"""The summary's `comparisons`, `by_meaning` and `warnings`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from reflexion_gym.experiments.analysis.differences import (
    Difference,
    Measure,
    Pair,
    differences,
    is_sequential,
    tasks_needed,
)
from reflexion_gym.experiments.analysis.grades import scale_of
from reflexion_gym.experiments.analysis.pairs import pairs_of
from reflexion_gym.experiments.analysis.results import Results
from reflexion_gym.experiments.analysis.warnings import cautions, with_invalid


def compared(results: Results) -> dict[str, Any]:
    pairs, scale = pairs_of(results) if results.scores else [], scale_of(results)

    def by(measure: Measure, *, graded: bool = False) -> dict[Pair, Difference]:
        return with_invalid(results, differences(results, pairs, measure, graded=graded), retried=True)

    solved = by(lambda score: score.solved)
    scored = by(scale.of, graded=True) if scale.graded else solved
    comparisons = []
    for pair, each in solved.items():
        score = scored[pair]
        if each.conclusion == "equivalent" and score.conclusion != "equivalent":
            each = replace(each, conclusion="undecided")  # Arms that both pass nothing may still score far apart.
        fields = {f"score_{name}": value for name, value in _result(score).items()}
        comparisons.append(_comparison(results, pair, each, len(pairs)) | fields)
    summary: dict[str, Any] = {
        "comparisons": comparisons,
        "warnings": [{"code": each.code, "text": each.text} for each in cautions(results, solved)],
        "test": "anytime-valid" if is_sequential(results) else "one look",
        "stopped_early": bool(results.unfinished) and is_decided(results, comparisons),
    }
    # Under an equal budget, a run's last trial stands for several of retry's.
    has_trial_1 = results.settings.trials > 1 or not results.settings.equal_budget
    if has_trial_1 and (with_playbook := [pair for pair in pairs if pair[0] in results.settings.playbooks]):
        at_once = differences(results, with_playbook, lambda score: score.solved, graded=False, trial=1)
        summary["comparisons_at_trial_1"] = [
            _comparison(results, pair, each, len(at_once))
            for pair, each in with_invalid(results, at_once, retried=False).items()
        ]
    if results.settings.grader:
        summary["by_meaning"] = _by_meaning(results, by(lambda score: score.right_in_meaning))
    return summary


def is_decided(results: Results, comparisons: Iterable[Mapping[str, Any]]) -> bool:
    """Whether `--stop-when-decided` ends the run. How the placebo itself does is not what a run is about."""
    settings = results.settings
    conclusions = {each["conclusion"] for each in comparisons if settings.arms[each["arm"]].method != "placebo"}
    return settings.stop_when_decided and bool(conclusions) and conclusions <= {"better", "worse", "equivalent"}


def _result(difference: Difference) -> dict[str, Any]:
    return {
        "difference": difference.mean,
        "interval": list(difference.interval),
        "p": difference.p,
        "p_holm": difference.p_holm,
        "conclusion": difference.conclusion,
    }


def _comparison(results: Results, pair: Pair, difference: Difference, pairs: int) -> dict[str, Any]:
    def needed(in_sequence: bool) -> int | None:
        undecided = difference.conclusion == "undecided"
        return tasks_needed(difference, pairs, in_sequence=in_sequence) if undecided else None

    return {
        "arm": pair[0],
        "baseline": pair[1],
        **_result(difference),
        "better": sum(each > 0 for each in difference.by_task),
        "worse": sum(each < 0 for each in difference.by_task),
        "could_flip": difference.could_flip,
        "tasks_needed": needed(is_sequential(results)),
        "tasks_needed_to_extend": needed(True),
    }


def _by_meaning(results: Results, found: Mapping[Pair, Difference]) -> dict[str, Any]:
    settings = results.settings
    grades = {
        arm: [[score.right_in_meaning for score in results.latest(arm, trial + 1)] for trial in range(settings.trials)]
        for arm in settings.arms
    }
    return {
        "arms": {
            arm: {"solved_by_trial": [each.count(True) / len(settings.seeds) for each in by_trial]}
            for arm, by_trial in grades.items()
        },
        "comparisons": [_comparison(results, pair, each, len(found)) for pair, each in found.items()],
        "ungraded": sum(by_trial[-1].count(None) for by_trial in grades.values()),
    }
