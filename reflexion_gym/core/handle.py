"""The model as a part is handed it. A run, `solve` and Inspect differ only in who answers the call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

from reflexion_gym.core import loops
from reflexion_gym.core.completion import Completion, Message
from reflexion_gym.core.errors import InputError, check_role
from reflexion_gym.core.protocols import Model

_Handle = TypeVar("_Handle", bound="Handle")
BLOCKS_THE_LOOP = "In async code, model.complete holds up every other task. Use await model.acomplete(...)."


@dataclass(eq=False, kw_only=True, repr=False)
class Handle(ABC):
    role_name: str | None = None
    named: Model | str | None = None
    """The model, if a part has named one in the place of the usual."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """These win over the caller's sampling, or plain retries could be mere repeats."""
    taken_roles: ClassVar[tuple[str, ...]] = ()

    def complete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        return self._checked(messages, sampling)()

    async def acomplete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        return await loops.in_thread(self._checked(messages, sampling))

    def role(self: _Handle, name: str, model: Model | str | None = None, **sampling: Any) -> _Handle:
        """Another handle, whose calls are charged under `name`. Its sampling is left alone."""
        check_role(name, self.taken_roles)
        return replace(self, role_name=name, named=model, defaults=sampling, overrides={})

    def _checked(self, messages: Sequence[Message], sampling: Mapping[str, Any]) -> Callable[[], Completion]:
        if isinstance(messages, str):
            raise InputError("Expected a list of messages, such as [{'role': 'user', 'content': '...'}].")
        return self._request(list(map(dict, messages)), {**self.defaults, **sampling, **self.overrides})

    @abstractmethod
    def _request(self, messages: list[Message], sampling: dict[str, Any]) -> Callable[[], Completion]:
        """It is called in the order of asking. What it returns makes the call, and may do so on another thread."""

    def __deepcopy__(self: _Handle, memo: dict[int, Any]) -> _Handle:
        return self
