"""Plays stored jobs again without spending, and raises if one comes out otherwise."""

import warnings
from dataclasses import dataclass, field

from reflexion_gym.core import spending
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.protocols import Env
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.resume.rehearsal import Mismatch, Rehearsal, evaluator_pays
from reflexion_gym.experiments.run.tasks import task_hash
from reflexion_gym.experiments.store.records import History, Job, unseen
from reflexion_gym.experiments.store.store import Store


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
        return confirmed + stand_in if self.stood_in else confirmed
