"""The report's figures."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reflexion_gym.experiments.analysis.costs import cost_unit
from reflexion_gym.experiments.analysis.verdict import Comparison, Summary
from reflexion_gym.experiments.report.plotting import (
    INK,
    PAPER,
    WIDTH,
    Drawn,
    canvas,
    colour,
    label,
    line,
    save,
    style,
    with_legend,
)

Curves = Mapping[str, list[float]]
Intervals = Sequence[list[list[float]]]

_MOST_BANDS = 4
"""More intervals than this hide each other, so each arm then gets a panel."""
_MOST_CLASSES = 6


def draw(summary: Summary, folder: Path) -> list[Drawn]:
    """Also writes each figure into `folder`, as PNG and SVG."""
    if not any(arm["tasks"] for arm in summary["arms"].values()):
        return []
    with style():
        return [save(caption, figure, folder / name) for name, caption, figure in _of_a_run(summary)]


def draw_study(summaries: Mapping[str, Summary], folder: Path) -> list[Drawn]:
    """The differences of all its comparisons on one scale. The keys are their names."""
    found = {
        name: summary["comparisons"]
        for name, summary in summaries.items()
        if summary["comparisons"] and any(arm["tasks"] for arm in summary["arms"].values())
    }
    if not found:
        return []
    with style():
        return [save("Each difference, with its own 95% interval", _differences(found), folder / "differences")]


def _of_a_run(summary: Summary) -> Iterator[tuple[str, str, Figure]]:
    arms, by_trial = summary["arms"], " by trial" if summary["trials"] > 1 else ""
    ungraded = ", by the env's own score and not the grader's" if summary["grader"] else ""
    if summary["streams"]:
        window = max(max(len(each) for arm in arms.values() for each in arm["solved_by_stream"]) // 5, 1)
        smoothed = f", over the last {window} tasks" if window > 1 else ""
        caption = f"Tasks solved by position{smoothed}. Each thin line is one stream, and the thick one is their mean"
        yield "streams", caption, _by_position(arms, window)

    shares = {name: [solved / arm["tasks"] for solved in arm["solved_by_trial"]] for name, arm in arms.items()}
    figure = _by_trial(shares, [arm["interval_by_trial"] for arm in arms.values()], "Solved")
    yield "curves", f"Tasks solved{by_trial}{ungraded}, with 95% intervals", figure

    if summary["graded"]:
        means = {name: arm["mean_score_by_trial"] for name, arm in arms.items()}
        figure = _by_trial(means, [arm["score_interval_by_trial"] for arm in arms.values()], "Mean score")
        figure.axes[0].yaxis.set_major_formatter("{x:.1f}")
        yield "scores", f"Mean score{by_trial}, with 95% intervals", figure

    if unit := cost_unit(arms):
        figure, (axes,) = canvas([""], f"{unit.capitalize()} per task", "Solved")
        costs = [arm["cost"]["per_task_by_trial"][unit] for arm in arms.values()]
        lines = [line(axes, number, name, costs[number], shares[name]) for number, name in enumerate(arms)]
        equal = axes.axvline(summary["at_equal_cost"]["per_task"], color="grey", linestyle=":", label="equal cost")
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_xlim(left=0)
        yield "cost", "Tasks solved against cost, with a point for each trial", with_legend(figure, [*lines, equal])

    failures = sum((Counter(each) for arm in arms.values() for each in arm["failures_by_trial"]), Counter[str]())
    if failures.keys() - {"wrong answer"} and summary["trials"] > 1:  # Or it is only the first figure upside down.
        classes = sorted(name for name, _ in failures.most_common(_MOST_CLASSES))
        which = "class" if len(classes) == len(failures) else f"of the {len(classes)} commonest classes"
        yield "failures", f"Tasks still failed after each trial, in each {which} of failure", _by_class(arms, classes)


def _by_trial(curves: Curves, intervals: Intervals, measure: str) -> Figure:
    if all(len(curve) == 1 for curve in curves.values()):
        return _by_arm(curves, intervals, measure)
    apart = len(curves) > _MOST_BANDS
    figure, panels = canvas(list(curves) if apart else [""], "Trial", measure)
    lines, (first_name, first) = [], next(iter(curves.items()))
    for number, (name, curve) in enumerate(curves.items()):
        axes, trials = panels[number if apart else 0], range(1, len(curve) + 1)
        if apart:
            lines = axes.plot(trials, first, color=INK, linestyle=":", lw=1, label=f"{label(first_name)}, to compare")
            line(axes, number, name, trials, curve, alone=True)
        else:
            lines.append(line(axes, number, name, trials, curve))
        low, high = zip(*intervals[number], strict=True)
        axes.fill_between(trials, low, high, color=colour(number), alpha=0.15, lw=0)
    return with_legend(figure, lines)


def _by_arm(curves: Curves, intervals: Intervals, measure: str) -> Figure:
    """One trial makes no curve, so the arms stand side by side."""
    figure, (axes,) = canvas([""], "", measure)
    for number, (name, point) in enumerate(curves.items()):
        low, high = intervals[number][0]
        axes.vlines(number, low, high, color=colour(number), alpha=0.4, lw=6)
        line(axes, number, name, [number], point, alone=True).set_markersize(9)
    axes.set_xticks(range(len(curves)), list(map(label, curves)))
    axes.set_xlim(-0.6, len(curves) - 0.4)
    if len(curves) * max(map(len, curves)) > 45:
        figure.autofmt_xdate()
    return figure


def _by_position(arms: Mapping[str, Any], window: int) -> Figure:
    figure, panels = canvas(list(arms), "Position in the stream", "Solved")
    for number, (arm, axes) in enumerate(zip(arms.values(), panels, strict=True)):
        for stream in arm["solved_by_stream"]:
            _smoothed(axes, stream, window, color=colour(number), lw=0.7, alpha=0.45)
        _smoothed(axes, arm["solved_by_position"], window, color=colour(number), lw=2.8)
    return figure


def _smoothed(axes: Axes, shares: Sequence[float], window: int, **look: Any) -> None:
    ends = range(window, len(shares) + 1)
    axes.plot(ends, [fmean(shares[end - window : end]) for end in ends], **look)


def _by_class(arms: Mapping[str, Any], classes: Sequence[str]) -> Figure:
    """As the paper classifies its ALFWorld trajectories, with a panel for each class."""
    figure, panels = canvas(classes, "Trial", "Share of all tasks")
    for failure, axes in zip(classes, panels, strict=True):
        lines = []
        for number, (name, arm) in enumerate(arms.items()):
            shares = [counts.get(failure, 0) / arm["tasks"] for counts in arm["failures_by_trial"]]
            lines.append(line(axes, number, name, range(1, len(shares) + 1), shares))
    highest = max(axes.dataLim.y1 for axes in panels)
    panels[0].set_ylim(-0.03 * highest, 1.08 * highest)
    return with_legend(figure, lines)


def _differences(comparisons: Mapping[str, Sequence[Comparison]]) -> Figure:
    rows = sum(len(each) + 1 for each in comparisons.values())
    figure = Figure((WIDTH, 0.8 + 0.25 * rows), layout="constrained")
    axes = figure.add_subplot(xlabel="Difference in tasks solved, points")
    labels: list[str] = []
    for name, group in comparisons.items():
        heading = axes.annotate(label(name, 60), (0.01, len(labels)), xycoords=("figure fraction", "data"), va="center")
        heading.set(fontsize=9, fontweight="bold", in_layout=False, bbox={"facecolor": PAPER, "lw": 0, "pad": 1})
        labels.append("")
        for each in group:
            invalid = each["conclusion"] == "invalid"
            if not invalid:
                axes.plot([100 * end for end in each["interval"]], [len(labels)] * 2, color=INK)
                axes.plot(100 * each["difference"], len(labels), "o", color=INK)
            labels.append(f"{label(each['arm'])} - {label(each['baseline'])}{' (invalid)' if invalid else ''}")
    axes.axvline(0, color="grey", lw=0.8)
    axes.set_yticks(range(rows), labels, fontsize=9)
    axes.set_ylim(rows - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure
