"""The answer in two sentences: did it beat plain retries, and did it beat just showing the failures?"""

from collections.abc import Mapping
from typing import Any

from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.costs import cost_unit
from reflexion_gym.experiments.analysis.differences import FEWEST_STREAMS, NEGLIGIBLE
from reflexion_gym.experiments.analysis.pairs import PAPER_ARMS, RAW_CONTROLS

Summary = Mapping[str, Any]
"""As in `summary.json`."""
Comparison = Mapping[str, Any]
"""One of its `comparisons`."""

_SHOWN = {"history": "just showing the failures", "recent": "just showing the recent attempts"}
_MOST_NAMED = 3


def verdict(summary: Summary) -> str:
    evaluator = "With an oracle evaluator" if summary["oracle"] else "With an evaluator that is not an oracle"
    if summary["scored_by_evaluator"]:
        evaluator = "With no known answers"
    if nothing := _nothing_compared(summary):
        return f"{evaluator}, {nothing}."
    main, *others = headlines(summary)
    opening = f"{evaluator}, and by {summary['scored_by']},"
    if main["conclusion"] == "invalid":
        opening = f"{evaluator},"
    elif _solved_nothing(summary, main):
        tasks = counted(summary["arms"][main["arm"]]["tasks"], "task")
        if not any(_share(summary, arm) for arm in summary["arms"]):
            return f"{opening} nothing was solved in any arm, on {tasks}. Try easier tasks, or check the score."
    sentences = [
        f"{opening} {_first(summary, main)}.",
        *([_second(summary, main, control) for control in others] or [_control_is_missing(summary, main)]),
        _of_other_arms(summary, main),
        _reach_of_streams(summary, main),
    ]
    return " ".join(filter(None, sentences))


def headlines(summary: Summary) -> list[Comparison]:
    """The comparisons that the verdict is about: one arm against its main baseline, and then its controls."""
    arms = summary["arms"]
    if not (compared := [each["arm"] for each in summary["comparisons"]]):
        return []
    tested = [arm for arm in compared if not arms[arm]["is_control"]]
    learned = [arm for arm in summary["playbooks"] if arm in tested]
    online = [arm for arm in tested if arms[arm]["online"]]
    name = next((arm for arm in (*online, *learned, "recall", "reflexion", *tested) if arm in compared), compared[0])
    return of_arm(summary, name)


def of_arm(summary: Summary, name: str) -> list[Comparison]:
    """Its comparison with its main baseline, and any with `history`, `recent` or a playbook's placebo."""
    own = [each for each in summary["comparisons"] if each["arm"] == name]
    return own[:1] + [each for each in own[1:] if _what_it_shows(summary, each["baseline"])]


def claim(comparison: Comparison) -> str:
    arm, baseline, conclusion = comparison["arm"], comparison["baseline"], comparison["conclusion"]
    if conclusion == "invalid":
        return f"this run is no valid test of {arm} against {baseline}, since {comparison['invalid_because']}"
    if comparison["could_flip"]:
        return f"the tasks with no result leave it open whether {arm} beats {baseline}"
    if comparison["waits_for"] and comparison["difference"] > 0:
        return f"{arm} cannot count as beating {baseline} before it beats {comparison['waits_for']}"
    units = "streams" if "by_stream" in comparison else "tasks"
    return {
        "better": f"{arm} did better than {baseline}",
        "worse": f"{arm} did worse than {baseline}",
        "equivalent": f"{arm} is within {100 * NEGLIGIBLE:g} points of {baseline}",
        "undecided": f"there are too few {units} to tell whether {arm} beats {baseline}",
    }[conclusion]


def points(comparison: Comparison) -> str:
    low, high = comparison["interval"]
    return f"{100 * comparison['difference']:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})"


def is_no_test(summary: Summary) -> bool:
    """Its streams are too few, or unfinished."""
    streams = summary["streams"]
    return bool(streams and (len(streams) < FEWEST_STREAMS or summary["unfinished"] or summary["errors"]))


def _nothing_compared(summary: Summary) -> str:
    tasks = next(iter(summary["arms"].values()))["tasks"]
    if not tasks and summary["errors"] and not summary["unfinished"]:
        return "every task raised an error, so nothing was measured"
    if not tasks:
        return "the first task is not finished in every arm, so there are too few tasks to tell"
    if summary["comparisons"]:
        return ""
    first, *others = summary["arms"]
    if others:
        needed = "a second trial" if summary["trials"] == 1 else "the arm retry"
        return f"there is nothing to compare: that needs {needed}"
    return (
        f"and by {summary['scored_by']}, {first} solved {_share(summary, first):.1%} of {counted(tasks, 'task')}. "
        "There is nothing to compare: that needs another arm, or another run and `table --against`"
    )


def _share(summary: Summary, arm: str) -> float:
    return float(summary.get("by_meaning", summary)["arms"][arm]["solved_share"])


def _solved_nothing(summary: Summary, comparison: Comparison) -> bool:
    return not any(_share(summary, comparison[role]) for role in ("arm", "baseline")) and not comparison["could_flip"]


