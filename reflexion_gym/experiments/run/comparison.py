"""`compare`: did Reflexion help, against plain retries?"""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from reflexion_gym.core.errors import ReflexionGymError, check_count
from reflexion_gym.core.prompts import PromptFolder
from reflexion_gym.core.protocols import Agent, Model
from reflexion_gym.core.terminal import printable, say
from reflexion_gym.experiments.analysis.prices import Price, price_of
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise, write_summary
from reflexion_gym.experiments.report.live import LiveTrials
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import cluster, loading, transfer
from reflexion_gym.experiments.run.budget import Budget, BudgetSpentError
from reflexion_gym.experiments.run.job import local_worker
from reflexion_gym.experiments.run.parts import Arms, Sources, env_source, named_arms
from reflexion_gym.experiments.run.plan import Plan, make_plan
from reflexion_gym.experiments.run.recorder import Models, StoreRecorder
from reflexion_gym.experiments.run.resume import folder, identity
from reflexion_gym.experiments.run.runner import Runner, StartWorker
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
    for name, count in {"trials": trials, "tasks": tasks, "workers": workers, "repeats": repeats}.items():
        check_count(name, 1 if count is None else count)
    check_count("seed", seed, least=0)
    models = _models(
        {"actor": model, "reflector": reflector_model, "evaluator": evaluator_model},
        {"actor": price, "reflector": reflector_price, "evaluator": evaluator_price},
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
    )
    plan, models, hashes, place = folder.find(planned, sources, models, out)
    lessons = None if learn is None else Lessons(learn)
    hosted = isinstance(model, str) and not isinstance(models.actor, LocalModel)
    with folder.open_folder(place) as store:
        plan = folder.begin_or_resume(store, plan, hashes, allow_code_change=allow_code_change, quiet=quiet)
        if memory:
            plan = memory.recall_for(store, plan)
        show = LiveTrials() if show_trials else None
        recorder = StoreRecorder(store, models, workers or (_HOSTED_WORKERS if hosted else 1), limit, show)
        try:
            _run(plan, recorder, ray, quiet)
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
    own = {role: as_model(given[role], slots) for role in ("reflector", "evaluator") if given[role] is not None}
    prices = {}
    for role, price in given_prices.items():
        model = own.get(role, actor)
        prices[role] = price_of(model, given_prices["actor"] if price is None and model is actor else price)
    return Models(actor, own.get("reflector", actor), prices, own.get("evaluator"))


def _run(plan: Plan, recorder: StoreRecorder, ray: str | None, quiet: bool) -> None:
    store, models = recorder.store, recorder.models
    if not quiet and (held := store.count_trials()):
        say(f"resuming {store.folder}, which holds {held:,} trials of {plan.settings.model}.")
    try:
        with _workers(plan, store, ray, recorder.workers) as start_worker:
            Runner(recorder, start_worker).run(plan.settings.jobs, quiet=quiet)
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
