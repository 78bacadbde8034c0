"""Any value as JSON that is the same in every process: to store, without secrets, or to hash."""

import functools
import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any

from reflexion_gym.core.credentials import hidden_json, without_secrets


def plain(value: object) -> object:
    """For `json.dumps(default=...)`: a form of `value` that is the same in every process."""
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, functools.partial):
        return plain(value.func)
    if callable(value):
        named = value if hasattr(value, "__qualname__") else type(value)
        return f"{named.__module__}:{named.__qualname__}"
    text = str(value)
    return type(value).__name__ if " at 0x" in text else text


def stored_text(value: object) -> str:
    """As JSON. Whatever is stored passes through here, and so loses the environment's secrets."""
    return hidden_json(json.dumps(value, default=plain))


def as_stored(value: object) -> Any:
    """As it would be read back from the store."""
    return json.loads(stored_text(value))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=plain).encode()).hexdigest()[:32]


def storable(value: object) -> Any:
    """For a setting, which also loses arguments that are named like a secret, and URLs' passwords."""
    return without_secrets(json.loads(json.dumps(value, default=plain)))
