"""The client for any OpenAI-compatible endpoint."""

import logging
import os
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from time import sleep
from typing import Any
from urllib.parse import urlsplit

from reflexion_gym.core import spending
from reflexion_gym.core.declarations import NO_SETTINGS
from reflexion_gym.core.errors import ContextOverflowError, InputError, ModelError, PromptRejectedError
from reflexion_gym.core.records import Completion, Message
from reflexion_gym.models.answers import Answer, Failure, read
from reflexion_gym.models.connection import post
from reflexion_gym.models.forwarding import Forwarded, OnEvent
from reflexion_gym.models.text import cut_at_stop
from reflexion_gym.models.throttle import throttle

logger = logging.getLogger(__name__)

OPENAI_URL = "https://api.openai.com/v1"
LONGEST_WAIT = 900.0
"""The longest `Retry-After` that is waited for, in seconds."""

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_CHECK_URL = "Check OPENAI_BASE_URL, which usually ends in /v1."
_CAUSE_AND_FIX = {
    "key": (
        "{url} did not accept the API key for {name!r}",
        "Set OPENAI_API_KEY to a key that is valid there.",
    ),
    "quota": ("The account at {url} is out of credit", "Add credit, or use the model 'local'."),
    "missing": ("{url} has no model {name!r}", f"Check the model's name. {_CHECK_URL}"),
    "overflow": ("The prompt does not fit the context of {name!r}", "Shorten it, or use a longer context."),
    "rejected": ("{url} rejected the request for {name!r}", "Check the messages and sampling parameters."),
    "busy": ("{url} is rate-limited or failing", "Try again later, or with fewer calls at once."),
    "garbage": ("{url} did not answer with a chat completion", _CHECK_URL),
    "hang": ("{url} did not answer within {timeout} s", "Check the server, or raise the model's timeout."),
    "unreachable": ("Cannot connect to {url}", "Start the server, or check OPENAI_BASE_URL and the network."),
    "dropped": ("{url} dropped the connection", "Check the server and the network."),
}


