"""`--task-timeout`: gives up on a job that takes too long, so that the others go on."""

import ctypes
import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from reflexion_gym.experiments.run.recorder import Recorder, Stopped
from reflexion_gym.experiments.run.runner import StartWorker
from reflexion_gym.experiments.store.records import Job


class TimedWorker:
    """A worker on a thread of its own. Python cannot kill a thread, so one that hangs is left behind for a new one."""

    def __init__(self, start_worker: StartWorker, seconds: float, forget_calls: Callable[[Job], None]) -> None:
        self._start_worker, self._seconds, self._forget_calls = start_worker, seconds, forget_calls
        self._thread: _Thread | None = None

    def __enter__(self) -> "TimedWorker":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._thread:
            self._thread.jobs.put(None)
            self._thread.join(self._seconds)

    def __call__(self, job: Job, recorder: Recorder) -> str | None:
        if self._thread is None:
            self._thread = _Thread(self._start_worker)
            self._thread.start()
            self._thread.outcome(None)  # Making the env is not the task's time.
        self._thread.jobs.put((job, revocable := _Revocable(recorder)))
        try:
            return self._thread.outcome(self._seconds)
        except queue.Empty:
            revocable.revoke(self._thread)
            self._thread.jobs.put(None)
            self._thread = None
            self._forget_calls(job)
            return f"TimeoutError: the task took more than {self._seconds:g} s (--task-timeout)."


class _Thread(threading.Thread):
    def __init__(self, start_worker: StartWorker) -> None:
        super().__init__(daemon=True)
        self.jobs: queue.SimpleQueue[tuple[Job, _Revocable] | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[str | BaseException | None] = queue.SimpleQueue()
        self._start_worker = start_worker

    def run(self) -> None:
        try:
            with self._start_worker() as worker:
                self._outcomes.put(None)
                for job, recorder in iter(self.jobs.get, None):
                    try:
                        self._outcomes.put(worker(job, cast(Recorder, recorder)))
                    except Exception as error:
                        self._outcomes.put(error)
        except BaseException as error:
            self._outcomes.put(error)

    def outcome(self, seconds: float | None) -> str | None:
        if isinstance(outcome := self._outcomes.get(timeout=seconds), BaseException):
            raise outcome
        return outcome


class _Revocable:
    """A `Recorder` that can be taken away, after which its job can neither spend nor save."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._lock = recorder, threading.Lock()
        self._revoked, self._users = False, 0

    def __getattr__(self, method: str) -> Any:
        return partial(self._relay, getattr(self._recorder, method))

    def revoke(self, thread: threading.Thread) -> None:
        with self._lock:
            self._revoked = True
            if not self._users:  # A call in flight is paid for, so it is left to be stored.
                # This ends a busy loop, which would otherwise slow every other thread.
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Stopped))

    def _relay(self, method: Callable[..., Any], *arguments: object) -> Any:
        self._count(1)
        try:
            return method(*arguments)
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            if self._revoked:
                raise Stopped
            self._users += change
