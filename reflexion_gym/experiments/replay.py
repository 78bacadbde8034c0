"""`replay`: plays a finished run again from its recorded replies."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from reflexion_gym.agents import AGENTS
from reflexion_gym.core import ban, prompts
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.protocols import Agent, Model
from reflexion_gym.core.terminal import show
from reflexion_gym.envs import ENTRY_POINTS
from reflexion_gym.evaluators import EVALUATORS
from reflexion_gym.experiments.analysis.results import Results, read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.learning.earlier import conversations
from reflexion_gym.experiments.learning.replaying import relearn
from reflexion_gym.experiments.options import Arms, EnvSource
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import schedules
from reflexion_gym.experiments.run.loading import ARMS, given_or_built_in
from reflexion_gym.experiments.run.parts import EnvDefaults, Sources, load_parts, name_of, named_arms
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.rehearsal import Rehearsal
from reflexion_gym.experiments.run.work import Work
from reflexion_gym.experiments.run.workers import progress_bar
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.learning import Learner


def replay(
    folder: str | os.PathLike[str],
    *,
    env: EnvSource | None = None,
    data: Any = None,
    agent: str | Callable[[Model], Agent] | None = None,
    evaluator: str | Callable[..., Any] | None = None,
    arms: Arms | None = None,
    learner: str | Learner | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Plays the run's finished tasks again with no model, and returns its summary.

    It raises if a trial comes out otherwise.
    A folder is only data, so each part that is your own must be given again, as an object or as `module:name`. The
    folder is not changed. For a run of `learn`, it returns the `learner`, the `playbook` and what was `spent`.

    Arguments:
        folder: The run folder.
        env: The env.
        data: Where the run's data is now, if it has moved.
        agent: The function that makes the agent.
        evaluator: The evaluator.
        arms: The arms whose methods are your own.
        learner: The learner.
        quiet: Prints no progress and no result.
    """
    with Store(Path(folder)) as store:
        results = read_results(store)
        settings, methods = results.settings, named_arms(arms) if arms else {}
        if not results.scores and not settings.learner:
            raise InputError(f"{folder} has no finished task to replay. Run its comparison again first.")
        plan = _plan(settings, env, data, agent, evaluator, methods)
        try:
            with closing(Rehearsal(plan, store, env_is_named=env is not None)) as rehearsal:
                if settings.learner:
                    outcome = relearn(plan, rehearsal, learner, env, data)
                    text = f"{outcome['playbook']}\n\nThe learner came to the same playbook."
                else:
                    _play(rehearsal, results, quiet)
                    outcome = summarise(results)
                    text = printout(store, results, outcome)
        except ban.Forbidden:
            raise InputError(
                "This run's env, evaluator or method has a model of its own or uses the network, so it cannot be "
                "replayed without the risk of paying. Have it call the model that the run gives it. If it is one of "
                "our envs that reads a wiki, allow that by naming the env with --env."
            ) from None
        text += f"\n{rehearsal.outcome()}"
    if not quiet:
        show(text)
    return outcome


def _plan(settings: Settings, env: Any, data: Any, agent: Any, evaluator: Any, methods: dict[str, Any]) -> Plan:
    if settings.env == name_of(conversations):
        env = conversations
    sources = Sources(
        given_or_built_in("env", env, settings.env, ENTRY_POINTS),
        settings.named_split,
        settings.data if data is None else data,
        settings.env_args,
        {
            arm: given_or_built_in("arms", methods.get(arm), each.method, ARMS, arm)
            for arm, each in settings.arms.items()
        },
        given_or_built_in("agent", agent, settings.agent, AGENTS),
        settings.agent_args,
        given_or_built_in("evaluator", evaluator, settings.evaluator, EVALUATORS),
        settings.evaluator_args,
    )
    texts = prompts.built_in() | settings.built_in_prompts | settings.prompts
    model_args = {name: value for name, value in settings.sampling.items() if not name.endswith("temperature")}
    return Plan(load_parts(sources, EnvDefaults()), replace(settings, built_in_prompts=texts), model_args)


def _play(rehearsal: Rehearsal, results: Results, quiet: bool) -> None:
    with progress_bar(len(results.played), quiet=quiet) as bar:
        for work in next(schedules.everything(results.settings)):
            if jobs := tuple(job for job in work.jobs if job in results.played):
                rehearsal.play(Work(jobs, is_whole=jobs == work.jobs))
                bar.update(len(jobs))
