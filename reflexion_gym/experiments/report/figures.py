"""The report's figures."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from reflexion_gym.experiments.analysis.costs import cost_unit

# The first six are Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_COLOURS_AFTER = ("#7F7F7F", "#8E5BD6", "#999933", "#A6573F", "#44AA99", "#E0457B", "#5F7F1F")
_MARKERS = "osD^vP"


def colour(number: int) -> str:
    """Of the run's arm in that place, in every figure and table."""
    colours = _COLOURS + _COLOURS_AFTER
    return colours[number % len(colours)]


def draw(summary: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, Path]]:
    """Writes each figure as PNG and SVG, and gives its description and its SVG."""
    arms = summary["arms"]
    if not any(arm["tasks"] for arm in arms.values()):
        return
    shares = {name: [solved / arm["tasks"] for solved in arm["solved_by_trial"]] for name, arm in arms.items()}
    figure, axes = _by_trial(shares, [arm["interval_by_trial"] for arm in arms.values()])
    yield "Tasks solved by trial, with 95% intervals", _save(figure, axes, folder / "curves")

    if summary["graded"]:
        means = {name: arm["mean_score_by_trial"] for name, arm in arms.items()}
        figure, axes = _by_trial(means, [arm["score_interval_by_trial"] for arm in arms.values()])
        axes.set_ylabel("Mean score")
        axes.yaxis.set_major_formatter("{x:.1f}")
        yield "Mean score by trial, with 95% intervals", _save(figure, axes, folder / "scores")

    if unit := cost_unit(arms):
        figure, axes = _canvas(f"{unit.capitalize()} per task")
        for number, (name, arm) in enumerate(arms.items()):
            _line(axes, number, name, arm["cost"]["per_task_by_trial"][unit], shares[name])
        axes.axvline(summary["at_equal_cost"]["per_task"], color="grey", linestyle=":", label="equal cost")
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_xlim(left=0)
        yield "Tasks solved against cost, with a point for each trial", _save(figure, axes, folder / "cost")


def _by_trial(curves: Mapping[str, list[float]], intervals: list[list[list[float]]]) -> tuple[Figure, Axes]:
    figure, axes = _canvas("Trial")
    for number, (name, curve) in enumerate(curves.items()):
        trials = list(range(1, len(curve) + 1))
        _line(axes, number, name, trials, curve)
        low, high = zip(*intervals[number], strict=True)
        axes.fill_between(trials, low, high, color=colour(number), alpha=0.13, lw=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure, axes


def _canvas(label: str) -> tuple[Figure, Axes]:
    figure = Figure((5.6, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylabel="Solved", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    return figure, axes


def _line(axes: Axes, number: int, name: str, xs: list[Any], ys: list[float]) -> None:
    # Arms often coincide, so each is drawn thinner than the one below it.
    marker = _MARKERS[number % len(_MARKERS)]
    size = max(0.78**number, 0.35)
    axes.plot(xs, ys, color=colour(number), marker=marker, label=name, lw=2.8 * size, ms=8 * size)


def _save(figure: Figure, axes: Axes, stem: Path) -> Path:
    axes.legend(frameon=False)
    figure.savefig(stem.with_suffix(".png"), dpi=200)
    with matplotlib.rc_context({"svg.hashsalt": "reflexion-gym"}):  # The same run gives the same file.
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
    return stem.with_suffix(".svg")
