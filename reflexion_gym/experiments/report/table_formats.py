"""The rows of `table` as Markdown, LaTeX, CSV or JSON."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from reflexion_gym.core.errors import unknown
from reflexion_gym.core.terminal import printable
from reflexion_gym.experiments.report.exporting import spreadsheet_cell

ArmRow = dict[str, Any]


def writer(format: str) -> Callable[[Sequence[ArmRow]], str]:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format]


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else "<0.0001" if 0 < amount < 0.0001 else f"{amount:,.4f}"


def _about(row: ArmRow, unit: str) -> str:
    return "about " if row["cost_is_estimated"] and row[unit] else ""


def as_text(rows: Sequence[ArmRow]) -> list[list[str]]:
    """With a header, and without the columns that have nothing to say."""

    def shown(template: str, needed: str, otherwise: str = "") -> Callable[[ArmRow], str]:
        return lambda row: otherwise if row[needed] is None else template.format_map(row)

    alike = len({(row["env"], row["model"], row["arm"]) for row in rows}) < len(rows)
    by_grader = any(row["scored_by"].startswith("meaning") for row in rows)
    columns: dict[str, Callable[[ArmRow], str]] = {
        "Run": lambda row: row["run"] if alike else "",
        **{name.title(): shown(f"{{{name}}}", name) for name in ("env", "model")},
        "Arm": lambda row: row["arm"] + (f" ({row['variant']})" if row["variant"] else ""),
        **{name.title(): shown(f"{{{name}}}", name) for name in ("oracle", "trials")},
        "Tasks": lambda row: f"{row['tasks']:,}" + (f" of {row['planned']:,}" if row["tasks"] < row["planned"] else ""),
        "Streams": shown("{streams}", "streams"),
        "Scored by": lambda row: row["scored_by"] if by_grader else "",
        "Solved, % (95% CI)": shown("{solved:.1f} ({solved_low:.1f} to {solved_high:.1f})", "solved"),
        "Mean score, %": shown("{mean_score:.1f}", "mean_score"),
        "Against": shown("{baseline}", "baseline"),
        "Paired tasks": shown("{paired:,}", "paired"),
        "Difference (95% CI)": shown("{difference:+.1f} ({difference_low:+.1f} to {difference_high:+.1f})", "baseline"),
        "p": shown("{p:.2g}", "p"),
        "Conclusion": shown("{conclusion}", "conclusion"),
        "Mean score difference": shown("{score_difference:+.1f}, {score_conclusion}", "score_difference"),
        "Against the control": shown(
            "{control_baseline}: {control_difference:+.1f} ({control_difference_low:+.1f} to "
            "{control_difference_high:+.1f}), p = {control_p:.2g}, {control_conclusion}",
            "control_baseline",
        ),
        "Tokens": lambda row: _about(row, "tokens") + shown("{tokens:,}", "tokens", "unknown")(row),
        "Dollars": lambda row: _about(row, "dollars") + _dollars(row["dollars"]),
        "Warnings": shown("{warnings}", "warnings"),
    }
    cells = [[name, *(printable(" ".join(cell(row).split())) for row in rows)] for name, cell in columns.items()]
    return [list(line) for line in zip(*(column for column in cells if any(column[1:])), strict=True)]


def _markdown(rows: Sequence[ArmRow]) -> str:
    header, *body = ([re.sub(r"([\\`*_|<>\[\]$~&])", r"\\\1", cell) for cell in line] for line in as_text(rows))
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


def _latex(rows: Sequence[ArmRow]) -> str:
    cells = as_text(rows)
    header, *body = (" & ".join(map(_in_latex, line)) + r" \\" for line in cells)
    lines = [rf"\begin{{tabular}}{{{'l' * len(cells[0])}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _csv(rows: Sequence[ArmRow]) -> str:
    lines = csv.writer(text := io.StringIO(), lineterminator="\n")
    lines.writerows([rows[0], *(map(spreadsheet_cell, row.values()) for row in rows)])
    return text.getvalue()


def _json(rows: Sequence[ArmRow]) -> str:
    return json.dumps(rows, indent=1) + "\n"


FORMATS: dict[str, Callable[[Sequence[ArmRow]], str]] = {
    "markdown": _markdown,
    "latex": _latex,
    "csv": _csv,
    "json": _json,
}
