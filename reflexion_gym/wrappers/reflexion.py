"""The Reflexion loop, as a Gymnasium wrapper."""

import random
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym

from reflexion_gym.core.declarations import end_attempt
from reflexion_gym.core.episode import (
    Episode,
    Request,
    Step,
    check_evaluator,
    check_same_task,
    check_scorable,
    start_of,
)
from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.failing import GAVE_UP, failing_on_errors
from reflexion_gym.core.notes import Notes, check_inject
from reflexion_gym.core.protocols import Agent, Evaluator, Memory, Model, Reflector
from reflexion_gym.core.records import Attempt
from reflexion_gym.core.spaces import UnicodeText
from reflexion_gym.evaluators import RewardEvaluator
from reflexion_gym.memory import SlidingWindow
from reflexion_gym.wrappers.notebook import Notebook, Repeats, as_reflector, check_memory


@dataclass
class _Task:
    """All that the wrapper knows of the task in hand."""

    seed: int | None
    options: Mapping[str, Any]
    notebook: Notebook
    episode: Episode
    trial: int = 1
    repeats: Repeats = field(default_factory=Repeats)
    was_interrupted: bool = False
    """An error that was not the agent's ended `play`, so this trial is neither passed nor failed."""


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
        env: Any Gymnasium env whose observations and actions are texts.
        reflector: A model or its name, a function `(attempt) -> str`, or `None` for no reflection.
        evaluator: `(attempt) -> Verdict | bool`, or a score that passes at the env's `pass_at`.
            By default, the env's own judgement.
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
        self._inject = check_inject(inject)
        self._evaluator = RewardEvaluator() if evaluator is None else evaluator
        check_evaluator(self._evaluator)
        check_scorable(env, self._evaluator)
        check_memory(memory)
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
        self._reflector = None if reflector is None else as_reflector(reflector)
        if "reflections" not in self._inject and memory is None:
            self._reflector = None  # Nobody would read what it writes.
        self._memory = SlidingWindow() if memory is None else memory
        self.max_trials = max_trials
        self.observation_space = UnicodeText()
        self._seeds = random.Random()
        self._task: _Task | None = None

    @property
    def attempt(self) -> Attempt | None:
        """The latest attempt as the evaluator sees it, with its verdict once it has ended."""
        return self._task.episode.visible if self._task else None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        options = dict(options or {})
        retry = options.pop("retry", None)
        names_a_task = seed is not None or options.get("task_id") is not None
        task = self._task
        if retry and names_a_task:
            raise InputError("retry=True plays the same task again, so it cannot go with a seed or a task_id.")
        if retry and task is None:
            raise InputError("retry=True needs an earlier attempt. Call reset() without it first.")
        if retry and task and task.was_interrupted:
            return self._restart(task, self._reset_to(task, options), task.episode.notes)
        if retry and task and not task.episode.attempt.finished:
            task.episode.cut_short(f"{GAVE_UP}: the attempt was stopped before the task was finished.")
            self._close(task)
        if task is None or not task.episode.attempt.finished:
            if task and (task.episode.attempt.steps or task.was_interrupted) and retry is None and not names_a_task:
                warnings.warn(
                    "reset() drops the unfinished attempt and moves on. Add options={'retry': True} to play the task "
                    "again, or {'retry': False} to move on. A TimeLimit belongs inside ReflexionWrapper.",
                    stacklevel=2,
                )
        elif retry or (retry is None and not names_a_task):
            if task.episode.attempt.verdict is None:  # The evaluator raised in the last step.
                task.episode.judge()
                self._close(task)
            if retry or self._will_retry(task):
                return self._start_again(task, options)
        elif retry is None and self._will_retry(task):
            warnings.warn(
                "A seed or task_id starts afresh, so the pending retry is dropped. "
                "Call reset() to retry, or add options={'retry': False} to move on.",
                stacklevel=2,
            )
        return self._start_afresh(seed, options)

    def step(self, action: str) -> Step:
        task = self._running()
        observation, reward, terminated, truncated, info = task.episode.step(action)
        if task.episode.attempt.finished:
            self._close(task)
        return observation, reward, terminated, truncated, self._info(task, info)

    def play(self, agent: Agent) -> dict[str, Any]:
        """Plays the attempt that `reset` began to its end, and returns the last `info`.

        `agent` is a function `(observation, info) -> action` or a `Driver`, and may be async. If it raises, it has
        failed the attempt. An outage of a model, or an error of the env or the evaluator, is raised.
        """
        if isinstance(agent, type) or not callable(agent):
            raise InputError(f"play takes an agent, (observation, info) -> action, or a Driver, not {agent!r:.200}.")
        task = self._running()
        episode = task.episode
        try:
            episode.play(lambda: failing_on_errors(agent), Request(), task.trial)
        except BaseException:
            if not episode.attempt.finished:  # Or else the evaluator raised, and `reset` asks it again.
                task.was_interrupted = True
                end_attempt(self.env)
            raise
        self._close(task)
        return self._info(task, episode.attempt.final_info or episode.attempt.info)

    def _running(self) -> _Task:
        if self._task is None or self._task.episode.attempt.finished or self._task.was_interrupted:
            raise gym.error.ResetNeeded("No trial is running. Call reset() first.")
        return self._task

    def _start_afresh(self, seed: int | None, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        if seed is not None:
            self._seeds.seed(int(seed))
        elif self._task is None or "task_id" not in self._task.episode.attempt.info:
            seed = self._seeds.getrandbits(31)  # Without a task id, a seed is the only way back to this task.
        start = start_of(*self.env.reset(seed=seed, options=options or None))
        notebook = Notebook(self._reflector, self._memory, self._inject)
        episode = Episode(self.env, self._evaluator, start, notebook.notes(start, None))
        self._task = _Task(seed, options, notebook, episode)
        return episode.opening, self._info(self._task, start.info)

    def _start_again(self, task: _Task, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        last = task.episode.visible
        task.notebook.reflect(last)
        start = self._reset_to(task, options)
        notes = task.notebook.notes(start, last)
        task.trial += 1
        return self._restart(task, start, notes)

    def _reset_to(self, task: _Task, options: dict[str, Any]) -> Attempt:
        last, options = task.episode.visible, {**task.options, **options}
        if "task_id" in last.info:
            start = start_of(*self.env.reset(options={**options, "task_id": last.info["task_id"]}))
        else:
            start = start_of(*self.env.reset(seed=task.seed, options=options or None))
        check_same_task(last, start, self.env)
        return start

    def _restart(self, task: _Task, start: Attempt, notes: Notes) -> tuple[str, dict[str, Any]]:
        task.episode, task.was_interrupted = Episode(self.env, self._evaluator, start, notes), False
        return task.episode.opening, self._info(task, start.info)

    def _close(self, task: _Task) -> None:
        episode = task.episode
        end_attempt(self.env)
        episode.attempt = replace(episode.attempt, repeats=task.repeats.number_of(episode.attempt))
        task.notebook.observe(episode.visible)

    def _will_retry(self, task: _Task) -> bool:
        verdict = task.episode.attempt.verdict
        return verdict is not None and not verdict.passed and task.trial < self.max_trials

    def _info(self, task: _Task, info: Mapping[str, Any]) -> dict[str, Any]:
        return {**info, **task.episode.notes.as_info(), "trial": task.trial, "will_retry": self._will_retry(task)}
