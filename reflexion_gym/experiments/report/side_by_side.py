"""`table`: several runs side by side, with a row for each arm. Shares are in percent, and differences in points."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis import across
from reflexion_gym.experiments.analysis.comparisons import as_comparisons
from reflexion_gym.experiments.analysis.contests import decide, within
from reflexion_gym.experiments.analysis.results import Results, read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.analysis.verdict import Comparison, Summary, claim, headlines, of_arm, points
from reflexion_gym.experiments.report.footnotes import caveats
from reflexion_gym.experiments.report.table_formats import ArmRow, as_text, writer
from reflexion_gym.experiments.report.terms import env_name, split_name, variant
from reflexion_gym.experiments.store.store import Store

_DIFFERENCE = ("baseline", "difference", "difference_low", "difference_high", "p", "conclusion")


def table(folders: Iterable[Path], format: str = "markdown", against: Path | None = None) -> str:
    write = writer(format)
    return write(rows_of(folders, against))


def for_reading(folders: Iterable[Path]) -> list[list[str]]:
    """The header and cells of the Markdown table, as plain text."""
    return as_text(rows_of(folders))


def summaries(folders: Iterable[Path]) -> list[dict[str, Any]]:
    """Of runs that are shown together, with one correction over them all."""
    runs = list(map(_read, folders))
    return list(map(summarise, runs, decide(list(map(within, runs)))))


def rows_of(folders: Iterable[Path], against: Path | None = None) -> list[ArmRow]:
    unique = {each.resolve(): each for each in [*folders, *([against] if against else [])]}
    if against and len(unique) == 1:
        raise InputError("--against needs another run than itself. Give the two that you want to pair.")
    short = [each.name for each in unique]
    names = {each: path.name if short.count(path.name) == 1 else str(each) for path, each in unique.items()}
    if against is None:
        shown = [(summary, _own_differences(summary)) for summary in summaries(names)]
    else:
        runs = {folder: _read(folder) for folder in names}
        contests = {
            folder: across.between(folder, run, against, runs[against])
            for folder, run in runs.items()
            if folder != against
        }
        found = dict(zip(contests, map(as_comparisons, decide(list(contests.values()))), strict=True))
        shown = [
            (summarise(run), _paired_differences(found.get(each, []), names[against])) for each, run in runs.items()
        ]
    return [
        row for (folder, name), each in zip(names.items(), shown, strict=True) for row in _rows(folder, name, *each)
    ]


def _read(folder: Path) -> Results:
    with Store(folder) as store:
        if store.settings().learner:
            raise InputError(f"{folder} holds a playbook, not a comparison. Leave it out.")
        return read_results(store)


def _rows(folder: Path, run: str, summary: Summary, compared: Mapping[str, ArmRow]) -> Iterator[ArmRow]:
    cautions = [(each["code"], each["text"]) for each in summary["warnings"]] + list(caveats(summary))
    for code, text in cautions:
        warnings.warn(f"{folder} ({code}): {text}", stacklevel=3)
    oracle = "judge only" if summary["scored_by_evaluator"] else "yes"
    details = [] if summary["split"] == "custom" else [split_name(summary)]
    details += [f"{name}={value}" for name, value in summary["env_args"].items()]
    for name, arm in summary["arms"].items():
        share = [arm["solved_share"], *arm["interval_by_trial"][-1]]
        if meaning := summary.get("by_meaning"):
            share = [meaning["arms"][name]["solved_share"], *meaning["arms"][name]["interval"]]
        yield {
            "run": run,
            "env": env_name(summary) + (f" ({', '.join(details)})" if details else ""),
            "model": summary["model"],
            "arm": name,
            "tasks": arm["tasks"],
            "planned": arm["tasks"] if summary["stopped_early"] else len(summary["task_ids"]),
            "trials": f"{summary['trials']}+"
            if summary["equal_budget"] and name == _retry(summary)
            else summary["trials"],
            "oracle": oracle if summary["oracle"] and arm["judged"] else "no",
            **{
                key: _percent(each) if arm["tasks"] else None
                for key, each in zip(("solved", "solved_low", "solved_high"), share, strict=True)
            },
            "mean_score": _percent(arm["mean_score_by_trial"][-1]) if summary["graded"] else None,
            **dict.fromkeys((*_DIFFERENCE, "paired")),
            "tokens": arm["cost"]["tokens"],
            "dollars": arm["cost"]["dollars"],
            "warnings": " ".join(dict.fromkeys(code for code, _ in cautions)),
            "cost_is_estimated": "estimated_calls" in arm["cost"],
            "variant": variant(arm),
            "scored_by": summary["scored_by"],
            "streams": len(summary["streams"]) or None,
            **dict.fromkeys(("score_difference", "score_conclusion")),
            **{f"control_{key}": None for key in _DIFFERENCE},
            "verdict": None,
            **compared.get(name, {}),
        }


def _retry(summary: Summary) -> str | None:
    return next((name for name, arm in summary["arms"].items() if arm["method"] == "retry"), None)


def _own_differences(summary: Summary) -> dict[str, ArmRow]:
    """The run's verdict stands in the row of the arm that it is about."""
    found: dict[str, ArmRow] = {arm: {} for arm in summary["arms"]}
    for arm, row in found.items():
        for prefix, each in zip(("", "control_"), of_arm(summary, arm), strict=False):
            row.update({prefix + key: value for key, value in _difference(each).items()})
            row.update(_score_difference(each) if summary["graded"] and not prefix else {})
    found[next((each["arm"] for each in headlines(summary)), next(iter(found)))]["verdict"] = summary["verdict"]
    return found


def _paired_differences(comparisons: Iterable[Comparison], name: str) -> dict[str, ArmRow]:
    found: dict[str, ArmRow] = {}
    for each in comparisons:
        named = {**each, "baseline": f"{each['baseline'].removeprefix(across.THEIRS)} of {name}"}
        found[each["arm"]] = {"paired": each["paired"]}
        if each["paired"]:
            numbers = "" if each["conclusion"] == "invalid" else f": {points(each)} {_extent(each)}"
            found[each["arm"]] |= _difference(named) | {"verdict": f"{claim(named)}{numbers}."}
        if each["paired"] and each["score_interval"] != each["interval"]:
            found[each["arm"]] |= _score_difference(each)
    return found


def _extent(comparison: Comparison) -> str:
    streams = comparison.get("by_stream")
    where = f"across {counted(len(streams), 'stream')}" if streams else f"on {counted(comparison['paired'], 'task')}"
    return f"{where}, p = {comparison['p_holm']:.2g}"


def _difference(comparison: Comparison) -> ArmRow:
    shares = map(_percent, [comparison["difference"], *comparison["interval"]])
    values = [comparison["baseline"], *shares, float(f"{comparison['p_holm']:.2g}"), comparison["conclusion"]]
    return dict(zip(_DIFFERENCE, values, strict=True))


def _score_difference(comparison: Comparison) -> ArmRow:
    return {
        "score_difference": _percent(comparison["score_difference"]),
        "score_conclusion": comparison["score_conclusion"],
    }


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1) + 0.0
