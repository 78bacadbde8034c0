"""Shows each trial as it ends."""

import textwrap
import threading

from tqdm import tqdm

from reflexion_gym.core.records import Attempt
from reflexion_gym.core.terminal import show
from reflexion_gym.core.text import without_middle
from reflexion_gym.experiments.report.lessons import LESSON, kind_of_note
from reflexion_gym.experiments.store.records import FIRST, Job, Record, Trial
from reflexion_gym.experiments.store.settings import Settings

_LONGEST = 400


class LiveTrials:
    """Prints above the progress bar. A task is named again whenever another worker's has come between."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._job: Job | None = None

    def __call__(self, job: Job, record: Record) -> None:
        if not isinstance(record, Trial) or not record.finished:
            return
        with self._lock:
            lines = [] if job == self._job else ["", f"Task {job.task_id}"]
            self._job = job
            with tqdm.external_write_mode():
                show("\n".join([*lines, *_lines(self._settings, record)]))


def _lines(settings: Settings, trial: Trial) -> list[str]:
    answer = Attempt("", steps=trial.steps, submitted=trial.submitted).answer
    is_lesson = trial.arm != FIRST and kind_of_note(settings, trial.arm) == LESSON
    fields = {
        "task": trial.observation if trial.arm == FIRST else "",
        "lesson" if is_lesson else "note": trial.lesson,
        "answer": answer,
        "feedback": "" if trial.verdict.passed else trial.verdict.feedback,
    }
    arm = "" if trial.arm == FIRST else f", {trial.arm}"
    return [
        f"  Trial {trial.number}{arm}: {'solved' if trial.solved else 'failed'}",
        *(_field(name, text) for name, text in fields.items() if text),
    ]


def _field(name: str, text: str) -> str:
    text = without_middle(text, _LONGEST, " [...] ")
    return f"    {name + ':':10}{textwrap.indent(text.strip(), ' ' * 14).lstrip()}"
