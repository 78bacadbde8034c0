"""`summary.json`."""

import json
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from reflexion_gym.core.cache import replacing
from reflexion_gym.experiments.analysis import costs, prices, statistics
from reflexion_gym.experiments.analysis.comparisons import compared, tasks_to_tell
from reflexion_gym.experiments.analysis.contests import Decision, decide, within
from reflexion_gym.experiments.analysis.differences import means_by_stream
from reflexion_gym.experiments.analysis.pairs import controls, shows_notes
from reflexion_gym.experiments.analysis.results import Results
from reflexion_gym.experiments.analysis.scale import Scale, scale_of
from reflexion_gym.experiments.analysis.verdict import verdict
from reflexion_gym.experiments.store.encoding import digest

FORMAT = 2
# By whether the evaluator passed the final attempt, and whether that was right.
CONFUSION = {(True, True): "TP", (False, True): "FN", (True, False): "FP", (False, False): "TN"}
_ONLY_IN_THE_STORE = (
    "arms",
    "built_in_prompts",
    "recalled",
    "evaluator_is_oracle",
    "default_arms",
    "stopped_for_errors",
    "code",
    "learner",
    "learned_from",
    "began_in_format",
)


def summarise(results: Results, decision: Decision | None = None) -> dict[str, Any]:
    """`decision` is for a run that was corrected together with others."""
    settings, scale = results.settings, scale_of(results)
    decision = decision or decide([within(results)])[0]
    arms = {arm: _arm(results, arm, scale) for arm in settings.arms}
    refused = {name for conduct in results.conduct.values() for name in conduct.refused}
    summary = {
        "format": FORMAT,
        **{name: value for name, value in settings.to_json().items() if name not in _ONLY_IN_THE_STORE},
        "prices": {role: prices.rates(price) for role, price in settings.prices.items()},
        "price_sources": {role: prices.source(price) for role, price in settings.prices.items()},
        "arms": arms,
        **compared(results, decision),
        "playbooks": {
            arm: {**settings.playbooks[arm], "repaid_after": costs.repaid_after(results, arms, arm)}
            for arm in settings.arms
            if arm in settings.playbooks
        },
        "code_hash": digest(sorted(settings.code.items())) if settings.code else None,
        "scored_by": score_name(results),
        "graded": scale.graded,
        "score_source": scale.source,
        "at_equal_cost": costs.at_equal_cost(arms),
        "reuses": bool(settings.reused),
        "spent": costs.bill(results.paid, settings.prices),
        "refused": sorted(refused),
        "errors": {task: trace.strip().splitlines()[-1] for task, trace in results.errors.items()},
        "agent_error": next((f"task {task}: {text}" for task, text in results.agent_errors.items()), None),
        "unfinished": results.unfinished,
    }
    for comparison, (pair, found) in zip(summary["comparisons"], decision.solved.items(), strict=True):
        comparison.update(tasks_to_tell(results, pair, found))
    if settings.grader:
        summary["by_meaning"] = _by_meaning(results) | {"comparisons": summary["comparisons"]}
    if summary["stopped_early"]:
        summary["unfinished"] = []
    if settings.recall and settings.arm_that_plays("recall"):
        summary["tasks_that_recalled"] = sum(bool(settings.recalled.get(task)) for task in results.scores)
    else:
        del summary["recall"]
    return {**summary, "verdict": verdict(summary)}


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    with replacing(folder / "summary.json") as partial:
        partial.write_text(json.dumps(summary, indent=1) + "\n", "utf-8")


def score_name(results: Results) -> str:
    """Of the score that decides. It follows the word "by"."""
    if results.settings.grader:
        return f"meaning, as {results.settings.grader} grades it"
    if results.settings.scored_by_evaluator:
        return "the evaluator's own judgement"
    return " or ".join(sorted(results.score_names)) or "the env's own score"


