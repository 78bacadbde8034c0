"""`replay`: plays a finished run again from its recorded replies."""

import os
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from reflexion_gym.core import spending
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.protocols import Agent, Env, Model
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.analysis.summary import summarise
from reflexion_gym.experiments.report.printout import printout
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.run.parts import Arms, EnvDefaults, Sources, load_parts, named_arms
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.resume.rehearsal import Mismatch, Rehearsal, evaluator_pays
from reflexion_gym.experiments.run.tasks import task_hash
from reflexion_gym.experiments.store.records import History, Job, unseen
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store


def replay(
    folder: str | os.PathLike[str],
    *,
    env: loading.EnvSource | None = None,
    data: Any = None,
    agent: str | Callable[[Model], Agent] | None = None,
    evaluator: str | Callable[..., Any] | None = None,
    arms: Arms | None = None,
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
        for name, text in settings.prompts.items():
            Path(prompts, name).write_text(text, "utf-8")
        given = named_arms(arms) if arms else {}
        sources = Sources(
            settings.env if env is None else env,
            settings.named_split,
            settings.data if data is None else data,
            settings.env_args,
            {name: given.get(name, arm.method) for name, arm in settings.arms.items()},
            settings.agent if agent is None else agent,
            settings.agent_args,
            settings.evaluator if evaluator is None else evaluator,
            settings.evaluator_args,
            prompts if settings.prompts else None,
        )
        try:
            with spending.forbidden(on_every_thread=True):
                plan = _plan(sources, settings)
            with plan.parts.make_env() as made:
                replayer = Replayer(store, made)
                for task_id in tqdm(results.scores, unit="task", disable=quiet):
                    for seed in settings.seeds:
                        replayer.play(plan, Job(task_id, seed))
        except spending.Forbidden:
            raise InputError(
                "This run's env, evaluator or method has a model of its own or uses the network, so it cannot be "
                "replayed without the risk of paying. Have it call the model that the run gives it."
            ) from None
        summary, outcome = summarise(results), replayer.outcome()
        if not quiet:
            print(f"{printout(store, results, summary)}\n{outcome}")
    return summary


def _plan(sources: Sources, settings: Settings) -> Plan:
    try:
        parts = load_parts(sources, EnvDefaults())
    except InputError as error:
        raise InputError(f"{error} A part that was an object must be passed to reflexion_gym.replay().") from error
    model_args = {name: value for name, value in settings.sampling.items() if not name.endswith("temperature")}
    return Plan(parts, settings, model_args)


@dataclass
class Replayer:
    store: Store
    env: Env
    stood_in: bool = False
    """Recorded actions have had to stand in for the agent."""
    read_otherwise: list[str] = field(default_factory=list)
    """Tasks of an older version, on which our own parts now do something else."""

    def __post_init__(self) -> None:
        self._hashes = self.store.task_hashes()

    def play(self, plan: Plan, job: Job) -> None:
        if task_hash(self.env, job.task_id) != self._hashes[job.task_id]:
            raise InputError(f"Task {job.task_id} has changed since the run. Give the original with --data.")
        history = self.store.history(job, replies=True)
        if evaluator_pays(history):
            raise spending.Forbidden
        asked = {key[:2] for key in history.replies if key.role == "actor"}
        metered = {
            key
            for key, trial in history.trials.items()
            if unseen("actor") not in trial.usage or (key in asked and not plan.parts.agent_has_own_model)
        }
        try:
            self._rehearse(plan, job, history, metered)
        except spending.Forbidden:
            self._rehearse(plan, job, history, metered := set())
        self.stood_in |= len(metered) < len(history.trials)

    def _rehearse(self, plan: Plan, job: Job, history: History, with_agent: set[tuple[str, int]]) -> None:
        try:
            with spending.forbidden(on_every_thread=True):
                Rehearsal(plan, job, history, with_agent).play(self.env)
        except Mismatch as mismatch:
            if history.is_of_an_older_reading and not {mismatch.part, "env"} <= {*plan.parts.users_own}:
                self.read_otherwise.append(job.task_id)
                return
            raise ReflexionGymError(
                f"The replay differs at {mismatch}. Use the versions and the code that the run was made with."
            ) from None
        except ReflexionGymError:
            raise
        except Exception as error:
            raise ReflexionGymError(
                f"Task {job.task_id} crashed in the replay: {type(error).__name__}: {error}"
            ) from error

    def outcome(self) -> str:
        confirmed = "Every trial came out as recorded, with no model call."
        if tasks := list(dict.fromkeys(self.read_otherwise)):
            confirmed = "The other tasks came out as recorded, with no model call."
            warnings.warn(
                f"{len(tasks):,} of the tasks, such as {tasks[0]}, now come out otherwise and are not confirmed. An "
                "older version played them, and read replies differently. Their stored results stand.",
                stacklevel=3,
            )
        stand_in = "\nThe agent may have a model of its own, so its recorded actions stood in for it."
        return confirmed + stand_in * self.stood_in
