"""Turns the rows of a question file into questions."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data import limits, spreadsheets
from reflexion_gym.envs.data.readers import read_rows, record_rows
from reflexion_gym.envs.data.rows import Row, by_id
from reflexion_gym.envs.questions import answers, choices, context, fields
from reflexion_gym.envs.questions.question import ChoiceQuestion, OwnQuestion, Question
from reflexion_gym.envs.tasks import Catalog

_LISTS = ("data", "examples", "questions", "qa_pairs", "paragraphs", "qas")
"""Where TriviaQA, BBH, DROP and SQuAD keep their rows."""


class _Draft(NamedTuple):
    """A question whose answer may name a choice, in a way that only the whole file shows."""

    row: Row
    options: choices.Choices
    question: Question


@dataclass(frozen=True)
class QuestionReader:
    as_pages: bool = False
    """A context that is plain text is split into pages, for a wiki. Otherwise it is shown as it was written."""
    columns: fields.Columns = field(default_factory=fields.Columns)

    def read(self, path: Path) -> dict[str, Question]:
        if not spreadsheets.is_table(path):
            return self._from_file(path, read_rows(path))
        try:
            return self._from_file(path, spreadsheets.read_table(path, self.columns.header()))
        except spreadsheets.NoColumnError as error:
            raise InputError(f"{error} Or name yours, as in columns={{'question': 'q', 'answer': 'a'}}.") from None

    def read_records(self, records: Any) -> dict[str, Question]:
        return self._by_id(self._unpacked(record_rows(records)))

    def _from_file(self, path: Path, rows: Iterable[Row]) -> dict[str, Question]:
        # A file may hold a text once for many rows, and each question gets its own copy.
        return self._by_id(limits.metered(path, self._unpacked(rows), lambda row: len(repr(row.fields))))

    def _by_id(self, rows: Iterable[Row]) -> dict[str, Question]:
        drafts = by_id(rows, self.columns.named("id") or ("_id", "id"), self._draft)
        questions = {task_id: draft.question for task_id, draft in drafts.items()}
        keyed = {task_id: draft for task_id, draft in drafts.items() if draft.options}
        right = choices.right_letters([(row, options, each.answers) for row, options, each in keyed.values()])
        several = any(len(each) > 1 for letters in right for each in letters)
        for (task_id, (row, options, question)), letters in zip(keyed.items(), right, strict=True):
            texts = dict(zip(LETTERS, options.values(), strict=False))
            answers.check_none_is_ignored(row, [*question.answers, *letters, *map(texts.__getitem__, "".join(letters))])
            questions[task_id] = _with_choices(question, list(texts.values()), letters, several=several)
        return questions

    def _unpacked(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Rows that sit inside an object get its other fields, such as the passage that they share."""
        for row in rows:
            if fields.question_field(row) or row.fields.keys() & set(self.columns.named("question")):
                yield row
            elif name := next((name for name in _LISTS if isinstance(row.fields.get(name), list)), None):
                shared = {key: value for key, value in row.fields.items() if key not in (name, "id", "_id")}
                inner = (Row.of(f"{row.place}, item {number}", each) for number, each in enumerate(row.fields[name], 1))
                yield from self._unpacked(replace(each, fields={**shared, **each.fields}) for each in inner)
            elif row.fields and all(isinstance(each, Mapping) for each in row.fields.values()):
                yield from self._unpacked(Row.of(f"{row.place}, {key!r}", each) for key, each in row.fields.items())
            else:
                yield row

    def _draft(self, given: Row) -> _Draft:
        limits.check_columns(given.place, len(given.fields))
        row = self.columns.renamed(given)
        options, wrong = choices.choices_of(row), choices.wrong_ones(row)
        read = set(map(str.lower, options)) | ({"paragraphs"} if context.has_musique(row) else set())
        text, unshown = fields.question_of(row, given, self.columns, read)
        right = answers.answers_of(row, has_choices=bool(options))
        if not self.as_pages and isinstance(passage := row.nested("context"), str) and passage.strip():
            text, row = f"{passage.strip()}\n\n{text}", replace(row, fields={**row.fields, "context": None})
        question = (Question if context.is_hotpotqa(row) else OwnQuestion)(text, right, *context.pages_of(row), unshown)
        if options:
            return _Draft(row, options, question)
        answers.check_none_is_ignored(row, right)
        if wrong:
            texts = choices.shuffled(text, [right[0], *wrong])
            accepted = {" ".join(each.split()) for each in right}
            letters = tuple(letter for letter, each in zip(LETTERS, texts, strict=False) if each in accepted)
            question = _with_choices(question, texts, letters)
        else:
            choices.check_none_is_unshown(row, text, right[0], unshown)
        return _Draft(Row(row.place, {}), {}, question)  # The fields of a big file need not stay in memory.


def _with_choices(question: Question, texts: list[str], right: tuple[str, ...], *, several: bool = False) -> Question:
    listed = (f"{letter}. {text}" for letter, text in zip(LETTERS, texts, strict=False))
    asked = "Answer with the letter of every right choice." if several else "Answer with one letter."
    text = "\n".join([question.text, *listed, asked])
    return ChoiceQuestion(text, right, question.pages, question.supporting, question.unshown, tuple(texts))


def hotpotqa_question(row: Row) -> Question:
    """A row of the published splits."""
    return Question(row.text("question").strip(), answers.answers_of(row), *context.pages_of(row))


@lru_cache(maxsize=8)
def with_reader(catalog: Catalog[Question], reader: QuestionReader) -> Catalog[Question]:
    """One for each reader, so that envs which read one file alike share its questions."""
    return replace(catalog, read=reader.read, read_records=reader.read_records)
