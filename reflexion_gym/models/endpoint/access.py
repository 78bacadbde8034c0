"""The recording endpoint: a server on loopback through which an agent's own client reaches the run's model.

There is one for each process. A key belongs to one trial and role, and says what is done with its requests.
"""

import asyncio
import contextlib
import contextvars
import functools
import os
import secrets
import threading
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web

from reflexion_gym.core import ban
from reflexion_gym.core.completion import Completion
from reflexion_gym.core.credentials import is_secret
from reflexion_gym.core.errors import ContextOverflowError, InputError, ReflexionGymError, RejectedError
from reflexion_gym.models.endpoint.forwarding import Forwarded, OnEvent
from reflexion_gym.models.locks import lock
from reflexion_gym.models.wire import WIRES, limits, sse

Answerer = Callable[[Forwarded, OnEvent | None], Completion]

_PASSED_ON = ("anthropic-", "openai-beta", "x-openai-", "x-codex-", "x-claude-code-", "session-id", "session_id")
"""How the names start of those headers that choose a provider's features, workspace or cache."""
_MOST_AT_ONCE = 2048
_UNKNOWN_KEY = "Unknown key. Make your client anew in each trial, with that trial's model.api_key."


class Access:
    """A key to the endpoint, until `close`. A client that asks for the list of models gets `model` alone."""

    def __init__(self, answer: Answerer, model: str = "model") -> None:
        self.model = model
        with lock(_server):
            self._server = _server(os.getpid())
            _bypass_proxies()
        self.base_url, self.api_key = f"{self._server.origin}/v1", f"trial-{secrets.token_urlsafe(24)}"
        self._answer, self._in_flight, self._change = answer, 0, threading.Condition()
        self._server.accesses[self.api_key] = self

    def answer(self, request: Forwarded, on_event: OnEvent | None) -> Completion:
        with self._change:
            if self.api_key not in self._server.accesses:
                raise InputError("This key's trial has ended.")
            self._in_flight += 1
        try:
            return self._answer(request, on_event)
        finally:
            with self._change:
                self._in_flight -= 1
                self._change.notify_all()

    def close(self) -> None:
        """Waits for calls that the agent has left behind, since they are paid for too."""
        with self._change:
            self._server.accesses.pop(self.api_key, None)
            self._change.wait_for(lambda: not self._in_flight)


class _Server:
    def __init__(self) -> None:
        self.accesses: dict[str, Access] = {}
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE, "reflexion-gym call")
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="reflexion-gym endpoint", daemon=True).start()
        with ban.free_of_charge():
            port = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        ban.FREE_PORTS.add(port)
        self.origin = f"http://127.0.0.1:{port}"

    async def _listen(self) -> int:
        app = web.Application(client_max_size=limits.LARGEST)
        # Anthropic's client adds a /v1 of its own to the base URL.
        for prefix in ("/v1", "/v1/v1"):
            for protocol, wire in WIRES.items():
                app.router.add_post(prefix + wire.PATH, functools.partial(self._handle, protocol))
            for path in ("/models", "/models/{name:.+}"):
                app.router.add_get(prefix + path, self._describe)
        app.router.add_route("*", "/{rest:.*}", _unknown_route)
        runner = web.AppRunner(app, access_log=None, keepalive_timeout=30)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return int(runner.addresses[0][1])

    def _access(self, http: web.Request) -> Access | None:
        keys = http.headers.get("Authorization", "").removeprefix("Bearer "), http.headers.get("X-Api-Key", "")
        return self.accesses.get(keys[0]) or self.accesses.get(keys[1])

    async def _describe(self, http: web.Request) -> web.Response:
        """With the fields that OpenAI's and Anthropic's clients each look for."""
        if (access := self._access(http)) is None:
            return _error(401, _UNKNOWN_KEY)
        model = {"id": access.model, "object": "model", "created": 0, "owned_by": "reflexion-gym"}
        model |= {"type": "model", "display_name": access.model, "created_at": "1970-01-01T00:00:00Z"}
        return web.json_response(model if http.match_info else {"object": "list", "data": [model], "has_more": False})

    async def _handle(self, protocol: str, http: web.Request) -> web.StreamResponse:
        if (access := self._access(http)) is None:
            return _error(401, _UNKNOWN_KEY)
        try:
            request = _parse(protocol, await http.read(), http)
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"A request may have {limits.LARGEST >> 20} MiB. Send less in it.")
        except ValueError as error:
            return _error(400, f"The request cannot be read: {error}")
        if request.rest.get("stream"):
            return await self._stream(access, request, http)
        outcome = await self._loop.run_in_executor(self._threads, _caught, access, request, None)
        if isinstance(outcome, BaseException):
            return _failure(outcome)
        return _whole(outcome)

    async def _stream(self, access: Access, request: Forwarded, http: web.Request) -> web.StreamResponse:
        """Events go out as they come, except for the last ones. Those wait until the call is stored."""
        arrivals = asyncio.Queue[str | Completion | BaseException]()

        def put(arrival: str | Completion | BaseException) -> None:
            self._loop.call_soon_threadsafe(arrivals.put_nowait, arrival)

        self._threads.submit(lambda: put(_caught(access, request, put)))
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
        hides_usage = request.protocol == "chat" and not (request.rest.get("stream_options") or {}).get("include_usage")

        async def send(event: str, data: dict[str, Any]) -> None:
            if not (hides_usage and data.get("usage") and not data.get("choices")):
                with contextlib.suppress(ConnectionError):  # The agent may stop reading. The call is still paid for.
                    await response.prepare(http)
                    await response.write(event.encode())

        sent, ending = 0, False
        while isinstance(arrival := await arrivals.get(), str):
            data = sse.data(arrival)
            if not (ending := ending or request.wire.is_last(data)):
                await send(arrival, data)
                sent += 1
        if isinstance(arrival, Completion):
            if arrival.status != 200:
                return _whole(arrival)
            for event in list(sse.split([arrival.raw.encode()]))[sent:]:
                await send(event, sse.data(event))
        elif not response.prepared:
            return _failure(arrival)
        elif http.transport:
            http.transport.close()  # Or the client would take half a reply for a whole one.
        return response


