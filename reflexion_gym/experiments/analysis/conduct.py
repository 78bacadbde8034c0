"""What an arm did, apart from its score. That says whether the score means anything."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from reflexion_gym.core.scoring import normalised
from reflexion_gym.experiments.store.records import ArmResult, Trial
from reflexion_gym.parsing.actions import without_reasoning


@dataclass
class Conduct:
    """Over all the scored tasks."""

    notes: int = 0
    """How many its method asked for."""
    empty_notes: int = 0
    differs_at_once: bool = False
    """Its first round is more than the shared trial 1."""
    has_extra_attempts: bool = False
    """It finished more than one in some round."""
    refused: set[str] = field(default_factory=set)
    plain_retries: int = 0
    """Attempts that were shown just what trial 1 was."""
    repeats: int = 0
    """Those of them that did just what trial 1 did."""
    retried_on: Counter[bool] = field(default_factory=Counter)
    """How many of them went through the run's model alone, and how many did not."""
    fixed: int = 0
    reworded: int = 0
    """Those of the fixed tasks whose first answer overlaps the right one."""
    most_rounds: int = 0
    readings: set[int] = field(default_factory=set)

    def add(self, result: ArmResult, trials: Sequence[Trial], unaided: Trial | None) -> None:
        """`unaided` is the shared trial 1. An arm with a playbook has its own, and may reword an answer at once."""
        self.notes += sum(trial.lesson is not None for trial in trials)
        self.empty_notes += sum(trial.lesson == "" for trial in trials)
        self.differs_at_once |= not result.shares_first or result.rounds[0].attempt > 1
        self.has_extra_attempts |= sum(trial.finished for trial in trials) > len(result.rounds)
        self.refused.update(result.refused)
        self.most_rounds = max(self.most_rounds, len(result.rounds))
        self.readings.update(trial.reading for trial in trials)
        first, last = trials[0], trials[result.rounds[-1].attempt - 1]
        for trial in trials[1:]:
            if trial.steps and trial.observation == first.observation:
                self.plain_retries += 1
                self.repeats += _actions(trial) == _actions(first)
                self.retried_on[trial.on_run_model] += 1
        before = unaided if unaided and not unaided.solved else first
        if last.solved and not before.solved:
            self.fixed += 1
            self.reworded += _overlaps(before, last)


def _actions(trial: Trial) -> Sequence[str]:
    return without_reasoning(action for action, _ in trial.steps)


def _overlaps(wrong: Trial, right: Trial) -> bool:
    """An env that matches answers by their words says so with `info["f1"]`. It is 0 for "yes, it is"."""
    if "f1" not in wrong.scores:
        return False
    words, right_words = (set(normalised(trial.submitted or "").split()) for trial in (wrong, right))
    return wrong.scores["f1"] > 0 or bool(words & right_words)
