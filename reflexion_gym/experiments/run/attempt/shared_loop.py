"""Async agents share one event loop. One that blocks it takes the others' time, and they must not fail for that."""

import asyncio
import contextvars
import functools
import time
from collections.abc import Awaitable, Callable

from reflexion_gym.core import loops
from reflexion_gym.core.awaiting import resolve
from reflexion_gym.core.errors import InputError

_BEAT = 0.1
_running: set["LoopShare"] = set()
"""Those with a timeout whose coroutine is running."""


class _Pulse:
    """Adds up the time for which a loop was blocked."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._last, self._total = loop, time.monotonic(), 0.0
        loop.call_soon_threadsafe(self._beat, context=contextvars.Context())

    @property
    def blocked_now(self) -> float:
        return gap if (gap := time.monotonic() - self._last) > 5 * _BEAT else 0.0

    @property
    def blocked(self) -> float:
        return self._total + self.blocked_now

    def _beat(self) -> None:
        self._total, self._last = self.blocked, time.monotonic()
        self._loop.call_later(_BEAT, self._beat)


_pulse_of = functools.cache(_Pulse)


class LoopShare:
    """That of one attempt, whose agent gets `seconds`."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds, self._has_company = seconds, False
        self._blocked: Callable[[], float] | None = None
        """For how long the loop has been blocked since its first coroutine began."""

    def resolve(self, value: object) -> object:
        if not (self._seconds and isinstance(value, Awaitable)):
            return resolve(value)
        if self._blocked is None:
            pulse = _pulse_of(loops.shared_loop())
            before = pulse.blocked
            self._blocked = lambda: pulse.blocked - before
        _running.add(self)
        for each in list(_running) if len(_running) > 1 else ():
            each._has_company = True
        try:
            return resolve(value)
        finally:
            _running.discard(self)

    def check_timeout(self) -> None:
        """After a timeout, which is not its own if another attempt may have taken its time."""
        if self._blocked and self._seconds and self._has_company and (blocked := self._blocked()) > self._seconds / 2:
            raise InputError(
                f"Async code blocked the event loop that all attempts share for {blocked:.1f} s, so a timeout cannot "
                "be laid to one of them. Await slow calls, as with asyncio.to_thread, or give --workers 1."
            )

    def leave(self) -> None:
        """Once its thread is left behind."""
        _running.discard(self)
        if self._blocked and _pulse_of(loops.shared_loop()).blocked_now:
            loops.leave_shared_loop()
