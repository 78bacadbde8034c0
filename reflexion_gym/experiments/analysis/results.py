"""A run's results, read from its store."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from reflexion_gym.core.failing import ERROR
from reflexion_gym.core.records import score_of
from reflexion_gym.experiments.analysis.borrowing import Borrowing
from reflexion_gym.experiments.analysis.conduct import Conduct
from reflexion_gym.experiments.analysis.giveaways import Giveaways
from reflexion_gym.experiments.store.records import FIRST, Job, Journal, Round, Trial, Usage, grader_arm
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store


@dataclass(frozen=True, slots=True)
class Score:
    """One round of an arm on one job: the attempt that it stood by, without its text, and what the round cost."""

    failure: str
    passed: bool
    usage: tuple[Usage, ...]
    credit: float | None = None
    """The env's `info["score"]`, or the evaluator's score where the env knows no right answers."""
    reward: float = 0.0
    right_in_meaning: bool | None = None
    """`None` if a grader would have to say, and has not."""

    @property
    def solved(self) -> bool:
        return not self.failure


Played = dict[str, list[Score]]
"""One job, by arm and round."""


@dataclass(frozen=True)
class Results:
    settings: Settings
    played: dict[Job, Played] = field(default_factory=dict)
    """The jobs that are scored, in the planned order and up to the first unfinished task.

    Easy tasks finish first, so those that have finished beyond it are no fair sample.
    """
    errors: dict[str, str] = field(default_factory=dict)
    """The traceback of each task that a fault kept from finishing."""
    unfinished: list[str] = field(default_factory=list)
    """The other tasks that are not scored."""
    paid: list[Usage] = field(default_factory=list)
    """Every call of the run once, scored or not."""
    conduct: dict[str, Conduct] = field(default_factory=dict)
    attempts: Counter[str] = field(default_factory=Counter)
    """Every finished attempt at a scored task once, by its class of failure."""
    giveaways: Giveaways = field(default_factory=Giveaways)
    borrowed: dict[str, int] = field(default_factory=dict)
    """By arm, on how many tasks it showed a note from another. With streams, in how many streams."""
    agent_errors: dict[str, str] = field(default_factory=dict)
    """By task, the feedback on an attempt that failed because the agent raised."""
    score_names: set[str] = field(default_factory=set)
    """What the env called its score."""

    @cached_property
    def scores(self) -> dict[str, list[Played]]:
        """`played` by task, with an entry for each seed that the task is scored under."""
        by_task: dict[str, list[Played]] = {}
        for job, arms in self.played.items():
            by_task.setdefault(job.task_id, []).append(arms)
        return by_task

    def runs(self, arm: str) -> Iterator[list[Score]]:
        """An arm's rounds on each job."""
        return (arms[arm] for arms in self.played.values())

    def latest(self, arm: str, trial: int) -> list[Score]:
        """What an arm stood by after that trial, on each job."""
        return [scores[:trial][-1] for scores in self.runs(arm)]

    def in_tasks(self, jobs: int) -> float:
        """Where a task is played under several seeds, a count of tasks is the mean over them."""
        return jobs if len(self.played) == len(self.scores) else jobs * len(self.scores) / len(self.played)


def arm_trials(store: Store, settings: Settings, job: Job) -> dict[str, list[Trial]]:
    """The attempts of each arm on `job`. The shared trial 1 is in each that began with it."""
    journal = store.journal(job)
    return {name: journal.of(name) for name in settings.arms}


