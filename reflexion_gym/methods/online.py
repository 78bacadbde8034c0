"""An online method: one that plays a whole stream of tasks, and may carry what it learns from each to the next."""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NoReturn

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.records import Attempt
from reflexion_gym.methods.context import Halt, TaskContext

StreamMethod = Callable[[Iterator[TaskContext]], Iterator[Attempt]]


def online(function: StreamMethod) -> "Online":
    """Declares that a generator function takes a stream of tasks, and yields one answer for each.

    Its local variables are its memory. Each stream calls it afresh, so streams share nothing.

    >>> @online
    ... def keep_the_feedback(stream):
    ...     notes = []
    ...     for task in stream:
    ...         attempt = task.attempt(notes=notes[-3:])
    ...         yield attempt
    ...         if not attempt.passed:
    ...             notes.append(attempt.verdict.feedback)
    """
    return Online(function)


class Online:
    def __init__(self, function: StreamMethod) -> None:
        self.function = function

    def __getattr__(self, name: str) -> Any:
        """What its function declares, it declares."""
        if name == "function" or (name.startswith("__") and name != "__name__"):
            raise AttributeError(name)
        return getattr(self.function, name)

    def __call__(self, task: TaskContext) -> NoReturn:
        raise InputError("An online method needs a stream of tasks. Give it to compare() as an arm.")

    def answers(self, next_task: Callable[[], TaskContext | None]) -> Generator[int, None, None]:
        """Runs it, and gives for each task the number of the attempt that it yields."""
        stream = _Stream(next_task)
        yielded: object = self.function(stream)
        if not isinstance(yielded, Iterator):
            raise TypeError(
                f"An online method must yield its attempts, but this one returned {type(yielded).__name__}."
            )
        try:
            for answer in yielded:
                yield stream.answered_with(answer)
        except Halt:
            stream.check()
            raise InputError(
                "An online method asked for more judged attempts at one task than there are trials. Raise --trials."
            ) from None
        finally:
            if isinstance(yielded, Generator):
                yielded.close()
        stream.check()
        if stream.is_open or next_task():
            raise InputError("An online method must yield one answer for every task, but this one ended early.")


class _Stream(Iterator[TaskContext]):
    def __init__(self, next_task: Callable[[], TaskContext | None]) -> None:
        self._next_task = next_task
        self._task: TaskContext | None = None
        self.is_open = False
        """A task has been handed out, and has no answer yet."""

    def __next__(self) -> TaskContext:
        self.check()
        if self.is_open:
            raise InputError("An online method cannot look ahead. Yield this task's answer before taking the next.")
        if self._task:
            self._task.close()
        if (task := self._next_task()) is None:
            raise StopIteration
        self._task, self.is_open, task.is_in_a_stream = task, True, True
        return task

    def answered_with(self, answer: object) -> int:
        self.check()
        if not (self._task and self.is_open):
            raise InputError("An online method yields one answer for each task, but this one yielded a second.")
        self.is_open = False
        return self._task.number_of(answer)

    def check(self) -> None:
        if self._task:
            self._task.raise_fault()
