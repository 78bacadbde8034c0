"""The Reflexion loop, as a Gymnasium wrapper."""

import copy
import random
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

import gymnasium as gym

from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.records import Attempt, Verdict
from reflexion_gym.core.spaces import UnicodeText
from reflexion_gym.evaluators import Evaluator, RewardEvaluator, is_oracle, judge
from reflexion_gym.memory import Memory, SlidingWindow
from reflexion_gym.models import Model
from reflexion_gym.parsing.actions import without_reasoning
from reflexion_gym.wrappers import injection
from reflexion_gym.wrappers.reflector import LLMReflector, Reflector

Steps = Sequence[tuple[str, str]]
_TEXT = UnicodeText()


@dataclass(frozen=True)
class Progress:
    """All that the wrapper knows of the task in hand."""

    attempt: Attempt
    """The latest one, with the truth in it."""
    trial: int
    reflections: tuple[str, ...]
    """Every one written on this task."""
    seed: int | None
    options: Mapping[str, Any]
    ended: bool = False
    reflected: bool = False
    earlier: tuple[tuple[str, ...], ...] = ()
    """The actions of each trial before this one."""


class ReflexionWrapper(gym.Wrapper[str, str, str, str], gym.utils.RecordConstructorArgs):
    """Judges each attempt and, after a failure, plays the same task again with a lesson in front.

    >>> from reflexion_gym import TaskEnv
    >>> env = TaskEnv(["Name a prime."], lambda task, answer: answer == "7")
    >>> env = ReflexionWrapper(env, lambda attempt: f"{attempt.steps[0][0]} is not prime.")
    >>> _ = env.reset()
    >>> env.step("9")[-1]["will_retry"]
    True
    >>> env.reset()[1]["reflections"]
    ['9 is not prime.']

    Arguments:
        reflector: A model or its name, a function `(attempt) -> str`, or `None` for no reflection.
        evaluator: `(attempt) -> Verdict | bool`. By default, the env's own judgement.
        memory: By default, the last three reflections on this task.
        max_trials: How many attempts a task gets.
        inject: Which of `reflections`, `last_attempt` and `feedback` the next trial is shown.
    """

    def __init__(
        self,
        env: gym.Env[str, str],
        reflector: Model | str | Reflector | None,
        *,
        evaluator: Evaluator | None = None,
        memory: Memory | None = None,
        max_trials: int = 5,
        inject: Iterable[str] = ("reflections",),
    ) -> None:
        check_count("max_trials", max_trials)
        self._inject = injection.check_names(inject)
        if evaluator is not None and (isinstance(evaluator, type) or not callable(evaluator)):
            raise InputError(f"evaluator must be a function or an instance, (attempt) -> bool, not {evaluator!r}.")
        if memory is not None and not isinstance(memory, Memory):
            raise InputError(f"memory needs remember() and recall(), as SlidingWindow(3) has. Got {memory!r}.")
        gym.utils.RecordConstructorArgs.__init__(
            self,
            reflector=reflector,
            evaluator=evaluator,
            memory=memory,
            max_trials=max_trials,
            inject=self._inject,
            _disable_deepcopy=True,  # Clients and locks cannot be copied.
        )
        gym.Wrapper.__init__(self, env)
        if isinstance(reflector, Model) or not (reflector is None or callable(reflector)):
            reflector = LLMReflector(reflector)
        has_a_reader = "reflections" in self._inject or memory is not None
        self._reflector = reflector if has_a_reader else None
        self._evaluator = RewardEvaluator() if evaluator is None else evaluator
        self._memory = SlidingWindow() if memory is None else memory
        self.max_trials = max_trials
        self.observation_space = copy.copy(_TEXT)  # Much cheaper than a new one, and a run makes many.
        self._seeds = random.Random()
        self._progress: Progress | None = None
        self._injected: injection.Injected = {}

    @property
    def attempt(self) -> Attempt | None:
        """The latest attempt as the evaluator sees it, with its verdict once it has ended."""
        return self._visible(self._progress.attempt) if self._progress else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        options = dict(options or {})
        retry = options.pop("retry", None)
        names_a_task = seed is not None or options.get("task_id") is not None
        last = self._progress
        if retry and names_a_task:
            raise InputError("retry=True plays the same task again, so it cannot go with a seed or a task_id.")
        if last is None or not last.ended:
            if retry:
                raise InputError("retry=True needs a finished attempt. Play one to its end first.")
        elif retry or (retry is None and not names_a_task):
            last = self._judged(last)  # Only has work to do if the evaluator raised in the last step.
            if retry or self._will_retry(last):
                return self._start_again(self._reflected(last), options)
        elif retry is None and self._will_retry(last):
            warnings.warn(
                "A seed or task_id starts afresh, so the pending retry is dropped. "
                "Call reset() to retry, or add options={'retry': False} to move on.",
                stacklevel=2,
            )
        return self._start_afresh(seed, options)

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        progress = self._progress
        if progress is None or progress.ended:
            raise gym.error.ResetNeeded("No trial is running. Call reset() first.")
        observation, reward, terminated, truncated, info = self.env.step(action)
        attempt = replace(
            progress.attempt,
            steps=(
                *progress.attempt.steps,
                (action if isinstance(action, str) else str(action), observation),
            ),
            terminated=bool(terminated),
            reward=(progress.attempt.reward or 0.0) + float(reward),
            success=bool(info["success"]) if "success" in info else None,
            final_info=dict(info),
        )
        progress = self._progress = replace(progress, attempt=attempt, ended=bool(terminated or truncated))
        should_stop = getattr(self._evaluator, "should_stop", None)
        if progress.ended:
            progress = self._judged(progress)
        elif should_stop is not None and (reason := should_stop(self._visible(attempt))):
            progress, truncated = self._cut_short(progress, str(reason)), True
        return observation, reward, terminated, truncated, self._info(progress, info)

    def _start_afresh(self, seed: int | None, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        if seed is not None:
            self._seeds.seed(int(seed))
        elif self._progress is None or "task_id" not in self._progress.attempt.info:
            seed = self._seeds.getrandbits(31)  # Without a task id, a seed is the only way back to this task.
        observation, info = self.env.reset(seed=seed, options=options or None)
        if not isinstance(observation, str):
            raise TypeError(
                f"ReflexionWrapper needs text observations, but the env gave {type(observation).__name__}. "
                "Turn them into str first, for example with gymnasium.wrappers.TransformObservation."
            )
        return self._begin(Progress(_blank(observation, info), 1, (), seed, options), None)

    def _start_again(self, last: Progress, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        options = {**last.options, **options}
        if "task_id" in last.attempt.info:
            task_id = last.attempt.info["task_id"]
            observation, info = self.env.reset(options={**options, "task_id": task_id})
            same, fix = info.get("task_id") == task_id, "Its reset() must honour options['task_id']."
        else:
            observation, info = self.env.reset(seed=last.seed, options=options or None)
            same, fix = (
                observation == last.attempt.task,
                "Make reset(seed=...) repeatable, or put a task_id in info.",
            )
        if not same:
            raise InputError(f"Cannot retry: the env gave a different task when asked for the same one. {fix}")
        progress = Progress(_blank(observation, info), last.trial + 1, last.reflections, last.seed, last.options)
        return self._begin(replace(progress, earlier=(*last.earlier, actions_of(last.attempt.steps))), last.attempt)

    def _begin(self, progress: Progress, previous: Attempt | None) -> tuple[str, dict[str, Any]]:
        attempt = progress.attempt
        recalled = tuple(self._memory.recall(replace(attempt, reflections=progress.reflections)))
        self._progress = replace(progress, attempt=replace(attempt, reflections=recalled))
        self._injected = injection.select(self._inject, previous, recalled)
        return injection.in_front(self._injected, attempt.task), self._info(progress, attempt.info)

    def _judged(self, progress: Progress) -> Progress:
        if progress.attempt.verdict is not None:
            return progress
        if progress.attempt.terminated and ends_on_success(self.env):
            return self._end(progress, Verdict(True, 1.0, "The task is done."))
        return self._end(progress, judge(self._evaluator, self._visible(progress.attempt)))

    def _cut_short(self, progress: Progress, reason: str) -> Progress:
        return self._end(progress, Verdict(False, feedback=reason))

    def _end(self, progress: Progress, verdict: Verdict) -> Progress:
        attempt = replace(progress.attempt, verdict=verdict, repeats=repeated(progress.attempt.steps, progress.earlier))
        self._progress = replace(progress, attempt=attempt, ended=True)
        if observe := getattr(self._memory, "observe", None):
            observe(self._visible(attempt))
        return self._progress

    def _reflected(self, progress: Progress) -> Progress:
        """Kept as soon as it is written, so that a `reset` that fails later does not pay for it twice."""
        if self._reflector is None or progress.reflected:
            return progress
        attempt = self._visible(progress.attempt)
        reflection = self._reflector(attempt)
        if not isinstance(reflection, str):
            raise TypeError(f"A reflector must return a str, not {type(reflection).__name__}.")
        written = (reflection.strip(),) if reflection.strip() else ()
        self._progress = replace(progress, reflections=progress.reflections + written, reflected=True)
        if written:
            self._memory.remember(attempt, written[0])
        return self._progress

    def _will_retry(self, progress: Progress) -> bool:
        verdict = progress.attempt.verdict
        return verdict is not None and not verdict.passed and progress.trial < self.max_trials

    def _visible(self, attempt: Attempt) -> Attempt:
        if is_oracle(self._evaluator):
            return attempt
        return replace(attempt, reward=None, success=None, final_info=None)

    def _info(self, progress: Progress, info: Mapping[str, Any]) -> dict[str, Any]:
        injected = {name: text if isinstance(text, str) else list(text) for name, text in self._injected.items()}
        return {**info, **injected, "trial": progress.trial, "will_retry": self._will_retry(progress)}


def ends_on_success(env: gym.Env[str, str]) -> bool:
    """Whether the end of an episode gives a win away, as in a game. Any evaluator is then an oracle."""
    return bool(env.metadata.get("terminates_only_on_success"))


def actions_of(steps: Steps) -> tuple[str, ...]:
    return without_reasoning(action for action, _ in steps)


def repeated(steps: Steps, earlier: Sequence[tuple[str, ...]]) -> int | None:
    actions = actions_of(steps)
    return earlier.index(actions) + 1 if actions in earlier else None


def _blank(observation: str, info: Mapping[str, Any]) -> Attempt:
    return Attempt(observation, str(info.get("instructions", "")), dict(info))
