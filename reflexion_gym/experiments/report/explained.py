"""The tables as the page shows them: each column explained, and each count of tasks a link to those tasks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reflexion_gym.experiments.analysis.results import Results
from reflexion_gym.experiments.analysis.verdict import Summary
from reflexion_gym.experiments.report import legends, tables


class TableCell(NamedTuple):
    text: str
    link: Mapping[str, str] | None = None
    """The filters that list the tasks which it counts."""


class Explained(NamedTuple):
    header: Sequence[str]
    rows: list[list[TableCell]]
    caption: str
    terms: list[tuple[str, str]]


def of_a_run(summary: Summary, results: Results) -> Iterator[Explained]:
    plays = len(results.played) / max(len(results.scores), 1)
    over = "streams" if summary["streams"] else "seeds"
    for means, totals in zip(tables.tables(summary), tables.tables(_in_totals(summary, plays)), strict=True):
        title = means[0][0]
        caption = legends.TABLES.get(title, "")
        header, *rows = totals if title in _LINKS else means
        if plays > 1 and title in legends.COUNTS:
            caption += f" Counts are {'summed' if title in _LINKS else 'the mean'} over the {over}."
        if title in _LINKS:
            caption += " Click one to list its tasks."
        cells = [
            [
                TableCell(name),
                *(_cell(title, name, column, text) for column, text in zip(header[1:], texts, strict=True)),
            ]
            for name, *texts in rows
        ]
        yield Explained(header, cells, caption, legends.columns(header[1:], legends.COLUMNS))


def of_a_suite(table: Sequence[Sequence[str]]) -> Explained:
    header, *rows = table
    cells = [list(map(TableCell, row)) for row in rows]
    return Explained(header, cells, "A row for each arm.", legends.columns(header, legends.SUITE_COLUMNS))


def _failed(name: str, trial: str) -> dict[str, str]:
    arm, _, failure = name.partition(": ")  # No arm's name has a colon.
    return {"arm": arm, "failure": failure, "trial": trial}


def _confused(arm: str, kind: str) -> dict[str, str]:
    return {"show": kind, "arm": arm}


_LINKS = {tables.FAILURES_TITLE: _failed, tables.CONFUSION_TITLE: _confused}


def _cell(title: str, name: str, column: str, text: str) -> TableCell:
    return TableCell(text, _LINKS[title](name, column) if title in _LINKS and text != "0" else None)


def _in_totals(summary: Summary, plays: float) -> Summary:
    """A summary has the mean count over the seeds, but the list has an entry for each seed."""

    def totals(counts: Mapping[str, float]) -> dict[str, int]:
        return {name: round(count * plays) for name, count in counts.items()}

    arms = {
        name: {
            **arm,
            "confusion": totals(arm["confusion"] or {}),
            "failures_by_trial": list(map(totals, arm["failures_by_trial"])),
        }
        for name, arm in summary["arms"].items()
    }
    return {**summary, "arms": arms}
