"""Plays a job: trial 1 once, then each arm's retries. Any trial can be played from the record of the last."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

from reflexion_gym.core.errors import ContextOverflowError, ReflexionGymError
from reflexion_gym.core.records import UNJUDGED, Attempt, Verdict, is_solved
from reflexion_gym.experiments.run.defaults import Arm, Kit
from reflexion_gym.experiments.run.fingerprint import has_own_model
from reflexion_gym.experiments.run.loading import Env
from reflexion_gym.experiments.run.metering import Ledger, MeteredModel
from reflexion_gym.experiments.run.plan import Plan, reset_arguments
from reflexion_gym.experiments.store.records import FIRST, History, Job, Trial, Usage
from reflexion_gym.memory import SlidingWindow
from reflexion_gym.wrappers import LLMReflector, ReflexionWrapper
from reflexion_gym.wrappers.reflexion import Progress, actions_of, repeated

CONTEXT_LIMIT = "context limit"
OUTPUT_LIMIT = "output limit"


Worker = Callable[[Job, Ledger], str | None]


@contextmanager
def local_worker(plan: Plan) -> Iterator[Worker]:
    with plan.make_env() as env:
        yield partial(play_job, plan, env)


def play_job(plan: Plan, env: Env, job: Job, ledger: Ledger) -> str | None:
    """Play and record whatever the ledger does not hold yet. Returns the traceback if the user's code crashes."""
    try:
        _play(plan, env, job, ledger)
    except ReflexionGymError:
        raise  # A fault of the model, the env or the disk would hit the next task too.
    except (Exception, SystemExit):
        return traceback.format_exc()
    return None


def _play(plan: Plan, env: Env, job: Job, ledger: Ledger) -> None:
    history = ledger.history(job)

    def trial(arm_name: str, arm: Arm, previous: Trial | None) -> Trial:
        key = arm_name, previous.number + 1 if previous else 1
        if key not in history.trials:
            history.trials[key] = _Player(plan, env, job, ledger, history, key, arm).play(previous)
            ledger.add_trial(job, history.trials[key])
        return history.trials[key]

    for name, arm in plan.arms.items():
        latest = trial(name, arm, None) if arm.recalls else trial(FIRST, Arm(()), None)
        while not arm.is_done(latest.verdict.passed, plan.trials - latest.number):
            latest = trial(name, arm, latest)


def _no_evaluator(attempt: Attempt) -> Verdict:
    return UNJUDGED


@dataclass(frozen=True)
class _Primed(SlidingWindow):
    lessons: Sequence[str] = ()

    def recall(self, attempt: Attempt) -> Sequence[str]:
        return [*self.lessons, *super().recall(attempt)]


