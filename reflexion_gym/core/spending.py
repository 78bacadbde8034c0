"""Sees and forbids spending that a run does not record: calls to our model classes, and traffic on Python's sockets.

A run watches a user's part to learn whether its cost is known. A replay forbids both, so that it cannot pay. Neither
reaches a child process, or a client whose sockets are in compiled code, such as gRPC.
"""

import functools
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


class Forbidden(BaseException):
    """Not an `Exception`, so that a client does not wait and try again."""


@dataclass(eq=False)
class Watch:
    network: bool = False
    """Traffic counts as spending too."""
    spent: bool = False


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
_free = ContextVar("free", default=False)
_bans: list[Watch] = []


def declare_call() -> None:
    """A model says that it is about to be called."""
    _spend(network=False)


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """Sets `watch.spent` if this thread or its asyncio tasks spend. An inner watch takes the place of an outer one."""
    token = _watch.set(watch)
    try:
        with _sockets if watch.network else nullcontext():
            yield
    finally:
        _watch.reset(token)


@contextmanager
def forbidden() -> Iterator[None]:
    """Spending on any thread raises `Forbidden`. So does the end of the block, in case the first was swallowed."""
    ban = Watch()
    _bans.append(ban)
    try:
        with _sockets:
            yield
    finally:
        _bans.remove(ban)
        if ban.spent:
            raise Forbidden


@contextmanager
def free_of_charge() -> Iterator[None]:
    """For traffic of our own that costs nothing, such as reading a wiki."""
    token = _free.set(True)
    try:
        yield
    finally:
        _free.reset(token)


def _spend(*, network: bool) -> None:
    if _free.get():
        return
    for ban in _bans:
        ban.spent = True
    if _bans:
        raise Forbidden
    if (watch := _watch.get()) and (watch.network or not network):
        watch.spent = True


def _noticed(send: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(send)
    def noticed(self: socket.socket, *arguments: Any, **keywords: Any) -> Any:
        if self.family in (socket.AF_INET, socket.AF_INET6):
            _spend(network=True)
        return send(self, *arguments, **keywords)

    return noticed


class _Sockets:
    """Hooks the socket classes while anybody is inside. Sending is hooked too, as a connection may be open already."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[tuple[type, str, Any]] = []

    def __enter__(self) -> None:
        import ssl

        with self._lock:
            self._users += 1
            if self._users == 1:
                hooked = [(socket.socket, name) for name in ("connect", "send", "sendall")] + [(ssl.SSLSocket, "send")]
                self._before = [(kind, name, vars(kind).get(name)) for kind, name in hooked]
                for kind, name in hooked:
                    setattr(kind, name, _noticed(getattr(kind, name)))

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            for kind, name, own in [] if self._users else self._before:
                if own is None:
                    delattr(kind, name)
                else:
                    setattr(kind, name, own)


_sockets = _Sockets()
