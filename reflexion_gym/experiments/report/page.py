"""`report`: one self-contained HTML file, for a comparison or for a whole suite."""

import base64
import hashlib
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from reflexion_gym.core.cache import replacing
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.playbook import FILE as PLAYBOOK
from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.analysis.verdict import Summary
from reflexion_gym.experiments.report import browser, explained, figures, legends, side_by_side, terms
from reflexion_gym.experiments.report.findings import findings
from reflexion_gym.experiments.report.footnotes import footnotes
from reflexion_gym.experiments.report.plotting import Drawn
from reflexion_gym.experiments.store.store import FILE, Store

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("elements.js", "prompts.js", "steps.js", "task.js", "search.js", "browser.js")
_PAGE = "report.html"


class _Reported(NamedTuple):
    name: str
    title: str
    extent: str
    summary: Summary
    figures: list[Drawn]


def report(folder: str | os.PathLike[str]) -> Path:
    """Write `folder/report.html`, with its figures beside it as PNG and SVG, and return its path.

    For the folder of a suite, that is one page for the whole study, and each comparison also gets its own.
    """
    folder = Path(folder)
    runs = [] if (folder / FILE).exists() else sorted(each.parent for each in folder.glob(f"*/{FILE}"))
    if runs:
        _report_suite(folder, runs)
    else:
        _report_run(folder)
    return folder / _PAGE


def _report_run(folder: Path) -> _Reported:
    with Store(folder) as store:
        if store.settings().learner:
            raise InputError(
                f"{folder} holds a playbook, not a comparison. Read {PLAYBOOK} there, or `export` its calls."
            )
        results = read_results(store)
        shown = browser.browser_of(store, results)
    summary = summarise(results)
    made = _Reported(folder.name, terms.title(summary), _extent(summary), summary, figures.draw(summary, folder))
    unit = "stream" if summary["streams"] else "seed"
    script = "\n".join((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)
    _write(
        folder,
        "page.html",
        **made._asdict(),
        **vars(shown),
        terms=terms,
        colours=dict(zip(shown.index["arms"], shown.index["colours"], strict=True)),
        findings=findings(summary),
        tables=explained.of_a_run(summary, results),
        classes={name: legends.class_of_failure(name) for name in sorted(shown.index["failures"]) if name},
        notes=list(footnotes(summary)),
        filters=legends.filters(summary),
        entries=f" entries, one for each task and {unit}"
        if browser.plays_of_a_task(results.settings) > 1
        else " tasks",
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    return made


def _report_suite(folder: Path, runs: list[Path]) -> None:
    if link := next((run for run in runs if run.is_symlink()), None):
        raise InputError(f"{link} is a link, and a report writes nothing outside {folder}. Copy that run in instead.")
    played, unplayed = [], []
    for run in runs:
        with Store(run) as store:
            if not store.has_work():
                unplayed.append(run.name)
            elif not store.settings().learner:
                played.append(run)
    if not played:
        raise InputError(f"No comparison in {folder} has begun. Play the suite first.")
    corrected = side_by_side.summaries(played)
    cells = [_report_run(run)._replace(summary=summary) for run, summary in zip(played, corrected, strict=True)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The page has them.
        table = side_by_side.for_reading(played)
    _write(
        folder,
        "study.html",
        title=f"Study: {folder.resolve().name}",
        extent=f"{counted(len(cells), 'comparison')}.",
        unplayed=unplayed,
        table=explained.of_a_suite(table),
        figures=figures.draw_study({cell.name: cell.summary for cell in cells}, folder),
        cells=cells,
    )


def _extent(summary: Summary) -> str:
    split = "" if summary["split"] == "custom" else f" from {terms.split_name(summary)}"
    seeds = f", each under {len(summary['seeds'])} seeds" if len(summary["seeds"]) > 1 else ""
    if streams := len(summary["streams"]):
        seeds = f", in {counted(streams, 'order' if summary['reshuffle'] else 'stream')}"
    return f"{counted(len(summary['task_ids']), 'task')}{split}{seeds}, played by the model {summary['model']}."


def _write(folder: Path, template: str, **values: Any) -> None:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True)
    templates.filters["base64"] = _base64
    with (
        replacing(folder / _PAGE) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(templates.get_template(template).generate(**values))


def _base64(content: bytes | str) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