def read_results(store: Store, tasks: int | None = None) -> Results:
    """Of all the run's tasks, or of the first `tasks`."""
    settings = store.settings()
    results = Results(settings, paid=store.usage(), conduct={arm: Conduct() for arm in settings.arms})
    grades = store.kept_by_task(grader_arm(settings.grader)) if settings.grader else {}
    borrowing = Borrowing(settings)
    for job, journal in _scored_jobs(store, results, tasks):
        trials = {arm: _attempts(settings, journal, arm) for arm in settings.arms}
        graded = grades.get(job.task_id, {})
        results.played[job] = {arm: _scores(settings, journal, arm, trials[arm], graded) for arm in trials}
        calls = [(call, reply) for _, call, reply in store.calls(job)] if borrowing.arms else []
        for arm in trials:
            results.conduct[arm].add(journal.results[arm], trials[arm], journal.trials.get((FIRST, 1)))
            results.giveaways.add(job.task_id, trials[arm], settings)
            borrowing.add(job, arm, trials[arm], calls)
        distinct = {(each.arm, each.number): each for attempts in trials.values() for each in attempts}.values()
        results.attempts.update(trial.failure for trial in distinct if trial.finished)
        if raised := next((trial for trial in distinct if trial.failure == ERROR), None):
            results.agent_errors[job.task_id] = raised.verdict.feedback.removeprefix(f"{ERROR}: ")[:300]
        results.score_names.update(filter(None, map(_score_name, distinct)))
    results.borrowed.update(borrowing.counts())
    # The calls of a part with a model of its own are not in the store.
    used = (each for arm in settings.arms for run in results.runs(arm) for score in run for each in score.usage)
    unseen = {each for each in used if each.input_tokens is None}
    results.paid.extend(unseen - set(results.paid))
    return results


def _scored_jobs(store: Store, results: Results, tasks: int | None) -> Iterator[tuple[Job, Journal]]:
    """Lists the other tasks in `results` as it goes."""
    settings, crashes = results.settings, store.errors()
    if settings.streams:
        streams = zip(settings.seeds, settings.streams, strict=True)
        orders = [[[Job(task_id, seed)] for task_id in stream] for seed, stream in streams]
    else:
        orders = [[[Job(task_id, seed) for seed in settings.seeds] for task_id in settings.task_ids[:tasks]]]
    unfinished: dict[str, None] = {}
    for order in orders:
        has_ended = False
        for jobs in order:
            journals = [] if has_ended else [store.journal(job) for job in jobs]
            crash = next((crashes[job] for job in jobs if job in crashes), None)
            is_finished = journals and all(_is_finished(settings, each) for each in journals)
            # Under an equal budget, a job that has all its results may have crashed in a further retry.
            if is_finished and not (crash and settings.equal_budget):
                yield from zip(jobs, journals, strict=True)
            elif crash:
                results.errors[jobs[0].task_id] = crash
                has_ended |= bool(settings.streams)
            else:
                unfinished[jobs[0].task_id], has_ended = None, True
    results.unfinished.extend(task_id for task_id in unfinished if task_id not in results.errors)


def _is_finished(settings: Settings, journal: Journal) -> bool:
    return all(arm in journal.results and journal.results[arm].trials == settings.trials for arm in settings.arms)


def _attempts(settings: Settings, journal: Journal, arm: str) -> list[Trial]:
    """Without those that an equal budget added, if the run has since gone on without one."""
    result = journal.results[arm]
    return journal.of(arm)[: settings.trials if result.extra_trials and not settings.equal_budget else None]


def _scores(
    settings: Settings, journal: Journal, arm: str, trials: list[Trial], grades: Mapping[str, bool | None]
) -> list[Score]:
    result = journal.results[arm]
    rounds, extra = list(result.rounds[: settings.trials]), result.rounds[settings.trials - 1 :]
    if settings.equal_budget and len(extra) > 1:  # The last trial stands for all that the equal budget added.
        rounds[-1] = Round(extra[-1].attempt, tuple(each for round_ in extra for each in round_.usage))
    return [_score(settings, trials[each.attempt - 1], each.usage, grades) for each in rounds]


def _score(settings: Settings, trial: Trial, usage: tuple[Usage, ...], grades: Mapping[str, bool | None]) -> Score:
    verdict = trial.verdict
    meant = trial.solved or (grades.get(trial.answer) if trial.answer else False)
    if not trial.finished:
        return Score(trial.failure, verdict.passed, usage, reward=float(trial.solved), right_in_meaning=meant)
    credit = trial.scores.get("score", score_of(verdict) if settings.scored_by_evaluator else None)
    return Score(trial.failure, verdict.passed, usage, credit, trial.reward, meant)


def _score_name(trial: Trial) -> str:
    return str(trial.evidence.get("scored_by", ""))
