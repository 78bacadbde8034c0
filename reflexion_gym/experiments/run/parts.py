"""The env, agent, evaluator and methods of a run: as the user gave them, and loaded."""

import re
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any

import gymnasium as gym

from reflexion_gym.agents import AGENTS
from reflexion_gym.core.declarations import own_model
from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.prompts import PromptFolder
from reflexion_gym.core.protocols import Agent, Env, Evaluator, Model
from reflexion_gym.envs import ENTRY_POINTS
from reflexion_gym.evaluators import EVALUATORS
from reflexion_gym.experiments.options import Arms, EnvSource, Options
from reflexion_gym.experiments.run import loading
from reflexion_gym.experiments.store.encoding import plain
from reflexion_gym.experiments.store.records import FIRST
from reflexion_gym.methods import Method
from reflexion_gym.methods.online import Online
from reflexion_gym.wrappers import ReflexionWrapper

_ARM_NAME = re.compile(r"[^\W_][\w+. -]{0,39}")


@dataclass(frozen=True)
class EnvDefaults:
    """What an env declares in `metadata["defaults"]`. These values serve an env that declares nothing."""

    agent: str = "react"
    evaluator: str = "reward"
    memory: int = 3
    trials: int = 5
    inject: tuple[str, ...] = ("reflections",)

    @classmethod
    def of(cls, env: Env | type[Env]) -> "EnvDefaults":
        declared, known = env.metadata.get("defaults", {}), [each.name for each in fields(cls)]
        for name in declared.keys() - set(known):
            raise unknown("key in the env's metadata['defaults']:", name, known)
        return cls(**declared)


@dataclass(frozen=True)
class Sources:
    """Each part is a built-in name, a `module:name` or an object."""

    env: EnvSource
    split: str | None
    data: Any
    env_args: Mapping[str, Any]
    arms: Mapping[str, str | Method]
    agent: str | Callable[[Model], Agent] | None = None
    agent_args: Mapping[str, Any] = field(default_factory=dict)
    evaluator: str | Callable[..., Any] | None = None
    evaluator_args: Mapping[str, Any] = field(default_factory=dict)
    prompts: PromptFolder = None


@dataclass(frozen=True)
class Parts:
    sources: Sources
    defaults: EnvDefaults
    agent: object
    """The source of the agent, or the env's default. Likewise `evaluator`."""
    evaluator: object
    make_env: Callable[[], Env]
    make_agent: Callable[[Model], Agent]
    make_evaluator: Callable[[Model, int], Evaluator]
    """Takes the model and the seed."""
    methods: Mapping[str, Method]
    agent_has_own_model: bool | None

    def is_built_in(self, arm: str) -> bool:
        return name_of(self.sources.arms[arm]) in loading.ARMS

    @cached_property
    def users_own(self) -> list[str]:
        """The parts that may change behind our back. A built-in one is wholly described by its name and arguments."""
        is_ours = {
            "env": name_of(self.sources.env) in ENTRY_POINTS,
            "agent": name_of(self.agent) in AGENTS,
            "evaluator": name_of(self.evaluator) in EVALUATORS,
        }
        own = [part for part in is_ours if not is_ours[part]]
        return own + [method_part(arm) for arm in self.methods if not self.is_built_in(arm)]


def method_part(arm: str) -> str:
    return f"method of {arm}"


def load_parts(sources: Sources, defaults: EnvDefaults | None = None) -> Parts:
    """With the env's own defaults, unless others are given."""
    chosen = {"data": sources.data} if sources.data is not None else {"split": sources.split}
    arguments = {name: value for name, value in chosen.items() if value is not None} | dict(sources.env_args)
    make_env = loading.env_factory(sources.env, arguments)
    if defaults is None:
        defaults = _defaults(sources.env, make_env)
    agent = defaults.agent if sources.agent is None else sources.agent
    evaluator = defaults.evaluator if sources.evaluator is None else sources.evaluator
    make_agent = loading.agent_factory(agent, sources.prompts, sources.agent_args)
    return Parts(
        sources,
        defaults,
        agent,
        evaluator,
        make_env,
        make_agent,
        partial(loading.evaluator_factory(evaluator, sources.evaluator_args), sources.prompts),
        {name: loading.method(source) for name, source in sources.arms.items()},
        own_model(loading.find("agent", agent, AGENTS)),
    )


def _defaults(source: EnvSource, make_env: Callable[[], Env]) -> EnvDefaults:
    if name_of(source) in ENTRY_POINTS:
        return EnvDefaults.of(loading.env_class(name_of(source)))
    if isinstance(source, gym.Env):
        return _declared_by(source)
    with closing(make_env()) as env:
        return _declared_by(env)


def _declared_by(env: Env) -> EnvDefaults:
    if any(isinstance(layer, ReflexionWrapper) for layer in loading.layers(env)):
        raise InputError(
            "The env is inside a ReflexionWrapper, which would give its lessons to every arm, the controls too. "
            "Give the env without it, and its options as an arm: arms={'mine': Reflexion(...)}."
        )
    return EnvDefaults.of(env)


def name_of(part: object) -> str:
    if isinstance(part, str):
        return part.removeprefix("reflexion_gym:") if part.endswith("-v0") else part
    if isinstance(part, Online):
        return name_of(part.function)
    if not callable(part):
        return type(getattr(part, "unwrapped", part)).__name__
    name = plain(part)
    return name if isinstance(name, str) else f"{type(part).__module__}:{type(part).__qualname__}"


def sources_of(options: Options, arms: Mapping[str, str | Method]) -> Sources:
    assert options.env is not None
    return Sources(
        **env_source(options.env, options.split, options.data, options.env_args or {}),
        arms=arms,
        agent=options.agent,
        agent_args=options.agent_args or {},
        evaluator=options.evaluator,
        evaluator_args=options.evaluator_args or {},
        prompts=options.prompts,
    )


def env_source(env: EnvSource, split: str | None, data: Any, env_args: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Sources` that say which tasks are played."""
    rest = dict(env_args)
    split, data = rest.pop("split", split), rest.pop("data", data)
    if split is not None and data is not None:
        raise InputError(f"Got both split={split!r} and data. Give one of them.")
    if name_of(env) in ENTRY_POINTS and split is None and data is None:
        split = loading.env_class(name_of(env)).catalog.default  # A named split never falls back.
    return {"env": name_of(env) if isinstance(env, str) else env, "split": split, "data": data, "env_args": rest}


def named_arms(arms: Arms) -> dict[str, str | Method]:
    """From a dict, a list, or a text such as `retry,hints=module:name`."""
    if isinstance(arms, Mapping):
        pairs = list(arms.items())
    else:
        pairs = [_named(each) for each in (arms.split(",") if isinstance(arms, str) else arms)]
    named: dict[str, str | Method] = {}
    for name, method in pairs or [("", "")]:
        loading.method(method)
        if not isinstance(name, str) or not _ARM_NAME.fullmatch(name) or name == FIRST:
            raise InputError(
                f"An arm cannot be called {name!r}. Give it a name of up to 40 letters, digits and +-._, "
                f"other than {FIRST!r}, as in arms={{'mine': method}} or --arms mine=module:name."
            )
        if named.setdefault(name, method) != method:
            raise InputError(f"Two arms are called {name!r}. Give each a name of its own.")
    return named


def _named(arm: str | Method) -> tuple[str, str | Method]:
    if not isinstance(arm, str):
        return getattr(arm, "__name__", type(arm).__name__), arm
    name, equals, method = (each.strip() for each in arm.partition("="))
    return (name, method) if equals else (name.rpartition(":")[2], name)
