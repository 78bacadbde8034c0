"""`export`: a run as tables, as training data, or as a file for a coding agent."""

import csv
import functools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from reflexion_gym.core import markdown
from reflexion_gym.core.cache import replacing
from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.playbook import FILE, Playbook
from reflexion_gym.core.terminal import printable
from reflexion_gym.experiments.analysis.costs import bill
from reflexion_gym.experiments.analysis.results import arm_trials
from reflexion_gym.experiments.report import training_data
from reflexion_gym.experiments.report.lessons import lessons_of
from reflexion_gym.experiments.report.outcomes import outcomes
from reflexion_gym.experiments.store.records import FIRST, GRADER, Job, Trial
from reflexion_gym.experiments.store.store import Store

FORMATS = ("jsonl", "csv")
_FOR_TRAINING = {"sft": training_data.sft, "dpo": training_data.dpo}
_LESSON_COLUMNS = ("task_id", "seed", "arm", "source", "after_trial", "lesson", "read", "solved", "readers")
Rows = Iterator[dict[str, Any]]


def export(folder: str | os.PathLike[str], *, format: str | None = None, split: str | None = None) -> list[Path]:
    """Write a run's data into `folder/export`, and return the files.

    Arguments:
        folder: That of a comparison, or of `learn`.
        format: With `jsonl`, `csv` or neither, the tables `trials`, `steps`, `calls`, `outcomes` and `lessons`. With
            `sft` or `dpo`, what the run got right, as TRL's trainers read it. With `agents-md` or `skill`, the playbook
            that `learn` made, as a file for a coding agent.
        split: Training data is made from an evaluation split only if this names it.
    """
    folder, formats = Path(folder), (*FORMATS, *_FOR_TRAINING, *markdown.FORMATS)
    if format is not None and format not in formats:
        raise unknown("format", format, formats)
    if split is not None and format not in _FOR_TRAINING:
        raise InputError("--split is only for the formats sft and dpo. Leave it out.")
    if format in markdown.FORMATS:
        return [_write_playbook(folder, format)]
    tables: dict[str, Callable[[Store], Rows]]
    tables = {"trials": _trials, "steps": _steps, "calls": _calls, "outcomes": outcomes, "lessons": _lessons}
    paths = []
    with Store(folder) as store:
        if format in _FOR_TRAINING:
            training_data.check_split(store.settings(), split)
            tables, format = {format: _FOR_TRAINING[format]}, "jsonl"
        for suffix in [format] if format else FORMATS:
            for name, rows in tables.items():
                paths.append(_made(folder / "export") / f"{name}.{suffix}")
                with replacing(paths[-1]) as partial:
                    if suffix == "csv":
                        _write_csv(partial, rows(store), _LESSON_COLUMNS if name == "lessons" else ())
                    else:
                        _write_jsonl(partial, rows(store))
    return paths


def _made(folder: Path) -> Path:
    if folder.is_symlink() or folder.is_file():
        raise InputError(f"{folder} is a link or a file, and an export goes into the run's own folder. Remove it.")
    folder.mkdir(exist_ok=True)
    return folder


def _write_playbook(folder: Path, format: str) -> Path:
    if not (folder / FILE).is_file():
        raise InputError(f"{folder} holds no playbook ({FILE} is missing). Give the --out folder of `learn`.")
    name, text = markdown.exported(Playbook.load(folder), format, folder.resolve().name)
    path = _made(folder / "export") / name
    _made(path.parent)
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")
    return path


def _each_trial(store: Store) -> Iterator[tuple[dict[str, Any], Trial]]:
    """The shared first trial comes once under each arm, so that an arm's rows are whole."""
    settings = store.settings()
    for job in settings.jobs:
        for arm, trials in arm_trials(store, settings, job).items():
            for trial in trials:
                yield {**job._asdict(), "arm": arm, "trial": trial.number}, trial


def _trials(store: Store) -> Rows:
    prices = store.settings().prices
    for place, trial in _each_trial(store):
        cost = bill(trial.all_usage, prices)
        estimated = cost.pop("estimated_calls", 0)  # A bill has it only if there are some, and rows must be alike.
        yield {
            **place,
            "solved": trial.solved,
            "failure": trial.failure,
            "reward": trial.reward,
            **vars(trial.verdict),
            "reflection": trial.lesson or "",
            "observation": trial.observation,
            "steps": len(trial.steps),
            "scores": trial.scores,
            **cost,
            "finished": trial.finished,
            "diff": trial.diff,
            "estimated_calls": estimated,
        }


def _steps(store: Store) -> Rows:
    for place, trial in _each_trial(store):
        for number, step in enumerate(trial.to_json()["steps"], 1):
            yield {**place, "step": number, **step}


def _calls(store: Store) -> Rows:
    arms = list(store.settings().arms)

    @functools.lru_cache(maxsize=1)
    def sharing(job: Job) -> list[str]:
        journal = store.journal(job)
        return [arm for arm in arms if journal.shares_first(arm)]

    for job, call, completion in store.calls():
        yield {
            **job._asdict(),
            **{name: getattr(call.key, name) for name in ("arm", "trial", "role")},
            "model": call.model,
            **dict(zip(("messages", "sampling"), call.as_chat(), strict=True)),
            **{
                name: getattr(completion, name, None)
                for name in ("text", "input_tokens", "output_tokens", "truncated", "tool_calls", "blocked")
            },
            "arms": sharing(job) if call.key.arm == FIRST else [] if call.key.role == GRADER else [call.key.arm],
        }


def _lessons(store: Store) -> Rows:
    for each in lessons_of(store):
        counts = len(each.readers), sum(reader["solved"] for reader in each.readers)
        values = each.task_id, each.seed, each.arm, each.source, each.after_trial, each.text, *counts, each.readers
        yield dict(zip(_LESSON_COLUMNS, values, strict=True))


def _write_jsonl(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _write_csv(path: Path, rows: Rows, columns: Sequence[str]) -> None:
    """`columns` are the header of a table that may well have no row."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # The mark tells Excel that it is UTF-8.
        writer = csv.writer(file)
        first = list(islice(rows, 1))
        writer.writerow(map(spreadsheet_cell, first[0] if first else columns))
        writer.writerows(map(spreadsheet_cell, row.values()) for row in chain(first, rows))


def spreadsheet_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run it as a formula.
    return f"'{printable(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)
