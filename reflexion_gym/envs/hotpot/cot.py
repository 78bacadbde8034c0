"""`ReflexionHotpotCoT-v0`."""

from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.envs.hotpot.questions import need_paragraphs
from reflexion_gym.envs.hotpot.splits import CATALOG
from reflexion_gym.envs.questions.asking import OneStepEnv
from reflexion_gym.envs.questions.fields import ColumnNames
from reflexion_gym.envs.questions.page import Page
from reflexion_gym.envs.questions.question import Question
from reflexion_gym.envs.tasks import DataPath

CONTEXTS = ("auto", "none", "gold", "distractor")


class HotpotCoTEnv(OneStepEnv):
    """Answer a HotPotQA question in one step, by reasoning alone.

    Actions:
        `Finish[answer]`, alone or after a thought. A bare, tagged, boxed or labelled answer counts too.

    Observations:
        The paragraphs that `context` asks for, and the question.

    Reward:
        1.0 for an exact match by HotPotQA's official rule. `info["f1"]` holds its F1.
        Other data is scored as in `ReflexionQuestions-v0`.

    End of episode:
        Terminated by any action.

    Arguments:
        split: As for `ReflexionHotpot-v0`.
        data: A file or a `datasets.Dataset` of questions.
        context: `none`, the supporting paragraphs (`gold`), or all ten (`distractor`).
            `auto` is `none` for HotPotQA's rows, and shows the whole context of any other.
        match: As for `ReflexionQuestions-v0`.
        columns: As for `ReflexionQuestions-v0`.
    """

    catalog = CATALOG
    instructions = (
        "Answer the question in one step, with the action Finish[answer].\n"
        "The answer must match exactly, so give only the name, date, number, short phrase, yes or no."
    )

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | Iterable[Any] | None = None,
        context: str | None = "auto",
        match: str = "auto",
        columns: ColumnNames = None,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        self.context = context or "none"
        if self.context not in CONTEXTS:
            raise unknown("context", context, CONTEXTS)
        super().__init__(split, data, match, columns, task_ids, max_steps, render_mode)
        if self.context in ("gold", "distractor") and data is not None:
            need_paragraphs(self.tasks, "pass context='none'")
        for task_id in self.tasks.ids if self.context == "gold" and data is not None else ():
            question = self.tasks.get(task_id)
            if set(question.supporting) - {page.title for page in question.pages}:
                raise InputError(
                    f"The context of id {task_id!r} lacks a paragraph that its supporting_facts name. "
                    "Use HotPotQA's distractor setting, not fullwiki."
                )

    def _shown(self, task: Question) -> Iterable[Page]:
        if self.context == "none" or (self.context == "auto" and task.is_hotpotqa):
            return ()
        only_gold = self.context == "gold" and task.supporting
        return (page for page in task.pages if not only_gold or page.title in task.supporting)

    def _details(self) -> dict[str, Any]:
        return {"prompt_style": "question", "f1": self._f1}
