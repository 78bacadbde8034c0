"""Between the caller's messages and objects, and the text that methods, judges and memories work with."""

import copy
import dataclasses
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from reflexion_gym.core import chat
from reflexion_gym.core.completion import Completion
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.records import Attempt

Task = str | Sequence[Any]


def attempt_at(task: Task) -> Attempt:
    if isinstance(task, list | tuple):
        turns = chat.turns_in(task)
        start = Attempt(chat.as_task(turns), chat.instructions_in(turns), {"messages": task})
    else:
        start = Attempt(task if isinstance(task, str) else "")
    if not start.task.strip():
        raise InputError(f"The task must be a text, or a list of chat messages with a request in it. Got {task!r:.80}.")
    return start


def with_notes(task: Task, notes: str) -> Task:
    """They go into the last request: a system message would give them more say than the user, and spoil a cache."""
    if isinstance(task, str):
        return notes + task
    messages = [_copied(each) for each in task]  # Agents append to what they are given.
    if not notes:
        return messages
    for message in reversed(messages):
        fields = message if isinstance(message, dict) else getattr(message, "__dict__", {})
        if any(turn.kind == "user" for turn in chat.turns_of(message)) and _put_in_front(fields, notes):
            return messages
    return [*messages, {"role": "user", "content": notes.strip()}]


def _copied(message: Any) -> Any:
    is_flat = type(message) is dict and all(type(each) is str for each in message.values())
    return message.copy() if is_flat else copy.deepcopy(message)


def _put_in_front(fields: dict[str, Any], notes: str) -> bool:
    """Of the first text in a message or in one of its parts."""
    for name in ("content", "parts", "text"):
        if isinstance(value := fields.get(name), str):
            fields[name] = notes + value
            return True
        if isinstance(value, list):
            parts = (each if isinstance(each, dict) else getattr(each, "__dict__", {}) for each in value)
            return any(_put_in_front(each, notes) for each in parts if each.get("text") is not None)
    return False


def as_answer(output: Any) -> str:
    """What a chat message says, JSON for data, and else `str`."""
    if isinstance(output, str | Completion):
        return output if isinstance(output, str) else output.text
    fields = output if isinstance(output, Mapping) else getattr(output, "__dict__", {})
    if "content" in fields and str(fields.get("role", fields.get("type"))) in ("assistant", "ai"):
        return "\n".join(each.text if each.kind == "assistant" else str(each) for each in chat.turns_of(output))
    with suppress(TypeError, ValueError):  # A key that JSON cannot have, or a cycle.
        if not isinstance(data := _as_data(output), str):
            return json.dumps(data, ensure_ascii=False, default=_as_data)
    return str(output)


def snapshot(value: Any, copies: dict[int, Any]) -> Any:
    """A copy of the data in `value`. Unlike `deepcopy`, it shares all else, such as a client or an open file."""
    is_record = hasattr(value, "model_dump") or dataclasses.is_dataclass(value)
    if isinstance(value, type) or not (is_record or isinstance(value, dict | list | set)):
        return value
    if id(value) not in copies:
        copies[id(value)] = made = copy.copy(value)
        fields: Any = getattr(made, "__dict__", {}) if is_record else made
        for key in list(fields) if isinstance(fields, dict) else range(len(fields)) if isinstance(fields, list) else ():
            fields[key] = snapshot(fields[key], copies)
    return copies[id(value)]


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return value if isinstance(value, dict | list | tuple) else str(value)
