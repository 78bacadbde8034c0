"""Reflexion for any LLM agent. Importing this package registers its Gymnasium envs.

The names in `__all__` are the public interface. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from reflexion_gym import envs  # noqa: F401

if TYPE_CHECKING:
    from reflexion_gym.agents import CodeAgent, CommandAgent, CoTAgent, ReActAgent, ToolsAgent
    from reflexion_gym.core.driver import Driver
    from reflexion_gym.core.errors import ContextOverflowError, InputError, ModelError, ReflexionGymError
    from reflexion_gym.core.playbook import Playbook
    from reflexion_gym.core.records import Attempt, Reply, Verdict
    from reflexion_gym.core.spending import report_usage
    from reflexion_gym.envs import TaskEnv
    from reflexion_gym.evaluators import (
        ExampleTests,
        LLMJudge,
        RewardEvaluator,
        SelfConsistency,
        SelfTests,
        StuckHeuristic,
    )
    from reflexion_gym.experiments.compare import compare
    from reflexion_gym.experiments.learn import learn
    from reflexion_gym.experiments.replay import replay
    from reflexion_gym.experiments.report.exporting import export
    from reflexion_gym.experiments.report.page import report
    from reflexion_gym.memory import SlidingWindow
    from reflexion_gym.memory.similarity import SimilarityMemory
    from reflexion_gym.memory.sql import SQLMemory
    from reflexion_gym.methods import Reflexion, TaskContext, online
    from reflexion_gym.methods.solving import Solution, asolve, solve
    from reflexion_gym.models import Completion, LocalModel, Model, OpenAIModel, ScriptedModel
    from reflexion_gym.wrappers import LLMReflector, ReflexionWrapper

__all__ = [
    "Attempt",
    "CoTAgent",
    "CodeAgent",
    "CommandAgent",
    "Completion",
    "ContextOverflowError",
    "Driver",
    "ExampleTests",
    "InputError",
    "LLMJudge",
    "LLMReflector",
    "LocalModel",
    "Model",
    "ModelError",
    "OpenAIModel",
    "Playbook",
    "ReActAgent",
    "Reflexion",
    "ReflexionGymError",
    "ReflexionWrapper",
    "Reply",
    "RewardEvaluator",
    "SQLMemory",
    "ScriptedModel",
    "SelfConsistency",
    "SelfTests",
    "SimilarityMemory",
    "SlidingWindow",
    "Solution",
    "StuckHeuristic",
    "TaskContext",
    "TaskEnv",
    "ToolsAgent",
    "Verdict",
    "asolve",
    "compare",
    "export",
    "learn",
    "online",
    "replay",
    "report",
    "report_usage",
    "solve",
]

# People who only want an env should not wait for these.
_NAMES_BY_MODULE = {
    "agents": ("CodeAgent", "CommandAgent", "CoTAgent", "ReActAgent", "ToolsAgent"),
    "core.driver": ("Driver",),
    "core.errors": ("ContextOverflowError", "InputError", "ModelError", "ReflexionGymError"),
    "core.playbook": ("Playbook",),
    "core.records": ("Attempt", "Reply", "Verdict"),
    "core.spending": ("report_usage",),
    "envs": ("TaskEnv",),
    "evaluators": ("ExampleTests", "LLMJudge", "RewardEvaluator", "SelfConsistency", "SelfTests", "StuckHeuristic"),
    "experiments.compare": ("compare",),
    "experiments.learn": ("learn",),
    "experiments.replay": ("replay",),
    "experiments.report.exporting": ("export",),
    "experiments.report.page": ("report",),
    "memory": ("SlidingWindow",),
    "memory.similarity": ("SimilarityMemory",),
    "memory.sql": ("SQLMemory",),
    "methods": ("Reflexion", "TaskContext", "online"),
    "methods.solving": ("Solution", "asolve", "solve"),
    "models": ("Completion", "Model", "ScriptedModel", "LocalModel", "OpenAIModel"),
    "wrappers": ("LLMReflector", "ReflexionWrapper"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