class _Player(ReflexionWrapper):
    """The wrapper, set up for one trial of one arm."""

    def __init__(
        self, plan: Plan, env: Env, job: Job, ledger: Ledger, history: History, key: tuple[str, int], arm: Arm
    ) -> None:
        def metered(role: str, model: str, temperature: str = "temperature") -> MeteredModel:
            sampling = {name: value for name, value in plan.sampling.items() if not name.endswith("temperature")}
            sampling["temperature"] = plan.sampling[temperature]
            return MeteredModel(model, sampling, ledger, job, history, (*key, role))

        self._plan, self._job, self._key, self._arm = plan, job, key, arm
        self._actor = metered("actor", plan.model, "temperature" if key[1] == 1 else "retry_temperature")
        self._critic = metered("reflector", plan.reflector_model)
        self._judge = metered("evaluator", plan.model)
        self._limit = ""
        self._before = history.of(key[0], arm.recalls)
        evaluator = plan.make_evaluator(Kit(self._judge, plan.prompts, job.seed)) if arm.evaluated else _no_evaluator
        self._judge_is_paid = False
        if getattr(evaluator, "asks_once_per_task", False):
            # Filed under trial 1, its call is answered from the store in every later trial, and charged once.
            self._judge.scope = FIRST, 1, "evaluator"
            self._judge_is_paid = any(use.role == "evaluator" for trial in self._before for use in trial.usage)
        super().__init__(
            env,
            LLMReflector(self._critic, replan=arm.replan, prompts=plan.prompts)
            if "reflections" in arm.inject
            else None,
            evaluator=evaluator,
            memory=_Primed(plan.memory, plan.recalled[job.task_id] if arm.recalls else ()),
            max_trials=plan.trials,
            inject=arm.inject,
        )

    @property
    def _now(self) -> Progress:
        assert self._progress is not None
        return self._progress

    def play(self, previous: Trial | None) -> Trial:
        observation, info = self.reset(**reset_arguments(self.env, self._job))
        first = observation
        try:
            if previous is not None:
                observation, info = self._retry(previous)
                first = observation
            agent = self._plan.make_agent(self._actor)
            while not self._now.ended:
                action = agent(observation, info)
                self._raise_faults()
                if not isinstance(action, str):
                    raise TypeError(f"An agent must return a str, not {type(action).__name__}.")
                if not action.strip() and self._actor.completions and self._actor.completions[-1].truncated:
                    self._cut_short(self._now, f"{OUTPUT_LIMIT}: the reply was cut off before it said anything.")
                else:
                    observation, _, _, _, info = self.step(action)
        except ContextOverflowError:
            self._cut_short(self._now, f"{CONTEXT_LIMIT}: the attempt grew too long for the model.")
        finally:
            self._raise_faults()
        return self._record(first, previous)

    def _retry(self, previous: Trial) -> tuple[str, dict[str, object]]:
        fresh = self._now
        earlier = previous.reflections
        played = tuple(actions_of(trial.steps) for trial in self._before[: previous.number - 1])
        attempt = replace(
            fresh.attempt,
            steps=previous.steps,
            terminated=previous.terminated,
            verdict=previous.verdict if self._arm.evaluated else UNJUDGED,
            reflections=tuple(self._memory.recall(replace(fresh.attempt, reflections=earlier))),
            reward=previous.reward,
            success=previous.success,
            final_info=previous.scores,
            repeats=repeated(previous.steps, played),
        )
        self._progress = replace(fresh, attempt=attempt, trial=previous.number, reflections=earlier, ended=True)
        try:
            return self.reset(options={"retry": True})
        except ContextOverflowError:
            # The reflector could not read even the task, so this trial has no steps of its own.
            self._progress = replace(fresh, reflections=earlier)
            raise

    def _cut_short(self, progress: Progress, reason: str) -> Progress:
        name, colon, _ = reason.partition(":")
        self._limit = name if colon and len(name) <= 30 else "stopped by the evaluator"
        return super()._cut_short(progress, reason)

    def _raise_faults(self) -> None:
        for model in (self._actor, self._critic, self._judge):
            if model.fault is not None:
                raise model.fault

    def _record(self, observation: str, previous: Trial | None) -> Trial:
        attempt, reflections = self._now.attempt, self._now.reflections
        assert attempt.verdict is not None
        models = (self._critic, self._actor, self._judge)
        usage = [each for model in models[: 2 if self._judge_is_paid else 3] for each in model.usage]
        if attempt.steps and not self._actor.completions:
            usage.append(Usage("actor", None, None))  # The agent must have a model of its own.
        if has_own_model(self._evaluator, self._judge):
            usage.append(Usage("evaluator", None, None))
        return Trial(
            *self._key,
            observation=observation,
            steps=attempt.steps,
            terminated=attempt.terminated,
            verdict=attempt.verdict,
            reward=attempt.reward or 0.0,
            success=attempt.success,
            reflections=reflections,
            lesson=reflections[-1] if previous and len(reflections) > len(previous.reflections) else "",
            failure=self._failure(),
            scores={name: float(v) for name, v in (attempt.final_info or {}).items() if isinstance(v, Real)},
            usage=tuple(usage),
            refused=tuple(sorted({name for m in models for each in m.completions for name in each.refused})),
        )

    def _failure(self) -> str:
        attempt = self._now.attempt
        if is_solved(attempt.success, attempt.reward):
            return ""
        if self._limit:
            return self._limit
        if self._actor.completions and self._actor.completions[-1].truncated:
            return OUTPUT_LIMIT
        return "wrong answer" if attempt.terminated else "out of steps"
