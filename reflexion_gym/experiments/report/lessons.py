"""A run's lessons, each with the attempts that read it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from reflexion_gym.experiments.store.records import Job, Trial
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store

LESSON = "Lesson"
_OTHER_NOTES = {"placebo": "Placebo note", "self-refine": "Review", "recent": "Record"}


def kind_of_note(settings: Settings, arm: str) -> str:
    """What the notes of that arm are. Not all are lessons."""
    declared = settings.arms[arm]
    return _OTHER_NOTES.get(declared.method, LESSON if declared.writes_lessons else "Note")


def written_for(settings: Settings, trial: Trial) -> str | None:
    """What was written on this very task. The notes with which an online arm begins a task come from its memory."""
    arm = settings.arms.get(trial.arm)
    return None if arm and arm.online and trial.number == 1 else trial.lesson


@dataclass
class ReadLesson:
    arm: str
    seed: int
    source: str
    """`reflection` on this very task, `memory` of other tasks, or `playbook`."""
    text: str
    task_id: str | None = None
    after_trial: int | None = None
    readers: list[dict[str, Any]] = field(default_factory=list)


def lessons_of(store: Store) -> Iterator[ReadLesson]:
    """Those that stay within a task come first, in the run's order. Then come those that were carried to tasks."""
    settings = store.settings()
    arms = [arm for arm in settings.arms if kind_of_note(settings, arm) == LESSON]
    carried: dict[tuple[str, int, str, str], ReadLesson] = {}
    for job in settings.jobs:
        journal = store.journal(job)
        for arm in arms:
            written: list[ReadLesson] = []
            for trial in journal.of(arm):
                if text := written_for(settings, trial):
                    written.append(ReadLesson(arm, job.seed, "reflection", text, job.task_id, trial.number - 1))
                own = {each.text: each for each in written}
                for text in _read_by(trial, own) if trial.finished else ():
                    source = "playbook" if text in settings.playbooks.get(arm, {}).get("text", "") else "memory"
                    key = arm, job.seed, source, text
                    lesson = own.get(text) or carried.setdefault(key, ReadLesson(*key))
                    lesson.readers.append(_reader(job, trial))
            yield from written
    yield from carried.values()


def _read_by(trial: Trial, own: Iterable[str]) -> Iterable[str]:
    if trial.request is None:  # Format 1 stored only what the agent saw.
        return [text for text in own if text in trial.observation]
    notes = trial.request.notes
    lines = notes.playbook.splitlines()
    is_a_list = all(line.startswith("- ") for line in lines)  # A Markdown file, or a sheet, is one lesson.
    advice = [line[2:] for line in lines] if is_a_list else [notes.playbook]
    return dict.fromkeys([*advice, *(notes.reflections if "reflections" in notes.inject else ())])


def _reader(job: Job, trial: Trial) -> dict[str, Any]:
    return {"task_id": job.task_id, "trial": trial.number, "solved": trial.solved}
