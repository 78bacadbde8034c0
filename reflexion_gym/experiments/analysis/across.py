"""Pairs two runs of the same tasks: does model or prompt A beat B?"""

import warnings
from dataclasses import replace
from pathlib import Path

from reflexion_gym.core.errors import InputError
from reflexion_gym.experiments.analysis.differences import Difference, differences
from reflexion_gym.experiments.analysis.results import Results, read_results
from reflexion_gym.experiments.analysis.warnings import nothing_was_answered
from reflexion_gym.experiments.store.store import Store


def against(folder: Path, baseline: Path) -> dict[str, tuple[str, Difference]]:
    """For each arm of `folder`: the baseline's arm of that name, and their difference at each run's final trial."""
    with Store(folder) as one, Store(baseline) as other:
        ours, theirs = read_results(one), read_results(other)
        tasks = _shared_tasks(one, other)
    names = {arm: arm for arm in ours.settings.arms if arm in theirs.settings.arms}
    if not names and len(theirs.settings.arms) == 1:
        names = dict.fromkeys(ours.settings.arms, *theirs.settings.arms)
    if not names:
        raise InputError(f"{folder} and {baseline} have no arm of the same name. Add one to either run with --arms.")
    for name in ("trials", "oracle", "evaluator", "equal_budget"):
        if (mine := getattr(ours.settings, name)) != (yours := getattr(theirs.settings, name)):
            warnings.warn(
                f"{name} is {mine} in {folder} and {yours} in {baseline}, so that is compared too.", stacklevel=2
            )
    if len(counts := {len(ours.settings.seeds), len(theirs.settings.seeds)}) > 1:
        warnings.warn(f"{folder} and {baseline} are paired on the first {min(counts)} of their seeds.", stacklevel=2)
    pairs = {arm: (f"ours:{arm}", f"theirs:{base}") for arm, base in names.items()}
    found = differences(_together(ours, theirs, tasks), list(pairs.values()), lambda score: score.solved, graded=False)
    if not (scored_alike := _scorer(ours) == _scorer(theirs)):
        warnings.warn(
            f"{folder} and {baseline} were not scored by the same judge, so a difference may be the judges' own. "
            "Play both with the same evaluator and the same --evaluator-model.",
            stacklevel=2,
        )
    if not scored_alike or nothing_was_answered(ours) or nothing_was_answered(theirs):
        found = {pair: replace(each, conclusion="invalid") for pair, each in found.items()}
    if any(each.could_flip for each in found.values()):
        warnings.warn(
            f"Tasks that raised an error in {folder} or {baseline} could change how they compare, so that is "
            "undecided. Fix the error, and resume the run.",
            stacklevel=2,
        )
    return {arm: (names[arm], found[pair]) for arm, pair in pairs.items()}


def _scorer(results: Results) -> object:
    """All that decides which answers count as solved. `None` if the env does."""
    settings = results.settings
    if not settings.scored_by_evaluator:
        return None
    asked = any(each.role == "evaluator" for each in results.paid)
    model = (settings.evaluator_model or settings.model) if asked else None
    return settings.evaluator, settings.evaluator_args, settings.part_settings.get("evaluator"), model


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
    seeds = min(ours.settings.seeds, theirs.settings.seeds, key=len)
    settings = replace(
        ours.settings,
        task_ids=tasks,
        seeds=seeds,
        stop_when_decided=ours.settings.stop_when_decided or theirs.settings.stop_when_decided,
        extended=ours.settings.extended + theirs.settings.extended,
    )
    scores = {
        task: [
            {f"ours:{arm}": each for arm, each in mine.items()} | {f"theirs:{arm}": each for arm, each in yours.items()}
            for mine, yours in zip(ours.scores[task], theirs.scores[task], strict=False)
        ]
        for task in tasks
        if task in ours.scores and task in theirs.scores
    }
    errors = {task: "" for task in tasks if task in ours.errors or task in theirs.errors}
    unfinished = [task for task in tasks if task not in scores and task not in errors]
    return replace(ours, settings=settings, scores=scores, errors=errors, unfinished=unfinished)
