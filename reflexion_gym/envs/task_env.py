"""A one-step env over the user's own tasks."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Any

from reflexion_gym.core.awaiting import entered, resolve
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.grading import as_verdict, check_pass_at, is_score
from reflexion_gym.core.records import Verdict, score_of
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.data.own_tasks import Prompt, read_tasks
from reflexion_gym.envs.tasks import DataPath, Tasks

Scorer = Callable[..., bool | float | Verdict | Awaitable[bool | float | Verdict]]


class TaskEnv(TextEnv[tuple[Any, str]]):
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
        1.0 if the answer passes, else 0.0. `info["score"]` holds its score, and `info["reason"]` any feedback.

    End of episode:
        After one step.

    Arguments:
        tasks: A list of strings or dicts, a DataFrame, a `datasets.Dataset`, or the path of a JSON, JSON Lines,
            Parquet, CSV, TSV or xlsx file. A task may have an `id`. Each attempt gets its own copy of a task's dicts,
            lists and sets.
        score: `(task, answer)` to a bool, a number from 0 to 1 or a `Verdict`. It may be async. With none, the answers
            are open, and only an evaluator can judge them.
        setup: A function from a task to a context manager, which may be async. Each attempt enters it afresh. What it
            yields is `info["state"]`, and the third argument of `score`.
        prompt: The column with a task's text, or a function of the task. By default `prompt`, `question` or `task`.
        pass_at: The least score that passes. A `Verdict` says for itself whether it does.
        instructions: What `info["instructions"]` says.
    """

    takes_answer = True
    scored_by = "your score function"

    def __init__(
        self,
        tasks: Iterable[Any] | DataPath,
        score: Scorer | None = None,
        *,
        setup: Callable[[Any], Any] | None = None,
        prompt: Prompt = None,
        pass_at: float = 1.0,
        instructions: str = "Do the task. Your whole reply is taken as the answer.",
        task_ids: Iterable[str] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if score is not None and not callable(score):
            raise InputError(f"score must be a function (task, answer) -> bool, not {score!r}.")
        if setup is not None:
            _check_setup(setup, score)
        check_pass_at(pass_at)
        super().__init__(Tasks("custom", read_tasks(tasks, prompt)), task_ids, 1, render_mode)
        self._has_prompt = prompt is not None
        self.instructions = instructions
        self.score, self.setup = score, setup
        self._state: dict[str, Any] = {}
        self.pass_at = float(pass_at)
        if score is None:
            self.metadata = {**self.metadata, "defaults": {"agent": "direct", "evaluator": "judge"}}

    @property
    def knows_the_truth(self) -> bool:
        return self.score is not None

    def content(self, task_id: str) -> object:
        task, text = self.tasks.get(task_id)
        return [task, text] if self._has_prompt else task

    def answer_key(self, task_id: str) -> tuple[str, list[Any]] | None:
        task, text = self.tasks.get(task_id)
        answer = task.get("answer", task.get("answers")) if isinstance(task, Mapping) else None
        return None if answer is None else (text, list(answer) if isinstance(answer, list | tuple) else [answer])

    def final_action(self, text: str) -> str | None:
        """With a setup, the work may lie in the state alone, so a driver that says nothing is scored too."""
        return text if text.strip() or self.setup is not None else None

    def _begin(self, task: tuple[Any, str]) -> str:
        self._task, text = _fresh(task[0]), task[1]
        self._verdict = Verdict(False)
        return text

    @contextmanager
    def _open(self, task: tuple[Any, str]) -> Iterator[None]:
        if self.setup is None:
            yield
            return
        manager = self.setup(self._task)
        if not isinstance(manager, AbstractContextManager | AbstractAsyncContextManager):
            raise InputError(
                f"setup must return a context manager, not {type(manager).__name__}. Have it yield the state, and "
                "put @contextlib.contextmanager or @contextlib.asynccontextmanager above it."
            )
        with entered(manager) as state:
            self._state = {"state": state}
            try:
                yield
            finally:
                self._state = {}

    def _act(self, action: str) -> Outcome:
        if self.score is not None:
            answer = resolve(self.score(self._task, action, *self._state.values()))
            verdict = as_verdict(answer, self.pass_at)
            if verdict is None or not is_score(verdict.score):
                raise InputError(
                    f"score() must return a bool, a number from 0 to 1, or a Verdict with those, not {answer!r:.200}."
                )
            self._verdict = verdict
        return Outcome("Answer received.", terminated=True, success=self._verdict.passed, answer=str(action))

    def _details(self) -> dict[str, Any]:
        if self.score is None:
            return {"prompt_style": "open", **self._state}
        return {"score": score_of(self._verdict), "reason": self._verdict.feedback, **self._state}


def _check_setup(setup: object, score: Scorer | None) -> None:
    if not callable(setup):
        raise InputError(f"setup must be a function from a task to a context manager, not {setup!r:.200}.")
    try:
        if score is not None:
            inspect.signature(score).bind("task", "answer", "state")
    except TypeError:
        raise InputError("With a setup, score gets its state too. Write it as score(task, answer, state).") from None


def _fresh(value: Any) -> Any:
    """Its dicts, lists and sets anew, since `setup` or `score` may change them. Other objects may allow no copy."""
    if isinstance(value, dict) and not isinstance(value, Hashable):  # One with a hash is frozen.
        twin = copy.copy(value)  # It keeps its class, such as that of a file's rows.
        for name, each in value.items():
            twin[name] = _fresh(each)
        return twin
    return type(value)(map(_fresh, value)) if type(value) in (list, set, tuple) else value
