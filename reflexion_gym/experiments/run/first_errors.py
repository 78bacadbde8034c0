"""An agent that raises on every one of the first tasks is broken, and the run stops before it pays for more."""

import threading

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.failing import ERROR
from reflexion_gym.experiments.run.calls.ledger import StoreLedger
from reflexion_gym.experiments.store.records import Job, Record, Trial
from reflexion_gym.experiments.store.settings import Settings

_FIRST_TASKS, _FEWEST = 5, 3


class BrokenAgentError(InputError):
    """Its attempts are forgotten, as the cause may lie outside its code."""


class FirstErrors:
    """It goes by the planned order, since attempts that raise end sooner than others."""

    def __init__(self, ledger: StoreLedger, settings: Settings) -> None:
        order = [each[0] for each in settings.streams] or settings.task_ids
        self._ledger, self._waiting, self._lock = ledger, set(order[:_FIRST_TASKS]), threading.Lock()
        self._count, self._traceback = len(self._waiting), ""
        self._is_watching = self._count >= _FEWEST and not settings.stopped_for_errors
        self._is_watching &= ledger.store.trial_values("failure") <= {(ERROR,)}

    def saw(self, job: Job, record: Record) -> None:
        if isinstance(record, Trial):
            self._traceback = self._traceback or record.traceback
            if record.failure != ERROR:
                self._is_watching = False

    def ended(self, job: Job) -> None:
        with self._lock:
            self._waiting.discard(job.task_id)
            if self._is_watching and self._traceback and not self._waiting:
                self._is_watching = False
                self._ledger.stop(
                    BrokenAgentError(
                        f"The agent raised in every attempt at the first {self._count} tasks:\n\n{self._traceback}\n"
                        "Mend it and run again. If that is to be expected, run it as it is to count them as failed."
                    )
                )
