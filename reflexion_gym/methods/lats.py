"""LATS (Zhou et al., 2024): Monte Carlo tree search over the agent's actions, with values and reflections in words."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reflexion_gym.core.errors import ContextOverflowError, check_count
from reflexion_gym.core.prompts import Prompts
from reflexion_gym.core.records import Attempt
from reflexion_gym.memory import SlidingWindow
from reflexion_gym.methods.context import TaskContext
from reflexion_gym.methods.tree import Node
from reflexion_gym.parsing.thinking import without_thinking
from reflexion_gym.wrappers import LLMReflector
from reflexion_gym.wrappers.notebook import Notebook

_RATING = re.compile(r"rating\W{0,6}(10|\d(?:\.\d+)?)(?!\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Lats:
    """Every attempt that it finishes is judged, and so is yielded as a trial.

    Arguments:
        width: How many next actions it samples where it branches.
        max_calls: The most agent steps, values and reflections that it asks for on one task, after trial 1.
        exploration: The weight of little-visited branches.
    """

    width: int = 5
    max_calls: int = 100
    exploration: float = 1.0

    def __post_init__(self) -> None:
        check_count("width", self.width)
        check_count("max_calls", self.max_calls)

    def __call__(self, task: TaskContext) -> Iterator[Attempt]:
        search, attempt = _Search(self, task), task.attempt()
        yield attempt
        if search.goes_on_after(attempt):
            for attempt in search.finished_attempts():
                yield attempt
                if not search.goes_on_after(attempt):
                    return


class _Search:
    def __init__(self, options: Lats, task: TaskContext) -> None:
        self._options, self._task, self._root, self._calls_left = options, task, Node(), options.max_calls
        reflector = LLMReflector(task.model("reflector"), prompts=task.defaults.prompts)
        self._notebook = Notebook(reflector, SlidingWindow(task.defaults.memory), ("reflections",))

    def goes_on_after(self, attempt: Attempt) -> bool:
        """Backs the verdict up the tree, and reflects on a failure."""
        if attempt.passed or self._calls_left < 2:
            return False
        self._root.grow(attempt).back_up(min(max(attempt.verdict.score, 0), 1) if attempt.verdict else 0)
        self._calls_left -= 1
        self._notebook.observe(attempt)
        with contextlib.suppress(ContextOverflowError):
            self._notebook.reflect(attempt)
        return True

    def finished_attempts(self) -> Iterator[Attempt]:
        while self._calls_left > 0:
            node, samples = self._root.select(self._options.exploration), dict[Node, list[Attempt]]()
            node.expanded = True
            for _ in range(self._options.width):
                if self._calls_left <= 0:
                    return
                if (attempt := self._play(node, 1)).finished:
                    yield attempt
                else:
                    samples.setdefault(self._root.grow(attempt), []).append(attempt)
            for child, alike in samples.items():
                if not child.visits and self._calls_left > 0:
                    child.visits, child.total = 1, (self._value(alike[0]) + len(alike) / self._options.width) / 2
            if samples and self._calls_left > 0:
                attempt = self._play(max(samples, key=lambda child: child.value), self._calls_left)
                if attempt.finished:
                    yield attempt

    def _play(self, node: Node, steps: int) -> Attempt:
        notes = self._notebook.notes(self._task.start, None)
        attempt = self._task.attempt(notes, prefix=node.actions, max_steps=steps)
        self._notebook.observe(attempt)
        self._calls_left -= max(len(attempt.steps) - len(node.actions), 1)
        return attempt

    def _value(self, attempt: Attempt) -> float:
        """From 0 to 1. A reply with no rating favours nothing."""
        self._calls_left -= 1
        prompt = Prompts(self._task.defaults.prompts).fill(
            "lats_value",
            instructions=attempt.instructions,
            lessons="\n".join(f"- {each}" for each in attempt.reflections) or "(none)",
            task=attempt.task,
            transcript=attempt.history,
        )
        try:
            reply = self._task.model("valuer").complete([{"role": "user", "content": prompt}]).text
        except ContextOverflowError:
            return 0.0
        ratings = _RATING.findall(without_thinking(reply))
        return float(ratings[-1]) / 10 if ratings else 0.5
