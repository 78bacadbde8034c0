"""`report`: one self-contained HTML file."""

import base64
import hashlib
import os
from pathlib import Path

import jinja2

from reflexion_gym.core.cache import replacing
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.playbook import FILE
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.report import browser, figures, tables, terms
from reflexion_gym.experiments.report.findings import findings
from reflexion_gym.experiments.store.store import Store

_HERE = Path(__file__).parent


def report(folder: str | os.PathLike[str]) -> Path:
    """Write `folder/report.html`, with the curves beside it as PNG and SVG, and return its path."""
    template = jinja2.Template((_HERE / "page.html").read_text("utf-8"), autoescape=True)
    script = "\n".join((_HERE / name).read_text("utf-8") for name in ("task.js", "browser.js"))
    with Store(Path(folder)) as store:
        if store.settings().learner:
            raise InputError(f"{folder} holds a playbook, not a comparison. Read {FILE} there, or `export` its calls.")
        results = read_results(store)
        summary = summarise(results)
        shown = browser.browser_of(store, results)
        page = template.generate(
            summary=summary,
            terms=terms,
            colours={arm: figures.colour(number) for number, arm in enumerate(summary["arms"])},
            findings=findings(summary),
            tables=tables.tables(summary),
            confusion=tables.CONFUSION,
            notes=tables.notes(summary),
            figures=[(text, _base64(svg.read_bytes())) for text, svg in figures.draw(summary, store.folder)],
            index=shown.index,
            chunks=map(_base64, shown.chunks),
            texts=_base64(shown.texts),
            style=(_HERE / "page.css").read_text("utf-8"),
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
        path = store.folder / "report.html"
        with (
            replacing(path) as partial,
            partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            file.writelines(page)
    return path


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
