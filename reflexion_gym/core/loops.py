"""Event loops: the caller's, and one that we keep. Importing `asyncio` is slow, so this loads on first use."""

import asyncio
import concurrent.futures
import contextvars
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reflexion_gym.core.errors import InputError

T = TypeVar("T")


@dataclass
class _Caller:
    """The async code that is waiting for this thread."""

    loop: asyncio.AbstractEventLoop
    cancelled: bool = False
    pending: list[concurrent.futures.Future[Any]] = field(default_factory=list)


_caller: contextvars.ContextVar[_Caller | None] = contextvars.ContextVar("caller", default=None)
_starting = threading.Lock()


async def in_thread(function: Callable[[], T]) -> T:
    """Runs `function` on a thread of its own, from which `wait_for` comes back to this loop.

    The loop's pool has few threads, and they would all be waiting for agents that may need one themselves.
    """
    caller = _Caller(asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(_start(function, caller))
    except asyncio.CancelledError:
        caller.cancelled = True
        for future in caller.pending:
            future.cancel()
        raise


def outside_loop(function: Callable[[], T]) -> T:
    """Calls it where no loop is running. In a notebook one is, and a part that starts its own would fail there."""
    return _start(function, None).result() if asyncio._get_running_loop() else function()


def _start(function: Callable[[], T], caller: _Caller | None) -> concurrent.futures.Future[T]:
    result = concurrent.futures.Future[T]()
    result.set_running_or_notify_cancel()

    def work() -> None:
        _caller.set(caller)
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return result


def check_cancelled() -> None:
    """Call it before spending, so that a caller who has gone pays no more."""
    if (caller := _caller.get()) and caller.cancelled:
        raise asyncio.CancelledError


def wait_for(value: Awaitable[T]) -> T:
    """Awaits it on the caller's loop under `in_thread`, and else on one that we keep."""

    async def awaited() -> T:
        try:
            return await value
        except SystemExit as error:  # It would stop the loop, and with it every other task.
            raise RuntimeError(f"Async code called sys.exit({error.code!r}).") from error

    caller = _caller.get() or _Caller(_own_loop())
    if asyncio._get_running_loop() is caller.loop:
        if isinstance(value, Coroutine):
            value.close()  # Or Python warns that it was never awaited.
        raise InputError("A blocking call inside async code cannot wait for more async code. Use `await asolve(...)`.")
    caller.pending[:] = [future := asyncio.run_coroutine_threadsafe(awaited(), caller.loop)]
    try:
        check_cancelled()
        return future.result()
    except concurrent.futures.CancelledError:
        raise asyncio.CancelledError from None
    finally:
        future.cancel()


def _own_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, because an async client is bound to the loop that first used it."""
    with _starting:
        return contextvars.Context().run(_start_loop, os.getpid())


@functools.cache
def _start_loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="reflexion-gym loop", daemon=True).start()
    return loop
