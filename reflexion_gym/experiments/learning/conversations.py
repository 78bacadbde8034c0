"""`learn --from FILE`: logged conversations as judged attempts."""

import ast
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from reflexion_gym.core.chat import Turn, as_task, instructions_in, turns_in
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.playbook import gist
from reflexion_gym.core.records import Attempt, Verdict
from reflexion_gym.core.text import counted
from reflexion_gym.envs.data.readers import read_records
from reflexion_gym.envs.data.rows import Row
from reflexion_gym.envs.data.spreadsheets import is_table, read_table
from reflexion_gym.experiments.store.encoding import digest
from reflexion_gym.memory.redaction import redacted, secrets_in

_MESSAGES = ("messages", "conversation", "conversations", "contents", "input", "prompt")
_SYSTEM = ("system", "instructions", "systeminstruction", "system_instruction", "system_prompt")
_REPLY = ("response", "output", "completion")
_PASSED = ("passed", "success", "resolved", "correct")
_VERDICTS = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "y", "pass", "passed", "success"), True),
    **dict.fromkeys(("false", "0", "0.0", "no", "n", "fail", "failed", "failure"), False),
    **dict.fromkeys(("", "none", "null", "nan", "n/a", "na"), None),
}
_EXAMPLE = '{"messages": [{"role": "user", "content": "..."}, ...], "passed": false}'
_SHORTEST_REQUEST = 16
"""Characters. Less than that, within a longer dialogue, is a greeting or a yes."""


@dataclass(frozen=True)
class LoggedTask:
    """The conversations in which the user said the same. Their secrets are removed."""

    attempts: tuple[Attempt, ...]
    """Each different failure, and then one success."""
    fingerprints: set[str]


@dataclass(frozen=True)
class Conversations:
    name: str
    tasks: dict[str, LoggedTask]
    left_out: dict[str, list[str]]
    """The places of the rows, by the reason."""

    def summary(self, shown: Collection[str] | None = None) -> str:
        """How many rows were used. `shown` has the ids of the tasks that the learner got to, if not all."""
        usable = {task_id: task.attempts for task_id, task in self.tasks.items()}
        used = [each for task_id in usable if shown is None or task_id in shown for each in usable[task_id]]
        reasons = [f"{len(rows):,} {why} (first at {rows[0]})" for why, rows in self.left_out.items()]
        rows = sum(map(len, [*usable.values(), *self.left_out.values()]))
        if unseen := sum(map(len, usable.values())) - len(used):
            reasons.append(f"{unseen:,} that the learner did not get to (--tasks and --budget limit it)")
        passed = sum(each.passed for each in used)
        return (
            f"Used {len(used):,} of {counted(rows, 'conversation')} in {self.name}: "
            f"{passed:,} passed and {len(used) - passed:,} failed."
        ) + (f" Left out: {'; '.join(reasons)}." if reasons else "")


def read_conversations(path: Path) -> Conversations:
    """From JSON Lines, JSON or Parquet, or from a table whose cells hold the messages as JSON."""
    left_out: dict[str, list[str]] = {}
    by_requests: dict[tuple[str, ...], dict[object, tuple[str, list[Turn], Verdict]]] = {}
    for row in _rows(path):
        place, verdict, turns = row.place.removeprefix(f"{path}, "), _verdict(row), _turns(row)
        requests = tuple(gist(each.text) for each in turns if each.kind == "user")
        kinds = [each.kind for each in turns]
        if verdict is None:
            why = "with no verdict in the field 'passed'"
        elif not requests:
            why = "with no message from the user in the field 'messages'"
        elif not {"assistant", "call"}.intersection(kinds[kinds.index("user") :]):
            why = "with no reply from the assistant"
        elif (key := verdict.passed or (tuple(turns), verdict)) in by_requests.setdefault(requests, {}):
            why = "that repeat a failure or a success at the same request"
        else:
            by_requests[requests][key] = place, turns, verdict
            continue
        left_out.setdefault(why, []).append(place)
    if not by_requests:
        found = "; ".join(f"{counted(len(rows), 'row')} {why}" for why, rows in left_out.items()) or "no rows"
        raise InputError(f"{path} has no conversation to learn from: it has {found}. A row looks like {_EXAMPLE}.")
    groups = {requests: list(group.values()) for requests, group in by_requests.items()}
    openings = _openings({requests: group[0][1] for requests, group in groups.items()})
    tasks = {
        f"{path.name} {group[0][0]}": LoggedTask(
            tuple(sorted((_attempt(turns, verdict) for _, turns, verdict in group), key=lambda each: each.passed)),
            {digest(each)[:16] for each in _telling(requests) - openings},
        )
        for requests, group in groups.items()
    }
    return Conversations(path.name, tasks, left_out)


def _telling(requests: Sequence[str]) -> set[str]:
    """What a task with the same text would have in common with this conversation."""
    return {" ".join(requests), *(each for each in requests if len(each) >= _SHORTEST_REQUEST)}


