"""The tasks of a `TaskEnv`, whose fields only the user's own functions understand."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data import spreadsheets
from reflexion_gym.envs.data.readers import frame_records, read_records

Prompt = str | Callable[[Any], str] | None
_TEXT_KEYS = ("prompt", "question", "task")
_NAME_IT = "Name the column that holds the task with prompt=."


class Fields(dict[Any, Any]):
    """A row of a file or a table. Its names may be given in any letter case, as people retype headers."""

    def __init__(self, place: str = "", fields: Iterable[tuple[Any, Any]] = ()) -> None:
        super().__init__(fields)
        self.place = place

    def _name(self, key: object) -> object:
        if super().__contains__(key):
            return key
        return next((name for name in self if _folded(name) == _folded(key)), key)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(self._name(key))

    def __getitem__(self, key: object) -> Any:
        value = super().__getitem__(self._name(key))
        if isinstance(value, spreadsheets.Unreadable):
            raise InputError(f"{self.place}, field {key!r}: it holds {value}. Format the cell as text.")
        return value

    def get(self, key: object, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _folded(name: object) -> str:
    return str(name).strip().lower()


def read_tasks(source: object, prompt: Prompt) -> dict[str, tuple[Any, str]]:
    """By id, each task with the text that the agent is shown."""
    if not (prompt is None or isinstance(prompt, str) or callable(prompt)):
        raise InputError(f"prompt must be the name of a column, or a function of the task, not {prompt!r:.100}.")
    tasks: dict[str, tuple[Any, str]] = {}
    for position, (place, task) in enumerate(_placed(source, prompt)):
        text = _text(place, task, prompt)
        task_id = task.get("id", position) if isinstance(task, Mapping) else position
        if isinstance(task, Fields):
            if task_id is None:
                raise InputError(f"{place} has an empty id. Give each task its own, or remove the column.")
            task_id = str(task_id).strip()
        if str(task_id) in tasks:
            raise InputError(f"{place} repeats the id {str(task_id)!r}. Give each task its own.")
        tasks[str(task_id)] = task, text
    return tasks


def _placed(source: object, prompt: Prompt) -> Iterator[tuple[str, Any]]:
    """Each task, after the words that name its place in an error."""
    if isinstance(source, str | os.PathLike):
        yield from _from_file(Path(source).expanduser(), prompt)
        return
    rows = frame_records(source)
    records = source if rows is None else rows
    # A dict could map ids to questions or questions to answers. A wrong guess would show the answers.
    if isinstance(records, Mapping) or not isinstance(records, Iterable):
        raise InputError(
            'tasks must be a list, such as [{"id": "a", "question": "...", "answer": "..."}], a path, a DataFrame or '
            "a Dataset. Of several splits, choose one, as in data['test']."
        )
    for position, task in enumerate(records):
        place = f"tasks[{position}]"
        if rows is None:
            yield place, task
        elif any(cell is not None for cell in task.values()):
            yield place, Fields(place, task.items())


def _from_file(path: Path, prompt: Prompt) -> Iterator[tuple[str, Any]]:
    if not os.path.exists(path):  # noqa: PTH110  `Path.exists` raises if this is a long text and no path.
        raise InputError(f"There is no file {str(path)!r:.200}. Check the path. Tasks that are texts go in a list.")
    if not spreadsheets.is_table(path):
        for number, record in enumerate(read_records(path, json.JSONDecoder()), 1):
            place = f"{path}, row {number}"
            yield place, Fields(place, record.items()) if isinstance(record, dict) else record
        return
    columns = {"question": "|".join(_TEXT_KEYS)} if prompt is None else {}
    if isinstance(prompt, str):
        columns = {prompt: re.escape(_folded(prompt))}
    try:
        for row in spreadsheets.read_table(path, columns):
            yield row.place, Fields(row.place, ((name, _cell(cell)) for name, cell in row.fields.items()))
    except spreadsheets.NoHeaderError as error:
        raise InputError(f"{error} If it has a header: {_NAME_IT.lower()}") from None


def _cell(cell: object) -> object:
    """A workbook gives what its CSV would. Spaces around a value are a slip, but in several lines they may be code."""
    if isinstance(cell, int | float):
        return f"{cell:.15g}"
    return cell.strip() if isinstance(cell, str) and "\n" not in cell else cell


def _text(place: str, task: Any, prompt: Prompt) -> str:
    has = f"It has {', '.join(map(repr, task)):.300}." if isinstance(task, Mapping) else ""
    if callable(prompt):
        try:
            text = prompt(task)
        except KeyError as error:
            raise InputError(f"{place} has no {error}, which prompt() asks for. {has}") from error
        wanted = "from prompt()"
    else:
        keys = _TEXT_KEYS if prompt is None else (prompt,)
        key = next((key for key in keys if key in task), None) if isinstance(task, Mapping) else None
        if key is None and isinstance(task, Mapping):
            raise InputError(f"{place} has no text under {' or '.join(map(repr, keys))}. {has} {_NAME_IT}")
        text, wanted = (task, "of its own") if key is None else (task[key], f"under {key!r}")
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"{place} has no text {wanted}, but {text!r:.60}. Fill it in, or remove the task.")
    return text
