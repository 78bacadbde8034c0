"""A run's results, read from its store."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reflexion_gym.experiments.store.records import History, Job, Trial, Usage
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store


@dataclass(frozen=True, slots=True)
class Score:
    """One round of an arm on one job: the attempt that it stood by, without its text, and what the round cost."""

    failure: str
    passed: bool
    usage: tuple[Usage, ...]
    grade: float | None = None
    """The env's `info["score"]`, or the evaluator's score where the env knows no right answers."""
    reward: float = 0.0

    @property
    def solved(self) -> bool:
        return not self.failure


@dataclass
class Conduct:
    """What an arm did, over all the scored tasks."""

    notes: int = 0
    """How many its method asked for."""
    differs_at_once: bool = False
    """Its first round is more than the shared trial 1."""
    has_extra_attempts: bool = False
    """It finished more than one in some round."""
    refused: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Results:
    settings: Settings
    scores: dict[str, list[dict[str, list[Score]]]]
    """By task, seed, arm and round. Only tasks that are finished in every arm under every seed."""
    errors: dict[str, str]
    """The traceback of each task that crashed."""
    unfinished: list[str]
    paid: list[Usage]
    """Every call of the run once, scored or not."""
    conduct: dict[str, Conduct]

    def runs(self, arm: str) -> Iterator[list[Score]]:
        """An arm's rounds on each task under each seed."""
        return (arms[arm] for seeds in self.scores.values() for arms in seeds)


def arm_trials(store: Store, settings: Settings, job: Job) -> dict[str, list[Trial]]:
    """The attempts of each arm on `job`. The shared trial 1 is in each that began with it."""
    history = store.history(job)
    return {name: history.of(name) for name in settings.arms}


def _is_finished(settings: Settings, history: History) -> bool:
    return all(arm in history.results and history.results[arm].trials == settings.trials for arm in settings.arms)


def _score(settings: Settings, trial: Trial, usage: tuple[Usage, ...]) -> Score:
    verdict = trial.verdict
    if not trial.finished:
        return Score(trial.failure, verdict.passed, usage, reward=float(trial.solved))
    grade = (verdict.score or float(verdict.passed)) if settings.scored_by_evaluator else trial.scores.get("score")
    return Score(trial.failure, verdict.passed, usage, grade, trial.reward)


def _scores(settings: Settings, history: History, arm: str, conduct: Conduct) -> list[Score]:
    result, trials = history.results[arm], history.of(arm)
    conduct.notes += sum(trial.lesson is not None for trial in trials)
    conduct.differs_at_once |= not result.shares_first or result.rounds[0].attempt > 1
    conduct.has_extra_attempts |= sum(trial.finished for trial in trials) > len(result.rounds)
    conduct.refused.update(result.refused)
    return [_score(settings, trials[each.attempt - 1], each.usage) for each in result.rounds]


def read_results(store: Store) -> Results:
    settings, crashes = store.settings(), store.errors()
    results = Results(settings, {}, {}, [], store.usage(), {arm: Conduct() for arm in settings.arms})
    for task_id in settings.task_ids:
        jobs = [Job(task_id, seed) for seed in settings.seeds]
        histories = [store.history(job) for job in jobs]
        if all(_is_finished(settings, history) for history in histories):
            results.scores[task_id] = [
                {arm: _scores(settings, history, arm, results.conduct[arm]) for arm in settings.arms}
                for history in histories
            ]
        elif crash := next((crashes[job] for job in jobs if job in crashes), None):
            results.errors[task_id] = crash
        else:
            results.unfinished.append(task_id)
    # The calls of a part with a model of its own are not in the store.
    used = (each for arm in settings.arms for run in results.runs(arm) for score in run for each in score.usage)
    unseen = {each for each in used if each.input_tokens is None}
    results.paid.extend(unseen - set(results.paid))
    return results
