"""The model as an agent, evaluator or method gets it in a run: every call is counted and stored."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from reflexion_gym.core import loops
from reflexion_gym.core.clock import Clock
from reflexion_gym.core.completion import Completion, Message
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.handle import BLOCKS_THE_LOOP, Handle
from reflexion_gym.core.protocols import Model
from reflexion_gym.experiments.run.calls.log import CallLog
from reflexion_gym.experiments.run.calls.models import model_name, payer
from reflexion_gym.experiments.store.records import FINAL_JUDGE, GRADER, Call, CallKey
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.models import as_model
from reflexion_gym.models.endpoint.forwarding import Forwarded, OnEvent

if TYPE_CHECKING:
    from reflexion_gym.models.endpoint.access import Access


@dataclass(eq=False)
class Handles:
    """Those of one part. They share a log and a clock, and end together."""

    settings: Settings
    log: CallLog
    """A method's is replaced after each attempt."""
    clock: Clock | None = None
    accesses: list["Access"] = field(default_factory=list)

    def handle(
        self,
        role: str,
        named: Model | str | None = None,
        overrides: Mapping[str, Any] | None = None,
        temperature: float | None = None,
    ) -> "RunHandle":
        return RunHandle(self, temperature, role_name=role, named=named, overrides=overrides or {})

    def close(self) -> None:
        """Their keys die."""
        self.log.close()
        while self.accesses:
            self.accesses.pop().close()


@dataclass(eq=False, repr=False)
class RunHandle(Handle):
    """One role's model. Call its `complete`, or give its `base_url` and `api_key` to a client of your own."""

    handles: Handles
    temperature: float | None
    """For a caller who gives none. `None` if the run leaves this role's sampling alone."""
    role_name: str = field(kw_only=True)
    recorded: ClassVar[bool] = True
    taken_roles = ("actor", "evaluator", FINAL_JUDGE, GRADER)
    _opening: ClassVar[threading.Lock] = threading.Lock()

    def __post_init__(self) -> None:
        settings, named = self.handles.settings, self.named
        own = {"reflector": settings.reflector_model, "evaluator": settings.evaluator_model, GRADER: settings.grader}
        usual = own.get(payer(self.role_name)) or settings.model
        if isinstance(named, RunHandle):
            named = named.named
        elif named is not None and not isinstance(named, str):
            as_model(named)  # It raises unless that is a model.
        self.named = None if named == usual else named
        self.name = usual if self.named is None else model_name(self.named)
        self._access: Access | None = None

    @property
    def base_url(self) -> str:
        return self._open().base_url

    @property
    def api_key(self) -> str:
        return self._open().api_key

    def complete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        if loops.is_on_shared_loop():
            self.handles.log.fail(self.role_name, fault := InputError(BLOCKS_THE_LOOP))
            raise fault
        return super().complete(messages, **sampling)

    def role(self, name: str, model: Model | str | None = None, **sampling: Any) -> "RunHandle":
        return replace(super().role(name, model, **sampling), temperature=None)

    def _request(self, messages: list[Message], sampling: dict[str, Any]) -> Callable[[], Completion]:
        if self.temperature is not None:
            sampling.setdefault("temperature", self.temperature)
        return partial(
            self._make, Call(self._key([messages, sampling]), self.name, messages, sampling, named=self.named)
        )

    def _forward(self, request: Forwarded, on_event: OnEvent | None) -> Completion:
        request = request.under({**self.defaults, **self.overrides}, self.temperature)
        key, turns, sampling = self._key(request.bearing()), list(request.turns), dict(request.controlled)
        rest, headers = dict(request.rest), dict(request.headers)
        return self._make(Call(key, self.name, turns, sampling, request.protocol, rest, headers, self.named), on_event)

    def _key(self, bearing: list[Any]) -> CallKey:
        return self.handles.log.key_for(self.role_name, bearing if self.named is None else [*bearing, self.name])

    def _make(self, call: Call, on_event: OnEvent | None = None) -> Completion:
        return self.handles.log.make(call, self.handles.clock, seeded=self.temperature is not None, on_event=on_event)

    def _open(self) -> "Access":
        from reflexion_gym.models.endpoint.access import Access

        with self._opening:
            if self._access is None:
                self._access = Access(self._forward, self.name)
                self.handles.accesses.append(self._access)
        return self._access

    def __repr__(self) -> str:
        return f"Handle(name={self.name!r}, temperature={self.temperature})"
