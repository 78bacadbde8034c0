"""`table`: several runs side by side, with a row for each arm. Shares are in percent, and differences in points."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.terminal import printable
from reflexion_gym.experiments.analysis import across
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.report.exporting import spreadsheet_cell
from reflexion_gym.experiments.report.tables import caveats
from reflexion_gym.experiments.report.terms import env_name, split_name
from reflexion_gym.experiments.store.store import Store

Row = dict[str, Any]
_DIFFERENCE = ("baseline", "difference", "difference_low", "difference_high", "p", "conclusion", "paired")


def table(folders: Iterable[Path], format: str = "markdown", against: Path | None = None) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    folders = list({each.resolve(): each for each in [*folders, *([against] if against else [])]}.values())
    if against and len(folders) == 1:
        raise InputError("--against needs another run than itself. Give the two that you want to pair.")
    short = [each.resolve().name for each in folders]
    names = {each: name if short.count(name) == 1 else str(each) for each, name in zip(folders, short, strict=True)}
    return FORMATS[format]([row for folder in folders for row in _rows(folder, against, names)])


def _rows(folder: Path, against: Path | None, names: Mapping[Path, str]) -> Iterator[Row]:
    with Store(folder) as store:
        if (settings := store.settings()).learner:
            raise InputError(f"{folder} holds a playbook, not a comparison. Leave it out.")
        summary = summarise(read_results(store))
    cautions = [(each["code"], each["text"]) for each in summary["warnings"]] + list(caveats(summary))
    for code, text in cautions:
        warnings.warn(f"{folder} ({code}): {text}", stacklevel=3)
    compared = _own_differences(summary) if against is None else _paired_differences(folder, against, names[against])
    plays_on = settings.arm_that_plays("retry") if settings.equal_budget else None
    oracle = "judge only" if summary["scored_by_evaluator"] else "yes"
    details = [] if summary["split"] == "custom" else [split_name(summary)]
    details += [f"{name}={value}" for name, value in summary["env_args"].items()]
    for name, arm in summary["arms"].items():
        share = [arm["pass_at_1"], *arm["interval_by_trial"][-1]] if arm["tasks"] else [None] * 3
        yield {
            "run": names[folder],
            "env": env_name(summary) + (f" ({', '.join(details)})" if details else ""),
            "model": summary["model"],
            "arm": name,
            "tasks": arm["tasks"],
            "planned": arm["tasks"] if summary["stopped_early"] else len(summary["task_ids"]),
            "trials": f"{settings.trials}+" if name == plays_on else settings.trials,
            "oracle": oracle if summary["oracle"] and arm["judged"] else "no",
            **dict(zip(("solved", "solved_low", "solved_high"), map(_percent, share), strict=True)),
            "mean_score": _percent(arm["mean_score_by_trial"][-1]) if summary["graded"] else None,
            **compared.get(name, dict.fromkeys(_DIFFERENCE)),
            "tokens": arm["cost"]["tokens"],
            "dollars": arm["cost"]["dollars"],
            "warnings": " ".join(dict.fromkeys(code for code, _ in cautions)),
        }


def _own_differences(summary: Mapping[str, Any]) -> dict[str, Row]:
    """Each arm's first comparison is with its main baseline."""
    return {
        each["arm"]: _difference(
            each["baseline"], [each["difference"], *each["interval"]], each["p_holm"], each["conclusion"]
        )
        for each in reversed(summary["comparisons"])
        if summary["arms"][each["arm"]]["tasks"]
    }


def _paired_differences(folder: Path, against: Path, name: str) -> dict[str, Row]:
    found = {} if folder.samefile(against) else across.against(folder, against)
    return {
        arm: _difference(
            f"{base} of {name}", [each.mean, *each.interval], each.p_holm, each.conclusion, len(each.by_task)
        )
        for arm, (base, each) in found.items()
        if each.by_task
    }


def _difference(baseline: str, shares: Sequence[float], p: float, conclusion: str, paired: int | None = None) -> Row:
    return dict(
        zip(_DIFFERENCE, [baseline, *map(_percent, shares), float(f"{p:.2g}"), conclusion, paired], strict=True)
    )


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1) + 0.0


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else "<0.0001" if 0 < amount < 0.0001 else f"{amount:,.4f}"


def _for_reading(rows: Sequence[Row]) -> list[list[str]]:
    """With a header, and without the columns that have nothing to say."""

    def shown(template: str, needed: str, otherwise: str = "") -> Callable[[Row], str]:
        return lambda row: otherwise if row[needed] is None else template.format_map(row)

    alike = len({(row["env"], row["model"], row["arm"]) for row in rows}) < len(rows)
    columns: dict[str, Callable[[Row], str]] = {
        "Run": lambda row: row["run"] if alike else "",
        **{name.title(): shown(f"{{{name}}}", name) for name in ("env", "model", "arm", "oracle", "trials")},
        "Tasks": lambda row: f"{row['tasks']:,}" + (f" of {row['planned']:,}" if row["tasks"] < row["planned"] else ""),
        "Solved, % (95% CI)": shown("{solved:.1f} ({solved_low:.1f} to {solved_high:.1f})", "solved"),
        "Mean score, %": shown("{mean_score:.1f}", "mean_score"),
        "Against": shown("{baseline}", "baseline"),
        "Paired tasks": shown("{paired:,}", "paired"),
        "Difference (95% CI)": shown("{difference:+.1f} ({difference_low:+.1f} to {difference_high:+.1f})", "baseline"),
        "p": shown("{p:.2g}", "p"),
        "Conclusion": shown("{conclusion}", "conclusion"),
        "Tokens": shown("{tokens:,}", "tokens", "unknown"),
        "Dollars": lambda row: _dollars(row["dollars"]),
        "Warnings": shown("{warnings}", "warnings"),
    }
    cells = [[name, *(printable(" ".join(cell(row).split())) for row in rows)] for name, cell in columns.items()]
    return [list(line) for line in zip(*(column for column in cells if any(column[1:])), strict=True)]


def _markdown(rows: Sequence[Row]) -> str:
    header, *body = ([re.sub(r"([\\`*_|<>\[\]$~&])", r"\\\1", cell) for cell in line] for line in _for_reading(rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *body])


_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}


def _in_latex(text: str) -> str:
    """Plain LaTeX has accented letters, and stops at most other characters, so those are given by their number."""

    def letter(each: str) -> str:
        plain = each.isascii() or (each <= "ÿ" and unicodedata.normalize("NFD", each)[0].isascii())
        return _LATEX.get(each, each) if plain else f"(U+{ord(each):04X})"

    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", "".join(map(letter, text)))


def _latex(rows: Sequence[Row]) -> str:
    cells = _for_reading(rows)
    header, *body = (" & ".join(map(_in_latex, line)) + r" \\" for line in cells)
    lines = [rf"\begin{{tabular}}{{{'l' * len(cells[0])}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _csv(rows: Sequence[Row]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([rows[0], *(map(spreadsheet_cell, row.values()) for row in rows)])
    return text.getvalue()


FORMATS: dict[str, Callable[[Sequence[Row]], str]] = {"markdown": _markdown, "latex": _latex, "csv": _csv}
