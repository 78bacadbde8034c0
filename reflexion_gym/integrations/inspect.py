"""Our envs as an Inspect task: `inspect eval reflexion_gym/env -T env=ReflexionHumanEval-v0`."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, TypeVar

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver

from reflexion_gym.core.awaiting import resolve
from reflexion_gym.core.declarations import end_attempt, is_judged, knows_the_truth
from reflexion_gym.core.episode import Episode, Request
from reflexion_gym.core.episode import solved as is_solved
from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.failing import failing_on_errors
from reflexion_gym.core.protocols import Env, Model
from reflexion_gym.core.records import Attempt
from reflexion_gym.experiments.options import EnvSource, Options
from reflexion_gym.experiments.run.parts import Parts, load_parts, name_of, sources_of
from reflexion_gym.experiments.run.planning import check_playable, verdicts_are_results, with_step_limit
from reflexion_gym.experiments.run.tasks import first_ids, read_task, reset_again
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.integrations.inspect_model import InspectHandle, SampleLoop
from reflexion_gym.methods import NEED_A_RUN, Method, TaskContext
from reflexion_gym.methods.context import Defaults, rounds

T = TypeVar("T")


@task(name="env")
def env_task(
    env: EnvSource,
    method: str | Method = "reflexion",
    split: str | None = None,
    data: Any = None,
    env_args: dict[str, Any] | None = None,
    agent: Any = None,
    evaluator: Any = None,
    trials: int | None = None,
    tasks: int | None = None,
    temperature: float = 0.0,
    retry_temperature: float = 0.7,
) -> Task:
    """Plays `method` on each task with Inspect's model. `retry` is the agent without Reflexion.

    The other arguments are those of `compare`. A sample scores 1 if the method's final answer is right.
    """
    options = Options(env, split=split, data=data, agent=agent, evaluator=evaluator, env_args=env_args, tasks=tasks)
    parts = load_parts(sources_of(options, {"arm": method}))
    check_count("trials", trials := parts.defaults.trials if trials is None else trials)
    if method in NEED_A_RUN:
        raise InputError(f"The method {method} reads lessons that only `compare` can give it. Choose another.")
    envs = _Envs(parts.make_env)
    with envs.borrow() as made:
        judge = parts.make_evaluator(InspectHandle(None), 0)
        check_playable(made, judge, {name_of(method): parts.methods["arm"]})
        samples = [Sample(read_task(made, Job(each, 0)).task, id=each) for each in first_ids(made, tasks)]
    play = partial(_play, parts, envs, trials, (temperature, retry_temperature))
    return Task(samples, solver=_method(play), scorer=solved())


@solver(name="method")
def _method(play: Callable[[Job, SampleLoop], dict[str, Any]]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        result = await anyio.to_thread.run_sync(play, Job(str(state.sample_id), state.epoch - 1), SampleLoop())
        state.store.set("reflexion_gym", result)
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def solved() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        result = state.store.get("reflexion_gym")
        if result is None:
            return Score(value=0.0, explanation="One of Inspect's limits ended the sample.")
        return Score(value=float(result["solved"]), answer=result["answer"], metadata=result)

    return score


class _Envs:
    """Making an env reads its whole data set, so each serves one sample after another. They close with the task."""

    def __init__(self, make: Callable[[], Env]) -> None:
        self._make, self._idle, self._made = make, list[Env](), ExitStack()
        weakref.finalize(self, self._made.close)

    @contextmanager
    def borrow(self) -> Iterator[Env]:
        try:
            env = self._idle.pop()
        except IndexError:
            env = self._made.enter_context(closing(self._make()))
        try:
            yield env
        finally:
            end_attempt(env)
            self._idle.append(env)


def _play(
    parts: Parts, envs: _Envs, trials: int, temperatures: tuple[float, float], job: Job, loop: SampleLoop
) -> dict[str, Any]:
    with envs.borrow() as env:
        player, method = _Player(parts, with_step_limit(env), job, temperatures, loop), parts.methods["arm"]
        oracle = is_judged(method) and verdicts_are_results(env, player.evaluator)
        defaults = Defaults(parts.defaults.memory, tuple(parts.defaults.inject))
        *_, number = rounds(method, TaskContext(player, player.start, trials, job.seed, defaults, oracle=oracle))
        final = player.attempts[number - 1]
        return {
            "solved": is_solved(env, final),
            "answer": final.answer,
            "attempts": len(player.attempts),
            "oracle": oracle,
        }


class _Player:
    def __init__(self, parts: Parts, env: Env, job: Job, temperatures: tuple[float, float], loop: SampleLoop) -> None:
        self._loop = loop
        self._parts, self._env, self._job, self._temperatures = parts, env, job, temperatures
        self.start = read_task(env, job)
        # One for all attempts, so that tests which it writes for the task are written once.
        self.evaluator = parts.make_evaluator(self.model("evaluator"), job.seed)
        self.attempts: list[Attempt] = []
        """With the truth in them."""

    def play(self, request: Request, number: int) -> Attempt:
        parts = self._parts
        evaluator = self.evaluator if is_judged(parts.methods["arm"]) else None
        episode = Episode(self._env, evaluator, reset_again(self._env, self._job, self.start), request.notes)
        actor = InspectHandle(self._loop, overrides={"temperature": self._temperatures[number > 1]})
        try:
            episode.play(lambda: failing_on_errors(resolve(parts.make_agent(actor))), request, number)
            is_scored = knows_the_truth(self._env)
            self.attempts.append(episode.attempt if is_scored else episode.judged_afresh(lambda: self.evaluator))
        finally:
            end_attempt(self._env)
        self._loop.raise_fault()
        return episode.visible

    def model(self, role: str, model: Model | str | None = None) -> Model:
        return InspectHandle(self._loop).role(role, model, temperature=self._temperatures[0])

    def keep(self, compute: Callable[[], T], repeatable: bool) -> T:
        return compute()