class OpenAIModel:
    """The model `name` at an OpenAI-compatible endpoint.

    Args:
        name: The model's name, as the endpoint knows it.
        base_url: By default `OPENAI_BASE_URL`, else OpenAI's own.
        api_key: By default `OPENAI_API_KEY`. Only OpenAI's own endpoint must have one.
        timeout: Seconds to wait for each try's reply. `None` waits for as long as it takes.
        max_retries: Further tries after a rate limit, a server error, a timeout or a garbled reply.
    """

    settings = NO_SETTINGS
    """A run knows it by its name. Its endpoint may change."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = 300.0,
        max_retries: int = 6,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"Expected a model's name, such as 'local' or 'gpt-4.1-mini', got {name!r}.")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be a positive number of seconds or None, not {timeout!r}.")
        if not isinstance(max_retries, int) or max_retries < 0:
            raise InputError(f"max_retries must be a whole number, 0 or more, not {max_retries!r}.")
        self.name = name
        self.timeout = timeout
        self.max_retries = max_retries
        self._base_url = (base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).strip().rstrip("/")
        self._api_key = (os.environ.get("OPENAI_API_KEY", "") if api_key is None else api_key).strip()
        if not re.fullmatch(r"[ -~]*", self._api_key):
            raise InputError("The API key holds a line break or a non-ASCII character. Set OPENAI_API_KEY anew.")
        if not _is_http_url(self._base_url):
            raise InputError(
                f"The endpoint {self._shown_url!r} is not an HTTP URL. "
                "Set OPENAI_BASE_URL to one such as http://localhost:8000/v1."
            )
        # What we have learned of the endpoint. Each only ever grows, so threads need no lock.
        self._refused: set[str] = set()
        self._thinks = False
        self._has_answered = False

    def complete(self, messages: Sequence[Message], **sampling: Any) -> Completion:
        """One reply. Every sampling parameter that is not `None` goes to the endpoint as it is."""
        if isinstance(messages, str):
            raise InputError("Expected a list of messages, such as [{'role': 'user', 'content': '...'}].")
        if sampling.get("stream") or "model" in sampling:
            raise InputError("'stream' and 'model' are not sampling parameters. Leave them out.")
        sampling = {key: value for key, value in sampling.items() if value is not None}
        messages = [_encodable(message) for message in messages]

        request = Forwarded("chat", messages, {}, sampling)
        answer, sent = self._ask(request)
        paid = [answer]
        if answer.thought:
            self._thinks = True
            if "stop" in sent and not (answer.text or answer.hit_limit or answer.tool_calls):
                # The server met the stop string inside the thinking, so the answer never came.
                answer, sent = self._ask(request)
                paid.append(answer)
        self._check_whole_prompt_was_read(messages, answer)

        text = cut_at_stop(answer.text, sampling.get("stop"))
        return Completion(
            text,
            input_tokens=_total([each.input_tokens for each in paid]),
            output_tokens=_total([each.output_tokens for each in paid]),
            truncated=answer.hit_limit and text == answer.text,
            refused=self._left_out(sampling, sent),
            tool_calls=answer.tool_calls,
        )

    def forward(self, request: Forwarded, on_event: OnEvent | None = None) -> Completion:
        """Sends on a request of an agent's own client, in its own protocol. The reply's `raw` is the endpoint's."""
        # Anthropic takes no temperature together with thinking.
        thinks = (
            request.protocol == "messages"
            and (request.rest.get("thinking") or {}).get("type", "disabled") != "disabled"
        )
        controlled = {
            name: value for name, value in request.controlled.items() if not (thinks and name == "temperature")
        }
        answer, sent = self._ask(replace(request, controlled=controlled), on_event)
        left_out = {*self._left_out(controlled, sent), *(request.controlled.keys() - controlled.keys())}
        return Completion(
            answer.text,
            answer.input_tokens,
            answer.output_tokens,
            truncated=answer.hit_limit,
            refused=tuple(sorted(left_out)),
            tool_calls=answer.tool_calls,
            raw=answer.raw,
        )

    def _left_out(self, sampling: Mapping[str, Any], sent: Mapping[str, Any]) -> tuple[str, ...]:
        renamed = _LIMIT_NAMES if sent.keys() & _LIMIT_NAMES else ()
        return tuple(sorted((sampling.keys() - sent.keys() - set(renamed)) & self._refused))

    def _ask(self, request: Forwarded, on_event: OnEvent | None = None) -> tuple[Answer, dict[str, Any]]:
        """An answer, however many tries it takes, and those of the controlled parameters that it was made with."""
        spending.declare_call()
        if self._base_url == OPENAI_URL and not self._api_key:
            raise ModelError(
                f"There is no endpoint for the model {self.name!r}. Set OPENAI_API_KEY (and OPENAI_BASE_URL "
                "if it is not OpenAI's), or use the model 'local', which needs no key."
            )
        retries = 0
        gate = throttle(self._base_url, self.name, os.getpid())
        answered = gate.answered
        while True:
            sent, passed_on = self._accepted(request.controlled), list[str]()
            result = gate.send(partial(self._post, request, sent, on_event, passed_on))
            if isinstance(result, Answer):
                self._has_answered = True
                return result, sent
            if passed_on:  # The agent has read some of this reply, so another cannot take its place.
                raise self._error(result)
            if result.parameter:
                self._refused.add(result.parameter)
                continue
            if result.rate_limited and answered < gate.answered:
                # Other calls get through, so this one only has to wait for its turn.
                retries, answered = 0, gate.answered
            if retries >= self._retries_for(result):
                raise self._error(result)
            if result.retry_after > LONGEST_WAIT:
                raise self._error(result, f"It asks for a wait of {result.retry_after:.0f} s: try again then.")
            # Jitter keeps workers that were refused together from coming back together.
            wait = max(result.retry_after, 0.5 * 2 ** min(retries, 6) * random.SystemRandom().uniform(0.75, 1))
            level = logging.WARNING if wait > 10 or result.kind == "hang" else logging.INFO
            logger.log(level, "%s", self._error(result, f"Trying again in {wait:.1f} s."))
            sleep(wait)
            retries += 1

    def _post(
        self, request: Forwarded, sent: Mapping[str, Any], on_event: OnEvent | None, passed_on: list[str]
    ) -> Answer | Failure:
        def pass_on(event: str) -> None:
            if on_event:
                passed_on.append(event)
                on_event(self._without_echoed_key(event))

        wire = request.wire
        rest = {name: value for name, value in request.rest.items() if name not in request.controlled}
        body = {"model": self.name, wire.TURNS: request.turns, **rest, **sent}
        headers = {**request.headers, **self._key_headers(request.protocol)}
        response = post(self._base_url, wire.PATH, headers, body, self.timeout, pass_on if rest.get("stream") else None)
        # Dropping these would change what is asked, and not only how the reply is drawn.
        droppable = sent.keys() - {"tools", "tool_choice"}
        if isinstance(response, Failure):
            return response
        status, reply_headers, text = response
        return read(status, reply_headers, self._without_echoed_key(text), droppable, wire)

    def _without_echoed_key(self, reply: str) -> str:
        """A short key is a placeholder, and may well be a word of the reply."""
        return self._without_key(reply) if len(self._api_key) >= 16 else reply

    def _key_headers(self, protocol: str) -> dict[str, str]:
        key = self._api_key or "none"
        headers = {"Authorization": f"Bearer {key}"} | ({"X-Api-Key": key} if protocol == "messages" else {})
        accounts = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
        return headers | {name: os.environ[variable] for name, variable in accounts.items() if variable in os.environ}

    def _accepted(self, sampling: Mapping[str, Any]) -> dict[str, Any]:
        accepted = {}
        for key, value in sampling.items():
            spellings = (key, *_LIMIT_NAMES) if key in _LIMIT_NAMES else (key,)
            if name := next((name for name in spellings if name not in self._refused), None):
                accepted[name] = value
        if self._thinks:
            accepted.pop("stop", None)
        return accepted

    def _retries_for(self, failure: Failure) -> int:
        # These mostly mean a wrong URL, which the user should hear of within seconds.
        if failure.kind == "unreachable" or (failure.kind == "garbage" and not self._has_answered):
            return min(self.max_retries, 2)
        return self.max_retries if failure.kind in ("busy", "garbage", "hang", "dropped") else 0

    def _check_whole_prompt_was_read(self, messages: Sequence[Message], answer: Answer) -> None:
        """Ollama cuts a long prompt without a word. It shows only as fewer tokens than there are words."""
        # It cuts to at least half of 2,048 tokens. A smaller count may just leave out a cached prefix.
        if not answer.from_ollama or answer.input_tokens is None or answer.input_tokens < 1024:
            return
        words = sum(len(str(message.get("content") or "").split()) for message in messages)
        if answer.input_tokens < words:
            detail = f"Ollama read only {answer.input_tokens} tokens of {words} words"
            raise self._error(Failure("overflow", detail), "Restart it with a larger OLLAMA_CONTEXT_LENGTH.")

    def _error(self, failure: Failure, fix: str | None = None) -> ModelError:
        cause, usual_fix = _CAUSE_AND_FIX[failure.kind]
        cause = cause.format(url=self._shown_url, name=self.name, timeout=self.timeout)
        detail = " ".join(self._without_key(failure.detail).split())
        detail = "".join(filter(str.isprintable, detail[:200])) + "..." * (len(detail) > 200)
        error = {"overflow": ContextOverflowError, "rejected": PromptRejectedError}.get(failure.kind, ModelError)
        return error(f"{cause} ({detail}). {fix or usual_fix}")

    def _without_key(self, text: str) -> str:
        if not self._api_key:
            return text
        key = re.escape(self._api_key)
        # A placeholder such as "x" must not blank that letter in every word.
        return re.sub(key if len(self._api_key) >= 8 else rf"(?<!\w){key}(?!\w)", "[key]", text)

    @property
    def _shown_url(self) -> str:
        return self._without_key(re.sub(r"[^/]*@|\?.*", "", self._base_url))

    def __repr__(self) -> str:
        return f"OpenAIModel({self.name!r}, base_url={self._shown_url!r})"


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _encodable(message: Message) -> Message:
    """Half of a surrogate pair, which a model can write and an env can echo, has no UTF-8 form."""
    return {
        key: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for key, value in message.items()
    }


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
