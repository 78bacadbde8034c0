"""A run's settings, as they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from reflexion_gym.experiments.store.records import Job

FORMAT = 3
"""Of the run folder."""
RULES = 3
"""Of how replies are read and attempts are scored. It is raised whenever a stored trial might score otherwise."""
VARIES = "(changes while it runs)"
"""In `Settings.code`, it takes the place of a value that has turned out to be a counter, a log or a cache."""
SOURCE = "(source)"
"""There too, it names the hash of a part's own definition, which is all that format 2 kept of its code."""


@dataclass(frozen=True)
class ArmSettings:
    method: str
    """A built-in method's name, or `module:name`."""
    judged: bool = True
    shares_lessons: bool = False
    online: bool = False
    """It plays a whole stream, and may carry what it learns from task to task."""
    writes_lessons: bool = True
    """Its notes are lessons, and not a placebo's filler or a review."""
    variant: dict[str, Any] = field(default_factory=dict)
    """How it differs from the usual form of its method, such as by its reflector model."""


@dataclass(frozen=True)
class Settings:
    """Most are the arguments of `compare`, as JSON and with no secret. A field that is added needs a default."""

    env: str
    env_args: dict[str, Any]
    named_split: str | None
    """The `split=` that the env is made with, if any. `split` is what it then says that it plays."""
    data: Any
    model: str
    reflector_model: str
    prices: dict[str, Any]
    sampling: dict[str, Any]
    agent: str
    agent_args: dict[str, Any]
    evaluator: str
    evaluator_args: dict[str, Any]
    memory: int
    prompts: dict[str, str]
    """The user's replacements for our prompts."""
    arms: dict[str, ArmSettings]
    trials: int
    seed: int
    seeds: list[int]
    split: str
    data_hash: str
    oracle: bool
    endpoints: list[str]
    built_in_prompts: dict[str, str]
    """Ours, as they were when the run began."""
    task_ids: list[str]
    evaluator_is_oracle: bool = False
    """`oracle` also holds for any evaluator in an env that ends on a win."""
    evaluator_model: str | None = None
    """The model that evaluators are given, if that is not `model`."""
    scored_by_evaluator: bool = False
    """The env knows no right answers, so the evaluator's verdicts are the results. That makes it an `oracle`."""
    inject: list[str] = field(default_factory=lambda: ["reflections"])
    """What the arm `reflexion` shows."""
    recall: dict[str, Any] | None = None
    recalled: dict[str, list[str]] = field(default_factory=dict)
    """By task, the lessons from other tasks that the arm `recall` reads."""
    max_steps: int | None = None
    """The run's own limit on an attempt, besides any that the env has."""
    stop_when_decided: bool = False
    """Once set, it stays set, since the run has then been looked at after every task."""
    equal_budget: bool = False
    grader: str | None = None
    extended: list[str] = field(default_factory=list)
    """Which of tasks, trials, seeds and arms were changed after a summary had been written."""
    playbooks: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By arm: the `text`, and the `learner` and `cost` that made it."""
    learner: str | None = None
    """If this is a run of `learn`."""
    learned_from: list[str] = field(default_factory=list)
    """The folders of the runs that it learns from, if it plays nothing itself."""
    code_changed: list[str] = field(default_factory=list)
    """What had changed when the run was told to go on nevertheless."""
    unchecked: list[str] = field(default_factory=list)
    """The parts that a run of format 1 or 2 went on with, though it has no whole fingerprint of them."""
    sandboxes: list[str] = field(default_factory=list)
    """Each confinement, or `"off"`, that the env declared when the run began or went on."""
    versions: list[dict[str, str]] = field(default_factory=list)
    began_in_format: int = FORMAT
    command: str = ""
    """The command line that repeats it. Empty if it was given an object."""
    code: dict[str, str] = field(default_factory=dict)
    """A hash of each of the user's own modules and definitions that the run used."""
    streams: list[list[str]] = field(default_factory=list)
    """The tasks of each stream, in its order. Stream `k` is played under `seeds[k]`."""
    reshuffle: bool = False
    """Each stream has all the tasks."""
    task_timeout: float | None = None
    rules: int = RULES
    default_arms: list[str] = field(default_factory=list)
    """Those that it would have begun with, had it been given none."""
    reused: list[str] = field(default_factory=list)
    """The folders of the runs whose replies it could take."""
    stopped_for_errors: bool = False
    """Its agent raised on the first tasks. If the run goes on unchanged, such errors are failures from the start."""
    playbook_tokens: int | None = None
    """In a run of `learn` or of streams, how long a playbook or a memory may be."""

    @property
    def jobs(self) -> list[Job]:
        if self.streams:
            return [
                Job(task_id, seed) for seed, stream in zip(self.seeds, self.streams, strict=True) for task_id in stream
            ]
        return [Job(task_id, seed) for task_id in self.task_ids for seed in self.seeds]

    def arm_that_plays(self, method: str) -> str | None:
        """The arm of that name, or else one that plays the built-in method of that name."""
        if method in self.arms:
            return method
        return next((name for name, arm in self.arms.items() if arm.method == method), None)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "arms": {name: vars(arm) for name, arm in self.arms.items()}}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Settings":
        known = {each.name: values[each.name] for each in fields(cls) if each.name in values}
        return cls(**{**known, "arms": {name: ArmSettings(**arm) for name, arm in values["arms"].items()}})
