"""`compare`: did Reflexion help, against plain retries?"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from reflexion_gym.agents import Agent
from reflexion_gym.core.errors import InputError, ReflexionGymError, check_count
from reflexion_gym.core.prompts import PromptFolder
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.analysis.prices import Price, price_of
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise, write_summary
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import cluster, loading, transfer
from reflexion_gym.experiments.run.budget import Budget, BudgetSpentError
from reflexion_gym.experiments.run.defaults import DEFAULTS, Defaults
from reflexion_gym.experiments.run.folder import default_folder, open_run
from reflexion_gym.experiments.run.plan import Plan, make_plan
from reflexion_gym.experiments.run.runner import Hire, Runner
from reflexion_gym.experiments.run.settings import (
    arm_settings,
    model_name,
    name_of,
    sampling_settings,
    source_settings,
    to_store,
)
from reflexion_gym.experiments.run.trials import local_worker
from reflexion_gym.experiments.store.records import jobs_of
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.memory.database import Place, locate
from reflexion_gym.memory.lessons import Lessons
from reflexion_gym.models import LocalModel, Model, as_model

_HOSTED_WORKERS = 8
_MOST_LOCAL_SLOTS = 4


def compare(
    env: loading.EnvSource,
    *,
    split: str | None = None,
    data: Any = None,
    model: Model | str = "local",
    reflector_model: Model | str | None = None,
    agent: str | Callable[[Model], Agent] | None = None,
    arms: str | Iterable[str] = ("retry", "reflexion"),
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
    learn: Place | None = None,
    recall: Place | None = None,
    recall_args: Mapping[str, Any] | None = None,
    ray: str | None = None,
    allow_code_change: bool = False,
    out: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Play every arm on the same tasks, print the result, and return what `summary.json` holds.

    The arguments are those of `reflexion-gym compare`, described in docs/compare.md. `env`, `model`, `agent`
    and `evaluator` take objects as well as names. Calling it again with the same arguments resumes the run.
    """
    defaults = DEFAULTS.get(name_of(env), Defaults())
    trials = defaults.trials if trials is None else trials
    for name, count in {"trials": trials, "tasks": tasks, "workers": workers, "repeats": repeats}.items():
        check_count(name, 1 if count is None else count)
    check_count("seed", seed, least=0)
    slots = min(workers or 1, _MOST_LOCAL_SLOTS)
    actor = as_model(model, slots)
    critic = actor if reflector_model is None else as_model(reflector_model, slots)
    price = price_of(actor, price)
    reflector_price = price if critic is actor and reflector_price is None else price_of(critic, reflector_price)
    prices = {"actor": price, "reflector": reflector_price, "evaluator": price}
    limit = None if budget is None else Budget(budget, prices)
    given = {
        "env": name_of(env) if isinstance(env, str) else env,
        **source_settings(name_of(env), split, data, env_args or {}),
        "model": model_name(actor),
        "reflector_model": model_name(critic),
        "prices": prices,
        "sampling": sampling_settings(model_args or {}, temperature=temperature, retry_temperature=retry_temperature),
        "agent": defaults.agent if agent is None else agent,
        "agent_args": dict(agent_args or {}),
        "evaluator": defaults.evaluator if evaluator is None else evaluator,
        "evaluator_args": dict(evaluator_args or {}),
        "memory": defaults.memory,
        "prompts": prompts,
        "arms": arm_settings(arms, defaults, recall is not None),
        "trials": int(trials),
        "seed": int(seed),
        "seeds": list(range(seed, seed + repeats)),
    }
    if recall is None and recall_args:
        raise InputError("--recall-arg needs --recall.")
    if learn is not None and recall is not None and locate(learn) == locate(recall):
        raise InputError("--recall reads a memory that must not change. Give --learn another.")
    memory = None if recall is None else transfer.Recall(recall, recall_args or {})
    plan = make_plan(given)
    settings, hashes = to_store(given | ({"recall": memory.settings} if memory else {}), plan, actor, tasks)
    lessons = None if learn is None else Lessons(learn)
    workers = workers or (_HOSTED_WORKERS if isinstance(model, str) and not isinstance(actor, LocalModel) else 1)
    folder = Path(out or default_folder(settings))
    with open_run(folder, settings, hashes, allow_code_change) as store:
        if memory:
            plan = replace(plan, recalled=memory.lessons_by_task(store, plan))
        if not quiet and (held := store.count_trials()):
            say(f"resuming {folder}, which holds {held:,} trials.")
        try:
            runner = Runner(store, {"actor": actor, "reflector": critic, "evaluator": actor}, workers, limit)
            with _hiring(plan, hashes, ray, workers) as hire:
                runner.run(jobs_of(settings), hire, quiet=quiet)
        except BudgetSpentError as stop:
            if not quiet:
                say(str(stop))
        except BaseException:
            with contextlib.suppress(OSError, ReflexionGymError):  # On a full disk, the first error says more.
                _conclude(store, quiet)
            raise
        summary = _conclude(store, quiet)
        if lessons:
            transfer.learn(store, plan, lessons)
        return summary


@contextlib.contextmanager
def _hiring(plan: Plan, hashes: Mapping[str, str], ray: str | None, workers: int) -> Iterator[Hire]:
    if ray is None:
        yield partial(local_worker, plan)
    else:
        with cluster.connect(ray, plan, hashes, workers) as hosts:
            yield hosts.hire


def _conclude(store: Store, quiet: bool) -> dict[str, Any]:
    results = read_results(store)
    summary = summarise(results)
    write_summary(store.folder, summary)
    if not quiet and (results.scores or results.errors or results.paid):
        print(printout(store, results, summary))
    return summary
