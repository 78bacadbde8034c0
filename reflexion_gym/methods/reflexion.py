"""Reflexion (Shinn et al., 2023) as a method, and the arms that take parts of it away."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

from reflexion_gym.core.awaiting import resolve
from reflexion_gym.core.declarations import own_model
from reflexion_gym.core.errors import ContextOverflowError
from reflexion_gym.core.notes import check_inject
from reflexion_gym.core.prompts import PromptFolder, Prompts
from reflexion_gym.core.protocols import Memory, Model, Reflector
from reflexion_gym.core.records import Attempt
from reflexion_gym.memory import SlidingWindow
from reflexion_gym.methods.context import TaskContext
from reflexion_gym.methods.kept import KeptMemory
from reflexion_gym.wrappers import LLMReflector
from reflexion_gym.wrappers.notebook import Notebook, as_reflector, check_memory


@dataclass(frozen=True)
class Reflexion:
    """After a failed attempt, writes down what went wrong, and shows that to the next one.

    >>> from reflexion_gym import SlidingWindow
    >>> arms = {"retry": "retry", "long-memory": Reflexion(memory=SlidingWindow(10))}

    Arguments:
        reflector: A model or its name, or a function `(attempt) -> str`. By default, the run's reflector model.
        memory: By default, the last three reflections on this task, or the last one for code.
        inject: Which of `reflections`, `last_attempt` and `feedback` the next attempt is shown. By default, the
            reflections, or all three for code.
        replan: Tells the reflector when an attempt repeats an earlier one, and asks it for another plan.
        prompts: A folder of files that replace the reflector's prompts, in this arm alone.
    """

    reflector: Model | str | Reflector | None = None
    memory: Memory | None = None
    inject: Iterable[str] | None = None
    replan: bool = False
    prompts: PromptFolder = None

    def __post_init__(self) -> None:
        check_memory(self.memory)
        if self.inject is not None:
            object.__setattr__(self, "inject", check_inject(self.inject))
        if not (self.reflector is None or isinstance(self.reflector, str)):
            as_reflector(self.reflector)  # It raises unless that is a model or a function.
        object.__setattr__(self, "_prompts", Prompts(self.prompts))  # So that a run's fingerprint has their texts.

    @property
    def own_model(self) -> bool | None:
        return own_model(self.reflector) if self._is_a_function else False

    @property
    def _is_a_function(self) -> bool:
        return callable(self.reflector) and not isinstance(self.reflector, Model | LLMReflector)

    @property
    def variant(self) -> dict[str, object]:
        """What sets it apart from plain `reflexion`, for the summary."""
        reflector = self.reflector.model if isinstance(self.reflector, LLMReflector) else self.reflector
        name = getattr(reflector, "name", getattr(reflector, "__name__", type(reflector).__name__))
        memory = None if self.memory is None else getattr(self.memory, "size", type(self.memory).__name__)
        found = {
            "reflector": reflector if reflector is None or isinstance(reflector, str) else name,
            "memory": memory,
            "prompts": self.prompts and str(self.prompts),
        }
        return {name: value for name, value in found.items() if value is not None}

    @property
    def shares_lessons(self) -> bool:
        return self.memory is not None and not isinstance(self.memory, SlidingWindow)

    def __call__(self, task: TaskContext) -> Iterator[Attempt]:
        inject = tuple(task.defaults.inject if self.inject is None else self.inject)
        is_read = "reflections" in inject or self.memory is not None
        notebook = Notebook(self._reflector(task) if is_read else None, self._memory(task), inject)
        attempt = None
        while True:
            attempt = task.attempt(notebook.notes(task.start, attempt))
            notebook.observe(attempt)
            yield attempt
            if attempt.passed:
                return
            with contextlib.suppress(ContextOverflowError):  # Even the task is too long for it, so there is no lesson.
                notebook.reflect(attempt)

    def _reflector(self, task: TaskContext) -> Reflector:
        if isinstance(self.reflector, LLMReflector):
            recorded = copy.copy(self.reflector)
            recorded.model = task.model("reflector", self.reflector.model)
            return recorded
        if self._is_a_function:
            reflect = cast(Reflector, self.reflector)
            return lambda attempt: task.keep(lambda: resolve(reflect(attempt)), repeatable=not own_model(reflect))
        model = task.model("reflector", cast("Model | str | None", self.reflector))
        return LLMReflector(model, replan=self.replan, prompts=self.prompts or task.defaults.prompts)

    def _memory(self, task: TaskContext) -> Memory:
        return SlidingWindow(task.defaults.memory) if self.memory is None else KeptMemory(self.memory, task)


class NoTests(Reflexion):
    """Reflects with no verdict to go by, so nothing tells it when to stop."""

    judged: ClassVar[bool] = False


class Recall(Reflexion):
    """Also reads lessons from other tasks, from the first attempt on."""

    def _memory(self, task: TaskContext) -> Memory:
        return _Primed(task.defaults.memory, task.defaults.recalled)


@dataclass(frozen=True)
class _Primed(SlidingWindow):
    lessons: Sequence[str] = ()

    def recall(self, attempt: Attempt) -> Sequence[str]:
        return [*self.lessons, *super().recall(attempt)]
