"""Plays jobs on worker threads, and stops without losing a call."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from tqdm import tqdm

from reflexion_gym.core.errors import RejectedError
from reflexion_gym.experiments.run.job import Worker
from reflexion_gym.experiments.run.recorder import StoreRecorder
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.transcripts import write_transcript

StartWorker = Callable[[], AbstractContextManager[Worker]]


class Runner:
    def __init__(self, recorder: StoreRecorder, start_worker: StartWorker, *, quiet: bool) -> None:
        self.recorder, self._store, self._start_worker = recorder, recorder.store, start_worker
        self._quiet = quiet
        self.seconds: dict[Job, float] = {}
        """How long each job took."""
        self._lock = threading.Lock()

    def run(self, jobs: Sequence[Job], enough: Callable[[Job], bool] = lambda job: False) -> None:
        """Play `jobs`. If the run has to stop, calls in flight are stored before the reason is raised.

        `enough` is told of each job that has ended, one at a time. Once it says yes, no other begins.
        """
        self._pending, self._enough = iter(jobs), enough
        self._crashed_before = set(self._store.errors())
        ended: list[threading.Event] = []
        with (
            _sigterm_as_interrupt(),
            self._store.reserving(self.recorder.workers),
            tqdm(total=len(jobs), unit="task", disable=self._quiet, smoothing=0) as self._bar,
        ):
            try:
                for _ in jobs[: self.recorder.workers]:
                    event = threading.Event()
                    threading.Thread(target=self._work, args=(event,), daemon=True).start()
                    ended.append(event)
                self._wait(ended)
            except KeyboardInterrupt as interrupt:
                self.recorder.stop(interrupt)
                tqdm.write("Saving the calls in flight. Press Ctrl-C again to drop them.", file=sys.stderr)
                self._wait(ended)
        if self.recorder.stopped_by is not None:
            raise self.recorder.stopped_by

    def _wait(self, ended: Sequence[threading.Event]) -> None:
        shown = 0
        for event in ended:
            while not event.wait(0.5):
                if shown != self.recorder.calls:
                    shown = self.recorder.calls
                    self._bar.set_postfix_str(f"{shown} model calls")

    def _work(self, ended: threading.Event) -> None:
        try:
            with self._start_worker() as worker:
                while self.recorder.stopped_by is None:
                    with self._lock:
                        job = next(self._pending, None)
                    if job is None:
                        break
                    began = time.monotonic()
                    self._play(worker, job)
                    self.seconds[job] = time.monotonic() - began
                    with self._lock:
                        self._bar.update()
                        if self._enough(job):
                            self._pending = iter(())
        except BaseException as error:
            self.recorder.stop(error)
        finally:
            ended.set()

    def _play(self, worker: Worker, job: Job) -> None:
        try:
            crash = worker(job, self.recorder)
        except RejectedError as error:
            if not self._store.has_work():
                raise
            crash = str(error)  # Other prompts are taken, so a content filter must not hold up the whole run.
        finally:
            write_transcript(self._store, job)
        if crash is not None or job in self._crashed_before:
            self._store.set_error(job, crash)


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Schedulers send it some seconds before they kill. A handler of the program's own still runs, afterwards."""
    before = signal.getsignal(signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread() or before in (signal.SIG_IGN, None):
        yield
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Some send it twice: to the process, and to its group.
        raise KeyboardInterrupt("SIGTERM")

    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        if signal.signal(signal.SIGTERM, before) == signal.SIG_IGN and callable(before):
            before(signal.SIGTERM, None)
