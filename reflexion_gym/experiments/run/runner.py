"""Plays jobs on worker threads, and stops without losing a call."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from tqdm import tqdm

from reflexion_gym.core.errors import RejectedError
from reflexion_gym.experiments.run.job import Worker
from reflexion_gym.experiments.run.recorder import StoreRecorder
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.transcripts import write_transcript

StartWorker = Callable[[], AbstractContextManager[Worker]]


class Runner:
    def __init__(self, recorder: StoreRecorder, start_worker: StartWorker) -> None:
        self._recorder, self._store, self._start_worker = recorder, recorder.store, start_worker
        self._lock = threading.Lock()

    def run(self, jobs: Sequence[Job], *, quiet: bool) -> None:
        """Play `jobs`. If the run has to stop, calls in flight are stored before the reason is raised."""
        pending = iter(jobs)
        ended: list[threading.Event] = []
        with (
            self._store.reserving(self._recorder.workers),
            tqdm(total=len(jobs), unit="task", disable=quiet, smoothing=0) as self._bar,
        ):
            try:
                for _ in jobs[: self._recorder.workers]:
                    event = threading.Event()
                    threading.Thread(target=self._work, args=(pending, event), daemon=True).start()
                    ended.append(event)
                self._wait(ended)
            except KeyboardInterrupt as interrupt:
                self._recorder.stop(interrupt)
                tqdm.write("Saving the calls in flight. Press Ctrl-C again to drop them.", file=sys.stderr)
                self._wait(ended)
        if self._recorder.stopped_by is not None:
            raise self._recorder.stopped_by

    def _wait(self, ended: Sequence[threading.Event]) -> None:
        shown = 0
        for event in ended:
            while not event.wait(0.5):
                if shown != self._recorder.calls:
                    shown = self._recorder.calls
                    self._bar.set_postfix_str(f"{shown} model calls")

    def _work(self, pending: Iterator[Job], ended: threading.Event) -> None:
        try:
            with self._start_worker() as worker:
                while self._recorder.stopped_by is None:
                    with self._lock:
                        job = next(pending, None)
                    if job is None:
                        break
                    self._play(worker, job)
                    with self._lock:
                        self._bar.update()
        except BaseException as error:
            self._recorder.stop(error)
        finally:
            ended.set()

    def _play(self, worker: Worker, job: Job) -> None:
        try:
            crash = worker(job, self._recorder)
        except RejectedError as error:
            if not self._store.has_work():
                raise
            crash = str(error)  # Other prompts are taken, so a content filter must not hold up the whole run.
        finally:
            write_transcript(self._store, job)
        self._store.set_error(job, crash)
