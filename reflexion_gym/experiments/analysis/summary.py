"""`summary.json`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from reflexion_gym.core.cache import replacing
from reflexion_gym.experiments.analysis import costs, prices, statistics
from reflexion_gym.experiments.analysis.comparisons import compared
from reflexion_gym.experiments.analysis.grades import Scale, scale_of
from reflexion_gym.experiments.analysis.results import Results, Score
from reflexion_gym.experiments.analysis.verdict import verdict

FORMAT = 1
# By whether the evaluator passed the final attempt, and whether that was right.
CONFUSION = {(True, True): "TP", (False, True): "FN", (True, False): "FP", (False, False): "TN"}
_ONLY_IN_THE_STORE = (
    "arms",
    "built_in_prompts",
    "recalled",
    "part_settings",
    "source_hashes",
    "evaluator_is_oracle",
    "suspected",
    "learner",
    "learned_from",
    "began_in_format",
)


def summarise(results: Results) -> dict[str, Any]:
    settings = results.settings
    scale = scale_of(results)
    arms = {arm: _arm(results, arm, scale) for arm in settings.arms}
    refused = {name for conduct in results.conduct.values() for name in conduct.refused}
    summary = {
        "format": FORMAT,
        **{name: value for name, value in settings.to_json().items() if name not in _ONLY_IN_THE_STORE},
        "prices": {role: prices.rates(price) for role, price in settings.prices.items()},
        "price_sources": {role: prices.source(price) for role, price in settings.prices.items()},
        "arms": arms,
        **compared(results),
        "playbooks": {
            arm: {**settings.playbooks[arm], "repaid_after": costs.repaid_after(settings, arms, arm)}
            for arm in settings.arms
            if arm in settings.playbooks
        },
        "graded": scale.graded,
        "score_source": scale.source,
        "at_equal_cost": costs.at_equal_cost(arms),
        "spent": costs.bill(results.paid, settings.prices),
        "refused": sorted(refused),
        "errors": {task: trace.strip().splitlines()[-1] for task, trace in results.errors.items()},
        "unfinished": results.unfinished,
    }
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


def _solved(results: Results, scores: list[Score]) -> statistics.Solved:
    return np.array([score.solved for score in scores], bool).reshape(-1, len(results.settings.seeds))


def _scores(results: Results, scores: list[Score], scale: Scale) -> statistics.Scores:
    return np.array(list(map(scale.of, scores)), float).reshape(-1, len(results.settings.seeds))


def _arm(results: Results, arm: str, scale: Scale) -> dict[str, Any]:
    settings = results.settings

    def tasks(count: int) -> float:
        """With several seeds, a count is the mean over them."""
        return count / len(settings.seeds) if len(settings.seeds) > 1 else count

    latest = [results.latest(arm, trial + 1) for trial in range(settings.trials)]
    solved = [_solved(results, scores) for scores in latest]
    intervals = [list(statistics.share_interval(each)) if each.size else [0.0, 1.0] for each in solved]
    grades = [_scores(results, scores, scale) for scores in latest]
    failures = [Counter(score.failure for score in scores if score.failure) for scores in latest]
    judged = not settings.oracle and settings.arms[arm].judged
    cells = Counter(CONFUSION[score.passed, score.solved] for score in latest[-1])
    return {
        "method": settings.arms[arm].method,
        "judged": settings.arms[arm].judged,
        "shares_lessons": settings.arms[arm].shares_lessons,
        "guesses_ahead": settings.oracle and settings.arms[arm].judged and results.conduct[arm].has_extra_attempts,
        "most_trials": results.conduct[arm].most_rounds if settings.equal_budget else None,
        "tasks": len(results.scores),
        "solved_by_trial": [tasks(int(each.sum())) for each in solved],
        "interval_by_trial": intervals,
        "mean_score_by_trial": [float(each.mean()) if each.size else None for each in grades],
        "score_interval_by_trial": [list(statistics.mean_interval(each)) for each in grades]
        if scale.graded
        else intervals,
        "failures_by_trial": [{name: tasks(counts[name]) for name in sorted(counts)} for counts in failures],
        "pass_at_1": float(solved[-1].mean()) if results.scores else None,
        "confusion": {name: tasks(cells[name]) for name in CONFUSION.values()} if judged else None,
        "cost": costs.arm_cost(results, arm),
    }
