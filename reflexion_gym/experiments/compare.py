"""`compare`: did learning from failure help, against fair controls?"""

import contextlib
import os
import statistics
from dataclasses import replace
from typing import Any

from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.protocols import Env
from reflexion_gym.core.terminal import show
from reflexion_gym.experiments.analysis.costs import bill
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise, write_summary
from reflexion_gym.experiments.learning.keeping import keep_lessons
from reflexion_gym.experiments.options import CompareOptions, taking
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import grading, loading, schedules
from reflexion_gym.experiments.run.advice import Advice
from reflexion_gym.experiments.run.calls.models import Models, load_models
from reflexion_gym.experiments.run.estimate import describe, estimate
from reflexion_gym.experiments.run.identity.same_run import Planned
from reflexion_gym.experiments.run.opening import Run, open_run
from reflexion_gym.experiments.run.parts import load_parts, named_arms, sources_of
from reflexion_gym.experiments.run.planning import make_plan
from reflexion_gym.experiments.run.tasks import deal
from reflexion_gym.experiments.run.workers import progress_bar
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.memory.lessons import Lessons
from reflexion_gym.methods.online import Online

_DEFAULT_ARMS = ("retry", "history", "reflexion")
_STREAM_ARMS = ("retry", "recent", "lessons")
_DEFAULT_STREAMS = 8


@taking(CompareOptions)
def compare(options: CompareOptions) -> dict[str, Any]:
    """Plays every arm on the same tasks, prints the result, and returns what `summary.json` holds.

    Calling it again with the same arguments goes on with the run. `env` is an env's id, an env, or a function that
    makes one. The options are those of `reflexion-gym compare`, and here a model or any other part may be an object.
    """
    planned, models, advice = plan_comparison(options)
    memory = None if options.learn is None else Lessons(options.learn)
    with open_run(planned, models, options) as run:
        run.plan = advice.recalled_for(run.store, run.plan)
        if options.dry_run:
            return _dry_run(run)
        try:
            _play(run, _schedule(run, options), graded=options.grader is not None)
        except BaseException:
            with contextlib.suppress(OSError, ReflexionGymError):  # On a full disk, the first error says more.
                _conclude(run.store, options.quiet)
            raise
        summary = _conclude(run.store, options.quiet)
        if memory:
            keep_lessons(run.store, run.plan, memory)
    if options.report:
        _report(run.store.folder, options.quiet)
    return summary


def plan_comparison(options: CompareOptions) -> tuple[Planned, Models, Advice]:
    """Checks all that can be checked before a folder is made."""
    models, advice = load_models(options), Advice(options)
    arms = {} if options.arms is None else named_arms(options.arms)
    is_online = options.reshuffle or any(isinstance(loading.method(each), Online) for each in arms.values())
    count = options.streams or (_DEFAULT_STREAMS if is_online else 0)
    defaults = _STREAM_ARMS if count else ("retry",) if advice.has_a_document else _DEFAULT_ARMS
    if count:
        _check_streams(options)
    streams: list[list[str]] = []

    def narrow(env: Env, task_ids: list[str]) -> list[str]:
        task_ids = advice.unseen(env, task_ids)
        streams.extend(deal(task_ids, count, options.seed, reshuffle=options.reshuffle) if count else ())
        dealt = {task_id for stream in streams for task_id in stream}
        return [each for each in task_ids if each in dealt] if count else task_ids

    is_one_try = options.trials is None and (count or (advice.has_a_document and not arms))
    planned = make_plan(
        load_parts(sources_of(options, advice.with_arms(arms or named_arms(defaults)))),
        models,
        options,
        narrow=narrow,
        seeds=list(range(options.seed, options.seed + (count or options.repeats))),
        streams=streams,
        reshuffle=options.reshuffle,
        playbook_tokens=options.playbook_tokens if count else None,
        default_arms=list(defaults),
        recall=advice.recall,
        playbooks=advice.playbooks,
        stop_when_decided=bool(options.stop_when_decided),
        equal_budget=bool(options.equal_budget),
        **{"trials": 1} if is_one_try else {},
    )
    if options.equal_budget:
        schedules.retry_arm(planned.plan.settings)
    return replace(planned, plan=replace(planned.plan, has_default_arms=not arms)), models, advice


def _check_streams(options: CompareOptions) -> None:
    given = {
        "--repeats": options.repeats > 1,
        "--stop-when-decided": options.stop_when_decided,
        "--equal-budget": options.equal_budget,
        "--dry-run": options.dry_run,
    }
    for flag in filter(given.get, given):
        raise InputError(f"Streams are played whole, and their number is fixed beforehand. Leave out {flag}.")


def _schedule(run: Run, options: CompareOptions) -> schedules.Schedule:
    if options.stop_when_decided:
        return schedules.until_decided(run.store)
    return schedules.equal_budget(run.store) if options.equal_budget else schedules.everything(run.plan.settings)


def _play(run: Run, schedule: schedules.Schedule, *, graded: bool = False) -> list[float]:
    """Returns how long each piece of work took."""
    with progress_bar(0, quiet=run.options.quiet) as bar:

        def tick() -> None:
            bar.set_postfix_str(f"{run.ledger.calls} model calls")

        with run.playing(lambda job: bar.update(), tick) as workers:
            for batch in schedule:
                bar.total = (bar.total or 0) + sum(len(work.jobs) for work in batch)
                workers.run(batch)
                if graded:  # The grades decide, so the schedule needs them for its next look.
                    grading.grade(run.plan, run.ledger)
        return workers.seconds


def _dry_run(run: Run) -> dict[str, Any]:
    """It gives no score, so the user may still change the run's size without having had a look."""
    was_empty = not run.store.has_work()
    seconds = _play(run, schedules.dry_run(run.plan.settings))
    results = read_results(run.store)
    each = statistics.fmean(seconds) if seconds and was_empty else None
    found = estimate(run.store, results, each, run.ledger.models.workers)
    errors = {task: trace.strip().splitlines()[-1] for task, trace in results.errors.items()}
    if not run.options.quiet:
        show("\n".join(describe(found, errors)))
    return {"estimate": found, "errors": errors, "spent": bill(results.paid, results.settings.prices)}


def _report(folder: os.PathLike[str], quiet: bool) -> None:
    from reflexion_gym.experiments.report.page import report  # Its plotting library is slow to import.

    path = report(folder)
    if not quiet:
        show(f"Report: {path.resolve()}")


def _conclude(store: Store, quiet: bool) -> dict[str, Any]:
    results = read_results(store)
    summary = summarise(results)
    write_summary(store.folder, summary)
    if not quiet and (results.scores or results.errors or results.paid):
        show(printout(store, results, summary))
    return summary
