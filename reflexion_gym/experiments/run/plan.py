"""A comparison's settings, resolved into what plays it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reflexion_gym.agents import Agent
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.prompts import PromptFolder
from reflexion_gym.envs.base import TextEnv
from reflexion_gym.evaluators import Evaluator
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.run.defaults import Arm, Kit
from reflexion_gym.experiments.run.loading import Env
from reflexion_gym.experiments.store.records import Job, digest
from reflexion_gym.models import Model

_SEEDED = "seed/"


@dataclass(frozen=True)
class Plan:
    """All that a worker needs to play a job. It holds no model, so it can be sent to another machine."""

    make_env: Callable[[], Env]
    make_agent: Callable[[Model], Agent]
    make_evaluator: Callable[[Kit], Evaluator]
    model: str
    reflector_model: str
    arms: Mapping[str, Arm]
    trials: int
    memory: int
    sampling: Mapping[str, Any]
    """With `retry_temperature` among them."""
    prompts: PromptFolder
    recalled: Mapping[str, Sequence[str]]
    """By task, the lessons from other tasks that the arm `recall` reads."""


def make_plan(given: Mapping[str, Any]) -> Plan:
    """From a run's settings, in which the env, agent, evaluator and arguments may be objects."""
    source = {"data": given["data"]} if given["data"] is not None else {"split": given["named_split"]}
    return Plan(
        make_env=loading.env_factory(
            given["env"], {k: v for k, v in source.items() if v is not None} | given["env_args"]
        ),
        make_agent=loading.agent_factory(given["agent"], given["prompts"], given["agent_args"]),
        make_evaluator=loading.evaluator_factory(given["evaluator"], given["evaluator_args"]),
        arms={name: Arm(**arm) for name, arm in given["arms"].items()},
        recalled=given.get("recalled", {}),
        **{name: given[name] for name in ("model", "reflector_model", "trials", "memory", "sampling", "prompts")},
    )


def choose_tasks(env: Env, count: int | None) -> dict[str, str]:
    """The first `count` task ids of a fixed shuffle, each with a hash of its task."""
    listed = getattr(env.unwrapped, "task_ids", None)
    if listed is not None:
        # Ordering by hash gives the same tasks from a file as from the split that it was saved from.
        ids = sorted(map(str, listed), key=digest)[:count]
    elif count is not None:
        ids = [f"{_SEEDED}{number}" for number in range(count)]
    else:
        raise InputError("This env lists no task_ids, so its tasks are its seeds. Say how many with --tasks N.")
    return {task_id: task_hash(env, task_id) for task_id in ids}


def task_hash(env: Env, task_id: str) -> str:
    if isinstance(env.unwrapped, TextEnv):
        return digest(env.unwrapped.content(task_id))
    return digest(env.reset(**reset_arguments(env, Job(task_id, 0)))[0])


def reset_arguments(env: Env, job: Job) -> dict[str, Any]:
    """What makes `env.reset` play the job's task."""
    if isinstance(env.unwrapped, TextEnv):
        return {"seed": job.seed, "options": {"task_id": job.task_id}}
    if hasattr(env.unwrapped, "task_ids"):
        own_id = next(each for each in env.unwrapped.task_ids if str(each) == job.task_id)
        return {"seed": job.seed, "options": {"task_id": own_id}}
    return {"seed": int(job.task_id.removeprefix(_SEEDED))}
