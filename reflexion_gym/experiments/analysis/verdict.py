"""The answer, in one sentence."""

from collections.abc import Mapping
from typing import Any

from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.costs import cost_unit
from reflexion_gym.experiments.analysis.differences import NEGLIGIBLE
from reflexion_gym.experiments.analysis.pairs import PAPER_ARMS


def verdict(summary: Mapping[str, Any]) -> str:
    evaluator = "With an oracle evaluator" if summary["oracle"] else "With an evaluator that is not an oracle"
    if summary["scored_by_evaluator"]:
        evaluator = "By the evaluator's own judgement, with no known answers"
    return f"{evaluator}, {_finding(summary)}."


def _finding(summary: Mapping[str, Any]) -> str:
    arms = summary["arms"]
    tasks = next(iter(arms.values()))["tasks"]
    if not tasks and summary["errors"] and not summary["unfinished"]:
        return "every task raised an error, so nothing was measured"
    if not tasks:
        return "no task is finished in every arm, so there are too few tasks to tell"
    if not summary["comparisons"]:
        needed = "a second trial" if summary["trials"] == 1 else "the arm retry and one other"
        return f"there is nothing to compare: that needs {needed}"
    main, *others = headlines(summary)
    name, unit = main["arm"], cost_unit(arms)
    cost = (
        f"{arms[name]['cost'][unit] / arms[main['baseline']]['cost'][unit]:.2f} times the {unit}"
        if unit
        else "unknown cost"
    )
    left_out = len(summary["errors"]) + len(summary["unfinished"])
    return (
        f"{claim(main)}: {points(main)} on {counted(tasks, 'task')}"
        + (f" ({left_out:,} more left out)" if left_out else "")
        + ("" if main["conclusion"] == "invalid" else f", p = {main['p_holm']:.2g}")
        + f", at {cost}"
        + "".join(f"; {claim(each)}" for each in others)
    )


def headlines(summary: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The comparisons that the verdict speaks of, with the main one first."""
    arms = summary["arms"]
    if not (compared := [each["arm"] for each in summary["comparisons"]]):
        return []
    tested = [arm for arm in compared if arms[arm]["method"] != "placebo"]
    learned = [arm for arm, playbook in summary["playbooks"].items() if playbook["learner"] != "guide"]
    name = next((arm for arm in (*learned, "recall", "reflexion", *tested) if arm in compared), compared[0])
    main, *others = (each for each in summary["comparisons"] if each["arm"] == name)
    # The user's own methods are what the run is about, whichever arm leads.
    for arm in dict.fromkeys(compared):
        if arm != name and arms[arm]["method"] not in (*PAPER_ARMS, "placebo"):
            others.append(next(each for each in summary["comparisons"] if each["arm"] == arm))
    return [main, *others]


def claim(comparison: Mapping[str, Any]) -> str:
    arm, baseline = comparison["arm"], comparison["baseline"]
    if comparison["conclusion"] == "undecided" and comparison["could_flip"]:
        return f"the tasks with no result leave it open whether {arm} beats {baseline}"
    return {
        "better": f"{arm} did better than {baseline}",
        "worse": f"{arm} did worse than {baseline}",
        "equivalent": f"{arm} is within {100 * NEGLIGIBLE:g} points of {baseline}",
        "undecided": f"there are too few tasks to tell whether {arm} beats {baseline}",
        "invalid": f"this run is no valid test of {arm} against {baseline}",
    }[comparison["conclusion"]]


def points(comparison: Mapping[str, Any]) -> str:
    low, high = comparison["interval"]
    return f"{100 * comparison['difference']:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"
