"""`learn --from`: the attempts that other runs have stored, and logged conversations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.records import Attempt
from reflexion_gym.envs import ENTRY_POINTS, TaskEnv
from reflexion_gym.experiments.learning.conversations import Conversations, read_conversations
from reflexion_gym.experiments.learning.training import TrainingTask, training_task
from reflexion_gym.experiments.options import EnvSource
from reflexion_gym.experiments.run.loading import given_or_built_in
from reflexion_gym.experiments.run.parts import EnvDefaults, Sources, load_parts
from reflexion_gym.experiments.run.tasks import task_hash
from reflexion_gym.experiments.store.records import Job, Trial
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store


@dataclass
class Earlier:
    tasks: dict[str, TrainingTask] = field(default_factory=dict)
    logs: list[Conversations] = field(default_factory=list)
    sources: list[Sources] = field(default_factory=list)

    @property
    def env_options(self) -> dict[str, Any]:
        """A run needs an env even if it plays nothing: that of the first stored run, or else one that stands in."""
        first = self.sources[0] if self.sources else Sources(conversations, None, None, {}, {})
        return {"env": first.env, "split": first.split, "data": first.data, "env_args": first.env_args}


def conversations() -> TaskEnv:
    return TaskEnv(["(logged conversations)"], lambda task, answer: False)


def read(places: Sequence[Path], env: EnvSource | None, data: Any) -> Earlier:
    """`env` is for runs on an env of the user's own, and `data` for data that has moved."""
    earlier = Earlier()
    for place in places:
        if place.is_file():
            earlier.logs.append(log := read_conversations(place))
            found = [
                (name, TrainingTask(_start(each.attempts[0]), each.fingerprints, each.attempts))
                for name, each in log.tasks.items()
            ]
        elif place.is_dir():
            with Store(place) as store:
                earlier.sources.append(_sources(store.settings(), env, data))
                found = list(_of_a_run(store, earlier.sources[-1]))
        else:
            raise InputError(f"There is no run or file of conversations at {place}. Check the path.")
        for task_id, task in found:
            if task_id in earlier.tasks and earlier.tasks[task_id].start.task != task.start.task:
                task_id = f"{task_id} of {place.name}"
            before = earlier.tasks[task_id].attempts if task_id in earlier.tasks else ()
            earlier.tasks[task_id] = replace(task, attempts=_telling((*before, *task.attempts)))
    if not earlier.tasks:
        raise InputError("Those runs hold no judged attempt to learn from. Finish them first.")
    return earlier


def _start(attempt: Attempt) -> Attempt:
    return Attempt(attempt.task, attempt.instructions)


def _sources(settings: Settings, env: EnvSource | None, data: Any) -> Sources:
    if isinstance(env, gym.Env):
        return Sources(env, None, None, {}, {})
    data, named = (
        settings.data if data is None else data,
        given_or_built_in("env", env, settings.env, ENTRY_POINTS, flag=""),
    )
    return Sources(named, settings.named_split if data is None else None, data, settings.env_args, {})


def _of_a_run(store: Store, sources: Sources) -> Iterator[tuple[str, TrainingTask]]:
    settings, hashes = store.settings(), store.task_hashes()
    with load_parts(sources, EnvDefaults()).make_env() as made:
        for task_id in settings.task_ids:
            if trials := _judged_trials(store, settings, task_id):
                if task_hash(made, task_id) != hashes[task_id]:
                    raise InputError(
                        f"Task {task_id} has changed since {store.folder} played it. Give the original data."
                    )
                task = training_task(made, Job(task_id, settings.seed))
                yield task_id, replace(task, attempts=tuple(each.as_attempt(task.start) for each in trials))


def _judged_trials(store: Store, settings: Settings, task_id: str) -> list[Trial]:
    journals = (store.journal(Job(task_id, seed)) for seed in settings.seeds)
    arms = [name for name, arm in settings.arms.items() if arm.judged]
    return [trial for journal in journals for arm in arms for trial in journal.of(arm) if trial.finished]


def _telling(attempts: Iterable[Attempt]) -> tuple[Attempt, ...]:
    """Each different failure, and then one success."""
    distinct = {(each.passed, each.steps): each for each in attempts}.values()
    return (*(each for each in distinct if not each.passed), *[each for each in distinct if each.passed][:1])
