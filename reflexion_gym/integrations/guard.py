"""Keeps a served env to its own clients. OpenEnv's server has no such checks."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Event, Receive, Send], Awaitable[None]]

_PAGES = ("/health", "/schema", "/metadata")
"""The library's other routes would make envs outside the limit on sessions, or read a body of any size."""


def guarded(app: App, idle_seconds: float) -> App:
    async def serve(scope: Event, receive: Receive, send: Send) -> None:
        async def unless_abandoned() -> Event:
            try:
                return await asyncio.wait_for(receive(), idle_seconds)
            except asyncio.TimeoutError:
                return {"type": "websocket.disconnect", "code": 1001}

        if scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif (status := _refusal(scope)) is None:
            await app(scope, unless_abandoned if scope["type"] == "websocket" else receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            text = b"Pages of other origins are refused.\n" if status == 403 else b"Play over the WebSocket at /ws.\n"
            await send({"type": "http.response.start", "status": status, "headers": [(b"connection", b"close")]})
            await send({"type": "http.response.body", "body": text})

    return serve


def _refusal(scope: Mapping[str, Any]) -> int | None:
    host, port = scope["server"]
    # The Host header is not trusted: a page can point its own name at this machine.
    own = {f"http://{name}:{port}".encode() for name in (host, f"[{host}]", "localhost")}
    if any(name == b"origin" and value not in own for name, value in scope["headers"]):
        return 403
    if scope["type"] == "websocket":
        return None if scope["path"] == "/ws" and not scope["query_string"] else 404
    return None if scope["method"] == "GET" and scope["path"] in _PAGES else 404
