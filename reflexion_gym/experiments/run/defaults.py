"""The tables behind a comparison: arms, agents, evaluators, and which of them suit each env."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from reflexion_gym.agents import CodeAgent, CoTAgent, ReActAgent
from reflexion_gym.core.prompts import PromptFolder
from reflexion_gym.evaluators import (
    Evaluator,
    ExampleTests,
    LLMJudge,
    RewardEvaluator,
    SelfConsistency,
    SelfTests,
    StuckHeuristic,
)
from reflexion_gym.models import Model

EVERYTHING = ("reflections", "last_attempt", "feedback")


@dataclass(frozen=True)
class Arm:
    """A row of wrapper arguments. An arm reflects if it injects reflections."""

    inject: tuple[str, ...]
    evaluated: bool = True
    """Without an evaluator, nothing says when to stop, so every trial is played."""
    replan: bool = False
    recalls: bool = False
    """It reads lessons from other tasks from the start, so it has a trial 1 of its own."""

    def is_done(self, passed: bool, trials_left: int) -> bool:
        return (passed and self.evaluated) or trials_left <= 0


ARMS = {
    "retry": Arm(()),
    "reflexion": Arm(("reflections",)),
    "last-attempt": Arm(("last_attempt", "feedback")),
    "last-attempt+reflexion": Arm(EVERYTHING),
    "no-tests": Arm(("reflections", "last_attempt"), evaluated=False),
    "replan": Arm(("reflections",), replan=True),
    "recall": Arm(("reflections",), recalls=True),
}
LIKE_REFLEXION = ("reflexion", "replan", "recall")
"""These inject what the env's `Defaults` say."""

AGENTS = {"react": ReActAgent, "cot": CoTAgent, "code": CodeAgent}


@dataclass(frozen=True)
class Kit:
    """What an evaluator may be built from."""

    model: Model
    prompts: PromptFolder
    seed: int


# Each is given those fields of the kit that it has a parameter for.
EVALUATORS: dict[str, Callable[..., Evaluator]] = {
    "reward": RewardEvaluator,
    "f1": partial(RewardEvaluator, threshold=0.8, key="f1"),
    "heuristic": StuckHeuristic,
    "judge": LLMJudge,
    "self-consistency": SelfConsistency,
    "self-tests": SelfTests,
    "examples": ExampleTests,
    "examples+self-tests": partial(SelfTests, examples=True),
}


@dataclass(frozen=True)
class Defaults:
    """The paper's settings for an env. These values serve envs that are not ours."""

    agent: str = "react"
    evaluator: str = "reward"
    memory: int = 3
    trials: int = 5
    inject: tuple[str, ...] = ("reflections",)


_CODE = Defaults("code", "self-tests", memory=1, inject=EVERYTHING)


DEFAULTS = {
    "ReflexionHotpot-v0": Defaults(),
    "ReflexionHotpotCoT-v0": Defaults("cot"),
    "ReflexionAlfworld-v0": Defaults(evaluator="heuristic", trials=12),
    "ReflexionHumanEval-v0": replace(_CODE, trials=10),
    "ReflexionMBPP-v0": _CODE,
    "ReflexionHumanEvalRust-v0": _CODE,
    "ReflexionMBPPRust-v0": _CODE,
    "ReflexionLeetcodeHard-v0": replace(_CODE, evaluator="examples"),
}
