"""`ReflexionQuestions-v0`."""

from collections.abc import Iterable
from typing import Any

from reflexion_gym.envs.questions.asking import OneStepEnv
from reflexion_gym.envs.questions.fields import ColumnNames
from reflexion_gym.envs.questions.practice import practice_questions
from reflexion_gym.envs.questions.reader import QuestionReader
from reflexion_gym.envs.tasks import Catalog, DataPath


class QuestionsEnv(OneStepEnv):
    """Answer one of your own short-answer questions, on any subject, in one step.

    Actions:
        The answer: bare, labelled, tagged, boxed, or after "The answer is".

    Observations:
        The question with all that belongs to it: its passage, table and choices.

    Reward:
        1.0 for a right answer, by the rule that `match` names. `info["f1"]` gives partial credit for shared words.

    End of episode:
        Terminated by any action.

    Arguments:
        data: A file, a `datasets.Dataset`, a DataFrame or a list of dicts.
        split: `practice`, a few generated questions, which are played if there is no `data`.
        match: `auto` compares words, amounts and mathematics each as such, and HotPotQA's rows by `hotpot`, their
            official rule. `exact` compares characters. `math` takes every answer for mathematics.
        columns: By role, fields that the reader does not know, as in `{"question": "prompt", "passage": ["a", "b"]}`.
            The roles are `question`, `answer`, `passage`, `context`, `choices`, `wrong`, `id` and `ignore`.
    """

    catalog = Catalog({"practice": practice_questions}, QuestionReader().read, QuestionReader().read_records)
    instructions = (
        "Answer the question in one step. Your final answer is checked automatically, so keep it short: a number, "
        "an exact expression, a name, a few words, or the letter of a choice.\n"
        'If you reason first, label the final answer, as in "Answer: ...", and give only one.'
    )
    _as_pages = False

    def __init__(
        self,
        *,
        data: DataPath | Iterable[Any] | None = None,
        split: str | None = None,
        match: str = "auto",
        columns: ColumnNames = None,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(split, data, match, columns, task_ids, max_steps, render_mode)

    def _details(self) -> dict[str, Any]:
        return {"prompt_style": "answer", "f1": self._f1}
