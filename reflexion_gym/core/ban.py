"""The guard of `replay`, so that it cannot spend. It holds on one thread.

In async code that the thread awaits, it stops our models and new connections, but not one that is open already.
"""

import functools
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from reflexion_gym.core import spending

FREE_PORTS: set[int] = set()
"""Those of our recording endpoint, on loopback."""

_free = ContextVar("free", default=False)


class Forbidden(BaseException):
    """Not an `Exception`, so that a client does not wait and try again."""


@dataclass(eq=False)
class _Ban(spending.Meter):
    allows_free_traffic: bool
    was_broken: bool = False

    def begin(self) -> None:
        self.was_broken = True
        raise Forbidden


@contextmanager
def free_of_charge() -> Iterator[None]:
    """For traffic of our own that costs nothing, such as reading a wiki."""
    token = _free.set(True)
    try:
        yield
    finally:
        _free.reset(token)


@contextmanager
def forbidden(*, allows_free_traffic: bool, watches_open_connections: bool) -> Iterator[None]:
    """A model call or network traffic raises `Forbidden`. So does the block's end, in case that was swallowed."""
    _audit_connections()
    ban, profiler = _Ban(allows_free_traffic), sys.getprofile()
    if watches_open_connections:
        sys.setprofile(_on_call)  # Python audits no `send`. This holds for one thread, and slows it.
    try:
        with spending.metering(ban):
            yield
    finally:
        if watches_open_connections:
            sys.setprofile(profiler)
        if ban.was_broken:
            raise Forbidden


@functools.cache
def _audit_connections() -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            _check(arguments[1])

    sys.addaudithook(audit)


def _on_call(frame: Any, event: str, function: Any) -> None:
    if event == "c_call" and function.__name__ in ("send", "sendall", "sendmsg", "write"):
        sender = getattr(function.__self__, "owner", None) if function.__name__ == "write" else function.__self__
        if isinstance(sender, socket.socket) and sender.family in (socket.AF_INET, socket.AF_INET6):
            _check(sender.getpeername())


def _check(address: object) -> None:
    if not isinstance(address, tuple) or (address[0] == "127.0.0.1" and address[1] in FREE_PORTS):
        return
    for ban in spending.meters():
        if isinstance(ban, _Ban) and not (_free.get() and ban.allows_free_traffic):
            ban.begin()
