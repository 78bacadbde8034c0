"""What a run records: its settings, model calls and trials."""

import functools
import hashlib
import json
import sys
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple, TypedDict

from reflexion_gym.core.records import Reply, Verdict
from reflexion_gym.models import Completion, Message

FIRST = "first"
"""The arm under which trial 1 is stored. Every arm starts from it."""
ROLES = ("actor", "reflector", "evaluator")


class _Later(TypedDict, total=False):
    recall: dict[str, Any]
    recalled: dict[str, list[str]]
    code_changed: list[str]
    versions: list[dict[str, str]]


class Settings(_Later):
    """A run's settings as they are stored, in JSON. Most are the arguments of `compare`."""

    env: str
    env_args: dict[str, Any]
    split: str
    named_split: str | None
    """The `split=` that the env is made with, if any. `split` is what it then says that it plays."""
    data: Any
    data_hash: str
    task_ids: list[str]
    model: str
    reflector_model: str
    endpoints: list[str]
    prices: dict[str, Any]
    sampling: dict[str, Any]
    agent: str
    agent_args: dict[str, Any]
    evaluator: str
    evaluator_args: dict[str, Any]
    oracle: bool
    code: dict[str, str]
    """Fingerprints of the user's env, agent and evaluator."""
    prompts: dict[str, str]
    built_in_prompts: dict[str, str]
    arms: dict[str, dict[str, Any]]
    memory: int
    trials: int
    seed: int
    seeds: list[int]


class Job(NamedTuple):
    """One task under one seed, in all its arms: the unit of work."""

    task_id: str
    seed: int


def jobs_of(settings: Settings) -> list[Job]:
    return [Job(task_id, seed) for task_id in settings["task_ids"] for seed in settings["seeds"]]


class CallKey(NamedTuple):
    """Names a call within a job. A stored reply answers only the very call that it was given to."""

    arm: str
    trial: int
    role: str
    request: str
    """A hash of the messages and the sampling parameters."""
    repeat: int
    """How often this trial and role had sent the same request before."""


@dataclass(frozen=True)
class Call:
    key: CallKey
    model: str
    messages: list[Message]
    sampling: dict[str, Any]
    shared: int = 0
    """How many leading messages are those of the call `after`, and so are not stored again."""
    after: CallKey | None = None


class Usage(NamedTuple):
    """One call, as a trial is charged for it. A count that we could not see is `None`."""

    role: str
    input_tokens: int | None
    output_tokens: int | None


@dataclass(frozen=True)
class Trial:
    arm: str
    number: int
    observation: str
    """The first one, as the agent saw it."""
    steps: tuple[tuple[str, str], ...]
    terminated: bool
    verdict: Verdict
    reward: float
    success: bool | None
    reflections: tuple[str, ...]
    """All that were written on this task before this trial."""
    lesson: str
    """The one written just before this trial, if any."""
    failure: str
    """The class of failure. Empty if the task was solved."""
    scores: dict[str, float] = field(default_factory=dict)
    """The numbers in the env's last `info`."""
    usage: tuple[Usage, ...] = ()
    refused: tuple[str, ...] = ()

    @property
    def solved(self) -> bool:
        return not self.failure

    def to_json(self) -> dict[str, Any]:
        steps = [
            {"action": action, "trace": getattr(action, "trace", ""), "observation": observation}
            for action, observation in self.steps
        ]
        return {**vars(self), "steps": steps, "verdict": vars(self.verdict)}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Trial":
        rebuilt: dict[str, Any] = {
            "steps": tuple((Reply(step["action"], step["trace"]), step["observation"]) for step in values["steps"]),
            "verdict": Verdict(**values["verdict"]),
            "reflections": tuple(values["reflections"]),
            "usage": tuple(Usage(sys.intern(role), *tokens) for role, *tokens in values["usage"]),
            "refused": tuple(values["refused"]),
        }
        return cls(**{**values, **rebuilt})


@dataclass
class History:
    """What a job has done so far."""

    trials: dict[tuple[str, int], Trial] = field(default_factory=dict)
    replies: dict[CallKey, Completion | None] = field(default_factory=dict)

    def of(self, arm: str, own_start: bool) -> list[Trial]:
        """An arm's trials in order, from the shared first one unless it has its own."""
        arms = (arm,) if own_start else (FIRST, arm)
        return sorted((t for t in self.trials.values() if t.arm in arms), key=lambda t: t.number)


def plain(value: object) -> object:
    """For `json.dumps(default=...)`: a form of `value` that is the same in every process."""
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, functools.partial):
        return plain(value.func)
    if callable(value):
        named = value if hasattr(value, "__qualname__") else type(value)
        return f"{named.__module__}:{named.__qualname__}"
    text = str(value)
    return type(value).__name__ if " at 0x" in text else text


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=plain).encode()).hexdigest()[:32]
