"""How each arm stood on each task after each trial: the rows behind every figure of a summary."""

from collections.abc import Iterator, Mapping
from typing import Any

from reflexion_gym.experiments.analysis.costs import bill
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.scale import scale_of
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store


def places_in_streams(settings: Settings) -> dict[Job, dict[str, int]]:
    """For each job, in their order: its `stream` and its `position`, both from 1. Without streams it has neither."""
    places: dict[Job, dict[str, int]] = {job: {} for job in settings.jobs}
    for number, stream in enumerate(settings.streams):
        for position, task_id in enumerate(stream, 1):
            places[Job(task_id, settings.seeds[number])] = {"stream": number + 1, "position": position}
    return places


def outcomes(store: Store) -> Iterator[dict[str, Any]]:
    results = read_results(store)
    settings, scale, places = results.settings, scale_of(results), places_in_streams(results.settings)
    about = {job: _about(store, job) for job in results.played}
    names = sorted({name for each in about.values() for name in each})
    for job, arms in results.played.items():
        for arm, rounds in arms.items():
            for trial in range(1, settings.trials + 1):
                score, played = rounds[:trial][-1], trial <= len(rounds)
                cost = bill(score.usage if played else (), settings.prices)
                yield {
                    **job._asdict(),
                    **places[job],
                    "arm": arm,
                    "trial": trial,
                    "played": played,
                    "solved": score.solved,
                    "passed": score.passed,
                    **({"right_in_meaning": score.right_in_meaning} if settings.grader else {}),
                    "failure": score.failure,
                    "score": scale.of(score),
                    **{name: cost[name] for name in ("tokens", "dollars")},
                    **{f"about_{name}": about[job].get(name) for name in names},
                }


def _about(store: Store, job: Job) -> Mapping[str, object]:
    return next((trial.about for trial in store.trials(job)), {})
