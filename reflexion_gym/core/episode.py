"""Plays and judges one episode. The wrapper, `compare` and `solve` all do that here."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, SupportsFloat

from reflexion_gym.core import declarations
from reflexion_gym.core.awaiting import resolve
from reflexion_gym.core.declarations import ends_on_success, is_oracle, knows_the_truth, passing_score, submitted_answer
from reflexion_gym.core.driver import Driver, Toolbox
from reflexion_gym.core.errors import ContextOverflowError, InputError
from reflexion_gym.core.failing import CONTEXT_LIMIT, GAVE_UP, CutShort, as_action
from reflexion_gym.core.grading import as_verdict
from reflexion_gym.core.notes import Notes
from reflexion_gym.core.protocols import Agent, Env, Evaluator
from reflexion_gym.core.records import ROUNDING, UNJUDGED, Attempt, Reply, Verdict, is_solved

SO_FAR = "\n\nYou have taken these steps so far:\n"

Step = tuple[str, SupportsFloat, bool, bool, dict[str, Any]]


@dataclass(frozen=True)
class Request:
    """What a method asks of one attempt."""

    notes: Notes = field(default_factory=Notes)
    prefix: tuple[str, ...] = ()
    max_steps: int | None = None

    @property
    def is_plain(self) -> bool:
        return not self.notes and not self.prefix and self.max_steps is None


def start_of(observation: object, info: Mapping[str, Any]) -> Attempt:
    """An attempt with no steps yet, from what `env.reset` returned."""
    if not isinstance(observation, str):
        raise TypeError(
            f"Reflexion needs text observations, but the env gave {type(observation).__name__}. "
            "Turn them into str first, for example with gymnasium.wrappers.TransformObservation."
        )
    return Attempt(observation, str(info.get("instructions", "")), dict(info))


def check_same_task(first: Attempt, again: Attempt, env: Env | None = None) -> None:
    if "task_id" in first.info:
        same, fix = again.info.get("task_id") == first.info["task_id"], "Its reset() must honour options['task_id']."
    elif env is not None and hasattr(env.unwrapped, "content"):
        return  # It has said that its first observation is not what makes the task.
    else:
        same, fix = again.task == first.task, "Make reset(seed=...) repeatable, or put a task_id in info."
    if not same:
        raise InputError(f"Cannot retry: the env gave a different task when asked for the same one. {fix}")


def check_evaluator(evaluator: object) -> None:
    if isinstance(evaluator, type) or not callable(evaluator):
        raise InputError(f"evaluator must be a function or an instance, (attempt) -> bool, not {evaluator!r}.")


def judge(evaluator: Evaluator, attempt: Attempt, pass_at: float) -> Verdict:
    answer: object = resolve(evaluator(attempt))
    if (verdict := as_verdict(answer, pass_at)) is None:
        # A score on another scale would spoil every task, so it stops a run at once.
        raise (InputError if isinstance(answer, Real) else TypeError)(
            "An evaluator must return a bool, a number from 0 to 1, or a Verdict whose `passed` is a bool, "
            f"not {answer!r:.200}. To read attempt.success or .reward, set `oracle = True` on it."
        )
    return verdict


def check_scorable(env: Env, evaluator: object) -> None:
    if is_oracle(evaluator) and not knows_the_truth(env):
        raise InputError(
            "This evaluator reads the env's own result, but the env has none. Give the env a score function, "
            "or choose an evaluator that judges the answer, such as LLMJudge(rubric=[...])."
        )


def solved(env: Env, attempt: Attempt) -> bool:
    """Of an attempt with the truth in it. Only where the env has no judgement does the evaluator's count."""
    if not knows_the_truth(env):
        return attempt.passed
    return is_solved(attempt.success, attempt.reward if attempt.finished else None)


_changing = threading.RLock()
"""Held only to replace an episode's record. One for all, so that an env with an episode in it can be copied."""