def _first(summary: Summary, main: Comparison) -> str:
    arm, baseline, streams = main["arm"], main["baseline"], summary["streams"]
    if main["conclusion"] == "invalid":
        return claim(main)
    if is_no_test(summary):
        where = "this one stream" if len(streams) == 1 else f"these {len(streams)} streams"
        return f"in {where}, {arm} scored {points(main)} against {baseline}{_cost(summary, main)}"
    tasks = summary["arms"][arm]["tasks"]
    said = f"nothing was solved by {arm} or {baseline}" if _solved_nothing(summary, main) else _claim(summary, main)
    if streams:
        extent = f"across {len(streams)} " + (
            f"random orders of these {tasks:,} tasks"
            if summary["reshuffle"]
            else "independent streams of different tasks"
        )
        said += f" over its first {counted(min(map(len, streams)), 'task')} from an empty memory"
    else:
        left_out = len(summary["errors"]) + len(summary["unfinished"])
        extent = f"on {counted(tasks, 'task')}" + (f" ({left_out:,} more left out)" if left_out else "")
    repeated = "; plain retries only repeated trial 1" * summary["arms"][baseline]["only_repeats"]
    return f"{said}: {points(main)} {extent}, p = {main['p_holm']:.2g}{_cost(summary, main)}{repeated}"


def _claim(summary: Summary, comparison: Comparison) -> str:
    """More tasks would not help where it is the mean scores that keep two arms from being alike."""
    is_close = max(map(abs, comparison["interval"])) <= NEGLIGIBLE
    if is_close and comparison["conclusion"] == "undecided" and comparison["score_conclusion"] in ("better", "worse"):
        return f"{comparison['arm']} solved about as many as {comparison['baseline']}, with another mean score"
    return claim(comparison)


def _what_it_shows(summary: Summary, control: str) -> str:
    if "placebo_for" in summary["playbooks"].get(control, ()):
        return "text of the same length with no advice"
    return _SHOWN.get(summary["arms"][control]["method"], "")


def _control_is_missing(summary: Summary, main: Comparison) -> str:
    arm = summary["arms"][main["arm"]]
    wanted = RAW_CONTROLS[arm["online"]]
    is_played = any(each["method"] == wanted for each in summary["arms"].values())
    applies = arm["online"] or (summary["trials"] > 1 and arm["shows_notes"])
    if is_played or not applies or main["conclusion"] == "invalid":
        return ""
    return f"Whether it beats {_SHOWN[wanted]} was not tested: that takes the arm {wanted}."


def _second(summary: Summary, main: Comparison, control: Comparison) -> str:
    arm = main["arm"]
    baseline = control["baseline"]
    opening = f"Against {_what_it_shows(summary, baseline)},"
    if control["conclusion"] == "invalid":
        is_said = control["invalid_because"] == main["invalid_because"]
        return f"Nor is it one against {baseline}." if is_said else f"{opening} {claim(control)}."
    opening += f" and by {summary['scored_by']},"
    if is_no_test(summary):
        return f"{opening} it scored {points(control)} against {baseline}{_cost(summary, control)}."
    said, p = _claim(summary, control), "" if control["waits_for"] else f", p = {control['p_holm']:.2g}"
    if control["conclusion"] == "equivalent":
        said = f"{arm} did no better than {baseline}, and is within {100 * NEGLIGIBLE:g} points of it"
    elif control["conclusion"] == "undecided" and control["difference"] <= 0 and not control["could_flip"]:
        said = f"{arm} did no better than {baseline} in this run"
    return f"{opening} {said}: {points(control)}{p}{_cost(summary, control)}."


def _cost(summary: Summary, comparison: Comparison) -> str:
    if not (unit := cost_unit(summary["arms"])):
        return ", at unknown cost"
    ours, theirs = (summary["arms"][comparison[role]]["cost"] for role in ("arm", "baseline"))
    estimated = "an estimated " * ("estimated_calls" in ours or "estimated_calls" in theirs)
    return f", at {estimated}{ours[unit] / theirs[unit]:.2f} times the {unit}"


def _of_other_arms(summary: Summary, main: Comparison) -> str:
    """The user's own methods are what the run is about, whichever arm leads."""
    arms = summary["arms"]
    compared = dict.fromkeys(each["arm"] for each in summary["comparisons"])
    names = [arm for arm in compared if arm != main["arm"] and not arms[arm]["is_control"]]
    if is_no_test(summary) or all(arms[arm]["method"] in PAPER_ARMS for arm in names):
        return ""
    said = {arm: of_arm(summary, arm) for arm in names}
    if len(names) < _MOST_NAMED:
        clauses = []
        for first, *later in said.values():
            clauses.append(claim(first))
            if first["conclusion"] == "better" and later:
                how = " and" if later[0]["conclusion"] == "better" else ", but was not shown to beat"
                clauses[-1] += f"{how} {later[0]['baseline']}"
        return f"Also, {'; '.join(clauses)}."
    winners = [arm for arm, each in said.items() if all(one["conclusion"] == "better" for one in each)]
    named = ", ".join(winners[:_MOST_NAMED]) + (
        f" and {len(winners) - _MOST_NAMED} more" * (len(winners) > _MOST_NAMED)
    )
    return f"Of the {len(names)} other arms, {named or 'none'} beat the controls."


def _reach_of_streams(summary: Summary, main: Comparison) -> str:
    if not summary["streams"] or main["conclusion"] == "invalid" or "by_stream" not in main:
        return ""
    count = len(summary["streams"])
    if is_no_test(summary):
        needs = f"{FEWEST_STREAMS} streams or more" if count < FEWEST_STREAMS else "every stream to be finished"
        return f"Another run may differ: this is no test of the method, which takes {needs}."
    worst = f"Worst stream: {100 * min(main['by_stream']):+.1f} points. {count} streams can miss a rare harmful lesson."
    return f"{worst} This says nothing about other tasks." if summary["reshuffle"] else worst
