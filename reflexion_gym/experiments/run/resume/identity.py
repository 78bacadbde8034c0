"""What the user's parts say or show of their own settings, so that a run can tell when it is given other ones.

A part that has a `settings` dict is known by that. Any other is known by its public attributes that are plain data.
A function has none: it is known by its behaviour, in `checking`.
"""

import contextlib
import functools
import inspect
import json
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from pathlib import PurePath
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

from reflexion_gym.agents import AGENTS
from reflexion_gym.core.credentials import is_secret
from reflexion_gym.core.protocols import Env, Memory, Model
from reflexion_gym.evaluators import EVALUATORS
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.run.parts import Parts, method_part, name_of
from reflexion_gym.experiments.run.recorder import Models
from reflexion_gym.experiments.store.records import digest
from reflexion_gym.experiments.store.settings import storable

PartSettings = Mapping[str, Mapping[str, Any]]

STATE = "(changes while it runs)"
"""Takes the place of an attribute that has turned out to be a counter, a log or a cache."""
_DEPTH = 3
_LONGEST = 200
_SCALAR = str | int | float | PurePath | Enum | None
_MODELS = ("model", "reflector model", "evaluator model")
_TASKS = ("data", "split", "task_ids")


def settings_of_parts(parts: Parts, models: Models) -> dict[str, dict[str, Any]]:
    found = {"model": models.actor, **_objects(parts)}
    settings = {name: _flat(_settings(found[name])) for name in ("model", *parts.users_own) if name in found}
    settings["reflector model"] = {} if models.reflector is models.actor else _flat(_settings(models.reflector))
    if models.evaluator is not None:
        settings["evaluator model"] = _flat(_settings(models.evaluator))
    for arm, source in parts.sources.arms.items():
        settings.setdefault(method_part(arm), {})["built-in method"] = source if parts.is_built_in(arm) else None
    return settings


def settings_of_env(parts: Parts, env: Env) -> dict[str, dict[str, Any]]:
    """Of an env that has just been made. Its tasks have hashes of their own."""
    if "env" not in parts.users_own:
        return {}
    settings = [each for layer in loading.layers(env) for each in _settings(layer, depth=1)]
    return {"env": _flat((name, value) for name, value in settings if name not in _TASKS)}


def source_hashes(parts: Parts, env: Env) -> dict[str, str]:
    hashes = {}
    for name, part in {**_objects(parts), "env": getattr(env.unwrapped, "score", env.unwrapped)}.items():
        while isinstance(part, functools.partial):
            part = part.func
        definition = part if isinstance(part, type | FunctionType | MethodType) else type(part)
        if name in parts.users_own and not definition.__module__.startswith("reflexion_gym."):
            with contextlib.suppress(OSError, TypeError):  # It was typed at a prompt, or is compiled.
                hashes[name] = digest(inspect.getsource(definition))
    return hashes


def _objects(parts: Parts) -> dict[str, object]:
    return {
        "agent": loading.find("agent", parts.agent, AGENTS),
        "evaluator": loading.find("evaluator", parts.evaluator, EVALUATORS),
        **{method_part(arm): method for arm, method in parts.methods.items()},
    }


def differences(stored: PartSettings, now: PartSettings) -> dict[str, str]:
    """For each part that has changed, how."""
    found = {}
    for part, settings in now.items():
        old = stored.get(part, {})
        for name in settings:
            # Our own envs and evaluators may gain an attribute with an upgrade. A model that gains one is another.
            before = old.get(name, None if part in stored and part in _MODELS else STATE)
            if before not in (STATE, settings[name]):
                found[part] = f"{name} was {json.dumps(before):.100} and is now {json.dumps(settings[name]):.100}"
    return found


def merged(stored: PartSettings, now: PartSettings) -> dict[str, dict[str, Any]]:
    """It remembers arms that are left out this time, and which attributes are state."""
    result = {part: dict(settings) for part, settings in {**stored, **now}.items()}
    for part, settings in stored.items():
        result[part] |= {name: STATE for name, value in settings.items() if value == STATE}
    return result


def without_state(before: PartSettings, after: PartSettings) -> dict[str, dict[str, Any]]:
    result = {}
    for part, old in before.items():
        new = after.get(part, old)
        result[part] = {name: old.get(name) if old.get(name) == new.get(name) else STATE for name in {**old, **new}}
    return result


def _flat(settings: Iterator[tuple[str, Any]]) -> dict[str, Any]:
    values = {name: storable(value) for name, value in settings}
    return {name: value if len(json.dumps(value)) <= _LONGEST else digest(value) for name, value in values.items()}


def _settings(part: object, depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    if isinstance(declared := getattr(part, "settings", None), Mapping):
        yield from ((str(name), value) for name, value in declared.items() if not is_secret(name))
        return
    for name, value in _attributes(part).items():
        if name.startswith("_") or is_secret(name):
            continue
        if _is_plain(value):
            yield name, value
        elif depth > 1 and (isinstance(value, Model | Memory) or _is_record(value) or callable(value)):
            if isinstance(value, Model):
                yield name, getattr(value, "name", name_of(value))
            yield from ((f"{name}.{inner}", each) for inner, each in _settings(value, depth - 1))


def _attributes(part: object) -> Mapping[str, object]:
    if isinstance(part, functools.partial):
        return {**{f"argument {n}": each for n, each in enumerate(part.args, 1)}, **part.keywords}
    if isinstance(part, MethodType):
        return _attributes(part.__self__)
    if isinstance(part, type | FunctionType):
        return {}
    slots = (name for kind in type(part).__mro__ for name in getattr(kind, "__slots__", ()))
    return {name: getattr(part, name, None) for name in slots if name[0] != "_"} | getattr(part, "__dict__", {})


def _is_record(value: object) -> bool:
    return is_dataclass(value) or isinstance(value, SimpleNamespace) or hasattr(type(value), "__pydantic_fields__")


def _is_plain(value: object, depth: int = 6) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str | int) for key in value) and _is_plain(list(value.values()), depth)
    if isinstance(value, list | tuple | set | frozenset):
        return depth > 0 and all(_is_plain(each, depth - 1) for each in value)
    return isinstance(value, _SCALAR)
