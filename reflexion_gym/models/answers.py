"""What an OpenAI-compatible endpoint's response means: a reply, or which kind of failure."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from reflexion_gym.core.retry_after import seconds_to_wait
from reflexion_gym.models.text import without_thinking
from reflexion_gym.models.wire import Wire, chat, sse

Kind = Literal["key", "quota", "missing", "overflow", "rejected", "busy", "garbage", "hang", "unreachable", "dropped"]

_QUOTA = r"insufficient_quota|insufficient (balance|credits)|credit balance is too low"
_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size_error|maximum context length|maximum model length"
    r"|prompt is too long|exceeds? the (\w+'?s? )?context|context (length|size) (is only|has been exceeded)"
)
_UNSUPPORTED = (
    r"unsupported|(not|n't) support|unrecognized|unknown[ _](parameter|field|name|argument)"
    r"|not (permitted|allowed)|extra_forbidden|unexpected keyword|deprecated"
)


@dataclass(frozen=True)
class Answer:
    """A reply, without its thinking."""

    text: str
    thought: bool
    hit_limit: bool
    input_tokens: int | None
    output_tokens: int | None
    from_ollama: bool
    tool_calls: tuple[Mapping[str, Any], ...] = ()
    raw: str = ""


@dataclass(frozen=True)
class Failure:
    """Why there is no reply. `detail` is in the endpoint's words, so it may hold the key."""

    kind: Kind
    detail: str
    parameter: str | None = None
    """The sampling parameter that the endpoint does not support, if that is the cause."""
    retry_after: float = 0.0
    rate_limited: bool = False


def read(
    status: int, headers: Mapping[str, str], text: str, sent: Iterable[str], wire: Wire = chat
) -> Answer | Failure:
    """Interpret the response to a request that had the sampling parameters `sent`."""
    streamed = status < 300 and "event-stream" in headers.get("Content-Type", "")
    try:
        body = wire.assemble([sse.data(each) for each in sse.split([text.encode()])]) if streamed else json.loads(text)
    except (ValueError, LookupError, TypeError, AttributeError):
        body = None
    if streamed and body is None:
        return Failure("dropped", "the stream broke off")
    error = body.get("error") if isinstance(body, dict) else None
    if status < 300:
        if not error:
            return _answer(body, wire, text) or Failure("garbage", text or "an empty body")
        # Gateways that have already sent their 200 put the real status in the body.
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) else 500
    error = error or body
    fields = error if isinstance(error, dict) else {}
    message = str(fields.get("message") or error or text)
    kind = _kind(status, text)
    parameter = None
    if kind == "rejected" and re.search(_UNSUPPORTED, text, re.IGNORECASE):
        # Only the first one named is at fault: others come up as advice, or in an echo of the request.
        names = set(sent)
        words = re.findall(r"\w+", f"{fields.get('param')} {message}")
        parameter = next((word for word in words if word in names), None)
    return Failure(kind, f"HTTP {status}: {message}", parameter, seconds_to_wait(headers), status == 429)


def _answer(body: Any, wire: Wire, raw: str) -> Answer | None:
    try:
        body = wire.reply_as_chat(body)
        choice = body["choices"][0]
        message = choice["message"]
        content = message.get("content") or message.get("refusal") or ""
        thought = bool(message.get("reasoning") or message.get("reasoning_content"))
        if isinstance(content, list):
            thought = thought or any(part["type"] == "thinking" for part in content)
            content = "".join(part["text"] for part in content if part["type"] == "text")
        text, tagged = without_thinking(content)
    except (AttributeError, LookupError, TypeError):
        return None
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    read_in, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    return Answer(
        text,
        thought=thought or tagged,
        hit_limit=choice.get("finish_reason") == "length",
        input_tokens=read_in if isinstance(read_in, int) else None,
        output_tokens=written if isinstance(written, int) else None,
        from_ollama=body.get("system_fingerprint") == "fp_ollama",
        tool_calls=tuple(message.get("tool_calls") or ()),
        raw=raw,
    )


def _kind(status: int, text: str) -> Kind:
    def says(pattern: str) -> bool:
        return re.search(pattern, text, re.IGNORECASE) is not None

    if status == 402 or says(_QUOTA):
        return "quota"
    if status in (401, 403) or says(r"api key not valid|invalid_api_key"):
        return "key"
    if status != 429 and says(_OVERFLOW):
        return "overflow"
    if status in (404, 405) or says(r"model_not_found|not a valid model|invalid model"):
        return "missing"
    return "busy" if status in (408, 409, 429) or status >= 500 else "rejected"
