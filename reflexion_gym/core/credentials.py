"""Keeps keys and passwords out of what is stored or shown."""

import os
import re
from collections.abc import Mapping
from typing import Any

HIDDEN = "[secret]"
_NAME = re.compile(
    r"(?:api[_-]?key|secret|password|cookie|leetcode_session|csrftoken|authorization|(?:^|[_-])token)$", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(://[^/:@\s]*:)(?!\d+/)\S+(?=@)|([?&]password=)[^&\s]+")


def is_secret(name: object) -> bool:
    return _NAME.search(str(name)) is not None


def without_secret_names(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: HIDDEN if is_secret(name) else without_secret_names(each) if isinstance(each, Mapping) else each
        for name, each in arguments.items()
    }


def without_secrets(value: Any) -> Any:
    """`value`, which is JSON, less arguments named like a secret, URLs' passwords, and the environment's keys."""
    if isinstance(value, Mapping):
        return {name: without_secrets(each) for name, each in without_secret_names(value).items()}
    if isinstance(value, list):
        return [without_secrets(each) for each in value]
    if not isinstance(value, str):
        return value
    for name in filter(is_secret, os.environ):
        if len(secret := os.environ[name].strip()) >= 8:  # A shorter one is a placeholder, and may be part of any word.
            value = value.replace(secret, HIDDEN)
    return _URL_PASSWORD.sub(rf"\1\2{HIDDEN}", value)


def without_password(text: str, url: str) -> str:
    """`text` less every piece of the password in `url`, which a parser may quote once it has split it wrongly."""
    for found in _URL_PASSWORD.finditer(url):
        for piece in filter(None, re.split(r"[/@:?]", found[0].removeprefix(found[1] or found[2]))):
            text = text.replace(piece, HIDDEN)
    return text
