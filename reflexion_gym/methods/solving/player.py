"""Plays the attempts that a method asks for, with the caller's agent."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import gymnasium as gym

from reflexion_gym.core.awaiting import resolve
from reflexion_gym.core.episode import Episode, Request, judge
from reflexion_gym.core.errors import ContextOverflowError, InputError
from reflexion_gym.core.failing import CutShort, as_feedback
from reflexion_gym.core.protocols import Evaluator, Model
from reflexion_gym.core.records import UNJUDGED, Attempt, Verdict, score_of
from reflexion_gym.memory.redaction import well_formed
from reflexion_gym.methods.solving import forms
from reflexion_gym.methods.solving.limits import LimitReached, LiveHandle
from reflexion_gym.methods.solving.telemetry import Telemetry

T = TypeVar("T")
Errors = type[Exception] | tuple[type[Exception], ...]


class _AnyAnswer(gym.Env[str, str]):
    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        return "Answer received.", 0.0, True, False, {}


class LivePlayer:
    """Another thread may read `attempts` and `lessons` at any time, to answer at the deadline."""

    def __init__(
        self,
        task: forms.Task,
        start: Attempt,
        agent: Callable[[Any], Any],
        model: LiveHandle,
        pass_at: float,
        retry_on: Errors,
        telemetry: Telemetry,
    ) -> None:
        self.start, self._task, self._agent, self._model = start, task, agent, model
        self._pass_at, self._retry_on, self._telemetry = pass_at, retry_on, telemetry
        self.evaluator: Evaluator | None = None
        """With none, attempts are not judged."""
        self.attempts: dict[int, Attempt] = {}
        self.lessons: dict[int, str] = {}
        """By the number of attempts before them."""
        self.failure: Exception | None = None
        """The last exception from the agent or the evaluator."""
        self._outputs: dict[str, Any] = {}
        self._copies: dict[int, Any] = {}
        self._ended = time.time_ns()

    def play(self, request: Request, number: int) -> Attempt:
        self.note_lesson(request.notes.lesson or "")
        self._model.limits.check()
        for each in self.attempts.keys() - self._copies.keys():
            with suppress(Exception):  # One that cannot be copied is given as it stands.
                self._copies[each] = forms.snapshot(self.attempts[each].output, {})
        notes, earlier = well_formed(request.notes.in_front_of("")), self.failure

        def act(observation: str, info: dict[str, Any]) -> str:
            try:
                output = resolve(self._agent(forms.with_notes(self._task, notes)))
            except Exception as error:
                raise CutShort(self._feedback(error)) from None
            self._outputs[answer := forms.as_answer(output)] = output
            return answer

        def evaluate(attempt: Attempt) -> Verdict:
            # The answer is kept before it is judged, since its evaluator may raise or be late.
            self.attempts[number] = attempt = replace(attempt, output=self._outputs.get(attempt.answer, attempt.answer))
            return self.verdict_on(attempt)

        with self._telemetry.event("attempt") as facts:
            facts |= {"number": number, "lessons_read": len(request.notes.reflections)}
            episode = Episode(_AnyAnswer(), evaluate, self.start, request.notes)
            episode.play(lambda: act, request, number)
            output = self.attempts[number].output if number in self.attempts else None
            self.attempts[number] = attempt = replace(episode.visible, output=output)
            verdict = attempt.verdict or UNJUDGED
            facts |= {"passed": verdict.passed, "score": score_of(verdict)}
            facts |= self._telemetry.about(None if self.failure is earlier else self.failure)
            facts |= self._telemetry.texts(task=attempt.task, answer=attempt.answer, feedback=verdict.feedback)
        self._ended = time.time_ns()
        return attempt

    def as_given(self, number: int) -> Attempt:
        """An agent may return an object of its own state, and change it in a later attempt."""
        attempt = self.attempts[number]
        if attempt.steps and number in self._copies:
            with suppress(RuntimeError):  # It is being changed at this moment.
                if forms.as_answer(attempt.output) == attempt.answer:
                    return attempt
            return replace(attempt, output=self._copies[number])
        return attempt

    def verdict_on(self, attempt: Attempt) -> Verdict:
        if self.evaluator is None:
            return UNJUDGED
        self._model.limits.check_time()
        try:
            return judge(self.evaluator, attempt, self._pass_at)
        except Exception as error:
            return Verdict(False, feedback=self._feedback(error))

    def note_lesson(self, lesson: str) -> None:
        """A method writes it at some time between two attempts, and all that time is put down to it."""
        if lesson and (after := len(self.attempts)) not in self.lessons:
            self.lessons[after] = lesson = well_formed(lesson)
            with self._telemetry.event("lesson", self._ended) as facts:
                facts |= {"after_attempt": after, "characters": len(lesson), **self._telemetry.texts(lesson=lesson)}

    def model(self, role: str, model: Model | str | None = None) -> Model:
        return self._model.role(role, model)

    def keep(self, compute: Callable[[], T], repeatable: bool = False) -> T:
        return compute()

    def _feedback(self, error: Exception) -> str:
        """Raises an error that no lesson can mend. Ours for a bad argument is a `ValueError` too."""
        if isinstance(error, LimitReached):
            raise error
        self._model.limits.check_time()
        self.failure = error
        if isinstance(error, InputError) or not isinstance(error, (ContextOverflowError, self._retry_on)):
            raise error
        return well_formed(as_feedback(error))
