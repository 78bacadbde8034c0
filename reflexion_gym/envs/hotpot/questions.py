"""Questions, read from HotPotQA's layouts or from the user's own files."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from reflexion_gym.core import scoring
from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data import spreadsheets
from reflexion_gym.envs.data.readers import read_rows, record_rows
from reflexion_gym.envs.data.rows import Row, by_id
from reflexion_gym.envs.hotpot import answers, choices
from reflexion_gym.envs.hotpot.wiki import Page
from reflexion_gym.envs.tasks import Tasks

_COLUMNS = {"question": "question", "answer": answers.COLUMN}
_NO_UNITS = re.compile(r"hundreds?|thousands?|[mb]illions?|dozens?|half|halves|thirds?|quarters?|k|bce?|not|less|more")


@dataclass(frozen=True)
class Question:
    """One of HotPotQA's. Stored runs hold a digest of the fields, so another rule of scoring is another class."""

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

    @property
    def key(self) -> tuple[str, ...]:
        """The right answers, as a grader should see them."""
        return self.answers


class OwnQuestion(Question):
    """One from any other data, where numbers and letters mean more than exact match allows."""

    def score(self, answer: str) -> tuple[bool, float]:
        if any(self._matches(answer, gold) for gold in self.answers):
            return True, 1.0
        # To F1, -5 is wholly 5.
        return False, max(0.0 if (f1 := scoring.f1(answer, gold)) == 1 else f1 for gold in self.answers)

    def _matches(self, answer: str, gold: str) -> bool:
        if scoring.same_answer(answer, gold):
            return True
        if letter := scoring.letter(gold):
            return choices.picked(answer, choices.choices_in(self.text)) == letter
        # "18 eggs" answers "How many eggs?".
        amount, _, unit = answer.lower().removesuffix(".").rpartition(" ")
        asked = unit in re.findall(r"[^\W\d]+", self.text.lower()) and not _NO_UNITS.fullmatch(unit)
        return asked and bool(scoring.number(gold)) and scoring.same_answer(amount, gold)


@dataclass(frozen=True)
class ChoiceQuestion(Question):
    """Its text shows the choices, and its answers are their letters."""

    options: tuple[str, ...] = ()

    def score(self, answer: str) -> tuple[bool, float]:
        right = choices.picked(answer, self.options) in self.answers
        return right, float(right)

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(f"{letter}. {self.options[ascii_uppercase.index(letter)]}" for letter in self.answers)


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
    found = by_id(_unpacked(rows), ("_id", "id"), _parse)
    questions = {task_id: question for task_id, (_, _, question) in found.items()}
    keyed = {
        task_id: (row, options, question.answers) for task_id, (row, options, question) in found.items() if options
    }
    for (task_id, (row, options, given)), letters in zip(
        keyed.items(), choices.right_letters(list(keyed.values())), strict=True
    ):
        question, texts = questions[task_id], dict(zip(ascii_uppercase, options.values(), strict=False))
        answers.check_none_is_ignored(row, [*given, *letters, *(texts[letter] for letter in letters)])
        lines = [question.text, *(f"{letter}. {text}" for letter, text in texts.items()), "Answer with one letter."]
        questions[task_id] = ChoiceQuestion(
            "\n".join(lines), letters, question.pages, question.supporting, tuple(texts.values())
        )
    return questions


def _unpacked(rows: Iterable[Row]) -> Iterator[Row]:
    """TriviaQA's own files are one object, with the rows under `Data`."""
    for row in rows:
        if "question" not in row.fields and isinstance(inner := row.fields.get("data"), list):
            yield from (Row.of(f"{row.place}, item {number}", each) for number, each in enumerate(inner, 1))
        else:
            yield row


def _parse(row: Row) -> tuple[Row, choices.Choices, Question]:
    options = choices.choices_of(row)
    question = parse_question(row, has_choices=bool(options))
    if options:
        return row, options, question
    answers.check_none_is_ignored(row, question.answers)
    return Row(row.place, {}), options, question  # The fields of a big file need not stay in memory.


def parse_question(row: Row, *, has_choices: bool = False) -> Question:
    text, right = row.text("question").strip(), answers.answers_of(row, has_choices=has_choices)
    # A copy of HotPotQA is scored like its splits. ReAct's copy keeps only the type.
    official = "supporting_facts" in row.fields or row.fields.get("type") in ("bridge", "comparison")
    pages = _pages(row)
    return (Question if official else OwnQuestion)(
        text, right, *((pages, _supporting(row)) if pages or official else _musique(row))
    )


def _musique(row: Row) -> tuple[tuple[Page, ...], tuple[str, ...]]:
    listed = row.fields.get("paragraphs")
    if not isinstance(listed, list) or not all(
        isinstance(each, Mapping) and "paragraph_text" in each for each in listed
    ):
        return (), ()
    try:
        pages = tuple(_page(0, (each["title"], each["paragraph_text"])) for each in listed)
    except (KeyError, TypeError):
        raise row.error("paragraphs", 'expected [{"title": ..., "paragraph_text": ...}, ...].') from None
    titles = (page.title for page, each in zip(pages, listed, strict=True) if each.get("is_supporting"))
    return pages, tuple(dict.fromkeys(titles))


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
