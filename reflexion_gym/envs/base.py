"""What every env shares: task choice, the step limit, `info` and rendering."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from reflexion_gym.core.errors import check_count, unknown
from reflexion_gym.core.spaces import MAX_LENGTH, UnicodeText
from reflexion_gym.core.terminal import printable, show
from reflexion_gym.envs.tasks import Tasks

T = TypeVar("T")


class Outcome(NamedTuple):
    """What one action led to. The observation must not give `success` away."""

    observation: str
    terminated: bool = False
    success: bool = False
    answer: str = ""
    unreadable: bool = False
    """The env found no action or answer at all. One that is well formed but wrong or impossible is not unreadable."""


class TextEnv(gym.Env[str, str], Generic[T]):
    """An env over a fixed set of tasks. A subclass gives the rules: `_begin`, `_act` and `_details`."""

    metadata = {"render_modes": ["ansi", "human"], "render_fps": 1, "defaults": {}}  # noqa: RUF012
    instructions: str
    """The rules and the action syntax. `_begin` may set them for its task."""
    takes_answer = False
    """Whether an episode ends with a final answer, which `_act` then puts in its `Outcome`."""

    def __init__(
        self, tasks: Tasks[T], task_ids: Iterable[str] | None, max_steps: int, render_mode: str | None
    ) -> None:
        check_count("max_steps", max_steps)
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        self.tasks = tasks if task_ids is None else tasks.only(task_ids)
        self.max_steps = max_steps
        self.render_mode = render_mode
        self.observation_space = UnicodeText()
        self.action_space = UnicodeText()
        self._task_id = self._answer = ""
        self._steps_left = self._unreadable = 0
        self._screen: list[str] = []
        self._opened = ExitStack()

    @property
    def np_random(self) -> np.random.Generator:
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random(self._np_random_seed)
        return self._np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        self._np_random, self._np_random_seed = value, -1

    @property
    def task_ids(self) -> list[str]:
        return list(self.tasks.ids)

    @property
    def split(self) -> str:
        """The name of the split, or the path of the data."""
        return self.tasks.split

    def content(self, task_id: str) -> object:
        """All that defines a task, for a stored run to tell whether its data has changed."""
        return self.tasks.get(task_id)

    def submitted_answer(self) -> str | None:
        """The agent's final answer as the env read it: `""` while there is none, `None` if the env takes none."""
        return self._answer if self.takes_answer else None

    @abstractmethod
    def _begin(self, task: T) -> str:
        """Drop all that is left of the last episode, and return the first observation."""

    def _open(self, task: T) -> AbstractContextManager[object]:
        """The attempt's own state. It is entered after `_begin`, unless the task is only being read."""
        return nullcontext()

    def end_attempt(self) -> None:
        """Leaves the attempt's own state. The next `reset` does that too, and so does `close`."""
        self._steps_left = 0
        opened, self._opened = self._opened, ExitStack()
        opened.close()

    def close(self) -> None:
        self.end_attempt()

    @abstractmethod
    def _act(self, action: str) -> Outcome:
        """Play any string at all."""

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """This env's own part of `info`, with the same keys and types at every step."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        options = options or {}
        if type(seed) is int and seed >= 0 and "task_id" in options:
            self._np_random, self._np_random_seed = None, seed  # Seeding is slow, and few envs draw for a given task.
        else:
            super().reset(seed=seed)
        for key in options.keys() - {"task_id", "play"}:
            raise unknown("reset option", key, ["task_id"])
        task_id = options.get("task_id")
        if task_id is None:
            task_id = self.tasks.ids[self.np_random.integers(len(self.tasks.ids))]
        task = self.tasks.get(str(task_id))
        self.end_attempt()  # An env that fails to load its task must not play on in the last one.
        self._answer, self._unreadable = "", 0
        observation = self._begin(task)
        self._task_id, self._screen = str(task_id), []
        if options.get("play", True):
            self._opened.enter_context(self._open(task))
            self._steps_left = self.max_steps
        self._show(observation)
        return observation, self._info(success=False)

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise TypeError(f"An action must be a str, not {type(action).__name__}.")
        if not self._steps_left:
            raise gym.error.ResetNeeded("No episode is running. Call reset() first.")
        if len(action) > MAX_LENGTH:
            refusal = f"An action may have at most {MAX_LENGTH:,} characters."
            outcome = Outcome(refusal, self.max_steps == 1, unreadable=True)
        else:
            outcome = self._act(action)
        observation, terminated, success, self._answer, unreadable = outcome
        self._unreadable += unreadable
        self._steps_left = 0 if terminated else self._steps_left - 1
        self._show(f"> {action}\n{observation}")
        return (
            observation,
            float(success),
            terminated,
            not (terminated or self._steps_left),
            self._info(success),
        )

    def render(self) -> Any:
        return printable("\n".join(self._screen)) if self.render_mode == "ansi" else None

    def _show(self, text: str) -> None:
        if self.render_mode == "human":
            show(text)
        elif self.render_mode == "ansi":
            self._screen.append(text)

    def _info(self, success: bool) -> dict[str, Any]:
        return {
            "task_id": self._task_id,
            "success": success,
            "instructions": self.instructions,
            "unreadable": self._unreadable,
            **self._details(),
        }
