"""`export`: a run's trials, steps and calls as JSON Lines and CSV."""

import csv
import functools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from reflexion_gym.core.cache import replacing
from reflexion_gym.core.errors import unknown
from reflexion_gym.core.terminal import printable
from reflexion_gym.experiments.analysis.costs import bill
from reflexion_gym.experiments.analysis.results import arm_trials
from reflexion_gym.experiments.report import training_data
from reflexion_gym.experiments.store.records import FIRST, GRADER, Job, Trial
from reflexion_gym.experiments.store.store import Store

FORMATS = ("jsonl", "csv")
_FOR_TRAINING = {"sft": training_data.sft, "dpo": training_data.dpo}
Rows = Iterator[dict[str, Any]]


def export(folder: str | os.PathLike[str], *, format: str | None = None) -> list[Path]:
    """Write a run's data into `folder/export`, and return the files.

    With the format `jsonl`, `csv` or neither, that is its trials, steps and calls. With `sft` or `dpo`, it is what the
    run got right, as TRL's trainers read it.
    """
    if format is not None and format not in (*FORMATS, *_FOR_TRAINING):
        raise unknown("format", format, (*FORMATS, *_FOR_TRAINING))
    tables: dict[str, Callable[[Store], Rows]] = {"trials": _trials, "steps": _steps, "calls": _calls}
    if format in _FOR_TRAINING:
        tables, format = {format: _FOR_TRAINING[format]}, "jsonl"
    paths = []
    with Store(Path(folder)) as store:
        (store.folder / "export").mkdir(exist_ok=True)
        for suffix in [format] if format else FORMATS:
            for name, rows in tables.items():
                paths.append(store.folder / "export" / f"{name}.{suffix}")
                with replacing(paths[-1]) as partial:
                    (_write_csv if suffix == "csv" else _write_jsonl)(partial, rows(store))
    return paths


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
            **bill(trial.all_usage, prices),
            "finished": trial.finished,
        }


def _steps(store: Store) -> Rows:
    for place, trial in _each_trial(store):
        for number, step in enumerate(trial.to_json()["steps"], 1):
            yield {**place, "step": number, **step}


def _calls(store: Store) -> Rows:
    arms = list(store.settings().arms)

    @functools.lru_cache(maxsize=1)
    def sharing(job: Job) -> list[str]:
        history = store.history(job)
        return [arm for arm in arms if history.shares_first(arm)]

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


def _write_jsonl(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # The mark tells Excel that it is UTF-8.
        writer = csv.writer(file)
        for number, row in enumerate(rows):
            if number == 0:
                writer.writerow(row)
            writer.writerow(map(spreadsheet_cell, row.values()))


def spreadsheet_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run it as a formula.
    return f"'{printable(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)
