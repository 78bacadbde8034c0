"""A provider that speaks Chat Completions, Responses and Messages, and keeps a bill.

It uses nothing of `reflexion_gym.models.wire`, so that a mistake there cannot be on both sides of a test.
"""

import itertools
import json
from dataclasses import dataclass

from tests.endpoint import Raw

CACHED = 3
"""Tokens of every prompt. Messages counts them apart from the others."""


@dataclass(frozen=True)
class Use:
    """A reply that calls a tool."""

    name: str
    arguments: dict


class Provider:
    """Answers `endpoint` with what `decide(body)` gives: a text, a `Use`, or a response to send as it is."""

    def __init__(self, endpoint, decide):
        self.endpoint, self.decide = endpoint, decide
        self.bill = []
        """The body and the tokens of each request that it answered."""
        self._numbers = itertools.count()
        endpoint.respond = self._respond

    @property
    def tokens(self):
        return sum(tokens for _, tokens in self.bill)

    def _respond(self, body):
        if not isinstance(said := self.decide(body), str | Use):
            return said
        read, written = len(json.dumps(body)) // 4, len(str(said))
        self.bill.append((body, read + written))
        speak = {"/v1/chat/completions": _chat, "/v1/responses": _responses, "/v1/messages": _messages}
        whole, events = speak[self.endpoint.current.path](body, said, next(self._numbers), read, written)
        if not body.get("stream"):
            return Raw(200, whole)
        return Raw(200, "".join(map(_event, events)), {"Content-Type": "text/event-stream"})


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


def _halves(said):
    text = json.dumps(said.arguments) if isinstance(said, Use) else said
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(body, said, number, read, written):
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    if isinstance(said, Use):
        call, reason = {"id": f"call_{number}", "type": "function"}, "tool_calls"
        function = {"name": said.name, "arguments": json.dumps(said.arguments)}
        message = {"content": None, "tool_calls": [call | {"function": function}]}
        pieces = [call | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(said)]
        deltas = [{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]
    else:
        message, reason, deltas = {"content": said}, "stop", [{"content": half} for half in _halves(said)]
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    parts = [{"delta": delta, "finish_reason": None} for delta in [{"role": "assistant"}, *deltas]]
    chunks = [{"choices": [{"index": 0, **part}]} for part in [*parts, {"delta": {}, "finish_reason": reason}]]
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def _responses(body, said, number, read, written):
    place = {"item_id": f"item_{number}", "output_index": 0}
    if isinstance(said, Use):
        empty = {"type": "function_call", "call_id": f"call_{number}", "name": said.name, "arguments": ""}
        item = empty | {"arguments": json.dumps(said.arguments)}
        pieces = [{"type": "response.function_call_arguments.delta", "delta": half} for half in _halves(said)]
    else:
        empty = {"type": "message", "role": "assistant", "content": []}
        part, place = {"type": "output_text", "text": "", "annotations": []}, place | {"content_index": 0}
        item = empty | {"content": [part | {"text": said}]}
        pieces = [{"type": "response.content_part.added", "part": part}]
        pieces += [{"type": "response.output_text.delta", "delta": half, "logprobs": []} for half in _halves(said)]
    item |= {"id": place["item_id"], "status": "completed"}
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    usage["input_tokens_details"] = {"cached_tokens": CACHED, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole = head | {"status": "completed", "output": [item], "usage": usage}
    events = [
        {"type": "response.created", "response": head | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty | {"status": "in_progress"}},
        *(piece | place for piece in pieces),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": position} for position, event in enumerate(events)]


def _messages(body, said, number, read, written):
    if isinstance(said, Use):
        empty, reason = {"type": "tool_use", "id": f"toolu_{number}", "name": said.name, "input": {}}, "tool_use"
        block = empty | {"input": said.arguments}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(said)]
    else:
        empty, block, reason = {"type": "text", "text": ""}, {"type": "text", "text": said}, "end_turn"
        deltas = [{"type": "text_delta", "text": half} for half in _halves(said)]
    usage = {"input_tokens": read - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": written}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    return head | {"content": [block], "stop_reason": reason, "usage": usage}, [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "ping"},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": written}},
        {"type": "message_stop"},
    ]
