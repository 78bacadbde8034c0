"""Server-sent events, as all three protocols stream them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

DONE = "data: [DONE]\n\n"
_END = re.compile(rb"\r?\n\r?\n")


def split(chunks: Iterable[bytes]) -> Iterator[str]:
    """Each event with its closing blank line, as soon as it is whole."""
    rest = b""
    for chunk in chunks:
        *whole, rest = _END.split(rest + chunk)
        yield from (event.decode(errors="replace") + "\n\n" for event in whole)
    if rest.strip():
        yield rest.decode(errors="replace").rstrip("\r\n") + "\n\n"


def data(event: str) -> dict[str, Any]:
    """Empty for a comment, and `{"done": True}` for the line that ends a chat stream."""
    text = "\n".join(line[5:] for line in event.split("\n") if line.startswith("data:")).strip()
    if text == "[DONE]":
        return {"done": True}
    try:
        found = json.loads(text)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def write(event: dict[str, Any]) -> str:
    if "done" in event:
        return DONE
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
