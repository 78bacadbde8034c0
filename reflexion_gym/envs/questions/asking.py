"""What the envs that ask questions share."""

from collections.abc import Iterable
from typing import ClassVar

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.questions.fields import ColumnNames, Columns
from reflexion_gym.envs.questions.page import Page
from reflexion_gym.envs.questions.question import MATCHES, Question
from reflexion_gym.envs.questions.reader import QuestionReader, with_reader
from reflexion_gym.envs.tasks import Catalog
from reflexion_gym.parsing.answers import read_answer


class AskingEnv(TextEnv[Question]):
    """Reads `data=` and scores the final answer. A subclass sets `_question` and `_f1` when a task begins."""

    catalog: ClassVar[Catalog[Question]]
    takes_answer = True
    _as_pages = True
    _question: Question
    _f1: float

    def __init__(
        self,
        split: str | None,
        data: object,
        match: str,
        columns: ColumnNames,
        task_ids: Iterable[str] | None,
        max_steps: int,
        render_mode: str | None,
    ) -> None:
        if not isinstance(match, str) or match not in MATCHES:
            raise unknown("match", match, MATCHES)
        if columns and data is None:
            raise InputError("columns names the fields of your own data. Give that as data=, or leave columns out.")
        reader = QuestionReader(self._as_pages, Columns.of(columns))
        catalog = self.catalog if data is None else with_reader(self.catalog, reader)
        super().__init__(catalog.load(split, data), task_ids, max_steps, render_mode)
        self.match = match
        questions = [self.tasks.get(task_id) for task_id in self.tasks.ids[: 1 if data is None else None]]
        is_official = match == "auto" and all(each.is_hotpotqa for each in questions)
        self.scored_by = MATCHES["hotpot" if is_official else match]
        self.unshown_fields = tuple(dict.fromkeys(name for each in questions for name in each.unshown))

    def answer_key(self, task_id: str) -> tuple[str, tuple[str, ...]]:
        question = self.tasks.get(task_id)
        return question.text, question.key

    def _is_right(self, answer: str) -> bool:
        right, self._f1 = self._question.score(answer, self.match)
        return right


class OneStepEnv(AskingEnv):
    """Any action is the answer."""

    metadata = {**TextEnv.metadata, "defaults": {"agent": "cot"}}  # noqa: RUF012

    def _shown(self, task: Question) -> Iterable[Page]:
        return task.pages

    def _begin(self, task: Question) -> str:
        self._question, self._f1 = task, 0.0
        return "\n\n".join([*(f"[{page.title}] {page.text}" for page in self._shown(task)), f"Question: {task.text}"])

    def _act(self, action: str) -> Outcome:
        answer, found = read_answer(action)
        right = self._is_right(answer)
        return Outcome("Answer submitted.", True, right, answer, unreadable=not (found or right))
