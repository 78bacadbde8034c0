"""One call of `solve`, from its arguments to its `Solution`."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal

from reflexion_gym.core.declarations import is_judged, is_oracle, with_model
from reflexion_gym.core.episode import check_evaluator
from reflexion_gym.core.errors import InputError, check_count, unknown
from reflexion_gym.core.grading import check_pass_at
from reflexion_gym.core.playbook import Playbook, as_playbook
from reflexion_gym.core.protocols import Memory, Model
from reflexion_gym.core.records import Attempt, merit
from reflexion_gym.core.spending import Spent
from reflexion_gym.evaluators import LLMJudge
from reflexion_gym.memory.redaction import Redact, as_rule
from reflexion_gym.memory.scopes import ScopeName
from reflexion_gym.methods import METHODS, NEED_A_RUN, Reflexion
from reflexion_gym.methods.context import Defaults, Method, TaskContext, check_method, rounds
from reflexion_gym.methods.solving.forms import Task, attempt_at
from reflexion_gym.methods.solving.limits import LimitReached, Limits, LiveHandle
from reflexion_gym.methods.solving.player import Errors, LivePlayer
from reflexion_gym.methods.solving.remembering import LiveMemory
from reflexion_gym.methods.solving.telemetry import Facts, Telemetry
from reflexion_gym.models import as_model
from reflexion_gym.wrappers.notebook import check_memory

Stop = Literal["passed", "trials", "deadline", "budget", "error"]


@dataclass(frozen=True)
class Solution:
    """What `solve` found.

    Attributes:
        answer: The text of `output`.
        passed: Whether the evaluator passed that answer.
        attempts: Every attempt that ended or gave an answer, in order. One that was never judged has no verdict.
        lessons: What this call wrote.
        error: The exception that ended the search or put the memory out of use. Otherwise, if nothing passed, the
            last one that failed an attempt.
        output: What the agent returned in the attempt that passed, or else in the one with the best score. It is
            `None` if the deadline or the budget came before any answer.
        stopped: Why the search ended: `passed`, `trials` (the method had no more), `deadline`, `budget` or `error`.
        usage: The `calls` answered or billed, and their `tokens` and `dollars`, each `None` if not known for all.
        recalled: The earlier calls' lessons that were read, as they were shown. One from a database has its `id`.
    """

    answer: str
    passed: bool
    attempts: tuple[Attempt, ...]
    lessons: tuple[str, ...]
    error: Exception | None = None
    output: Any = None
    stopped: Stop = "trials"
    usage: Spent = field(default_factory=lambda: Spent(calls=0, tokens=0, dollars=0))
    recalled: tuple[str, ...] = ()


@dataclass
class Search:
    """Making one only checks the arguments. Whatever may be slow is in `run`, where the deadline covers it."""

    task: Task
    agent: Callable[[Any], Any]
    evaluator: Callable[[Attempt], Any] | None
    model: Model | str
    trials: int
    method: str | Method
    memory: Memory | None
    pass_at: float
    playbook: Playbook | str | os.PathLike[str] | None
    retry_on: Errors
    deadline: float | timedelta | None
    budget: str | None
    scope: ScopeName | None
    redact: Redact | None
    log_text: bool

    def __post_init__(self) -> None:
        self.limits = Limits(self.deadline, self.budget)
        self._check()
        rule, start = as_rule(self.redact), attempt_at(self.task)
        self.telemetry = Telemetry(self.log_text, rule, f"{start.instructions}\n{start.task}")
        self._model = LiveHandle(limits=self.limits, named=self.model)
        self._player = LivePlayer(
            self.task, start, self.agent, self._model, self.pass_at, self.retry_on, self.telemetry
        )
        self._method, memory = _method_and_memory(self.method, self.memory)
        self._memory = None
        if memory is not None and isinstance(self._method, Reflexion):
            self._memory = LiveMemory(memory, self.scope, rule, self.limits, self.telemetry, self._player.note_lesson)
            self._method = replace(self._method, memory=self._memory)
        self._favourite = 0
        self._ending: Exception | None = LimitReached("deadline")
        """What ended `run`. Whoever looks before that has stopped waiting for it."""

    def run(self) -> None:
        try:
            with self.limits.applied():
                self._search()
            self._ending = None
        except Exception as error:
            # A client whose time ran out raises an error of its own.
            self._ending = LimitReached("deadline") if self.limits.is_over else error

    def solution(self, facts: Facts) -> Solution:
        """The best so far, also while `run` is under way. `facts` are filled in for the log."""
        ending, player = self._ending, self._player
        attempts = {number: player.as_given(number) for number in player.attempts.copy()}
        # Among equals, the method's own choice counts.
        chosen = [attempts[self._favourite]] if self._favourite in attempts else []
        rivals = attempts.values() if is_judged(self._method) or not any(each.steps for each in chosen) else []
        best = max((each for each in [*chosen, *rivals] if each.steps), key=merit, default=player.start)
        stopped: Stop = "passed" if best.passed else "error" if ending else "trials"
        if isinstance(ending, LimitReached):
            stopped, ending = "passed" if best.passed else ending.limit, None
        spent, recalled = self.limits.usage, tuple(self._memory.recalled.copy() if self._memory else ())
        facts |= {"stopped": stopped, "attempts": len(attempts), "recalled": len(recalled), **spent}
        if ending and attempts:
            self.telemetry.warn("solve() ended early", ending)
        if not best.steps and stopped in ("error", "trials") and (error := player.failure or ending):
            raise error
        error = ending or (self._memory and self._memory.error) or (None if best.passed else player.failure)
        lessons = tuple(player.lessons.copy().values())
        return Solution(
            best.answer, best.passed, tuple(attempts.values()), lessons, error, best.output, stopped, spent, recalled
        )

    def _search(self) -> None:
        player, judged = self._player, is_judged(self._method)
        if self.model != "local":  # The default needs an extra, which a call that never reflects should not.
            self.limits.check_price(as_model(self.model))
        evaluator = LLMJudge(self._model) if self.evaluator is None else with_model(self.evaluator, self._model)
        player.evaluator = evaluator if judged else None
        defaults = Defaults(playbook="" if self.playbook is None else str(as_playbook(self.playbook)))
        context = TaskContext(player, player.start, self.trials, 0, defaults, oracle=False)
        # A lesson from the last failure is of use only to a later call.
        for number in rounds(self._method, context, last_word=self._memory is not None):
            self._favourite = number
        if not judged and (attempt := player.as_given(self._favourite)).steps:
            player.evaluator = evaluator
            player.attempts[self._favourite] = replace(attempt, verdict=player.verdict_on(attempt))

    def _check(self) -> None:
        if not callable(self.agent):
            raise InputError(f"The agent must be a function of the task, not {self.agent!r}.")
        check_count("trials", self.trials)
        check_pass_at(self.pass_at)
        check_memory(self.memory)
        if self.evaluator is not None:
            check_evaluator(self.evaluator)
        if is_oracle(self.evaluator):
            raise InputError(
                "This evaluator is an oracle, but solve() knows no right answer. Judge attempt.answer instead."
            )
        kinds = self.retry_on if isinstance(self.retry_on, tuple) else (self.retry_on,)
        if not all(isinstance(each, type) and issubclass(each, Exception) for each in kinds):
            raise InputError(f"retry_on must be a class of exception or a tuple of them, not {self.retry_on!r}.")


def _method_and_memory(method: str | Method, memory: Memory | None) -> tuple[Method, Memory | None]:
    if isinstance(method, str):
        if method not in (known := [name for name in METHODS if name not in NEED_A_RUN]):
            raise unknown("method", method, known)
        method = METHODS[method]
    else:
        check_method(method)
    if isinstance(method, Reflexion) and (memory is None or method.memory is None):
        return method, method.memory if memory is None else memory
    if memory is not None:
        raise InputError("memory= is for a Reflexion method that has no memory of its own. Leave it out.")
    return method, None
