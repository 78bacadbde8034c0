"""Plays jobs on worker threads, and stops without losing a call."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from tqdm import tqdm

from reflexion_gym.core.episode import Request
from reflexion_gym.core.errors import ContextOverflowError, ReflexionGymError, RejectedError
from reflexion_gym.experiments.run.budget import Budget
from reflexion_gym.experiments.run.job import Worker
from reflexion_gym.experiments.run.recording import Stopped
from reflexion_gym.experiments.store.records import Call, History, Job, Record, Usage
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.experiments.store.transcripts import write_transcript
from reflexion_gym.models import Completion, Model

StartWorker = Callable[[], AbstractContextManager[Worker]]


class Runner:
    """It is also the `Recorder` of its workers."""

    def __init__(self, store: Store, model: Model, reflector: Model, workers: int, budget: Budget | None) -> None:
        self._store, self.workers, self._budget = store, workers, budget
        self._model, self._reflector = model, reflector
        self._change = threading.Condition()
        self._reason: BaseException | None = None
        self._in_flight = self._calls = 0
        if budget:
            budget.charge(store.usage())

    def run(self, jobs: Sequence[Job], start_worker: StartWorker, *, quiet: bool) -> None:
        """Play `jobs`. If the run has to stop, calls in flight are stored before the reason is raised."""
        pending = iter(jobs)
        ended: list[threading.Event] = []
        with (
            self._store.reserving(self.workers),
            tqdm(total=len(jobs), unit="task", disable=quiet, smoothing=0) as self._bar,
        ):
            try:
                for _ in jobs[: self.workers]:
                    event = threading.Event()
                    threading.Thread(target=self._work, args=(start_worker, pending, event), daemon=True).start()
                    ended.append(event)
                self._wait(ended)
            except KeyboardInterrupt as interrupt:
                self._stop(interrupt)
                tqdm.write("Saving the calls in flight. Press Ctrl-C again to drop them.", file=sys.stderr)
                self._wait(ended)
        if self._reason is not None:
            raise self._reason

    def history(self, job: Job) -> History:
        return self._store.history(job, replies=True)

    def ask(self, job: Job, call: Call) -> Completion | None:
        self._admit()
        completion = None
        try:
            try:
                model = self._reflector if call.key.role == "reflector" else self._model
                completion = model.complete(call.messages, **call.sampling)
            except ContextOverflowError:
                completion = None
            try:
                self._store.add_call(job, call, completion)
            except ReflexionGymError as error:
                self._stop(error)  # At once: an agent that swallows it must not go on spending.
                raise
            return completion
        finally:
            with self._change:
                self._in_flight -= 1
                self._calls += completion is not None
                if self._budget and completion:
                    self._budget.charge([Usage(call.key.role, completion.input_tokens, completion.output_tokens)])
                self._change.notify_all()

    def save(self, job: Job, record: Record) -> None:
        self._store.add(job, record)
        if self._budget and (unknown := [each for each in record.all_usage if each.input_tokens is None]):
            with self._change:
                self._budget.charge(unknown)
                self._budget.check()

    def begin(self, arm: str, number: int, request: Request) -> None:
        if self._reason is not None:
            raise Stopped

    def _admit(self) -> None:
        with self._change:
            while self._reason is None:
                if self._budget:
                    try:
                        self._budget.check()
                    except ReflexionGymError as error:
                        self._stop(error)
                        break
                if self._in_flight < self.workers and (not self._budget or self._budget.has_room(self._in_flight)):
                    self._in_flight += 1
                    return
                self._change.wait()
        raise Stopped

    def _wait(self, ended: Sequence[threading.Event]) -> None:
        shown = 0
        for event in ended:
            while not event.wait(0.5):
                if shown != self._calls:
                    shown = self._calls
                    self._bar.set_postfix_str(f"{shown} model calls")

    def _stop(self, reason: BaseException) -> None:
        with self._change:
            self._reason = self._reason or reason
            self._change.notify_all()

    def _work(self, start_worker: StartWorker, pending: Iterator[Job], ended: threading.Event) -> None:
        try:
            with start_worker() as worker:
                while self._reason is None:
                    with self._change:
                        job = next(pending, None)
                    if job is None:
                        break
                    self._play(worker, job)
                    with self._change:
                        self._bar.update()
        except BaseException as error:
            self._stop(error)
        finally:
            ended.set()

    def _play(self, worker: Worker, job: Job) -> None:
        try:
            crash = worker(job, self)
        except RejectedError as error:
            if not self._store.has_work():
                raise
            crash = str(error)  # Other prompts are taken, so a content filter must not hold up the whole run.
        finally:
            write_transcript(self._store, job)
        self._store.set_error(job, crash)
