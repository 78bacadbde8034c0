"""`compare`: did Reflexion help, against plain retries?"""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from reflexion_gym.core.errors import InputError, ReflexionGymError, check_count
from reflexion_gym.core.prompts import PromptFolder
from reflexion_gym.core.protocols import Agent, Model
from reflexion_gym.core.terminal import printable, say
from reflexion_gym.experiments.analysis.prices import Price, price_of
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise, write_summary
from reflexion_gym.experiments.report.live import LiveTrials
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import cluster, grading, loading, transfer
from reflexion_gym.experiments.run.budget import Budget, BudgetSpentError
from reflexion_gym.experiments.run.dry_run import describe, estimate, play_a_few
from reflexion_gym.experiments.run.equal_budget import retry_arm, spend_the_rest
from reflexion_gym.experiments.run.job import local_worker
from reflexion_gym.experiments.run.parts import Arms, Sources, env_source, named_arms
from reflexion_gym.experiments.run.plan import Plan, make_plan
from reflexion_gym.experiments.run.recorder import Models, StoreRecorder
from reflexion_gym.experiments.run.resume import folder, identity
from reflexion_gym.experiments.run.runner import Runner, StartWorker
from reflexion_gym.experiments.run.stopping import play_until_decided
from reflexion_gym.experiments.run.timeout import TimedWorker
from reflexion_gym.experiments.store.records import GRADER
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.memory.database import Place
from reflexion_gym.memory.lessons import Lessons
from reflexion_gym.models import LocalModel, as_model

_HOSTED_WORKERS = 8
_MOST_LOCAL_SLOTS = 4


