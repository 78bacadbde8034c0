"""Pairs two runs of the same tasks: does model or prompt A beat B?"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.cautions import Caution, cautions
from reflexion_gym.experiments.analysis.contests import Contest
from reflexion_gym.experiments.analysis.results import Results
from reflexion_gym.experiments.store.records import Job, Trial
from reflexion_gym.experiments.store.settings import VARIES
from reflexion_gym.experiments.store.store import Store

THEIRS = "theirs:"
"""In front of the baseline run's arms. No arm's name has a colon."""


def between(folder: Path, ours: Results, baseline: Path, theirs: Results) -> Contest:
    """Each arm of `folder` against the baseline's arm of that name, at each run's final trial."""
    names = {arm: arm for arm in ours.settings.arms if arm in theirs.settings.arms}
    if not names and len(theirs.settings.arms) == 1:
        names = dict.fromkeys(ours.settings.arms, *theirs.settings.arms)
    if not names:
        raise InputError(f"{folder} and {baseline} have no arm of the same name. Add one to either run with --arms.")
    if ours.settings.streams != theirs.settings.streams:
        raise InputError(
            f"{folder} and {baseline} cannot be paired: their streams differ. Give both the same --streams."
        )
    pairs = [(arm, THEIRS + base) for arm, base in names.items()]
    with Store(folder) as one, Store(baseline) as other:
        together = _together(ours, theirs, _shared_tasks(one, other))
        how = _other_scorer(ours, theirs) or _other_scores(one, other, together) or _other_function(ours, theirs)
    if alone := [arm for arm in theirs.settings.arms if arm not in names.values()]:
        warnings.warn(f"{folder} has no arm {' or '.join(alone)}, so that of {baseline} is not compared.", stacklevel=2)
    for name in ("trials", "oracle", "evaluator", "equal_budget"):
        if (mine := getattr(ours.settings, name)) != (yours := getattr(theirs.settings, name)):
            warnings.warn(
                f"{name} is {mine} in {folder} and {yours} in {baseline}, so that is compared too.", stacklevel=2
            )
    if len(counts := {len(ours.settings.seeds), len(theirs.settings.seeds)}) > 1:
        warnings.warn(f"{folder} and {baseline} are paired on the first {min(counts)} of their seeds.", stacklevel=2)
    found = [*_spoiled(ours, ""), *_spoiled(theirs, THEIRS)]
    if how:
        warnings.warn(text := f"{folder} and {baseline} {how}", stacklevel=2)
        found.insert(0, Caution("scored-differently", text, "the two runs were not scored alike", pairs))
    return Contest(together, pairs, lambda _: found)


def _spoiled(results: Results, prefix: str) -> Iterator[Caution]:
    """What spoils an arm's score within its run spoils it here too."""
    for each in cautions(results, {}):
        if each.arms:
            yield replace(each, arms=[prefix + arm for arm in each.arms])


def _other_scorer(ours: Results, theirs: Results) -> str:
    if ours.settings.grader != theirs.settings.grader:
        return "did not have the same grader. Run both commands again with the same --grader."
    if _judge(ours) != _judge(theirs):
        return (
            "were not scored by the same judge, so a difference may be the judges' own. "
            "Play both with the same evaluator and the same --evaluator-model."
        )
    if ours.score_names and theirs.score_names and ours.score_names != theirs.score_names:
        return (
            f"were scored by {min(ours.score_names)} and by {min(theirs.score_names)}. Play both with the same score."
        )
    return ""


def _judge(results: Results) -> object:
    """All that decides which answers count as solved. `None` if the env does."""
    settings = results.settings
    if not settings.scored_by_evaluator:
        return None
    asked = any(each.role == "evaluator" for each in results.paid)
    model = (settings.evaluator_model or settings.model) if asked else None
    return (
        settings.evaluator,
        settings.evaluator_args,
        {name: each for name, each in settings.code.items() if name.startswith("evaluator: ")},
        model,
    )