@functools.cache
def _server(pid: int) -> _Server:
    return contextvars.Context().run(_Server)  # It outlives the trial that first needs it, and so must its context.


def _bypass_proxies() -> None:
    """The agent's client would send its requests, and the key, to the proxy of the environment or the system."""
    proxies = urllib.request.getproxies()
    exempt = proxies.get("no", "")
    if proxies.keys() & {"http", "all"} and not {"*", "127.0.0.1"} & set(exempt.replace(",", " ").split()):
        if not urllib.request.getproxies_environment():  # Any variable hides the system's setting, which must stay.
            os.environ.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
        os.environ["no_proxy"] = f"{exempt},127.0.0.1".lstrip(",")  # This spelling wins over NO_PROXY.


def _caught(access: Access, request: Forwarded, on_event: OnEvent | None) -> Completion | BaseException:
    try:
        return access.answer(request, on_event)
    except BaseException as error:  # The trial has it too, and raises it once the agent has given up.
        return error


def _parse(protocol: str, content: bytes, http: web.Request) -> Forwarded:
    body, name = limits.loads(content), WIRES[protocol].TURNS
    if not isinstance(body, dict):
        raise ValueError("its body is no JSON object.")
    turns = body.pop(name, [] if name == "input" else None)
    if isinstance(turns, str) and name == "input":
        turns = [{"role": "user", "content": turns}]
    if not isinstance(turns, list) or not all(isinstance(each, dict) for each in turns):
        raise ValueError(f"{name} must be a list of objects.")
    if body.get("background"):
        raise ValueError("a reply that is made in the background cannot be recorded. Leave out background.")
    body.pop("model", None)
    headers = {name.lower(): value for name, value in http.headers.items() if not is_secret(name) and value.isascii()}
    return Forwarded(protocol, turns, body, headers={k: v for k, v in headers.items() if k.startswith(_PASSED_ON)})


async def _unknown_route(http: web.Request) -> web.Response:
    if "/conversations" in http.path:
        return _error(404, "A conversation that the provider keeps cannot be recorded. Keep its history in your agent.")
    paths = ", ".join(f"/v1{wire.PATH}" for wire in WIRES.values())
    return _error(404, f"This endpoint serves GET /v1/models and POST to {paths}. For more, use a client of your own.")


def _whole(completion: Completion) -> web.Response:
    return web.Response(text=completion.raw, status=completion.status, content_type="application/json")


def _failure(error: BaseException) -> web.Response:
    if isinstance(error, ContextOverflowError):
        return _error(400, str(error), "context_length_exceeded")
    if isinstance(error, RejectedError | InputError):
        return _error(400, str(error))
    return _error(503, str(error) if isinstance(error, ReflexionGymError) else "The run takes no more of this trial.")


def _error(status: int, message: str, code: str | None = None) -> web.Response:
    """In a layout that OpenAI's and Anthropic's clients both read. The run has done the retrying."""
    kind = "api_error" if status >= 500 else "invalid_request_error"
    body = {"type": "error", "error": {"type": kind, "message": message, "code": code}}
    return web.json_response(body, status=status, headers={"x-should-retry": "false"})
