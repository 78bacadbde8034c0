"""Lessons that pass from one run to another: `--learn` writes them, and the arm `recall` reads them."""

from collections.abc import Mapping
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.records import Attempt
from reflexion_gym.experiments.analysis.results import arm_trials
from reflexion_gym.experiments.run.plan import Plan, reset_arguments
from reflexion_gym.experiments.store.records import Job, digest, jobs_of
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.memory.database import Place
from reflexion_gym.memory.lessons import Lessons
from reflexion_gym.memory.similarity import SimilarityMemory
from reflexion_gym.memory.vectors import LessonSearch

_ARGUMENTS = ("embedder", "count", "max_tokens", "min_similarity", "own")


def _task(env: Any, job: Job) -> Attempt:
    observation, info = env.reset(**reset_arguments(env, job))
    return Attempt(observation, info=info)


def learn(store: Store, plan: Plan, lessons: Lessons) -> None:
    """Adds each reflection of the run, with the verdict on the trial that read it first."""
    settings = store.settings()
    with plan.make_env() as env:
        for job in jobs_of(settings):
            for arm, trials in arm_trials(store, settings, job).items():
                for trial in trials:
                    if trial.lesson:
                        passed = trial.verdict.passed if plan.arms[arm].evaluated else None
                        lessons.add(_task(env, job), trial.lesson, passed)


class Recall:
    """A frozen memory. Each task asks it once, and the run stores the answer, so workers and replays need no memory."""

    def __init__(self, place: Place, arguments: Mapping[str, Any]) -> None:
        for name in arguments.keys() - _ARGUMENTS:
            raise unknown("recall argument", name, _ARGUMENTS)
        lessons = Lessons(place, create=False)
        if not (held := lessons.all()):
            raise InputError(f"{lessons} holds no lessons. Fill it first, with --learn.")
        self._memory = SimilarityMemory(place, **arguments, frozen=True)
        embedder = LessonSearch(lessons, arguments.get("embedder")).embedder
        self.settings = {**arguments, "embedder": embedder, "lessons": len(held), "content": digest(held)}

    def lessons_by_task(self, store: Store, plan: Plan) -> dict[str, list[str]]:
        settings = store.settings()
        played = store.task_hashes(played=True) if store.has_arm("recall") else {}
        recalled = {task: lessons for task, lessons in settings.get("recalled", {}).items() if task in played}
        with plan.make_env() as env:
            for task_id in settings["task_ids"]:
                if task_id not in recalled:
                    recalled[task_id] = list(self._memory.recall(_task(env, Job(task_id, settings["seed"]))))
        if not any(recalled.values()):
            raise InputError(
                "No task would recall a lesson: the memory has only their own, or none that is similar or short "
                "enough. Learn on other tasks, or change --recall-arg min_similarity or max_tokens."
            )
        store.configure({"recalled": recalled}, {})
        return recalled
