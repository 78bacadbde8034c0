"""Inspect's model, as the handle that our parts are given."""

import contextvars
import json
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
from anyio.lowlevel import current_token
from inspect_ai.model import GenerateConfig, ModelOutput, get_model, messages_from_openai
from inspect_ai.tool import ToolInfo

from reflexion_gym.core.completion import Completion, Message
from reflexion_gym.core.errors import ContextOverflowError, InputError
from reflexion_gym.core.handle import BLOCKS_THE_LOOP, Handle
from reflexion_gym.core.loops import is_on_shared_loop
from reflexion_gym.models.text import cut_at_stop
from reflexion_gym.parsing.thinking import after_native_thinking


class SampleLoop:
    """Made in a sample's solver. From any thread, it has Inspect's event loop make a call on that sample's account."""

    def __init__(self) -> None:
        self._token, self._context = current_token(), contextvars.copy_context()
        self._fault: Exception | None = None

    def call(self, generate: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        if is_on_shared_loop():
            raise InputError(BLOCKS_THE_LOOP)
        try:
            return self._context.copy().run(partial(anyio.from_thread.run, generate, token=self._token))
        except ContextOverflowError:
            raise
        except Exception as error:
            self._fault = self._fault or error
            raise

    def raise_fault(self) -> None:
        """An outage, or one of Inspect's limits, is Inspect's to deal with, whatever the agent made of it."""
        if self._fault:
            raise self._fault


@dataclass(eq=False, repr=False)
class InspectHandle(Handle):
    """A role has the model that `--model-role` gives it, or else the one that it names, or else the eval's."""

    loop: SampleLoop | None
    """There is none while the task is only being checked."""

    def _request(self, messages: list[Message], sampling: dict[str, Any]) -> Callable[[], Completion]:
        return partial(self._call, messages, sampling)

    def _call(self, messages: list[Message], sampling: dict[str, Any]) -> Completion:
        if not isinstance(self.named, str | None):
            return self.named.complete(messages, **sampling)
        if self.loop is None:
            raise InputError("Under Inspect, a part can call its model only while it plays a sample.")
        output: ModelOutput = self.loop.call(partial(self._generate, self.named, messages, sampling))
        if output.stop_reason == "model_length":
            raise ContextOverflowError("The prompt does not fit the context of Inspect's model.")
        if output.stop_reason == "content_filter":
            return Completion("", blocked="content_filter")
        calls = [
            {
                "id": each.id,
                "type": "function",
                "function": {"name": each.function, "arguments": json.dumps(each.arguments)},
            }
            for each in (output.message.tool_calls if output.choices else None) or ()
        ]
        text = cut_at_stop(after_native_thinking(output.completion), sampling.get("stop"))
        return Completion(text, truncated=output.stop_reason == "max_tokens", tool_calls=tuple(calls))

    async def _generate(self, name: str | None, messages: Sequence[Message], sampling: Mapping[str, Any]) -> Any:
        stop = sampling.get("stop")
        config = GenerateConfig(
            temperature=sampling.get("temperature"),
            max_tokens=sampling.get("max_tokens"),
            stop_seqs=[stop] if isinstance(stop, str) else stop,
        )
        tools = [ToolInfo.model_validate({"description": "", **each["function"]}) for each in sampling.get("tools", ())]
        model = get_model(role=self.role_name, default=name)
        return await model.generate(await messages_from_openai(list(messages)), tools=tools, config=config)
