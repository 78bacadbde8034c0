"""The protocols that agents' own clients speak. Each module translates one to and from Chat Completions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from reflexion_gym.core.completion import Message
from reflexion_gym.models.wire import chat, compaction, messages, responses
from reflexion_gym.models.wire.chat import Json


class Wire(Protocol):
    PATH: str
    """After the base URL."""
    TURNS: str
    """The field of a request that holds the conversation."""
    LIMIT: str
    """The field that limits the reply's tokens."""
    HEADERS: dict[str, str]
    """Those that it needs, if the client sent none."""

    def request_as_chat(self, turns: Sequence[Message], rest: Mapping[str, Any]) -> tuple[list[Json], Json]:
        """The messages and the other parameters."""

    def request_from_chat(self, messages: Sequence[Message], sampling: Mapping[str, Any]) -> Json:
        """The body, less the model's name."""

    def takes(self, name: str, value: Any) -> bool:
        """False for a parameter of Chat Completions that it has no way to say."""

    def with_sampling(self, fields: Mapping[str, Any], sampling: Mapping[str, Any]) -> Json:
        """`fields`, overlaid with `sampling`. A parameter of Chat Completions gets this protocol's name and place."""

    def reply_as_chat(self, reply: Json) -> Json: ...

    def reply_from_chat(self, reply: Json, request: Mapping[str, Any]) -> Json:
        """`request` has the fields of the request that it answers."""

    def assemble(self, events: Sequence[Json]) -> Json | None:
        """The reply that a stream adds up to, an error, or `None` if it broke off."""

    def events(self, reply: Json) -> Iterator[Json]:
        """A stream that adds up to `reply`."""

    def has_content(self, event: Json) -> bool:
        """It holds some of what the model says or thinks."""

    def is_last(self, event: Json) -> bool:
        """A client that has read this may take the reply for whole."""


WIRES: dict[str, Wire] = {"chat": chat, "responses": responses, "messages": messages, "compaction": compaction}
