"""Event loops: the caller's, and one that we keep. Importing `asyncio` is slow, so this loads on first use."""

import asyncio
import concurrent.futures
import contextvars
import functools
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from reflexion_gym.core.errors import InputError

T = TypeVar("T")


@dataclass
class Caller:
    """Whoever waits for this thread. Async code that the thread meets runs on its `loop`, or else on ours."""

    loop: asyncio.AbstractEventLoop | None = None
    cancelled: bool = False
    tasks: list[asyncio.Task[Any]] = field(default_factory=list)

    def cancel(self) -> bool:
        """Returns whether async code was running."""
        self.cancelled, tasks = True, list(self.tasks)
        for task in tasks:
            task.get_loop().call_soon_threadsafe(task.cancel)
        return bool(tasks)


_caller: contextvars.ContextVar[Caller | None] = contextvars.ContextVar("caller", default=None)
_starting = threading.Lock()
_LOOP_THREAD = "reflexion-gym loop"


async def in_thread(function: Callable[[], T]) -> T:
    """Runs `function` on a thread of its own, from which `wait_for` comes back to this loop.

    The loop's pool has few threads, and they would all be waiting for agents that may need one themselves.
    """
    caller = Caller(asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(_start(function, caller))
    except asyncio.CancelledError:
        caller.cancel()
        raise


def outside_loop(function: Callable[[], T]) -> T:
    """Calls it where no loop is running. In a notebook one is, and a part that starts its own would fail there."""
    return _start(function, None).result() if asyncio._get_running_loop() else function()


def _start(function: Callable[[], T], caller: Caller | None) -> concurrent.futures.Future[T]:
    result = concurrent.futures.Future[T]()
    result.set_running_or_notify_cancel()
    threading.Thread(
        target=contextvars.copy_context().run, args=(settle, result, function, caller), daemon=True
    ).start()
    return result


def settle(result: concurrent.futures.Future[T], function: Callable[[], T], caller: Caller | None) -> None:
    """Calls `function` on behalf of `caller`, and puts its outcome into `result`."""
    _caller.set(caller)
    try:
        result.set_result(function())
    except BaseException as error:
        result.set_exception(error)


def callers_loop() -> asyncio.AbstractEventLoop | None:
    caller = _caller.get()
    return caller.loop if caller else None


def is_on_shared_loop() -> bool:
    """Whether this is async code on the loop that all attempts share, where a blocking call holds them all up."""
    return threading.current_thread().name == _LOOP_THREAD


def leave_shared_loop() -> None:
    """Async code that never gives way has taken the shared loop with it, so later code gets a new one."""
    _start_loop.cache_clear()


def wait_for(value: Awaitable[T]) -> T:
    """Awaits it on the caller's loop under `in_thread`, and else on one that we keep."""
    caller = _caller.get() or Caller()

    async def awaited() -> T:
        task = asyncio.current_task()
        assert task
        caller.tasks.append(task)
        try:
            if caller.cancelled:
                raise asyncio.CancelledError
            return await value
        except SystemExit as error:  # It would stop the loop, and with it every other task.
            raise RuntimeError(f"Async code called sys.exit({error.code!r}).") from error
        finally:
            caller.tasks.remove(task)
            _discard(value)

    loop = caller.loop or shared_loop()
    if asyncio._get_running_loop() is loop:
        _discard(value)
        raise InputError("A blocking call inside async code cannot wait for more async code. Use `await asolve(...)`.")
    future = asyncio.run_coroutine_threadsafe(awaited(), loop)
    try:
        return future.result()
    except concurrent.futures.CancelledError:
        raise asyncio.CancelledError from None
    finally:
        future.cancel()


@contextmanager
def held_open(manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    """One task enters and leaves it, as task groups demand. No caller's `cancel` reaches that task."""
    opened, leave = concurrent.futures.Future[T](), concurrent.futures.Future[None]()

    async def hold() -> None:
        async with manager as value:
            opened.set_result(value)
            await asyncio.wrap_future(leave)

    holding = asyncio.run_coroutine_threadsafe(hold(), callers_loop() or shared_loop())
    try:
        either: list[concurrent.futures.Future[Any]] = [opened, holding]
        concurrent.futures.wait(either, return_when=concurrent.futures.FIRST_COMPLETED)
        if opened.done():
            yield opened.result()
    finally:
        leave.set_result(None)
        holding.result()


def _discard(value: object) -> None:
    if isinstance(value, Coroutine):
        value.close()  # Or Python warns that it was never awaited.


def shared_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, because an async client is bound to the loop that first used it."""
    with _starting:
        return contextvars.Context().run(_start_loop, os.getpid())


@functools.cache
def _start_loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop
