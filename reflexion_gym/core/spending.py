"""Sees and forbids spending that a run does not record: calls to our model classes, and traffic on Python's sockets.

A run watches a user's part to learn whether its cost is known. A replay forbids both, so that it cannot pay. Neither
reaches a child process, or a client whose sockets are in compiled code, such as gRPC.
"""

import functools
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any


class Forbidden(BaseException):
    """Not an `Exception`, so that a client does not wait and try again."""


@dataclass(eq=False)
class Watch:
    network: bool = False
    """Traffic counts as spending too."""
    spent: bool = False


FREE_PORTS: set[int] = set()
"""Those of our recording endpoint, on loopback."""

_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
_free = ContextVar("free", default=False)
_bans: ContextVar[tuple[Watch, ...]] = ContextVar("bans", default=())
_standing_bans: dict[Watch, bool] = {}
"""For each, whether it holds on every thread."""


def declare_call() -> None:
    """A model says that it is about to be called."""
    _spend(network=False)


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """Sets `watch.spent` if this code, or a task that it starts, spends. An inner watch replaces an outer one."""
    token = _watch.set(watch)
    try:
        with _hooks if watch.network else nullcontext():
            yield
    finally:
        _watch.reset(token)


@contextmanager
def forbidden(*, on_every_thread: bool = False) -> Iterator[None]:
    """Spending raises `Forbidden`, here and in the threads and tasks that get work from here.

    So does the end of the block, in case the first was swallowed.
    """
    _standing_bans[ban := Watch()] = on_every_thread
    token = _bans.set((*_bans.get(), ban))
    try:
        with _hooks:
            yield
    finally:
        _bans.reset(token)
        del _standing_bans[ban]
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
    bans = [ban for ban, everywhere in _standing_bans.copy().items() if everywhere or ban in _bans.get()]
    for ban in bans:
        ban.spent = True
    if bans:
        raise Forbidden
    if (watch := _watch.get()) and (watch.network or not network):
        watch.spent = True


def _noticed(send: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(send)
    def noticed(self: socket.socket, *arguments: Any, **keywords: Any) -> Any:
        if self.family in (socket.AF_INET, socket.AF_INET6) and not _is_to_our_endpoint(self, arguments):
            _spend(network=True)
        return send(self, *arguments, **keywords)

    return noticed


def _is_to_our_endpoint(connection: socket.socket, arguments: tuple[Any, ...]) -> bool:
    try:
        host, port, *_ = arguments[0] if arguments and isinstance(arguments[0], tuple) else connection.getpeername()
    except OSError:
        return False
    return host == "127.0.0.1" and port in FREE_PORTS


def _watched_too(work: Callable[..., Any]) -> Callable[..., Any]:
    """`work`, under this thread's watch and bans on whichever thread it runs."""
    watch, bans = _watch.get(), _bans.get()

    def watched(*arguments: Any, **keywords: Any) -> Any:
        _watch.set(watch)
        _bans.set(bans)
        return work(*arguments, **keywords)

    return functools.partial(copy_context().run, watched) if watch or bans else work


def _handing_on_start(start: Callable[..., None]) -> Callable[..., None]:
    def handing_on(self: Any) -> None:
        self.run = _watched_too(self.run)
        start(self)

    return handing_on


def _handing_on_submit(submit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, work, /, *arguments, **keywords: submit(self, _watched_too(work), *arguments, **keywords)


class _Hooks:
    """Hooks sockets and threads while anybody is inside. Sending is hooked too, as a connection may be open."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[tuple[type, str, Any]] = []

    def __enter__(self) -> None:
        import ssl
        from concurrent.futures import ThreadPoolExecutor

        with self._lock:
            self._users += 1
            if self._users == 1:
                hooked: list[tuple[type, str, Any]] = [
                    *((socket.socket, name, _noticed) for name in ("connect", "send", "sendall")),
                    (ssl.SSLSocket, "send", _noticed),
                    (threading.Thread, "start", _handing_on_start),
                    (ThreadPoolExecutor, "submit", _handing_on_submit),
                ]
                self._before = [(kind, name, vars(kind).get(name)) for kind, name, _ in hooked]
                for kind, name, hook in hooked:
                    setattr(kind, name, hook(getattr(kind, name)))

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            for kind, name, own in [] if self._users else self._before:
                if own is None:
                    delattr(kind, name)
                else:
                    setattr(kind, name, own)


_hooks = _Hooks()
