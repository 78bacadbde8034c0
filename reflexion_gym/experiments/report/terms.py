"""The top of the report, in words for a reader who did not make the run."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from reflexion_gym.experiments.analysis.verdict import Summary, headlines

_METHODS = {
    "retry": "tries again, and is told nothing. It is the control.",
    "history": "is shown its failed attempts and their feedback, word for word. It is the control for lessons.",
    "reflexion": "writes itself a lesson after each failure, and reads that before it tries again.",
    "last-attempt": "is shown its last attempt and the feedback, but writes no lesson.",
    "last-attempt+reflexion": "is shown its lessons, its last attempt and the feedback.",
    "no-tests": "writes lessons without ever being told whether it was right.",
    "replan": "writes lessons, and is asked for another plan when it repeats itself.",
    "recall": "writes lessons, and also reads those of other tasks.",
    "placebo": "reads a note that says nothing. It shows what any change of prompt gains.",
    "best-of-n": "tries several times, and keeps the attempt that the evaluator likes best.",
    "vote": "tries several times, and keeps the commonest answer.",
    "self-refine": "reviews its own answer and rewrites it, until it finds no fault.",
    "lats": "searches a tree of possible steps, guided by ratings and lessons.",
    "recent": "is shown its latest attempts at other tasks, word for word. It is the control for a memory.",
    "lessons": "writes a lesson after each failure, and reads those of the most similar earlier tasks.",
    "reasoning-bank": "draws lessons from successes and failures alike, and reads those of the nearest earlier task.",
    "cheatsheet": "rewrites one sheet of advice after each task, and reads it before the next.",
    "ace": "keeps a playbook that it adds to after each task, and reads it before the next.",
    "playbook": "tries again like retry, but first reads lessons that were learned on other tasks.",
}
_SETTINGS = {
    "env": "Env",
    "split": "Split or data",
    "env_args": "Arguments of the env",
    "model": "Model",
    "reflector_model": "Model that writes lessons",
    "evaluator_model": "Model that judges",
    "grader": "Model that grades by meaning",
    "sampling": "Sampling",
    "agent": "Agent",
    "agent_args": "Arguments of the agent",
    "evaluator": "Evaluator",
    "evaluator_args": "Arguments of the evaluator",
    "trials": "Trials for each task",
    "seeds": "Seeds",
    "memory": "Lessons kept",
    "max_steps": "Most steps in an attempt",
    "recall": "Memory for the arm recall",
    "endpoints": "Endpoint",
    "command": "Command",
    "data_hash": "Hash of the tasks",
    "code_hash": "Hash of your code",
    "versions": "Versions",
}


def env_name(summary: Summary) -> str:
    """Without our prefix, a version or a module."""
    name = str(summary["env"]).rpartition(":")[2].removeprefix("Reflexion").removesuffix("-v0")
    return "your tasks" if name in ("TaskEnv", "<lambda>") or "<locals>" in name else name


def split_name(summary: Summary) -> str:
    return PurePath(summary["split"]).name


def title(summary: Summary) -> str:
    if not (main := headlines(summary)):
        return f"{', '.join(summary['arms'])} on {env_name(summary)}"
    return f"Does {main[0]['arm']} beat {main[0]['baseline']} on {env_name(summary)}?"


def variant(arm: Mapping[str, Any]) -> str:
    """What sets it apart from the usual form of its method."""
    return _in_words(arm["variant"])


def what_it_does(arm: Mapping[str, Any]) -> str:
    if differs := variant(arm):
        return f"plays {arm['method'].rpartition(':')[2]} with {differs}."
    return _METHODS.get(arm["method"], f"is your own method, {arm['method']}.")


def terms(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Trial", f"One try at a task. Each arm had up to {summary['trials']} on every task."
    yield (
        "Evaluator",
        "What tells the agent whether a try passed. "
        + (
            "Here it was an oracle: it knew the right result, which nothing does in production."
            if summary["oracle"] and not summary["scored_by_evaluator"]
            else "Here it did not know the right result, so it could be wrong."
        ),
    )
    if summary["streams"]:
        yield "Stream", "A series of tasks that an arm plays in order, beginning with an empty memory."
    yield "Points", "A difference between two shares: 60% against 50% is +10 points."
    yield "95% interval", "The range of true values that fit these tasks. More tasks make it narrower."
    if summary["comparisons"]:
        test = "the exact McNemar test" if len(summary["seeds"]) == 1 else "a sign-flip test over tasks"
        test = "an anytime-valid betting test" if summary["test"] == "anytime-valid" else test
        test = "a t-test over streams" if summary["streams"] else test
        corrected = ", with Holm's correction for making several comparisons" if len(summary["comparisons"]) > 1 else ""
        yield "p", f"How often equal arms would differ this much by luck. It is from {test}{corrected}."
    if any(arm["confusion"] for arm in summary["arms"].values()):
        yield (
            "TP, FN, FP, TN",
            "Final answers that were right and passed, right but failed, wrong but passed, wrong and failed.",
        )


def settings(summary: Summary) -> Iterator[tuple[str, str]]:
    for name, label in _SETTINGS.items():
        if value := summary.get(name):
            if name == "sampling":
                value = {key: "not taken" if _is_refused(summary, key) else each for key, each in value.items()}
            yield label, _in_words(value)
    if summary["prompts"]:
        yield "Prompts replaced", ", ".join(summary["prompts"])


def provenance(summary: Summary) -> Iterator[str]:
    """What a reviewer needs to repeat the run."""
    if summary["command"]:
        yield f"Command: {summary['command']}"
    code = f", your code {summary['code_hash'][:12]}" if summary["code_hash"] else ""
    yield f"Hashes: tasks {summary['data_hash'][:12]}{code}. Versions: {_in_words(summary['versions']) or 'unknown'}"


def _is_refused(summary: Summary, parameter: str) -> bool:
    return parameter.removeprefix("retry_") in summary["refused"] and parameter != "stop"


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{str(name).replace('_', ' ')} {_in_words(each)}" for name, each in value.items())
    return "; ".join(map(_in_words, value)) if isinstance(value, list) else str(value)
