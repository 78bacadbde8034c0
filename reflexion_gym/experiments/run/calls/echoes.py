"""A reply may quote a secret from its request. It is stored with a mark in that place, and served with the secret.

A mark is filled only from the request in hand. So a folder that someone sent can get no more than a model could.
"""

import json
from collections.abc import Mapping
from dataclasses import replace

from reflexion_gym.core.completion import Completion
from reflexion_gym.core.credentials import hidden_json, marks_for, replaced_in_json
from reflexion_gym.experiments.store.encoding import plain
from reflexion_gym.experiments.store.records import Call
from reflexion_gym.models.endpoint.forwarding import Forwarded, written


def to_store(call: Call, reply: Completion) -> Completion:
    said = json.dumps([reply.text, reply.tool_calls])
    if hidden_json(said) == said:
        return reply
    return _saying(call, reply, hidden_json(replaced_in_json(said, _marks(call))))


def to_serve(call: Call, reply: Completion) -> Completion:
    if "[secret:" not in (said := json.dumps([reply.text, reply.tool_calls])):
        return reply
    return _saying(call, reply, replaced_in_json(said, {mark: secret for secret, mark in _marks(call).items()}))


def _marks(call: Call) -> Mapping[str, str]:
    return marks_for(json.dumps([call.messages, call.rest], default=plain))


def _saying(call: Call, reply: Completion, said: str) -> Completion:
    """The endpoint's own text is written anew, since a stream has a secret in pieces."""
    text, tool_calls = json.loads(said)
    reply = replace(reply, text=text, tool_calls=tuple(tool_calls))
    if call.protocol is None:
        return reply
    return replace(reply, raw=written(Forwarded(call.protocol, call.messages, call.rest), reply, call.model))
