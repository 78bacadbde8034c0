"""A run's results, read from its store."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from reflexion_gym.core.records import score_of
from reflexion_gym.experiments.analysis.conduct import Conduct
from reflexion_gym.experiments.store.records import FIRST, History, Job, Round, Trial, Usage, grader_arm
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
    right_in_meaning: bool | None = None
    """`None` if a grader would have to say, and has not."""

    @property
    def solved(self) -> bool:
        return not self.failure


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
    attempts: Counter[str]
    """Every finished attempt at a scored task once, by its class of failure."""

    def runs(self, arm: str) -> Iterator[list[Score]]:
        """An arm's rounds on each task under each seed."""
        return (arms[arm] for seeds in self.scores.values() for arms in seeds)

    def latest(self, arm: str, trial: int) -> list[Score]:
        """What an arm stood by after that trial, on each task under each seed."""
        return [scores[:trial][-1] for scores in self.runs(arm)]


def arm_trials(store: Store, settings: Settings, job: Job) -> dict[str, list[Trial]]:
    """The attempts of each arm on `job`. The shared trial 1 is in each that began with it."""
    history = store.history(job)
    return {name: history.of(name) for name in settings.arms}


def _is_finished(settings: Settings, history: History) -> bool:
    return all(arm in history.results and history.results[arm].trials == settings.trials for arm in settings.arms)


def _score(settings: Settings, trial: Trial, usage: tuple[Usage, ...], grades: Mapping[str, bool | None]) -> Score:
    verdict = trial.verdict
    meant = trial.solved or (grades.get(trial.answer) if trial.answer else False)
    if not trial.finished:
        return Score(trial.failure, verdict.passed, usage, reward=float(trial.solved), right_in_meaning=meant)
    grade = score_of(verdict) if settings.scored_by_evaluator else trial.scores.get("score")
    return Score(trial.failure, verdict.passed, usage, grade, trial.reward, meant)


def _scores(results: Results, history: History, arm: str, grades: Mapping[str, bool | None]) -> list[Score]:
    settings, result, trials = results.settings, history.results[arm], history.of(arm)
    results.conduct[arm].add(result, trials, history.trials.get((FIRST, 1)))
    rounds, extra = list(result.rounds[: settings.trials]), result.rounds[settings.trials - 1 :]
    if settings.equal_budget and len(extra) > 1:  # The last trial stands for all that the equal budget added.
        rounds[-1] = Round(extra[-1].attempt, tuple(each for round_ in extra for each in round_.usage))
    return [_score(settings, trials[each.attempt - 1], each.usage, grades) for each in rounds]


def read_results(store: Store, tasks: int | None = None) -> Results:
    """Of all the run's tasks, or of the first `tasks`."""
    settings, crashes = store.settings(), store.errors()
    results = Results(settings, {}, {}, [], store.usage(), {arm: Conduct() for arm in settings.arms}, Counter())
    grades = store.kept_by_task(grader_arm(settings.grader)) if settings.grader else {}
    for task_id in settings.task_ids[:tasks]:
        jobs = [Job(task_id, seed) for seed in settings.seeds]
        histories = [store.history(job) for job in jobs]
        crash = next((crashes[job] for job in jobs if job in crashes), None)
        # Under an equal budget, a job that has all its results may have crashed in a further retry.
        if all(_is_finished(settings, history) for history in histories) and not (crash and settings.equal_budget):
            results.scores[task_id] = [
                {arm: _scores(results, history, arm, grades.get(task_id, {})) for arm in settings.arms}
                for history in histories
            ]
            for history in histories:
                played = {(each.arm, each.number): each for arm in settings.arms for each in history.of(arm)}
                results.attempts.update(trial.failure for trial in played.values() if trial.finished)
        elif crash:
            results.errors[task_id] = crash
        else:
            results.unfinished.append(task_id)
    # The calls of a part with a model of its own are not in the store.
    used = (each for arm in settings.arms for run in results.runs(arm) for score in run for each in score.usage)
    unseen = {each for each in used if each.input_tokens is None}
    results.paid.extend(unseen - set(results.paid))
    return results
