"""The summary's `comparisons` and `warnings`."""

from collections.abc import Iterable, Mapping
from typing import Any

from reflexion_gym.experiments.analysis.contests import Decision, decide, is_sequential, samples, within
from reflexion_gym.experiments.analysis.differences import NEGLIGIBLE, Difference, Pair, difference
from reflexion_gym.experiments.analysis.pairs import controls
from reflexion_gym.experiments.analysis.power import tasks_needed
from reflexion_gym.experiments.analysis.results import Results


def compared(results: Results, decision: Decision | None = None) -> dict[str, Any]:
    """`decision` is for a run that was corrected together with others."""
    settings, decision = results.settings, decision or decide([within(results)])[0]
    comparisons = as_comparisons(decision)
    summary: dict[str, Any] = {
        "comparisons": comparisons,
        "warnings": [{"code": each.code, "text": each.text} for each in decision.cautions],
        "unit": "stream" if settings.streams else "task",
        "test": "anytime-valid" if is_sequential(results) else "one look",
        "stopped_early": bool(results.unfinished) and is_decided(results, comparisons),
    }
    if decision.at_trial_1:
        summary["comparisons_at_trial_1"] = [_comparison(*each) for each in decision.at_trial_1.items()]
    elif settings.trials == 1 and settings.playbooks and not settings.equal_budget:
        summary["comparisons_at_trial_1"] = [each for each in comparisons if each["arm"] in settings.playbooks]
    if settings.grader:
        drawn = samples(results, list(decision.solved), lambda score: score.solved)
        plain = {pair: difference(sample) for pair, sample in drawn.items()}
        summary["without_grader"] = [
            {
                "arm": arm,
                "baseline": base,
                "difference": found.mean,
                "interval": [*found.interval],
            }
            for (arm, base), found in plain.items()
        ]
    return summary


def as_comparisons(decision: Decision) -> list[dict[str, Any]]:
    return [
        _comparison(pair, each) | {f"score_{name}": value for name, value in _result(decision.scored[pair]).items()}
        for pair, each in decision.solved.items()
    ]


def is_decided(results: Results, comparisons: Iterable[Mapping[str, Any]]) -> bool:
    """Whether `--stop-when-decided` ends the run. How the controls themselves do is not what a run is about."""
    helpers, listed = controls(results.settings), list(comparisons)
    tested = [each for each in listed if each["arm"] not in helpers] or listed
    conclusions = {each["conclusion"] for each in tested if not each["waits_for"]}
    return results.settings.stop_when_decided and bool(conclusions) and conclusions <= {"better", "worse", "equivalent"}


def tasks_to_tell(results: Results, pair: Pair, found: Difference) -> dict[str, int | None]:
    """Only where more tasks are what is missing."""
    is_open = found.conclusion == "undecided" and found.is_tested and max(map(abs, found.interval)) > NEGLIGIBLE
    solves = any(score.solved for arm in pair for score in results.latest(arm, results.settings.trials))
    if not is_open or not solves or found.waits_for or found.by_stream or pair[0] in controls(results.settings):
        return {"tasks_needed": None, "tasks_needed_to_extend": None}
    return {
        "tasks_needed": tasks_needed(found, in_sequence=is_sequential(results)),
        "tasks_needed_to_extend": tasks_needed(found, in_sequence=True),
    }


def _result(found: Difference) -> dict[str, Any]:
    return {
        "difference": found.mean,
        "interval": list(found.interval),
        "p": found.p,
        "p_holm": found.p_holm,
        "conclusion": found.conclusion,
    }


def _comparison(pair: Pair, found: Difference) -> dict[str, Any]:
    return {
        "arm": pair[0],
        "baseline": pair[1],
        **_result(found),
        "paired": len(found.by_task),
        "better": sum(each > 0 for each in found.by_task),
        "worse": sum(each < 0 for each in found.by_task),
        "could_flip": found.could_flip,
        "waits_for": found.waits_for and found.waits_for[1],
        "invalid_because": found.invalid_because or None,
    } | ({"by_stream": list(found.by_stream)} if found.by_stream else {})