def compare(
    env: loading.EnvSource,
    *,
    split: str | None = None,
    data: Any = None,
    model: Model | str = "local",
    reflector_model: Model | str | None = None,
    evaluator_model: Model | str | None = None,
    agent: str | Callable[[Model], Agent] | None = None,
    arms: Arms = ("retry", "reflexion"),
    trials: int | None = None,
    tasks: int | None = None,
    seed: int = 0,
    repeats: int = 1,
    evaluator: str | Callable[..., Any] | None = None,
    temperature: float = 0.0,
    retry_temperature: float = 0.7,
    env_args: Mapping[str, Any] | None = None,
    model_args: Mapping[str, Any] | None = None,
    agent_args: Mapping[str, Any] | None = None,
    evaluator_args: Mapping[str, Any] | None = None,
    prompts: PromptFolder = None,
    workers: int | None = None,
    budget: str | None = None,
    price: str | Price | None = None,
    reflector_price: str | Price | None = None,
    evaluator_price: str | Price | None = None,
    grader: Model | str | None = None,
    grader_price: str | Price | None = None,
    max_steps: int | None = None,
    task_timeout: float | None = None,
    stop_when_decided: bool = False,
    equal_budget: bool = False,
    dry_run: bool = False,
    learn: Place | None = None,
    recall: Place | None = None,
    recall_args: Mapping[str, Any] | None = None,
    ray: str | None = None,
    allow_code_change: bool = False,
    out: str | os.PathLike[str] | None = None,
    show_trials: bool = False,
    report: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Play every arm on the same tasks, print the result, and return what `summary.json` holds.

    The arguments are those of `reflexion-gym compare`, described in docs/compare.md. `env`, `model`, `agent`,
    `evaluator` and `arms` take objects as well as names. Calling it again with the same arguments resumes the run.
    """
    counts = {"trials": trials, "tasks": tasks, "workers": workers, "repeats": repeats, "max_steps": max_steps}
    for name, count in counts.items():
        check_count(name, 1 if count is None else count)
    check_count("seed", seed, least=0)
    if task_timeout is not None and not (isinstance(task_timeout, int | float) and 0 < task_timeout < 1e9):
        raise InputError(f"task_timeout must be a positive number of seconds, not {task_timeout!r}.")
    if stop_when_decided and equal_budget:
        raise InputError(
            "--equal-budget adds its retries at the end, so nothing is decided before then. Leave out one of "
            "--equal-budget and --stop-when-decided."
        )
    models = _models(
        {"actor": model, "reflector": reflector_model, "evaluator": evaluator_model, GRADER: grader},
        {"actor": price, "reflector": reflector_price, "evaluator": evaluator_price, GRADER: grader_price},
        min(workers or 1, _MOST_LOCAL_SLOTS),
    )
    limit = None if budget is None else Budget(budget, models.prices)
    sources = Sources(
        **env_source(env, split, data, env_args or {}),
        arms=transfer.with_recall_arm(named_arms(arms), recall),
        agent=agent,
        agent_args=agent_args or {},
        evaluator=evaluator,
        evaluator_args=evaluator_args or {},
        prompts=prompts,
    )
    memory = transfer.open_recall(recall, recall_args or {}, learn)
    planned = partial(
        make_plan,
        model_args=model_args or {},
        temperatures={"temperature": temperature, "retry_temperature": retry_temperature},
        trials=trials,
        tasks=tasks,
        seeds=range(seed, seed + repeats),
        recall=memory.settings if memory else None,
        max_steps=max_steps,
        stop_when_decided=bool(stop_when_decided),
        equal_budget=bool(equal_budget),
    )
    plan, models, hashes, place = folder.find(planned, sources, models, out)
    if equal_budget:
        retry_arm(plan.settings)
    lessons = None if learn is None else Lessons(learn)
    hosted = isinstance(model, str) and not isinstance(models.actor, LocalModel)
    with folder.open_folder(place) as store:
        plan = folder.begin_or_resume(store, plan, hashes, allow_code_change=allow_code_change, quiet=quiet)
        if memory:
            plan = memory.recall_for(store, plan)
        show = LiveTrials() if show_trials else None
        recorder = StoreRecorder(store, models, workers or (_HOSTED_WORKERS if hosted else 1), limit, show)
        running = partial(_running, plan, recorder, ray, task_timeout, quiet)
        if dry_run:
            return _dry_run(running, recorder, quiet)
        try:
            with running() as runner:
                if stop_when_decided:
                    play_until_decided(runner, store)
                else:
                    runner.run(plan.settings.jobs)
                if equal_budget:
                    spend_the_rest(runner, store)
                if models.grader:
                    grading.grade(plan, recorder, quiet=quiet)
        except BaseException:
            with contextlib.suppress(OSError, ReflexionGymError):  # On a full disk, the first error says more.
                _conclude(store, quiet)
            raise
        summary = _conclude(store, quiet)
        if lessons:
            transfer.learn(store, plan, lessons)
    if report:
        _report(place, quiet)
    return summary


def _models(given: Mapping[str, Any], given_prices: Mapping[str, str | Price | None], slots: int) -> Models:
    """Both are by role. A role with no model of its own has the actor's, and by default its price."""
    actor = as_model(given["actor"], slots)
    own = {role: as_model(given[role], slots) for role in given.keys() - {"actor"} if given[role] is not None}
    prices = {}
    for role, price in given_prices.items():
        if role == GRADER and role not in own:
            continue
        model = own.get(role, actor)
        prices[role] = price_of(model, given_prices["actor"] if price is None and model is actor else price)
    return Models(actor, own.get("reflector", actor), prices, own.get("evaluator"), own.get(GRADER))


@contextlib.contextmanager
def _running(
    plan: Plan, recorder: StoreRecorder, ray: str | None, seconds: float | None, quiet: bool
) -> Iterator[Runner]:
    """A spent budget ends the block, and is no error."""
    store, models = recorder.store, recorder.models
    if not quiet and (held := store.count_trials()):
        say(f"resuming {store.folder}, which holds {held:,} trials of {plan.settings.model}.")
    try:
        with _workers(plan, store, ray, recorder.workers) as start_worker:
            if seconds is not None:
                start_worker = partial(TimedWorker, start_worker, seconds, recorder.forget_calls)
            yield Runner(recorder, start_worker, quiet=quiet)
    except BudgetSpentError as stop:
        if not quiet:
            say(str(stop))
    finally:
        after = identity.settings_of_parts(plan.parts, models)
        with contextlib.suppress(ReflexionGymError):  # On a full disk, the first error says more.
            store.configure(
                replace(plan.settings, part_settings=identity.without_state(plan.settings.part_settings, after))
            )


@contextlib.contextmanager
def _workers(plan: Plan, store: Store, ray: str | None, count: int) -> Iterator[StartWorker]:
    if ray is None:
        yield partial(local_worker, plan)
    else:
        with cluster.connect(ray, plan, store.task_hashes(), count) as hosts:
            yield hosts.start_worker


def _dry_run(
    running: Callable[[], contextlib.AbstractContextManager[Runner]], recorder: StoreRecorder, quiet: bool
) -> dict[str, Any]:
    """It writes and prints no score, so the user may still change the run's size without having had a look."""
    seconds = None
    with running() as runner:
        seconds = play_a_few(runner, recorder.store)
    results = read_results(recorder.store)
    summary = summarise(results) | {"estimate": estimate(recorder.store, results, seconds, recorder.workers)}
    if not quiet:
        print(printable("\n".join(describe(summary["estimate"], summary["errors"]))))
    return summary


def _report(place: os.PathLike[str], quiet: bool) -> None:
    from reflexion_gym.experiments.report.page import report  # Its plotting library is slow to import.

    path = report(place)
    if not quiet:
        print(printable(f"Report: {path.resolve()}"))


def _conclude(store: Store, quiet: bool) -> dict[str, Any]:
    results = read_results(store)
    summary = summarise(results)
    write_summary(store.folder, summary)
    if not quiet and (results.scores or results.errors or results.paid):
        print(printout(store, results, summary))
    return summary