def _other_scores(one: Store, other: Store, together: Results) -> str:
    """The record shows another score function where both runs gave one answer. A judge may differ by chance."""
    if together.settings.scored_by_evaluator:
        return ""
    seeds, differing = dict(zip(one.settings().seeds, other.settings().seeds, strict=False)), []
    for job in together.played:
        ours, theirs = _scores(one.trials(job)), _scores(other.trials(Job(job.task_id, seeds[job.seed])))
        if any(ours[answer].isdisjoint(theirs[answer]) for answer in ours.keys() & theirs.keys()):
            differing.append(job.task_id)
    if not differing:
        return ""
    return (
        f"gave the same answer different scores on {counted(len(set(differing)), 'task')}, such as {differing[0]}, so "
        "a difference may be the score functions' own. Play both with the same one: --reuse saves the calls."
    )


def _other_function(ours: Results, theirs: Results) -> str:
    """A more lenient one shows in no score if only one of the runs gave the answers that it lets through."""
    runs = ours.settings, theirs.settings
    # A function's hash is that of its bytecode, which changes with Python.
    pythons = {each.get("python", "").rpartition(".")[0] for run in runs for each in run.versions}
    for name in ("env: score", "env: pass_at") if len(pythons) == 1 else ():
        if len({run.code.get(name, VARIES) for run in runs} - {VARIES}) > 1:
            return "had different score functions. Play both with the same one: --reuse saves the calls."
    return ""


def _scores(trials: Sequence[Trial]) -> dict[tuple[str, ...], set[object]]:
    """By answer. Where a state is scored, the same answer may rightly score otherwise."""
    found: dict[tuple[str, ...], set[object]] = {}
    for trial in trials:
        if trial.terminated and not trial.evidence.get("has_state") and not trial.diff:
            is_all = trial.submitted is not None and (len(trial.steps) == 1 or "f1" in trial.scores)
            answer = (trial.answer,) if is_all else tuple(str(action) for action, _ in trial.steps)
            found.setdefault(answer, set()).add((trial.solved, round(trial.scores.get("score", trial.reward), 6)))
    return found


def _shared_tasks(one: Store, other: Store) -> list[str]:
    planned, other_planned = one.settings().task_ids, set(other.settings().task_ids)
    hashes, other_hashes = one.task_hashes(), other.task_hashes()
    shared = [task for task in planned if task in other_planned]
    if differing := next((task for task in shared if hashes[task] != other_hashes[task]), None) or not shared:
        how = f"task {differing} is another in each" if shared else "they share no task id"
        raise InputError(f"{one.folder} and {other.folder} cannot be paired: {how}. Play both on the same tasks.")
    if len(shared) < max(len(planned), len(other_planned)):
        warnings.warn(
            f"{one.folder} and {other.folder} are paired on the {len(shared):,} tasks that both have.", stacklevel=3
        )
    return shared


def _together(ours: Results, theirs: Results, tasks: list[str]) -> Results:
    """As if one run had played the arms of both, under as many seeds as both have."""
    seeds = dict(zip(ours.settings.seeds, theirs.settings.seeds, strict=False))
    settings = replace(
        ours.settings,
        arms=ours.settings.arms | {THEIRS + name: arm for name, arm in theirs.settings.arms.items()},
        task_ids=tasks,
        seeds=list(seeds),
        grader=ours.settings.grader and theirs.settings.grader,
        stop_when_decided=ours.settings.stop_when_decided or theirs.settings.stop_when_decided,
        extended=ours.settings.extended + theirs.settings.extended,
    )
    errors = {task: "" for task in tasks if task in ours.errors or task in theirs.errors}
    open_tasks = {*ours.unfinished, *theirs.unfinished} - errors.keys()
    end = next((place for place, task in enumerate(tasks) if task in open_tasks), len(tasks))
    unfinished = [task for task in (open_tasks if settings.streams else tasks[end:]) if task not in errors]
    left_out = set() if settings.streams else set(unfinished)
    played = {
        job: ours.played[job] | {THEIRS + arm: each for arm, each in yours.items()}
        for job in settings.jobs
        if job in ours.played and job.task_id not in left_out
        if (yours := theirs.played.get(Job(job.task_id, seeds[job.seed])))
    }
    return Results(settings, played, errors, unfinished)
