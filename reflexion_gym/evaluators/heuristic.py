"""The paper's rule of thumb for an agent that is stuck."""

from dataclasses import dataclass
from typing import ClassVar

from reflexion_gym.core.errors import check_count
from reflexion_gym.core.records import Attempt, Verdict
from reflexion_gym.parsing.actions import is_thought
from reflexion_gym.parsing.commands import command_in


@dataclass(frozen=True)
class StuckHeuristic:
    """Cuts a trial that goes in circles or takes too long, and passes one that the env itself ends.

    Arguments:
        repeats: The same action getting the same response this many times running is a *hallucination*. So
            are twice as many thoughts running, whatever they say.
        max_actions: More actions than this are *inefficient planning*. Thoughts are not actions.
    """

    repeats: int = 3
    max_actions: int = 30
    own_model: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_count("repeats", self.repeats, least=2)
        check_count("max_actions", self.max_actions)

    def should_stop(self, attempt: Attempt) -> str | None:
        steps = [(command_in(action), observation) for action, observation in attempt.steps]
        thoughts = [observation for command, observation in steps[-2 * self.repeats :] if is_thought(command)]
        # An env that answers them differently has found actions in them.
        if len(thoughts) == 2 * self.repeats and len(set(thoughts)) == 1:
            return f"hallucination: {len(thoughts)} thoughts came running, with no action between them."
        actions = [step for step in steps if not is_thought(step[0])]
        last = actions[-self.repeats :]
        if len(last) == self.repeats and len(set(last)) == 1:
            return f"hallucination: {last[0][0][:100]!r} got the same response {self.repeats} times running."
        if len(actions) > self.max_actions:
            return f"inefficient planning: the task was not done after {self.max_actions} actions."
        return None

    def __call__(self, attempt: Attempt) -> Verdict:
        if attempt.terminated:
            return Verdict(True, 1.0)
        return Verdict(False, 0.0, self.should_stop(attempt) or "The steps ran out before the task was finished.")
