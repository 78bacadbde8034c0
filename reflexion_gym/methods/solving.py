"""`solve` and `asolve`: one method, once, on a task whose right answer nobody knows."""

import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import gymnasium as gym

from reflexion_gym.core import awaiting, loops
from reflexion_gym.core.credentials import without_secrets
from reflexion_gym.core.declarations import is_judged, is_oracle, with_model
from reflexion_gym.core.episode import Episode, Request, check_evaluator, judge, start_of
from reflexion_gym.core.errors import InputError, check_count, unknown
from reflexion_gym.core.grading import check_pass_at
from reflexion_gym.core.playbook import Playbook, as_playbook
from reflexion_gym.core.protocols import Evaluator, Memory, Model
from reflexion_gym.core.records import Attempt, merit
from reflexion_gym.evaluators import LLMJudge
from reflexion_gym.methods import METHODS, NEED_A_RUN, Reflexion
from reflexion_gym.methods.context import Defaults, Method, TaskContext, check_method, rounds
from reflexion_gym.models import as_model

logger = logging.getLogger("reflexion_gym")

T = TypeVar("T")
Answerer = Callable[[str], str | Awaitable[str]]


@dataclass(frozen=True)
class Solution:
    """What `solve` found.

    Attributes:
        answer: That of the attempt that passed, or else of the one with the best score.
        passed: Whether the evaluator passed that answer.
        attempts: Every attempt, in order. One that the evaluator failed to judge has no verdict.
        lessons: What was written between the attempts.
        error: What ended the search early, if a part raised once there was an answer to return.
    """

    answer: str
    passed: bool
    attempts: tuple[Attempt, ...]
    lessons: tuple[str, ...]
    error: Exception | None = None


def solve(
    task: str,
    agent: Answerer,
    *,
    evaluator: Callable[[Attempt], Any] | None = None,
    model: Model | str = "local",
    trials: int = 3,
    method: str | Method = "reflexion",
    memory: Memory | None = None,
    pass_at: float = 1.0,
    playbook: Playbook | str | os.PathLike[str] | None = None,
) -> Solution:
    """Has `agent` try `task` until `evaluator` passes its answer, with a lesson after each failure.

    >>> from reflexion_gym import ScriptedModel
    >>> agent = lambda prompt: "7" if "odd" in prompt else "9 or 7"
    >>> reflector = ScriptedModel(["Give one odd prime."])
    >>> solve("Name a prime.", agent, evaluator=lambda attempt: attempt.answer == "7", model=reflector).answer
    '7'

    Arguments:
        task: The prompt of the first attempt. Later ones have the lessons in front of it.
        agent: A function from a prompt to an answer.
        evaluator: A function from an `Attempt` to a bool, a score or a `Verdict`. By default, `LLMJudge(model)`.
        model: Writes the lessons.
        trials: The most rounds to play.
        method: A built-in method's name, or your own.
        memory: Carries lessons from one call to the next.
        pass_at: The least score from 0 to 1 that passes. A `Verdict` says for itself whether it does.
        playbook: A `Playbook`, or the path of one. Its lessons go in front of every attempt.
    """
    if not isinstance(task, str) or not task.strip():
        raise InputError(f"The task must be a text, not {task!r:.80}.")
    if not callable(agent):
        raise InputError(f"The agent must be a function (prompt) -> str, not {agent!r}.")
    check_count("trials", trials)
    check_pass_at(pass_at)
    if evaluator is not None:
        check_evaluator(evaluator)
    if is_oracle(evaluator):
        raise InputError(
            "This evaluator is an oracle, but solve() knows no right answer. Judge attempt.answer instead."
        )
    chosen, advice = _method(method, memory), "" if playbook is None else str(as_playbook(playbook))
    if model != "local":  # The default needs an extra, which a call that never reflects should not.
        model = as_model(model)
    evaluate = LLMJudge(_OnFirstUse(model)) if evaluator is None else with_model(evaluator, _OnFirstUse(model))
    player = _LivePlayer(start_of(task, {}), agent, evaluate if is_judged(chosen) else None, model, pass_at)
    context = TaskContext(player, player.start, trials, 0, Defaults(playbook=advice), oracle=False)
    attempts, favourite, error = player.attempts, 0, None
    try:
        # A lesson from the last failure is of use only to a later call.
        for favourite in rounds(chosen, context, last_word=memory is not None):  # noqa: B007
            pass
        if not is_judged(chosen):
            verdict = judge(evaluate, attempts[favourite - 1], pass_at)
            attempts[favourite - 1] = replace(attempts[favourite - 1], verdict=verdict)
    except Exception as raised:
        if not attempts:
            raise
        error = raised
        logger.warning("solve() ended early: %s", without_secrets(f"{type(raised).__name__}: {raised}"))
    # Among equals, the method's own choice counts.
    rivals = attempts if is_judged(chosen) else []
    best = max([attempts[favourite - 1], *rivals], key=merit)
    return Solution(best.answer, best.passed, tuple(attempts), tuple(player.lessons), error)


async def asolve(
    task: str,
    agent: Answerer,
    *,
    evaluator: Callable[[Attempt], Any] | None = None,
    model: Model | str = "local",
    trials: int = 3,
    method: str | Method = "reflexion",
    memory: Memory | None = None,
    pass_at: float = 1.0,
    playbook: Playbook | str | os.PathLike[str] | None = None,
) -> Solution:
    """As `solve`. An async agent or evaluator is awaited on the caller's loop, and nothing else runs on that loop."""
    call = partial(solve, task, agent, evaluator=evaluator, model=model, trials=trials, method=method, memory=memory)
    return await loops.in_thread(partial(call, pass_at=pass_at, playbook=playbook))


def _method(method: str | Method, memory: Memory | None) -> Method:
    if isinstance(method, str):
        if method not in (known := [name for name in METHODS if name not in NEED_A_RUN]):
            raise unknown("method", method, known)
        method = METHODS[method]
    check_method(method)
    if memory is None:
        return method
    if not isinstance(method, Reflexion) or method.memory is not None:
        raise InputError("memory= is for a Reflexion method that has no memory of its own. Leave it out.")
    return replace(method, memory=memory)


class _AnyAnswer(gym.Env[str, str]):
    def __init__(self, pass_at: float) -> None:
        self.pass_at = pass_at

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        return "Answer received.", 0.0, True, False, {}


class _LivePlayer:
    def __init__(
        self, start: Attempt, agent: Answerer, evaluator: Evaluator | None, model: Model | str, pass_at: float
    ) -> None:
        self.start, self._env = start, _AnyAnswer(pass_at)
        self._agent, self._evaluator, self._model = agent, evaluator, model
        self.attempts: list[Attempt] = []
        self.lessons: list[str] = []

    def play(self, request: Request, number: int) -> Attempt:
        loops.check_cancelled()
        if request.notes.lesson:
            self.lessons.append(request.notes.lesson)
        episode = Episode(self._env, self._evaluator, self.start, request.notes)
        try:
            episode.play(lambda: lambda prompt, info: awaiting.resolve(self._agent(prompt)), request, number)
        finally:
            if episode.attempt.steps or episode.attempt.verdict:  # An answer is kept even if its evaluator raised.
                self.attempts.append(episode.visible)
        return episode.visible

    def model(self, role: str) -> Model:
        return _OnFirstUse(self._model)

    def keep(self, compute: Callable[[], T], repeatable: bool) -> T:
        return compute()


@dataclass(frozen=True)
class _OnFirstUse:
    source: Model | str

    def complete(self, messages: Any, **sampling: Any) -> Any:
        loops.check_cancelled()
        return as_model(self.source).complete(messages, **sampling)
