"""The model as an agent, reflector or evaluator gets it in a run: every call is counted and stored."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from reflexion_gym.core.errors import ContextOverflowError
from reflexion_gym.experiments.store.records import Call, CallKey, History, Job, Trial, Usage, digest
from reflexion_gym.models import Completion, Message


class Stopped(BaseException):
    """The run is stopping. Not an `Exception`, so that an agent's own error handling lets it through."""


class Ledger(Protocol):
    """A worker's view of the run. Models and their keys stay behind it."""

    def history(self, job: Job) -> History: ...

    def ask(self, job: Job, call: Call) -> Completion | None:
        """Make the call and store it, or raise `Stopped`. `None` means that the prompt did not fit the context."""

    def add_trial(self, job: Job, trial: Trial) -> None: ...


class MeteredModel:
    """One role's model for one trial. A call that the run already holds is answered from there."""

    def __init__(
        self,
        name: str,
        sampling: Mapping[str, Any],
        ledger: Ledger,
        job: Job,
        history: History,
        scope: tuple[str, int, str],
    ) -> None:
        self.name = name
        self.scope = scope
        """The arm, trial and role that its calls are filed under."""
        self.completions: list[Completion] = []
        self.fault: BaseException | None = None
        """Kept, because an agent may swallow it and hand in a made-up answer."""
        self._sampling = sampling
        self._ledger, self._job, self._history = ledger, job, history
        self._sent: Counter[str] = Counter()
        self._last: tuple[CallKey | None, list[Message]] = None, []
        self._lock = threading.Lock()

    @property
    def usage(self) -> list[Usage]:
        return [Usage(self.scope[2], each.input_tokens, each.output_tokens) for each in self.completions]

    def complete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        # The run's settings win, or an agent's own temperature=0 would turn plain retries into repeats.
        # An evaluator keeps its own, since it may need samples that differ.
        own = (
            {"temperature": sampling["temperature"]}
            if self.scope[2] == "evaluator" and "temperature" in sampling
            else {}
        )
        sampling = {**sampling, **self._sampling, **own}
        request = digest([messages, sampling])
        with self._lock:
            key = CallKey(*self.scope, request, self._sent[request])
            self._sent[request] += 1
        if key in self._history.replies:
            completion = self._history.replies[key]
        else:
            try:
                completion = self._history.replies[key] = self._ask(key, [dict(m) for m in messages], sampling)
            except BaseException as error:
                with self._lock:
                    self._sent[request] -= 1
                self.fault = error
                raise
        self.fault = None
        if completion is None:
            raise ContextOverflowError(f"The prompt does not fit the context of {self.name}.")
        self.completions.append(completion)
        return completion

    def _ask(self, key: CallKey, messages: list[Message], sampling: dict[str, Any]) -> Completion | None:
        # The arm is left out of the seed, so that arms differ only in what they inject.
        seed = digest([self._job, key.trial, key.role, len(messages), key.repeat, sampling.get("seed")])
        after, before = self._last
        shared = len(before) if messages[: len(before)] == before else 0
        call = Call(
            key, self.name, messages, {**sampling, "seed": int(seed[:7], 16)}, shared, after if shared else None
        )
        completion = self._ledger.ask(self._job, call)
        self._last = key, messages
        return completion

    def __deepcopy__(self, memo: dict[int, Any]) -> "MeteredModel":
        return self
