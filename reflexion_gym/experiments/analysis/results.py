"""A run's results, read from its store."""

from collections.abc import Iterator
from dataclasses import dataclass

from reflexion_gym.core.errors import InputError
from reflexion_gym.experiments.run.defaults import Arm
from reflexion_gym.experiments.store.records import Job, Settings, Trial, Usage
from reflexion_gym.experiments.store.store import Store


@dataclass(frozen=True, slots=True)
class Score:
    """A trial without its text."""

    failure: str
    passed: bool
    usage: tuple[Usage, ...]
    refused: tuple[str, ...]

    @property
    def solved(self) -> bool:
        return not self.failure


@dataclass(frozen=True)
class Results:
    settings: Settings
    scores: dict[str, list[dict[str, list[Score]]]]
    """By task, seed, arm and trial. Only tasks that are finished in every arm under every seed."""
    errors: dict[str, str]
    """The traceback of each task that crashed."""
    unfinished: list[str]
    paid: list[Usage]
    """Every call of the run once, scored or not."""

    def runs(self, arm: str) -> Iterator[list[Score]]:
        """An arm's trials on each task under each seed."""
        return (arms[arm] for seeds in self.scores.values() for arms in seeds)


def arm_trials(store: Store, settings: Settings, job: Job) -> dict[str, list[Trial]]:
    """The trials of `job` that the settings ask for, by arm. Trial 1 is in each."""
    history = store.history(job)
    return {name: history.of(name, arm["recalls"])[: settings["trials"]] for name, arm in settings["arms"].items()}


def _is_finished(settings: Settings, arm: str, scores: list[Score]) -> bool:
    return bool(scores) and Arm(**settings["arms"][arm]).is_done(scores[-1].passed, settings["trials"] - len(scores))


def read_results(store: Store) -> Results:
    settings = store.settings()
    if not settings:
        raise InputError(f"The run in {store.folder} was stopped before it began. Run its comparison again.")
    crashes = store.errors()
    results = Results(settings, {}, {}, [], store.usage())
    for task_id in settings["task_ids"]:
        jobs = [Job(task_id, seed) for seed in settings["seeds"]]
        seeds = [
            {
                arm: [Score(t.failure, t.verdict.passed, t.usage, t.refused) for t in trials]
                for arm, trials in arm_trials(store, settings, job).items()
            }
            for job in jobs
        ]
        if all(_is_finished(settings, arm, scores) for arms in seeds for arm, scores in arms.items()):
            results.scores[task_id] = seeds
        elif crash := next((crashes[job] for job in jobs if job in crashes), None):
            results.errors[task_id] = crash
        else:
            results.unfinished.append(task_id)
    # The calls of a part with a model of its own are not in the store.
    used = (each for arm in settings["arms"] for run in results.runs(arm) for score in run for each in score.usage)
    unseen = {each for each in used if each.input_tokens is None}
    results.paid.extend(unseen - set(results.paid))
    return results
