"""The user's own data in the HotPotQA envs, where a question's context is a set of pages."""

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.questions.question import Question
from reflexion_gym.envs.questions.reader import QuestionReader
from reflexion_gym.envs.tasks import Tasks

_READER = QuestionReader(as_pages=True)
read_questions, questions_of = _READER.read, _READER.read_records


def need_paragraphs(tasks: Tasks[Question], otherwise: str) -> None:
    if bare := [task_id for task_id in tasks.ids if not tasks.get(task_id).pages]:
        raise InputError(
            f"{len(bare):,} of the questions in {tasks.split} have no paragraphs, such as id {bare[0]!r}. "
            f"Give each a 'context', or {otherwise}."
        )
