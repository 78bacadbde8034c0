"""`table --fail-if`. A gate that cannot see must not stay open."""

from collections.abc import Iterator, Sequence

from reflexion_gym.experiments.analysis.differences import FEWEST_STREAMS
from reflexion_gym.experiments.report.table_formats import ArmRow

_PASSING = {
    "worse": ("better", "equivalent", "undecided"),
    "not-better": ("better",),
    "not-as-good": ("better", "equivalent"),
}


def objections(rows: Sequence[ArmRow], fail_if: str) -> Iterator[str]:
    """Why the rows of a table with `--against`, among them the baseline's own, do not pass that gate."""
    passing = _PASSING[fail_if]
    for run in dict.fromkeys(row["run"] for row in rows if row["tasks"] < row["planned"]):
        yield f"{run} is not finished, and a loss could lie in the tasks that are missing. Run its command again."
    for row in (row for row in rows if row["paired"] is not None):
        name = f"{row['arm']} of {row['run']}"
        if not row["paired"]:
            yield f"{name} has no finished task to pair."
        elif row["streams"] and row["streams"] < FEWEST_STREAMS:
            yield f"{name} has too few streams for any loss to show. Play both runs with {FEWEST_STREAMS} or more."
        elif row["conclusion"] not in passing or row["score_conclusion"] == "worse":
            why = "its mean score is lower" if row["conclusion"] in passing else f"it is {row['conclusion']}"
            yield f"{name} fails --fail-if {fail_if}: against {row['baseline']}, {why}."
