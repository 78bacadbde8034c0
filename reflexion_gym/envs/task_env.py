"""A one-step env over the user's own tasks."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.tasks import Tasks

_TEXT_KEYS = ("prompt", "question", "task")


class TaskEnv(TextEnv[Any]):
    """Your own tasks, judged by your own function.

    >>> env = TaskEnv([{"question": "6 x 7?", "answer": "42"}], lambda task, answer: answer == task["answer"])
    >>> env.reset()[0]
    '6 x 7?'
    >>> env.step("42")[:3]
    ('Answer received.', 1.0, True)

    Actions:
        The answer: any string, or a `Reply` that carries the agent's transcript too.

    Observations:
        The task's text. Its other fields are never shown.

    Reward:
        1.0 if `score` gives `True` or 1, else 0.0. `info["score"]` holds a partial score.

    End of episode:
        After one step.

    Arguments:
        tasks: Strings, or dicts with the text under `prompt`, `question` or `task` and an optional `id`.
        score: `(task, answer) -> bool`, or a number from 0 to 1.
        instructions: What `info["instructions"]` says.
    """

    takes_answer = True

    def __init__(
        self,
        tasks: Iterable[Any],
        score: Callable[[Any, str], bool | float],
        *,
        instructions: str = "Do the task. Your whole reply is taken as the answer.",
        task_ids: Iterable[str] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not callable(score):
            raise InputError(f"score must be a function (task, answer) -> bool, not {score!r}.")
        super().__init__(Tasks("custom", _by_id(tasks)), task_ids, 1, render_mode)
        self.instructions = instructions
        self.score = score

    def _begin(self, task: Any) -> str:
        self._task, self._score = task, 0.0
        return _text(task)

    def _act(self, action: str) -> Outcome:
        score: object = self.score(self._task, action)
        if not isinstance(score, Real | np.bool_) or not 0 <= float(score) <= 1:
            raise InputError(f"score() must return a bool or a number from 0 to 1, not {score!r}.")
        self._score = float(score)
        return Outcome("Answer received.", terminated=True, success=self._score == 1, answer=str(action))

    def _details(self) -> dict[str, Any]:
        return {"score": self._score}


def _by_id(tasks: Iterable[Any]) -> dict[str, Any]:
    # A dict could map ids to questions or questions to answers. A wrong guess would show the answers.
    if isinstance(tasks, str | Mapping):
        raise InputError('tasks must be a list, such as [{"id": "a", "question": "...", "answer": "..."}].')
    by_id = {}
    for position, task in enumerate(tasks):
        if not _text(task).strip():
            raise InputError(
                f"tasks[{position}] has no text. A task is a str, or a dict with one under "
                f"{' or '.join(map(repr, _TEXT_KEYS))}."
            )
        task_id = str(task.get("id", position) if isinstance(task, Mapping) else position)
        if task_id in by_id:
            raise InputError(f"tasks[{position}] repeats the id {task_id!r}. Give each task its own.")
        by_id[task_id] = task
    return by_id


def _text(task: Any) -> str:
    if isinstance(task, Mapping):
        task = next((task[key] for key in _TEXT_KEYS if key in task), None)
    return task if isinstance(task, str) else ""