def _arm(results: Results, arm: str, scale: Scale) -> dict[str, Any]:
    settings, conduct, tasks = results.settings, results.conduct[arm], results.in_tasks
    declared = settings.arms[arm]
    latest = [results.latest(arm, trial + 1) for trial in range(settings.trials)]
    solved = [[score.solved for score in scores] for scores in latest]
    intervals = [_interval(results, each) for each in solved]
    scaled = [list(map(scale.of, scores)) for scores in latest]
    failures = [Counter(score.failure for score in scores if score.failure) for scores in latest]
    cells = Counter(CONFUSION[score.passed, score.solved] for score in latest[-1])
    # With an oracle, a task has had several guesses, which nobody means by pass@1.
    has_guessed = settings.oracle and declared.judged and (settings.trials > 1 or settings.equal_budget)
    return {
        **vars(declared),
        "is_control": arm in controls(settings) or arm == settings.arm_that_plays("retry"),
        "shows_notes": shows_notes(results, arm),
        "guesses_ahead": settings.oracle and declared.judged and conduct.has_extra_attempts,
        "most_trials": conduct.most_rounds if settings.equal_budget else None,
        "tasks": len(results.scores),
        "solved_by_trial": [tasks(sum(each)) for each in solved],
        "interval_by_trial": intervals,
        "mean_score_by_trial": list(map(_mean, scaled)),
        "score_interval_by_trial": [_interval(results, each, graded=True) for each in scaled]
        if scale.graded
        else intervals,
        "failures_by_trial": [{name: tasks(counts[name]) for name in sorted(counts)} for counts in failures],
        "solved_share": _mean(solved[-1]),
        **({} if has_guessed else {"pass_at_1": _mean(solved[-1])}),
        **(_by_stream(results, solved[-1]) if settings.streams else {}),
        "repeats": {
            "retries": conduct.retries,
            "same_answer": conduct.same_answer,
            "same_actions": conduct.same_actions,
        },
        "notes_sent": {"attempts": conduct.notes_sent.total(), "sent": conduct.notes_sent[True]},
        "only_repeats": conduct.only_repeats,
        "confusion": {name: tasks(cells[name]) for name in CONFUSION.values()}
        if declared.judged and not settings.oracle
        else None,
        "cost": costs.arm_cost(results, arm),
    }


def _mean(values: list[bool] | list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _interval(results: Results, values: list[bool] | list[float], *, graded: bool = False) -> list[float]:
    """For the mean of `values`, of which there is one for each job."""
    if not values:
        return [0.0, 1.0]
    by_task = np.array(values, float).reshape(-1, 1 if results.settings.streams else len(results.settings.seeds))
    if results.settings.streams:
        by_stream = means_by_stream(by_task[:, 0], np.array([job.seed for job in results.played]))
        if np.ptp(by_stream):
            return list(statistics.student_interval(by_stream, lowest=0))
    return list(statistics.mean_interval(by_task) if graded else statistics.share_interval(by_task > 0))


def _by_stream(results: Results, solved: list[bool]) -> dict[str, Any]:
    streams: dict[int, list[int]] = {seed: [] for seed in results.settings.seeds}
    for job, each in zip(results.played, solved, strict=True):
        streams[job.seed].append(int(each))
    positions = ([each for each in position if each is not None] for position in zip_longest(*streams.values()))
    return {
        "solved_by_stream": list(streams.values()),
        "solved_by_position": [sum(each) / len(each) for each in positions],
    }


def _by_meaning(results: Results) -> dict[str, Any]:
    settings, arms, ungraded = results.settings, {}, 0
    for arm in settings.arms:
        grades = [
            [each.right_in_meaning for each in results.latest(arm, trial + 1)] for trial in range(settings.trials)
        ]
        right = list(map(bool, grades[-1]))
        ungraded += grades[-1].count(None)
        arms[arm] = {
            "solved_by_trial": [results.in_tasks(each.count(True)) for each in grades],
            "solved_share": _mean(right),
            "interval": _interval(results, right),
        }
    return {"arms": arms, "ungraded": ungraded}
