"""The report's figures."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from reflexion_gym.experiments.analysis.costs import cost_unit

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "osD^vP"


def draw(summary: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, Path]]:
    """Writes each figure as PNG and SVG, and gives its description and its SVG."""
    arms = summary["arms"]
    if not any(arm["tasks"] for arm in arms.values()):
        return
    figure, axes = _canvas("Trial")
    trials = list(range(1, summary["trials"] + 1))
    for number, (name, arm) in enumerate(arms.items()):
        colour = _line(axes, number, name, trials, arm)
        low, high = zip(*arm["interval_by_trial"], strict=True)
        axes.fill_between(trials, low, high, color=colour, alpha=0.13, lw=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    yield "Tasks solved by trial, with 95% intervals", _save(figure, axes, folder / "curves")

    if unit := cost_unit(arms):
        figure, axes = _canvas(f"{unit.capitalize()} per task")
        for number, (name, arm) in enumerate(arms.items()):
            _line(axes, number, name, arm["cost"]["per_task_by_trial"][unit], arm)
        axes.axvline(summary["at_equal_cost"]["per_task"], color="grey", linestyle=":", label="equal cost")
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_xlim(left=0)
        yield "Tasks solved against cost, with a point for each trial", _save(figure, axes, folder / "cost")


def _canvas(label: str) -> tuple[Figure, Axes]:
    figure = Figure((5.6, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylabel="Solved", ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    return figure, axes


def _line(axes: Axes, number: int, name: str, xs: list[Any], arm: Mapping[str, Any]) -> str:
    colour = _COLOURS[number % len(_COLOURS)]
    shares = [solved / arm["tasks"] for solved in arm["solved_by_trial"]]
    # Arms often coincide, so each is drawn thinner than the one below it.
    marker = _MARKERS[number % len(_MARKERS)]
    axes.plot(xs, shares, color=colour, marker=marker, label=name, lw=2.8 * 0.75**number, ms=8 * 0.8**number)
    return colour


def _save(figure: Figure, axes: Axes, stem: Path) -> Path:
    axes.legend(frameon=False)
    figure.savefig(stem.with_suffix(".png"), dpi=200)
    with matplotlib.rc_context({"svg.hashsalt": "reflexion-gym"}):  # The same run gives the same file.
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
    return stem.with_suffix(".svg")
