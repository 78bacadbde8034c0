"""An agent that drives its own loop, and the tools through which it reaches the env."""

import contextvars
import functools
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from reflexion_gym.core.errors import InputError

Tool = Callable[..., str]

OVER = "The task is over."
"""It ends the result of the call that ends an attempt, and is all that a tool says afterwards."""
_WAIT_FOR_A_TURN = 30
"""The most seconds to wait for another thread's step, where that wait could have no end."""


@dataclass(frozen=True)
class Driver:
    """Declares that `run(observation, info)`, which may be async, is called once for a whole attempt.

    `info["tools"]` is a list of plain typed functions with docstrings, and each call of one is a step of the env. The
    text that `run` returns is played as the final answer, where the env takes one.

    >>> import gymnasium as gym
    >>> from reflexion_gym import ReflexionWrapper
    >>> def run(observation, info):
    ...     [act] = info["tools"]
    ...     return act("inventory")
    >>> env = ReflexionWrapper(gym.make("ReflexionAlfworld-v0", split="practice"), None)
    >>> _ = env.reset()
    >>> env.play(Driver(run))["will_retry"], env.attempt.steps
    (True, (('inventory', 'Your hands are empty.'),))
    """

    run: Callable[[str, dict[str, Any]], str | Awaitable[str | None] | None]

    def __post_init__(self) -> None:
        if not callable(self.run):
            raise InputError(f"Driver takes a function (observation, info) -> str, not {self.run!r:.200}.")

    def __call__(self, observation: str, info: dict[str, Any]) -> Any:
        return self.run(observation, info)


def act(action: str) -> str:
    """Takes one action in the task, and says what happened.

    Args:
        action: The action or the answer, written as the instructions say.
    """
    return action


class Toolbox:
    """The tools of one attempt, for any thread or coroutine. Calls take turns, and none gets through after the block.

    `step` plays an action, and returns the observation and whether that was the last step. If it raises, the driver is
    told only that the task is over, since a framework would show the error to its model and go on. The block raises it.
    """

    def __init__(self, action_tools: Sequence[Tool], step: Callable[[str], tuple[str, bool]]) -> None:
        self.tools = [self._playing(each) for each in action_tools]
        self._step, self._turn, self._is_over = step, threading.Lock(), False
        self._fault: BaseException | None = None
        self._context = contextvars.copy_context()  # A framework's own threads start with none.

    def __enter__(self) -> list[Tool]:
        return self.tools

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        self._is_over = True
        # A step that is under way still has the env. It may be the very reason why the driver ran out of time.
        if self._turn.acquire(timeout=_WAIT_FOR_A_TURN if error else -1):
            self._turn.release()
        if self._fault:
            raise self._fault

    def _playing(self, to_action: Tool) -> Tool:
        @functools.wraps(to_action)
        def tool(*arguments: Any, **keywords: Any) -> str:
            if self._is_over:
                return OVER
            action = to_action(*arguments, **keywords)
            return self._context.copy().run(self._play, action if isinstance(action, str) else str(action))

        return tool

    def _play(self, action: str) -> str:
        on_a_loop = "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None
        # The call whose turn it is may be waiting for this very loop.
        if not self._turn.acquire(timeout=_WAIT_FOR_A_TURN if on_a_loop else -1):
            raise TimeoutError("Another call has the env. In async code, use `await asyncio.to_thread(tool, ...)`.")
        try:
            if self._is_over:
                return OVER
            step = functools.partial(self._step, action)
            observation, was_last = _beside_the_loop(step) if on_a_loop else step()
            self._is_over |= was_last
            return "\n\n".join(filter(None, [observation, OVER])) if was_last else observation
        except BaseException as fault:
            self._fault, self._is_over = fault, True
            if isinstance(fault, Exception):
                return OVER
            raise
        finally:
            self._turn.release()


def _beside_the_loop(step: Callable[[], tuple[str, bool]]) -> tuple[str, bool]:
    """The caller's loop stands still during the call, so an async score or evaluator needs another."""
    import asyncio

    from reflexion_gym.core.loops import in_thread, outside_loop

    return outside_loop(lambda: asyncio.run(in_thread(step)))
