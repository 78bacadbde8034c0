"""`replay`: plays a finished run again from its recorded replies."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from reflexion_gym.agents import Agent
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.prompts import built_in
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.run.plan import Plan, make_plan, task_hash
from reflexion_gym.experiments.run.trials import play_job
from reflexion_gym.experiments.store.records import Call, History, Job, Trial, Usage
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.models import Completion, Model

_COMPARED = ("failure", "success", "reward", "usage")


def replay(
    folder: str | os.PathLike[str],
    *,
    env: loading.EnvSource | None = None,
    data: Any = None,
    agent: str | Callable[[Model], Agent] | None = None,
    evaluator: str | Callable[..., Any] | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Play the run's finished tasks again with no model, and return its summary. Raises if a trial comes out otherwise.

    The arguments are for parts that were given as objects, and for data that has moved. The folder is not changed.
    """
    with Store(Path(folder)) as store, tempfile.TemporaryDirectory() as prompts:
        results = read_results(store)
        settings = results.settings
        if not results.scores:
            raise InputError(f"{folder} has no finished task to replay. Run its comparison again first.")
        for name, text in (settings["built_in_prompts"] | settings["prompts"]).items():
            if name in built_in():
                Path(prompts, name).write_text(text, "utf-8")
        parts = {"env": env, "data": data, "agent": agent, "evaluator": evaluator, "prompts": prompts}
        try:
            plan = make_plan(settings | {name: part for name, part in parts.items() if part is not None})
        except InputError as error:
            raise InputError(f"{error} A part that was an object must be passed to reflexion_gym.replay().") from error
        hashes = store.task_hashes()
        with plan.make_env() as game:
            for task_id in tqdm(results.scores, unit="task", disable=quiet):
                if task_hash(game, task_id) != hashes[task_id]:
                    raise InputError(f"Task {task_id} has changed since the run. Give the original with --data.")
                for seed in settings["seeds"]:
                    _replay(plan, game, Job(task_id, seed), store)
        summary = summarise(results)
        if not quiet:
            print(f"{printout(store, results, summary)}\nEvery trial came out as recorded, with no model call.")
    return summary


@dataclass
class _Recording:
    """A ledger that has replies but no trials, and that checks each trial against the record."""

    recorded: History

    def history(self, job: Job) -> History:
        return History(replies=self.recorded.replies)

    def ask(self, job: Job, call: Call) -> Completion | None:
        raise _differs(job, call.key.arm, call.key.trial, f"the {call.key.role} sent a prompt that the run did not")

    def add_trial(self, job: Job, trial: Trial) -> None:
        before = self.recorded.trials[trial.arm, trial.number]
        for name, old, new in [
            *((name, getattr(before, name), getattr(trial, name)) for name in _COMPARED),
            ("verdict", before.verdict.passed, trial.verdict.passed),
        ]:
            if old != new:
                raise _differs(job, trial.arm, trial.number, f"its {name} was {old!r} and is now {new!r}")

    def actor(self, make_agent: Callable[[Model], Agent], model: Any) -> Agent:
        """An agent with a model of its own would spend money, so its recorded actions stand in for it."""
        trial = self.recorded.trials[model.scope[:2]]
        if Usage("actor", None, None) not in trial.usage or any(k[:3] == model.scope for k in self.recorded.replies):
            return make_agent(model)
        actions = iter(trial.steps)
        return lambda observation, info: next(actions)[0]


def _replay(plan: Plan, env: loading.Env, job: Job, store: Store) -> None:
    recording = _Recording(store.history(job, replies=True))
    for trial in recording.recorded.trials.values():
        asked = any(key.role == "evaluator" for key in recording.recorded.replies)
        if Usage("evaluator", None, None) in trial.usage and not asked:
            raise InputError("This run's evaluator has a model of its own, so it cannot be replayed without paying.")
    plan_of_job = replace(plan, make_agent=lambda model: recording.actor(plan.make_agent, model))
    if crash := play_job(plan_of_job, env, job, recording):
        raise ReflexionGymError(f"Task {job.task_id} crashed in the replay: {crash.strip().splitlines()[-1]}")


def _differs(job: Job, arm: str, trial: int, how: str) -> ReflexionGymError:
    return ReflexionGymError(
        f"The replay differs at task {job.task_id}, arm {arm}, trial {trial}: {how}. "
        "Use the versions and the code that the run was made with."
    )
