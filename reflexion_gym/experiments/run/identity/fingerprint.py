"""A run's code, as hashes: of the user's own modules, and of each part's definition."""

import contextlib
import functools
import inspect
from collections.abc import Container, Mapping
from types import FunctionType, MethodType

from reflexion_gym.agents import AGENTS
from reflexion_gym.core.protocols import Env
from reflexion_gym.evaluators import EVALUATORS
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.run.calls.models import Models
from reflexion_gym.experiments.run.identity import code
from reflexion_gym.experiments.run.identity.definitions import hashes_of
from reflexion_gym.experiments.run.parts import Parts, method_part
from reflexion_gym.experiments.store.encoding import digest
from reflexion_gym.experiments.store.records import GRADER, ROLES
from reflexion_gym.experiments.store.settings import SOURCE, VARIES

Hashes = Mapping[str, str]
"""Each is named `PART: what in it`, or `module NAME`."""
_TASKS = ("tasks", "data", "split", "task_ids", "spec", "env")
"""An env's tasks have hashes of their own."""


def model_part(role: str) -> str:
    return "model" if role == "actor" or role not in (*ROLES, GRADER) else f"{role} model"


class Fingerprint:
    """It keeps the parts, so that it can be taken again when the run ends."""

    def __init__(self, parts: Parts, models: Models, env: Env, calling: Container[str]) -> None:
        self._parts, self._models, self._env, self._calling = parts, models, env, calling
        self.at_first = code.loaded(calling) | self._of_parts()

    def varying(self) -> dict[str, str]:
        """The values that have changed since it was first taken. They are counters and the like, and no settings."""
        now = self._of_parts()
        return {name: VARIES for name, each in self.at_first.items() if ":" in name and now.get(name) != each}

    def to_match(self, stored: Hashes) -> dict[str, str]:
        """With what `stored` has besides: modules that are loaded only once attempts run, and format 2's hashes."""
        hashes = dict(self.at_first)
        for name in stored.keys() - hashes.keys():
            part, _, what = name.rpartition(": ")
            if name.startswith(code.MODULE) and (module := name.removeprefix(code.MODULE)) not in self._calling:
                hashes[name] = code.on_disk(module)
            elif what == SOURCE and part in (objects := self._objects()):
                hashes[name] = _source(
                    getattr(self._env.unwrapped, "score", objects[part]) if part == "env" else objects[part]
                )
        return {name: each for name, each in hashes.items() if each}

    def _objects(self) -> dict[str, object]:
        parts = self._parts
        objects = {
            "env": self._env.unwrapped,
            "agent": loading.find("agent", parts.agent, AGENTS),
            "evaluator": loading.find("evaluator", parts.evaluator, EVALUATORS),
            **{method_part(arm): method for arm, method in parts.methods.items()},
        }
        return {part: objects[part] for part in parts.users_own}

    def _of_parts(self) -> dict[str, str]:
        found = {part: hashes_of(each, _TASKS if part == "env" else ()) for part, each in self._objects().items()}
        for number, wrapper in enumerate(loading.layers(self._env)[:-1] if "env" in found else (), 1):
            found["env"] |= {f"wrapper {number}.{name}": each for name, each in hashes_of(wrapper, _TASKS).items()}
        if "env" in found:
            found["env"]["(wrappers)"] = digest(len(loading.layers(self._env)))
        if "agent" not in found and hasattr(loading.find("agent", self._parts.agent, AGENTS), "settings"):
            # One of ours that runs the user's program, and says what that is.
            found["agent"] = hashes_of(self._parts.make_agent(self._models.of("actor")))
        for arm, source in self._parts.sources.arms.items():
            built_in = source if self._parts.is_built_in(arm) else None
            found.setdefault(method_part(arm), {})["built-in method"] = digest(built_in)
        for role in {*ROLES, *self._models.given}:
            found[model_part(role)] = hashes_of(self._models.of(role))
        return {f"{part}: {name}": each for part, hashes in found.items() for name, each in hashes.items()}


def changed_parts(stored: Hashes, now: Hashes) -> dict[str, list[str]]:
    """For each part or module that differs, what in it does."""
    changed: dict[str, list[str]] = {}
    for name, each in now.items():
        if stored.get(name, VARIES) not in (VARIES, each) and each != VARIES:
            part, _, what = name.partition(": ")
            changed.setdefault(part, []).append(what.removeprefix("__main__."))
    return changed


def with_varying(hashes: Hashes, *stored: Hashes) -> dict[str, str]:
    """A value that one run has changed is no setting in any run."""
    return {**hashes, **{name: VARIES for each in stored for name in each if each[name] == VARIES}}


def _source(part: object) -> str:
    while isinstance(part, functools.partial):
        part = part.func
    with contextlib.suppress(OSError, TypeError):  # It was typed at a prompt, or is compiled.
        return digest(inspect.getsource(part if isinstance(part, type | FunctionType | MethodType) else type(part)))
    return ""
