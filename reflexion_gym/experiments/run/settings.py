"""Checks a comparison's arguments, and turns them into the settings that its run stores."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, cast

from reflexion_gym.core.credentials import without_secrets
from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.prompts import Prompts, built_in
from reflexion_gym.envs import ENTRY_POINTS
from reflexion_gym.evaluators import is_oracle
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.run.defaults import AGENTS, ARMS, EVALUATORS, LIKE_REFLEXION, Defaults, Kit
from reflexion_gym.experiments.run.fingerprint import PYTHON, env_fingerprint, fingerprint
from reflexion_gym.experiments.run.plan import Plan, choose_tasks
from reflexion_gym.experiments.store.records import Settings, digest, plain
from reflexion_gym.models import Model, OpenAIModel
from reflexion_gym.wrappers.reflexion import ends_on_success

_NOT_SAMPLING = {
    "api_key": "Set OPENAI_API_KEY instead, so that the key is never stored.",
    "base_url": "Set OPENAI_BASE_URL instead.",
    "temperature": "Use --temperature and --retry-temperature instead.",
    "retry_temperature": "Use --retry-temperature instead.",
    "seed": "Use --seed instead.",
    "model": "Use --model instead.",
}


def name_of(part: object) -> str:
    if isinstance(part, str):
        return part.removeprefix("reflexion_gym:") if part.endswith("-v0") else part
    return str(plain(part)) if callable(part) else type(getattr(part, "unwrapped", part)).__name__


def model_name(model: Model) -> str:
    return str(getattr(model, "name", type(model).__name__))


def arm_settings(names: str | Iterable[str], defaults: Defaults, recalls: bool) -> dict[str, dict[str, Any]]:
    wanted = [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in wanted or [""]:
        if name not in ARMS:
            raise unknown("arm", name, ARMS)
    if "recall" in wanted and not recalls:
        raise InputError("The arm recall needs a memory. Fill one with --learn DB, and give it as --recall DB.")
    return {
        name: vars(ARMS[name]) | ({"inject": defaults.inject} if name in LIKE_REFLEXION else {})
        for name in [*wanted, *["recall"] * recalls]
    }


def sampling_settings(arguments: Mapping[str, Any], **temperatures: object) -> dict[str, Any]:
    for name in arguments.keys() & _NOT_SAMPLING.keys():
        raise InputError(f"{name} is not a model argument. {_NOT_SAMPLING[name]}")
    sampling = {}
    for name, value in temperatures.items():
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
        sampling[name] = float(value)
    return sampling | dict(sorted(arguments.items()))


def to_store(given: Mapping[str, Any], plan: Plan, model: Model, tasks: int | None) -> tuple[Settings, dict[str, str]]:
    """`given` as JSON, with what a look at the env and the evaluator adds; and each chosen task's hash."""
    evaluator = plan.make_evaluator(Kit(model, plan.prompts, given["seed"]))
    with plan.make_env() as env:
        code = {
            "env": lambda: env_fingerprint(env),
            "agent": lambda: fingerprint(plan.make_agent),
            "evaluator": lambda: fingerprint(evaluator),
        }
        # A built-in part is wholly described by its name and its arguments.
        built_in_names = (*ENTRY_POINTS, *AGENTS, *EVALUATORS)
        prints = {part: fingerprint() if name_of(given[part]) in built_in_names else code[part]() for part in code}
        hashes = choose_tasks(env, tasks)
        if ends_on_success(env) and not all(arm.evaluated for arm in plan.arms.values()):
            raise InputError("This env ends on a win, so it cannot be played without feedback. Leave out 'no-tests'.")
        data = given["data"]
        settings = {
            **given,
            **{part: name_of(given[part]) for part in code},
            "split": getattr(env.unwrapped, "split", given["named_split"] or "custom"),
            "data": str(Path(data).expanduser().resolve()) if isinstance(data, str | os.PathLike) else data,
            "data_hash": digest(hashes),
            "oracle": is_oracle(evaluator) or ends_on_success(env),
            "code": {"python": PYTHON, **prints},
            "endpoints": [repr(model)] if isinstance(model, OpenAIModel) else [],
        }
    settings = without_secrets(json.loads(json.dumps(settings, default=plain)))
    texts = {"prompts": Prompts(plan.prompts).replaced, "built_in_prompts": built_in(), "task_ids": list(hashes)}
    return cast(Settings, settings | texts), hashes


def source_settings(env: str, split: str | None, data: Any, env_args: Mapping[str, Any]) -> dict[str, Any]:
    rest = dict(env_args)
    split, data = rest.pop("split", split), rest.pop("data", data)
    if split is not None and data is not None:
        raise InputError(f"Got both split={split!r} and data. Give one of them.")
    if env in ENTRY_POINTS and split is None and data is None:
        split = loading.env_class(env).catalog.default  # A named split never falls back.
    return {"env_args": rest, "named_split": split, "data": data}
