"""`ReflexionHotpotCoT-v0`."""

from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.hotpot.questions import Question, need_paragraphs
from reflexion_gym.envs.hotpot.splits import CATALOG
from reflexion_gym.envs.tasks import DataPath
from reflexion_gym.parsing.answers import read_answer

CONTEXTS = ("none", "gold", "distractor")


class HotpotCoTEnv(TextEnv[Question]):
    """Answer a HotPotQA question in one step, by reasoning alone.

    Actions:
        `Finish[answer]`, alone or after a thought. A bare, tagged, boxed or labelled answer counts too.

    Observations:
        The paragraphs that `context` asks for, and the question.

    Reward:
        1.0 for an exact match by HotPotQA's official rule. `info["f1"]` holds its F1.
        In other data than HotPotQA's, numbers count by their value, and a choice by its letter.

    End of episode:
        Terminated by any action.

    Arguments:
        split: As for `ReflexionHotpot-v0`.
        data: A file or a `datasets.Dataset` of questions.
        context: `none`, the supporting paragraphs (`gold`), or all ten (`distractor`).
    """

    catalog = CATALOG
    metadata = {**TextEnv.metadata, "defaults": {"agent": "cot"}}  # noqa: RUF012
    takes_answer = True
    instructions = (
        "Answer the question in one step, with the action Finish[answer].\n"
        "The answer must match exactly, so give only the name, date, number, short phrase, yes or no."
    )

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | Iterable[Any] | None = None,
        context: str | None = "none",
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        self.context = context or "none"
        if self.context not in CONTEXTS:
            raise unknown("context", context, CONTEXTS)
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        if self.context != "none" and data is not None:
            need_paragraphs(self.tasks, "pass context='none'")
        for task_id in self.tasks.ids if self.context == "gold" and data is not None else ():
            question = self.tasks.get(task_id)
            if set(question.supporting) - {page.title for page in question.pages}:
                raise InputError(
                    f"The context of id {task_id!r} lacks a paragraph that its supporting_facts name. "
                    "Use HotPotQA's distractor setting, not fullwiki."
                )

    def answer_key(self, task_id: str) -> tuple[str, tuple[str, ...]]:
        question = self.tasks.get(task_id)
        return question.text, question.key

    def _begin(self, task: Question) -> str:
        self._question, self._f1 = task, 0.0
        pages = task.pages if self.context != "none" else ()
        if self.context == "gold" and task.supporting:
            pages = tuple(page for page in pages if page.title in task.supporting)
        return "\n\n".join([*(f"[{page.title}] {page.text}" for page in pages), f"Question: {task.text}"])

    def _act(self, action: str) -> Outcome:
        answer, found = read_answer(action)
        right, self._f1 = self._question.score(answer)
        return Outcome("Answer submitted.", True, right, answer, unreadable=not (found or right))

    def _details(self) -> dict[str, Any]:
        return {"prompt_style": "question", "f1": self._f1}
