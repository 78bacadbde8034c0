"""`--equal-budget`: plain retries go on until they have spent what the dearest arm did."""

import heapq
from collections.abc import Callable, Iterable
from functools import partial

from reflexion_gym.core.errors import InputError
from reflexion_gym.experiments.analysis.costs import arm_cost, cost_unit
from reflexion_gym.experiments.analysis.prices import dollars, tokens
from reflexion_gym.experiments.analysis.results import Results, read_results
from reflexion_gym.experiments.run.runner import Runner
from reflexion_gym.experiments.store.records import Job, Usage
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store


def retry_arm(settings: Settings) -> str:
    if (arm := settings.arm_that_plays("retry")) and settings.arms[arm].method == "retry":
        return arm
    raise InputError("--equal-budget gives more trials to the arm retry. Add that to --arms, under its own name.")


def spend_the_rest(runner: Runner, store: Store) -> None:
    """Each pass gives out trials as if all will fail. Some succeed, and leave something for the next pass."""
    while extra := _next_pass(store, results := read_results(store)):
        runner.recorder.extra_trials = {job: {retry_arm(results.settings): extra[job]} for job in extra}
        runner.run(list(extra))


def _next_pass(store: Store, results: Results) -> dict[Job, int]:
    """By job, how many extra trials it is to have had in all."""
    if not results.scores:
        return {}
    settings, retry = results.settings, retry_arm(results.settings)
    arms = {arm: {"cost": arm_cost(results, arm)} for arm in settings.arms}
    if (unit := cost_unit(arms)) is None:
        raise InputError(
            "What some arm spent is unknown, so no budget can equal it. Have every part call the model that it is "
            "given, or leave out --equal-budget. What was played is kept."
        )
    cost: Callable[[Iterable[Usage]], float] = tokens if unit == "tokens" else partial(dollars, prices=settings.prices)
    left = max(arm["cost"][unit] for arm in arms.values()) - arms[retry]["cost"][unit]
    waiting = []
    for place, job in enumerate(settings.jobs):
        if (
            job.task_id in results.scores
            and not results.scores[job.task_id][job.seed - settings.seed][retry][-1].passed
        ):
            result = store.history(job).results[retry]
            if price := cost(result.rounds[-1].usage):
                waiting.append((result.extra_trials, place, price, job))
    heapq.heapify(waiting)  # Those that have had the fewest come first.
    extra = {}
    while waiting and left > 0:
        had, place, price, job = waiting[0]
        extra[job], left = had + 1, left - price
        heapq.heapreplace(waiting, (had + 1, place, price, job))
    return extra
