"""Evaluators decide whether an attempt is good enough, and say what was wrong with it."""

from collections.abc import Callable
from functools import partial

from reflexion_gym.core.protocols import Evaluator
from reflexion_gym.evaluators.code_tests import ExampleTests, SelfTests
from reflexion_gym.evaluators.consistency import SelfConsistency
from reflexion_gym.evaluators.heuristic import StuckHeuristic
from reflexion_gym.evaluators.llm_judge import LLMJudge
from reflexion_gym.evaluators.reward import RewardEvaluator

__all__ = [
    "EVALUATORS",
    "ExampleTests",
    "LLMJudge",
    "RewardEvaluator",
    "SelfConsistency",
    "SelfTests",
    "StuckHeuristic",
]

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
