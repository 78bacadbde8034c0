"""All that a worker needs to play."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reflexion_gym.core.clock import Clock
from reflexion_gym.core.playbook import PLAYBOOK_TOKENS
from reflexion_gym.core.protocols import Model
from reflexion_gym.experiments.run.bench import Bench
from reflexion_gym.experiments.run.calls.handle import Handles, RunHandle
from reflexion_gym.experiments.run.calls.log import CallLog
from reflexion_gym.experiments.run.parts import Parts
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.methods import METHODS
from reflexion_gym.methods.context import Defaults


class Assignment(NamedTuple):
    """What a learner wants played, in the place of the run's arms: Reflexion with a playbook in front."""

    arm: str
    playbook: str
    trials: int


@dataclass(frozen=True)
class Plan:
    """It holds none of the run's models, so it can be sent to another machine."""

    parts: Parts
    settings: Settings
    model_args: Mapping[str, Any]
    """As they were given. Those in `settings` have lost their secrets."""
    calling: frozenset[str] = frozenset()
    """The modules of which only the parts' definitions belong to the run."""
    has_default_arms: bool = False

    def bench(self) -> Bench:
        return Bench(self.parts.make_env, self.settings.max_steps, timed=self.settings.task_timeout is not None)

    def model(self, handles: Handles, role: str, named: Model | str | None = None) -> RunHandle:
        """For an evaluator or a method. It may set its own temperature, since it may need samples that differ."""
        return handles.handle(role, named, self.model_args, self.settings.sampling["temperature"])

    def agent_model(self, log: CallLog, clock: Clock) -> RunHandle:
        """The run's temperature wins, or an agent's own temperature=0 would turn plain retries into repeats."""
        temperature = self.settings.sampling["temperature" if log.trial == 1 else "retry_temperature"]
        sampling = {**self.model_args, "temperature": temperature}
        return Handles(self.settings, log, clock).handle("actor", None, sampling, temperature)

    def defaults(self, job: Job, arm: str) -> Defaults:
        settings = self.settings
        recalled, playbook = settings.recalled.get(job.task_id, ()), settings.playbooks.get(arm, {}).get("text", "")
        inject, tokens = tuple(settings.inject), settings.playbook_tokens or PLAYBOOK_TOKENS
        return Defaults(settings.memory, inject, self.parts.sources.prompts, tuple(recalled), playbook, tokens)

    def without(self, arms: Collection[str]) -> "Plan":
        def rest(by_arm: Mapping[str, Any]) -> dict[str, Any]:
            return {arm: each for arm, each in by_arm.items() if arm not in arms}

        sources = replace(self.parts.sources, arms=rest(self.parts.sources.arms))
        parts = replace(self.parts, sources=sources, methods=rest(self.parts.methods))
        return replace(self, parts=parts, settings=replace(self.settings, arms=rest(self.settings.arms)))

    def only(self, assignment: Assignment) -> "Plan":
        arm, sources = assignment.arm, replace(self.parts.sources, arms={assignment.arm: "reflexion"})
        return replace(
            self,
            parts=replace(self.parts, sources=sources, methods={arm: METHODS["reflexion"]}),
            settings=replace(self.settings, trials=assignment.trials, playbooks={arm: {"text": assignment.playbook}}),
        )