class Episode:
    """One attempt on an env that has just been reset to `start`. With no evaluator, nothing judges it."""

    def __init__(self, env: Env, evaluator: Evaluator | None, start: Attempt, notes: Notes) -> None:
        self._env, self._evaluator, self.notes = env, evaluator, notes
        self.attempt = replace(start, reflections=notes.reflections)
        """With the truth in it."""
        self.opening = notes.in_front_of(start.task)
        """The first observation, as the agent is shown it."""
        self.stopped_for = ""
        """Why it was cut short, if it was."""
        self.is_stepping = False
        """A thread is inside `env.step`. If one still is after `play`, that env must serve no other attempt."""

    @property
    def visible(self) -> Attempt:
        """The attempt as its evaluator may see it."""
        return self.attempt if is_oracle(self._evaluator) else self.attempt.without_truth()

    def step(self, action: str, *, may_stop: bool = True) -> Step:
        """Steps the env, and has the attempt judged if that ends it."""
        result = self._advance(action, may_stop)
        self._judge_if_due()
        return result

    def _advance(self, action: str, may_stop: bool) -> Step:
        with _changing:
            if self.stopped_for:
                return "", 0.0, False, True, {}
            self.is_stepping = True
        try:
            observation, reward, terminated, truncated, info = self._env.step(action)
            submitted = submitted_answer(self._env)
        finally:
            self.is_stepping = False
        total, finished = (self.attempt.reward or 0.0) + float(reward), bool(terminated or truncated)
        success = _success_in(info)
        if success is None and (threshold := declarations.reward_threshold(self._env)) is not None:
            success = finished and total >= threshold - ROUNDING
        attempt = replace(
            self.attempt,
            steps=(*self.attempt.steps, (action if isinstance(action, str) else str(action), observation)),
            terminated=bool(terminated),
            finished=finished,
            submitted=submitted,
            reward=total,
            success=success,
            final_info=dict(info),
        )
        with _changing:
            if self.stopped_for:
                return observation, reward, False, True, info
            self.attempt = attempt
        should_stop = getattr(self._evaluator, "should_stop", None)
        if may_stop and not finished and should_stop is not None and (reason := resolve(should_stop(self.visible))):
            self.cut_short(str(reason))
            truncated = True
        return observation, reward, terminated, truncated, info

    def _judge_if_due(self) -> None:
        if self.attempt.finished and self.attempt.verdict is None:
            self.judge()

    def judge(self) -> None:
        if self.attempt.terminated and ends_on_success(self._env):
            verdict = Verdict(True, 1.0, "The task is done.")
        elif self._evaluator is None:
            verdict = UNJUDGED
        else:
            verdict = judge(self._evaluator, self.visible, passing_score(self._env))
        self.attempt = replace(self.attempt, verdict=verdict)

    def judged_afresh(self, make_evaluator: Callable[[], Evaluator]) -> Attempt:
        """The attempt with a second verdict, to score it by where the env cannot. One with no answer keeps its first.

        A judge that passes an answer by luck also ends the retries, so its first verdicts would rise with each trial.
        """
        if self.stopped_for or not self.attempt.finished:
            return self.attempt
        evaluator = make_evaluator()
        try:
            verdict = judge(evaluator, replace(self.visible, verdict=None), passing_score(self._env))
        except ContextOverflowError:
            verdict = Verdict(False)
        return replace(self.attempt, verdict=verdict)

    def play(self, make_agent: Callable[[], Agent], request: Request, trial: int) -> None:
        """Replays the request's prefix, and then lets a fresh agent go on to the end, or for its `max_steps`."""
        try:
            for action in request.prefix:
                if not self.attempt.finished:
                    self.step(action, may_stop=False)
            if self.attempt.steps:
                self.opening += f"{SO_FAR}{self.attempt.history}\n\nGo on from here."
            if not self.attempt.finished and request.max_steps != 0:
                agent = make_agent()
                (self._let_drive if isinstance(agent, Driver) else self._let_act)(agent, request.max_steps, trial)
        except ContextOverflowError:
            self._fail(f"{CONTEXT_LIMIT}: the attempt grew too long for the model.")
        except CutShort as reason:
            self._fail(str(reason))
        with _changing:
            if not self.attempt.finished:
                self.attempt = replace(self.attempt, verdict=UNJUDGED)

    def cut_short(self, reason: str) -> None:
        """Fails the attempt, unless it has come to its end. Any thread may call it, and no later step counts."""
        with _changing:
            if not self.attempt.finished:
                self._fail(reason)

    def _fail(self, reason: str) -> None:
        with _changing:
            if not self.stopped_for:
                self.stopped_for = reason or "stopped"
                # Rewards on the way win nothing, as the env might have taken them back.
                success = self.attempt.success if self.attempt.finished else bool(self.attempt.success)
                verdict = Verdict(False, feedback=reason)
                self.attempt = replace(self.attempt, verdict=verdict, finished=True, success=success)

    def _info(self, trial: int) -> dict[str, Any]:
        latest = self.attempt.final_info or self.attempt.info
        return {**latest, **self.notes.as_info(), "trial": trial, "will_retry": False}

    def _let_act(self, agent: Agent, max_steps: int | None, trial: int) -> None:
        observation, taken = self.opening, 0
        while not self.attempt.finished and taken != max_steps:
            observation = self.step(as_action(resolve(agent(observation, self._info(trial)))))[0]
            taken += 1

    def _let_drive(self, driver: Agent, max_steps: int | None, trial: int) -> None:
        """The evaluator judges here and not in a tool, so that its time and its faults are never the driver's."""
        pause_at = None if max_steps is None else len(self.attempt.steps) + max_steps

        def step(action: str) -> tuple[str, bool]:
            observation = self._advance(action, may_stop=True)[0]
            return observation, self.attempt.finished or len(self.attempt.steps) == pause_at

        said: object = None
        try:
            with Toolbox(declarations.action_tools(self._env), step) as tools:
                said = resolve(driver(self.opening, {**self._info(trial), "tools": tools}))
        except (CutShort, ContextOverflowError):
            if not self.attempt.finished:  # Or else the game was over before the framework stumbled.
                raise
        if not self.attempt.finished and len(self.attempt.steps) != pause_at:
            self._hand_in("" if said is None else as_action(said))
        self._judge_if_due()

    def _hand_in(self, said: str) -> None:
        if (action := declarations.final_action(self._env, said, bool(self.attempt.steps))) is not None:
            self._advance(Reply(action, said.trace) if isinstance(said, Reply) else action, may_stop=False)
        elif isinstance(said, Reply):
            with _changing:
                self.attempt = replace(self.attempt, trace=said.trace)
        with _changing:
            if self.attempt.success:  # An env may report a win and play on. To stop there is not to give up.
                self.attempt = replace(self.attempt, finished=True)
        last_words = f" It said: {said.strip():.500}" if said.strip() else ""
        self.cut_short(f"{GAVE_UP}: the agent stopped before the task was finished.{last_words}")


def _success_in(info: Mapping[str, Any]) -> bool | None:
    """By truthiness, the text "False" or a share of 0.3 would be a win."""
    success = info.get("success")
    if success not in (None, True, False):
        raise InputError(
            f"The env's info['success'] must be a bool, not {success!r:.100}. A partial score goes in info['score']."
        )
    return None if success is None else bool(success)
