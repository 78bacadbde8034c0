"""Lessons that pass from one run to another: `--learn` writes them, and the arm `recall` reads them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.tasks import reset_to
from reflexion_gym.experiments.store.records import Job, digest
from reflexion_gym.experiments.store.settings import storable
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.memory.database import Place, locate
from reflexion_gym.memory.lessons import Lessons
from reflexion_gym.memory.similarity import SimilarityMemory
from reflexion_gym.memory.vectors import LessonSearch
from reflexion_gym.methods import Method

_ARGUMENTS = ("embedder", "count", "max_tokens", "min_similarity", "own")


def learn(store: Store, plan: Plan, lessons: Lessons) -> None:
    """Adds each lesson of the run, with the verdict on the trial that read it first."""
    arms = {name: arm for name, arm in plan.settings.arms.items() if arm.method != "placebo"}
    with plan.parts.make_env() as env:
        for job in plan.settings.jobs:
            history = store.history(job)
            for name, arm in arms.items():
                for trial in history.of(name):
                    if trial.lesson:
                        passed = trial.verdict.passed if arm.judged and trial.finished else None
                        lessons.add(reset_to(env, job), trial.lesson, passed)


def with_recall_arm(arms: Mapping[str, str | Method], recall: Place | None) -> Mapping[str, str | Method]:
    if "recall" not in arms.values():
        return arms if recall is None else {**arms, "recall": "recall"}
    if recall is None:
        raise InputError("The arm recall needs a memory. Fill one with --learn DB, and give it as --recall DB.")
    return arms


def open_recall(recall: Place | None, arguments: Mapping[str, Any], learn: Place | None) -> "FrozenMemory | None":
    if recall is None:
        if arguments:
            raise InputError("--recall-arg needs --recall.")
        return None
    if learn is not None and locate(learn) == locate(recall):
        raise InputError("--recall reads a memory that must not change. Give --learn another.")
    return FrozenMemory(recall, arguments)


class FrozenMemory:
    """Each task asks it once, and the run stores the answer, so workers and replays need no memory."""

    def __init__(self, place: Place, arguments: Mapping[str, Any]) -> None:
        for name in arguments.keys() - _ARGUMENTS:
            raise unknown("recall argument", name, _ARGUMENTS)
        lessons = Lessons(place, create=False)
        if not (held := lessons.all()):
            raise InputError(f"{lessons} holds no lessons. Fill it first, with --learn.")
        self._memory = SimilarityMemory(place, **arguments, frozen=True)
        embedder = LessonSearch(lessons, arguments.get("embedder")).embedder
        self.settings = storable({**arguments, "embedder": embedder, "lessons": len(held), "content": digest(held)})

    def recall_for(self, store: Store, plan: Plan) -> Plan:
        """The plan, with the lessons for each of its tasks."""
        settings, played = plan.settings, store.task_hashes(played=True)
        recalled = {task: lessons for task, lessons in settings.recalled.items() if task in played}
        with plan.parts.make_env() as env:
            for task_id in settings.task_ids:
                if task_id not in recalled:
                    recalled[task_id] = list(self._memory.recall(reset_to(env, Job(task_id, settings.seed))))
        if not any(recalled.values()):
            raise InputError(
                "No task would recall a lesson: the memory has only their own, or none that is similar or short "
                "enough. Learn on other tasks, or change --recall-arg min_similarity or max_tokens."
            )
        store.configure(settings := replace(settings, recalled=recalled))
        return replace(plan, settings=settings)
