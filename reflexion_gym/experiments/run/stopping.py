"""`--stop-when-decided`."""

from reflexion_gym.experiments.analysis.comparisons import compared, is_decided
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.run.runner import Runner
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.store import Store

_GROWTH = 1.05
"""A look reads all results, so a long run looks less often. The test remembers its peak, so that misses nothing."""


def play_until_decided(runner: Runner, store: Store) -> None:
    settings = store.settings()
    jobs, ended = settings.jobs, set[Job]()
    in_order, next_look = 0, 1.0

    def enough(job: Job) -> bool:
        nonlocal in_order, next_look
        ended.add(job)
        while in_order < len(jobs) and jobs[in_order] in ended:
            in_order += 1
        if (tasks := in_order // len(settings.seeds)) < next_look:
            return False
        next_look = tasks * _GROWTH
        return _is_decided(store, tasks)

    if not _is_decided(store, None):
        runner.run(jobs, enough)


def _is_decided(store: Store, tasks: int | None) -> bool:
    results = read_results(store, tasks)
    return is_decided(results, compared(results)["comparisons"])
