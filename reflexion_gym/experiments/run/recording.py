"""The model as an agent, evaluator or method gets it in a run: every call is counted and stored."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from reflexion_gym.core import spending
from reflexion_gym.core.errors import ContextOverflowError
from reflexion_gym.core.records import Completion, Message
from reflexion_gym.experiments.run.recorder import Recorder
from reflexion_gym.experiments.store.records import Call, CallKey, History, Job, Usage, digest


class Calls:
    """The calls that are filed under one arm and trial. One that the run already holds is answered from there."""

    def __init__(self, recorder: Recorder, job: Job, history: History, arm: str, trial: int) -> None:
        self._recorder, self.job, self._history = recorder, job, history
        self.arm, self.trial = arm, trial
        self.answered: list[tuple[str, Completion]] = []
        """Each with its role."""
        self._faults: dict[str, BaseException] = {}
        self._sent: Counter[tuple[str, str]] = Counter()
        self._last: dict[str, tuple[CallKey, list[Message]]] = {}
        self._lock = threading.Lock()

    def following(self, arm: str, trial: int) -> "Calls":
        """A fresh count of calls on the same job. Under the same arm and trial, it repeats no key of this one."""
        calls = Calls(self._recorder, self.job, self._history, arm, trial)
        if (arm, trial) == (self.arm, self.trial):
            calls._sent = self._sent.copy()
        return calls

    @property
    def usage(self) -> tuple[Usage, ...]:
        return tuple(Usage(role, each.input_tokens, each.output_tokens) for role, each in self.answered)

    @property
    def refused(self) -> set[str]:
        return {name for _, each in self.answered for name in each.refused}

    def raise_faults(self) -> None:
        """A part may swallow a model's failure, and hand in a made-up answer."""
        for fault in self._faults.values():
            raise fault

    def make(self, role: str, model: str, messages: Sequence[Message], sampling: dict[str, Any]) -> Completion:
        request = digest([messages, sampling])
        with self._lock:
            key = CallKey(self.arm, self.trial, role, request, self._sent[role, request])
            self._sent[role, request] += 1
        if key not in self._history.replies:
            try:
                self._history.replies[key] = self._ask(key, model, [dict(each) for each in messages], sampling)
            except BaseException as error:
                with self._lock:
                    self._sent[role, request] -= 1
                self._faults[role] = error
                raise
        self._faults.pop(role, None)
        if (completion := self._history.replies[key]) is None:
            raise ContextOverflowError(f"The prompt does not fit the context of {model}.")
        self.answered.append((role, completion))
        return completion

    def _ask(self, key: CallKey, model: str, messages: list[Message], sampling: dict[str, Any]) -> Completion | None:
        # The arm is left out of the seed, so that arms differ only in what they inject.
        seed = digest([self.job, key.trial, key.role, len(messages), key.repeat, sampling.get("seed")])
        after, before = self._last.get(key.role, (None, []))
        shared = len(before) if messages[: len(before)] == before else 0
        call = Call(key, model, messages, {**sampling, "seed": int(seed[:7], 16)}, shared, after if shared else None)
        with spending.watching(spending.Watch()):  # This call is not the part's own spending.
            completion = self._recorder.ask(self.job, call)
        self._last[key.role] = key, messages
        return completion


@dataclass(eq=False)
class RecordedModel:
    """One role's model."""

    name: str
    role: str
    calls: Calls
    sampling: Mapping[str, Any]
    """The run's parameters, which win over the caller's."""
    temperature: float
    """For a caller who gives none."""
    recorded: ClassVar[bool] = True

    def complete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        sampling = {**sampling, **self.sampling}
        sampling.setdefault("temperature", self.temperature)
        return self.calls.make(self.role, self.name, messages, sampling)

    def __deepcopy__(self, memo: dict[int, Any]) -> "RecordedModel":
        return self
