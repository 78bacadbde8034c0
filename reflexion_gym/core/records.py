"""The records that pass between agent, evaluator, reflector and memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


class Reply(str):
    """An answer that carries the agent's own transcript to the evaluator and the reflector.

    The env sees only the answer.

    >>> reply = Reply("42", trace="calculator(6 * 7) -> 42")
    >>> reply == "42", reply.trace
    (True, 'calculator(6 * 7) -> 42')
    """

    trace: str

    def __new__(cls, answer: str, trace: object = "") -> "Reply":
        reply = super().__new__(cls, answer)
        reply.trace = "\n".join(map(str, trace)) if isinstance(trace, list | tuple) else str(trace)
        return reply


@dataclass(frozen=True)
class Verdict:
    """An evaluator's judgement of one attempt."""

    passed: bool
    score: float = 0.0
    feedback: str = ""


UNJUDGED = Verdict(False, feedback="Nothing was checked, so the attempt may or may not be right.")


@dataclass(frozen=True)
class Attempt:
    """One trial of one task. `str(attempt)` is its transcript.

    `reward`, `success` and `final_info` are the truth, so they are `None` unless the evaluator is an oracle.
    """

    task: str
    """The env's first observation, with nothing injected."""
    instructions: str = ""
    info: Mapping[str, Any] = field(default_factory=dict)
    """The `info` that came with the first observation."""
    steps: tuple[tuple[str, str], ...] = ()
    """The (action, observation) pairs."""
    terminated: bool = False
    verdict: Verdict | None = None
    reflections: tuple[str, ...] = ()
    """The earlier reflections that memory recalled for this trial."""
    reward: float | None = None
    """The sum of the rewards."""
    success: bool | None = None
    """The env's `info["success"]`, if it has one."""
    final_info: Mapping[str, Any] | None = None
    """The `info` of the latest step."""
    repeats: int | None = None
    """Once it has ended: the number of the first earlier trial that took the same actions, if there is one."""

    def __str__(self) -> str:
        return f"{self.task}\n\n{self.history}".rstrip()

    @property
    def history(self) -> str:
        """The transcript without the task."""
        lines = []
        for action, observation in self.steps:
            if isinstance(action, Reply) and action.trace:
                lines.append(action.trace)
            labelled = action.lstrip().startswith(("Thought:", "Action:"))
            lines += [action if labelled else f"Action: {action}", f"Observation: {observation}"]
        return "\n".join(lines)


def is_solved(success: bool | None, reward: float | None) -> bool:
    """The env's own judgement: `info["success"]` where it has that, and else a positive return."""
    return (reward or 0) > 0 if success is None else bool(success)
