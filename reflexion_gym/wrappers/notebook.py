"""Reflect, remember, inject: the part of Reflexion that the wrapper and the method share."""

from collections.abc import Sequence
from dataclasses import replace

from reflexion_gym.core.awaiting import resolve
from reflexion_gym.core.errors import ContextOverflowError, InputError
from reflexion_gym.core.notes import Notes
from reflexion_gym.core.protocols import Memory, Model, Reflector
from reflexion_gym.core.records import Attempt
from reflexion_gym.core.text import encodable
from reflexion_gym.parsing.actions import deeds_of
from reflexion_gym.wrappers.reflector import LLMReflector


class Notebook:
    """The reflections on one task."""

    def __init__(self, reflector: Reflector | None, memory: Memory, inject: tuple[str, ...]) -> None:
        self._reflector, self._memory, self._inject = reflector, memory, inject
        self._written: tuple[str, ...] = ()
        self._lesson: str | None = None

    def notes(self, start: Attempt, previous: Attempt | None) -> Notes:
        """For the attempt that is starting."""
        recalled = tuple(self._memory.recall(replace(start, reflections=self._written)))
        history = previous.history if previous and "last_attempt" in self._inject else ""
        feedback = previous.verdict.feedback if previous and previous.verdict and "feedback" in self._inject else ""
        return Notes(self._inject, history, feedback, recalled, self._lesson)

    def observe(self, attempt: Attempt) -> None:
        """Takes in an attempt that has its verdict."""
        self._lesson = None
        if observe := getattr(self._memory, "observe", None):
            observe(attempt)

    def reflect(self, attempt: Attempt) -> None:
        """On the attempt that was last observed. A second call, after something else has failed, pays nothing."""
        if self._reflector is None or self._lesson is not None:
            return
        try:
            reflection: object = resolve(self._reflector(attempt))
        except ContextOverflowError:
            self._lesson = ""  # It was asked for, and asking again cannot help.
            raise
        if not isinstance(reflection, str):
            raise TypeError(f"A reflector must return a str, not {type(reflection).__name__}.")
        self._lesson = encodable(reflection).strip()
        if self._lesson:
            self._written += (self._lesson,)
            self._memory.remember(attempt, self._lesson)


def as_reflector(reflector: Model | str | Reflector) -> Reflector:
    if isinstance(reflector, Model) or not callable(reflector):
        return LLMReflector(reflector)
    return reflector


def check_memory(memory: object) -> None:
    if memory is not None and (isinstance(memory, type) or not isinstance(memory, Memory)):
        raise InputError(f"memory needs remember() and recall(), as SlidingWindow(3) has. Got {memory!r}.")


class Repeats:
    """Tells which earlier attempt at a task, if any, took the same actions and called the same tools."""

    def __init__(self) -> None:
        self._unread: list[Attempt] = []
        self._deeds: list[Sequence[str]] = []

    def number_of(self, attempt: Attempt) -> int | None:
        """Call it once for each attempt, in order."""
        self._unread.append(attempt)
        if len(self._deeds) + len(self._unread) == 1:  # Most tasks get no second attempt, and reading one is slow.
            return None
        self._deeds += (deeds_of(each.steps, each.trace) for each in self._unread)
        self._unread.clear()
        number = self._deeds.index(self._deeds[-1]) + 1
        return number if number < len(self._deeds) else None
