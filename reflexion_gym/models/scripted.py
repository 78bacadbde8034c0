"""A model that says what it is told to, for exact tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reflexion_gym.core import spending
from reflexion_gym.core.completion import Completion, Message
from reflexion_gym.core.declarations import NO_SETTINGS
from reflexion_gym.core.errors import InputError, ModelError
from reflexion_gym.models.locks import lock
from reflexion_gym.models.text import cut_at_stop


@dataclass(frozen=True)
class ScriptedCall:
    """The arguments of one `complete`, as they were at the time."""

    messages: list[Message]
    sampling: dict[str, Any]


class ScriptedModel:
    """Gives `replies` in order, or `replies(messages)`, and records each call in `calls`.

    A string counts one token per whitespace-separated word, as does the prompt. A `Completion` keeps
    its own counts. An exception is raised. Of the sampling parameters, only `stop` has an effect.

    >>> ScriptedModel(["Finish[Paris]"]).complete([{"role": "user", "content": "Capital of France?"}]).text
    'Finish[Paris]'
    """

    name = "scripted"
    settings = NO_SETTINGS

    def __init__(
        self,
        replies: Sequence[str | Completion | BaseException] | Callable[[Sequence[Message]], str | Completion],
    ) -> None:
        if isinstance(replies, str):
            raise InputError(f"Expected a list of replies, got one string. Pass [{replies!r}].")
        self._replies = replies if callable(replies) else list(replies)
        self.calls: list[ScriptedCall] = []

    def complete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        spending.declare_call()
        with lock(ScriptedModel):
            turn = len(self.calls)
            self.calls.append(ScriptedCall([dict(message) for message in messages], sampling))
        reply: object
        if callable(self._replies):
            reply = self._replies(messages)
        elif turn < len(self._replies):
            reply = self._replies[turn]
        else:
            raise ModelError(
                f"The scripted model ran out of replies: this is call {turn + 1}, and it has "
                f"{len(self._replies)}. Give it more, or a function of the messages."
            )
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, Completion):
            return spending.reported(replace(reply, text=cut_at_stop(reply.text, sampling.get("stop"))))
        if not isinstance(reply, str):
            raise InputError(f"A scripted reply is a str, a Completion or an exception, not {reply!r}.")
        text = cut_at_stop(reply, sampling.get("stop"))
        prompt_words = sum(len(str(message.get("content") or "").split()) for message in messages)
        return spending.reported(Completion(text, prompt_words, len(text.split())))

    def __repr__(self) -> str:
        return f"<ScriptedModel after {len(self.calls)} calls>"
