"""The paper's experiments as settings of `compare`, each with the figures that Shinn et al. got."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

_MEMORY_ARMS = ("retry", "last-attempt", "reflexion", "last-attempt+reflexion")
FIRST_ATTEMPT = "first attempt"


@dataclass(frozen=True)
class Experiment:
    env: str
    split: str
    tasks: int
    evaluator: str
    trials: int
    model: str
    """The paper's."""
    solved: Mapping[str, float]
    """Its percentages after `trials`, by our name for the arm."""
    arms: tuple[str, ...] = ("retry", "reflexion")
    env_args: Mapping[str, Any] = field(default_factory=dict)
    caveat: str = ""
    agent: str = "react"
    memory: int = 3


def _code(env: str, split: str, tasks: int, first: float, reflexion: float, **changes: Any) -> Experiment:
    solved = {FIRST_ATTEMPT: first, "reflexion": reflexion}
    return replace(Experiment(env, split, tasks, "self-tests", 5, "GPT-4", solved, agent="code", memory=1), **changes)


def _hotpot(env: str, solved: Mapping[str, float], **changes: Any) -> Experiment:
    caveat = "The figures are those of its logs at trial 5. Its retries were at temperature 0."
    agent = "cot" if env == "ReflexionHotpotCoT-v0" else "react"
    return replace(
        Experiment(env, "paper100", 100, "reward", 5, "GPT-3.5", solved, caveat=caveat, agent=agent), **changes
    )


_ALFWORLD = Experiment(
    "ReflexionAlfworld-v0",
    "valid_unseen",
    134,
    "heuristic",
    12,
    "GPT-3",
    {FIRST_ATTEMPT: 100 * 84 / 134, "retry": 100 * 101 / 134, "reflexion": 100 * 130 / 134},
    caveat="Its plain retries stopped after trial 7.",
)
_GOLD = _hotpot("ReflexionHotpotCoT-v0", {FIRST_ATTEMPT: 61, "reflexion": 72}, env_args={"context": "gold"})
_RUST = _code("ReflexionHumanEvalRust-v0", "hardest50", 50, 60, 68)

EXPERIMENTS = {
    "alfworld-heuristic": _ALFWORLD,
    "alfworld-judge": replace(
        _ALFWORLD,
        evaluator="judge",
        solved={},
        caveat="It shows this run only as a curve, so there is no figure to give.",
    ),
    "hotpot-react": _hotpot(
        "ReflexionHotpot-v0", {FIRST_ATTEMPT: 32, "retry": 34, "reflexion": 51}, env_args={"wiki": "live"}
    ),
    "hotpot-cot": _hotpot(
        "ReflexionHotpotCoT-v0",
        {FIRST_ATTEMPT: 32, "retry": 33, "last-attempt": 37, "reflexion": 40, "last-attempt+reflexion": 35},
        arms=_MEMORY_ARMS,
    ),
    "hotpot-memory": replace(
        _GOLD, arms=_MEMORY_ARMS, solved={**_GOLD.solved, "last-attempt": 66, "last-attempt+reflexion": 74}
    ),
    "hotpot-cot-gold": _GOLD,
    "humaneval": _code(
        "ReflexionHumanEval-v0",
        "test",
        164,
        80.1,
        91.0,
        trials=10,
        caveat="In that run the hidden tests judged the first attempt, which is an oracle. Ours do not.",
    ),
    "mbpp": _code("ReflexionMBPP-v0", "typed", 397, 80.1, 77.1),
    "code-ablation": replace(
        _RUST,
        arms=("retry", "last-attempt", "no-tests", "reflexion"),
        solved={**_RUST.solved, "last-attempt": 60, "no-tests": 52},
    ),
    "humaneval-rust": _RUST,
    "mbpp-rust": _code("ReflexionMBPPRust-v0", "test", 354, 70.9, 75.4),
    "leetcode": _code(
        "ReflexionLeetcodeHard-v0",
        "test",
        40,
        7.5,
        15.0,
        evaluator="examples",
        caveat="Its verdicts were LeetCode's, and ours are the local judge's.",
    ),
}
_SAME_AS_NONE = {
    "context": ("none", None),
    "language": ("python",),
    "judge": ("local",),
    "engine": ("fast", "official"),
}


def experiment_of(summary: Mapping[str, Any]) -> Experiment | None:
    """The one that a run repeats, on every one of its tasks and with nothing changed but the model and sampling."""
    changed = any(summary[name] for name in ("data", "prompts", "agent_args", "evaluator_args", "errors", "unfinished"))
    changed |= any(summary[name] for name in ("max_steps", "equal_budget", "stopped_early", "streams"))
    if changed or summary["evaluator_model"] or summary["model"] != summary["reflector_model"]:
        return None
    env_args = {name: value for name, value in summary["env_args"].items() if value not in _SAME_AS_NONE.get(name, ())}
    ours = (*(summary[name] for name in ("env", "split", "evaluator", "trials")), len(summary["task_ids"]), env_args)
    for each in EXPERIMENTS.values():
        if ours == (each.env, each.split, each.evaluator, each.trials, each.tasks, each.env_args):
            return each if (summary["agent"], summary["memory"]) == (each.agent, each.memory) else None
    return None