def _openings(conversations: Mapping[tuple[str, ...], list[Turn]]) -> set[str]:
    """First messages that say nothing of the task: short ones, and shared ones that start most talks or get a question.

    To be shared is not enough. A real question is too, when it was put several times and went on in different ways.
    """
    going_on = {requests: turns for requests, turns in conversations.items() if len(requests) > 1}
    shared = Counter(requests[0] for requests in going_on)
    openings = {text for text, count in shared.items() if len(text) < _SHORTEST_REQUEST}
    openings |= {text for text, count in shared.items() if count > max(1, len(conversations) / 2)}
    for requests, turns in going_on.items():
        reply = turns[_first_reply(turns)]
        if shared[requests[0]] > 1 and reply.kind == "assistant" and reply.text.rstrip().endswith("?"):
            openings.add(requests[0])
    return openings


def _first_reply(turns: Sequence[Turn]) -> int:
    asked = [each.kind for each in turns].index("user")
    return next(place for place in range(asked, len(turns)) if turns[place].kind in ("assistant", "call"))


def _attempt(turns: list[Turn], verdict: Verdict) -> Attempt:
    """What the assistant says or calls is an action. What a tool or the user says next is its observation."""
    secrets = secrets_in("\n".join(each.text for each in turns))
    turns = [Turn(each.kind, redacted(each.text, known=secrets)) for each in turns]
    start = _first_reply(turns)
    later = (each for each in turns[start:] if each.kind != "system")
    sides = [
        "\n".join(each.text if each.kind == "assistant" else str(each) for each in side)
        for _, side in groupby(later, lambda each: each.kind in ("assistant", "call"))
    ]
    return Attempt(
        as_task(turns[:start]),
        instructions_in(turns),
        steps=tuple(zip(sides[::2], [*sides[1::2], "The conversation ended."], strict=False)),
        terminated=True,
        finished=True,
        verdict=replace(verdict, feedback=redacted(verdict.feedback, known=secrets)),
    )


def _rows(path: Path) -> Iterator[Row]:
    if is_table(path):
        yield from read_table(path, {"messages": "|".join(_MESSAGES)})
        return
    records = (each for record in read_records(path, json.JSONDecoder()) for each in _unwrapped(record))
    for number, record in enumerate(records, 1):
        yield Row.of(f"{path}, row {number}", record)


def _unwrapped(record: object) -> list[object]:
    """An export may hold its rows under one name, as in `{"data": [...]}`."""
    if isinstance(record, Mapping):
        for rows in record.values():
            if isinstance(rows, list) and rows and all(isinstance(x, Mapping) and "messages" in x for x in rows):
                return rows
    return [record]


def _verdict(row: Row) -> Verdict | None:
    name = next((each for each in _PASSED if each in row.fields), "passed")
    # A number such as 3 or 0.7 is on a scale that only its owner knows. So on that scale 1 may not be a pass either.
    if (text := str(row.fields.get(name)).strip().lower()) not in _VERDICTS:
        raise row.error(name, f"expected true or false, not {row.fields[name]!r:.40}. Say whether each one passed.")
    if (passed := _VERDICTS[text]) is None:
        return None
    feedback = row.fields.get("feedback")
    if isinstance(feedback, Mapping | list):
        feedback = json.dumps(feedback, ensure_ascii=False, default=str)
    is_empty = feedback is None or feedback != feedback  # pandas writes an empty cell as NaN.
    return Verdict(passed, float(passed), "" if is_empty else str(feedback).strip())


def _turns(row: Row) -> list[Turn]:
    """A proxy logs the request and the response apart, and Anthropic's API keeps the system prompt apart."""
    request = _nested(row, "request")
    asked = Row.of(row.place, request) if isinstance(request, Mapping) else row
    name = next((each for each in _MESSAGES if asked.fields.get(each)), "messages")
    messages = _as_messages(_nested(asked, name), "user" if name in ("input", "prompt") else "")
    if messages is None:
        raise row.error(name, f"expected a list of messages, as in {_EXAMPLE}.")
    system = next((asked.fields[each] for each in _SYSTEM if asked.fields.get(each)), None)
    if isinstance(system, Mapping):
        system = system.get("parts", system)
    reply = next((_nested(row, each) for each in _REPLY if row.fields.get(each)), None)
    if isinstance(reply, Mapping):
        choices = reply.get("choices") or reply.get("candidates")
        first = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], Mapping) else {}
        reply = first.get("message") or first.get("content") or reply.get("output") or reply
    if isinstance(reply, Mapping) and isinstance(reply.get("message"), Mapping):  # Bedrock's and Ollama's.
        reply = reply["message"]
    try:
        turns = turns_in(messages)
        if not turns or turns[-1].kind not in ("assistant", "call"):
            turns += turns_in(_as_messages(reply, "assistant") or [])
    except InputError as error:
        raise row.error(name, str(error)) from None
    return [*turns_in([{"role": "system", "content": system}]), *turns]


def _as_messages(value: Any, speaker: str) -> list[Any] | None:
    """With a `speaker`, what is no message is what that one said."""
    if value is None or (isinstance(value, list) and not speaker):
        return value or []
    listed = value if isinstance(value, list) else [value]
    if all(isinstance(each, Mapping) and {"role", "type", "from"} & each.keys() for each in listed):
        return listed
    return [{"role": speaker, "content": value}] if speaker else None


def _nested(row: Row, name: str) -> Any:
    """A database's JSON column comes out as text, and pandas writes a list as Python does."""
    value = row.fields.get(name)
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return parse(value.strip())
    return value or None
