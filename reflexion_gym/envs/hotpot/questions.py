"""Questions, read from HotPotQA's layouts or from the user's own files."""

import html
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from reflexion_gym.core import scoring
from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data import spreadsheets
from reflexion_gym.envs.data.readers import read_rows, record_rows
from reflexion_gym.envs.data.rows import Row, by_id
from reflexion_gym.envs.hotpot.wiki import Page
from reflexion_gym.envs.tasks import Tasks

_ANSWER = r"answers?(?:[ _]?\d+)?"
_NUMBERED = r"answers?[ _]?\d+"
_KEYS = {"correct", "correct answer", "correct_answer", "label", "key", "solution"}
_COLUMNS = {"question": "question", "answer": _ANSWER}


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]
    pages: tuple[Page, ...]
    supporting: tuple[str, ...] = ()
    """The titles of the pages that hold the answer, where the data says."""

    def score(self, answer: str) -> tuple[bool, float]:
        """Exact match and F1, each against the accepted answer that suits it best."""
        return (
            any(scoring.exact_match(answer, gold) for gold in self.answers),
            max(scoring.f1(answer, gold) for gold in self.answers),
        )


def read_questions(path: Path) -> dict[str, Question]:
    return _by_id(spreadsheets.read_table(path, _COLUMNS) if spreadsheets.is_table(path) else read_rows(path))


def questions_of(records: Any) -> dict[str, Question]:
    return _by_id(record_rows(records))


def need_paragraphs(tasks: Tasks[Question], otherwise: str) -> None:
    if bare := [task_id for task_id in tasks.ids if not tasks.get(task_id).pages]:
        raise InputError(
            f"{len(bare):,} of the questions in {tasks.split} have no paragraphs, such as id {bare[0]!r}. "
            f"Give each a 'context', or {otherwise}."
        )


def _by_id(rows: Iterable[Row]) -> dict[str, Question]:
    return by_id(rows, ("_id", "id"), parse_question)


def parse_question(row: Row) -> Question:
    return Question(row.text("question").strip(), _answers(row), _pages(row), _supporting(row))


def _answers(row: Row) -> tuple[str, ...]:
    answers = []
    if (key := min(row.fields.keys() & _KEYS, default=None)) and any(
        re.fullmatch(_NUMBERED, name) for name in row.fields
    ):
        raise row.error(
            key, "the numbered answers look like choices, but each would count as right. Keep only those that are."
        )
    for field in row.fields:
        if re.fullmatch(_ANSWER, field) and (value := row.nested(field)) not in (None, ""):
            value = value.get("text", value) if isinstance(value, Mapping) else value  # SQuAD's layout.
            answers += [row.as_text(field, each).strip() for each in (value if isinstance(value, list) else [value])]
    if not answers:
        field = next((name for name in row.fields if re.fullmatch(_ANSWER, name)), "answer")
        row.get(field)
        raise row.error(field, "empty. Fill it in or remove the row.")
    return tuple(dict.fromkeys(answers))


def _pages(row: Row) -> tuple[Page, ...]:
    context = row.nested("context") or []
    try:
        if isinstance(context, Mapping):
            context = list(zip(context["title"], context["sentences"], strict=True))
        elif isinstance(context, str):
            context = [each for each in re.split(r"\n\s*\n", context) if each.strip()]
        return tuple(_page(number, each) for number, each in enumerate(context, 1))
    except (KeyError, TypeError, ValueError):
        raise row.error(
            "context",
            'expected text, a list of texts, [[title, [sentences]], ...] or {"title": [...], "sentences": [...]}.',
        ) from None


def _page(number: int, passage: Any) -> Page:
    if isinstance(passage, Mapping):
        passage = passage["title"], passage["text"]
    title, text = (f"Passage {number}", passage) if isinstance(passage, str) else passage
    if not isinstance(title, str) or not isinstance(text, str | list):
        raise TypeError
    if isinstance(text, str):
        return replace(Page.of(html.unescape(title), text), lead=None)
    return Page(html.unescape(title), tuple(filter(None, map(str.strip, text))))


def _supporting(row: Row) -> tuple[str, ...]:
    facts = row.nested("supporting_facts") or []
    try:
        titles = facts["title"] if isinstance(facts, Mapping) else [title for title, _ in facts]
        return tuple(dict.fromkeys(map(html.unescape, titles)))
    except (KeyError, TypeError, ValueError):
        raise row.error("supporting_facts", 'expected [[title, sentence number], ...] or {"title": [...]}.') from None
