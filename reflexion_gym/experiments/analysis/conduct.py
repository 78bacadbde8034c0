"""What an arm did, apart from its score. That says whether the score means anything."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from reflexion_gym.core.failing import CONTEXT_LIMIT
from reflexion_gym.core.scoring import normalised
from reflexion_gym.experiments.store.records import FIRST, ArmResult, Trial
from reflexion_gym.parsing.actions import deeds_of, tool_calls_in


@dataclass
class Conduct:
    """Over all the scored tasks."""

    own_attempts: int = 0
    """Those that it did not share with the other arms."""
    overflows: int = 0
    """Those of them that outgrew the model's context."""
    shows_notes: bool = False
    notes_sent: Counter[bool] = field(default_factory=Counter)
    """Of the attempts with notes whose requests we saw: in how many one held them, and in how many none did."""
    notes: int = 0
    """How many its method asked for."""
    empty_notes: int = 0
    differs_at_once: bool = False
    """Its first round is more than the shared trial 1."""
    has_extra_attempts: bool = False
    """It finished more than one in some round."""
    refused: set[str] = field(default_factory=set)
    retries: int = 0
    """Attempts that followed a failed one."""
    same_answer: int = 0
    """Those of them that gave an answer which had failed."""
    same_actions: int = 0
    """Those of them that took just the actions of a failed attempt."""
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

    @property
    def only_repeats(self) -> bool:
        return self.repeats > 0.9 * self.plain_retries

    def add(self, result: ArmResult, trials: Sequence[Trial], unaided: Trial | None) -> None:
        """`unaided` is the shared trial 1. An arm with a playbook has its own, and may reword an answer at once."""
        own = [trial for trial in trials if trial.arm != FIRST]
        self.own_attempts += len(own)
        self.overflows += sum(trial.failure == CONTEXT_LIMIT for trial in own)
        self.shows_notes |= any(trial.request.notes if trial.request else trial.lesson for trial in own)
        self.notes_sent.update(
            trial.evidence["notes_sent"] for trial in own if "notes_sent" in trial.evidence and trial.on_run_model
        )
        self.notes += sum(trial.lesson is not None for trial in trials)
        self.empty_notes += sum(trial.lesson == "" for trial in trials)
        self.differs_at_once |= not result.shares_first or result.rounds[0].attempt > 1
        self.has_extra_attempts |= sum(trial.finished for trial in trials) > len(result.rounds)
        self.refused.update(result.refused)
        self.most_rounds = max(self.most_rounds, len(result.rounds))
        if len(trials) > 1:
            self._count_repeats(trials)
        first, last = trials[0], trials[min(result.rounds[-1].attempt, len(trials)) - 1]
        before = unaided if unaided and not unaided.solved else first
        if last.solved and not before.solved:
            self.fixed += 1
            self.reworded += _overlaps(before, last)

    def _count_repeats(self, trials: Sequence[Trial]) -> None:
        first, first_actions = trials[0], _actions(trials[0])
        failed_answers, failed_actions = set[str](), set[tuple[str, ...]]()
        for trial in trials:
            answer, actions = _answer(trial), _actions(trial)
            if trial is not first and trial.steps and _is_shown_the_same(trial, first):
                self.plain_retries += 1
                self.repeats += actions == first_actions and trial.solved == first.solved
                self.retried_on[trial.on_run_model] += 1
            if trial.finished and failed_actions:
                self.retries += 1
                self.same_answer += bool(answer) and answer in failed_answers and not trial.solved
                self.same_actions += bool(actions) and actions in failed_actions and not trial.solved
            if trial.finished and not trial.solved:
                failed_answers.add(answer)
                failed_actions.add(actions)


def _is_shown_the_same(trial: Trial, first: Trial) -> bool:
    """By what was asked for too, since an observation may hold something that is new each time, such as a path."""
    return trial.observation == first.observation or (trial.request is not None and trial.request == first.request)


def _actions(trial: Trial) -> tuple[str, ...]:
    deeds, traces = deeds_of(trial.steps, trial.trace), [getattr(action, "trace", "") for action, _ in trial.steps]
    if trial.evidence.get("has_state") and not any(map(tool_calls_in, [*traces, trial.trace])):
        # It may have changed its state unseen. So it did the same only if all else that was recorded is the same.
        return (*deeds, *traces, *(str(each.output_tokens) for each in trial.usage if each.role == "actor"))
    return deeds


def _answer(trial: Trial) -> str:
    """Case and punctuation count, as they do in code, unless the env matches answers by their words."""
    if trial.evidence.get("has_state") or (trial.submitted is None and len(trial.steps) > 1):
        return ""  # The answer alone does not decide.
    return normalised(trial.answer) if "f1" in trial.scores else trial.answer.strip()


def _overlaps(wrong: Trial, right: Trial) -> bool:
    """An env that matches answers by their words says so with `info["f1"]`. It is 0 for "yes, it is"."""
    if "f1" not in wrong.scores:
        return False
    words, right_words = (set(normalised(trial.submitted or "").split()) for trial in (wrong, right))
    return wrong.scores["f1"] > 0 or bool(words & right_words)
