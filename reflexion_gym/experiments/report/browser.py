"""The data behind the report's task browser: a small index, and texts that are unpacked only when they are needed."""

import gzip
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from reflexion_gym.core.notes import END_OF_NOTES
from reflexion_gym.experiments.analysis.results import Results, Score
from reflexion_gym.experiments.analysis.summary import CONFUSION
from reflexion_gym.experiments.report import prompts, steps
from reflexion_gym.experiments.report.lessons import LESSON, kind_of_note, written_for
from reflexion_gym.experiments.report.outcomes import places_in_streams
from reflexion_gym.experiments.report.plotting import colour
from reflexion_gym.experiments.store.records import FIRST, Job, Journal, Trial
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store

CHUNK = 100
_AS_STORED = ("observation", "verdict", "failure", "finished", "correction", "diff", "trace", "traceback")
_TITLE = 130
_LABELLED = re.compile(r"[A-Z][a-z ]{3,20}: .{10}")


@dataclass
class Browser:
    index: dict[str, Any]
    chunks: list[bytes] = field(default_factory=list)
    texts: bytes = b""
    """Of every task, to search in."""


def browser_of(store: Store, results: Results) -> Browser:
    settings, errors, jobs = results.settings, store.errors(), results.settings.jobs
    failures = {"": 0}  # A row names each class by its place.
    rows, chunks, texts, abouts = [], [], [], []
    for start in range(0, len(jobs), CHUNK):
        tasks = []
        for job in jobs[start : start + CHUNK]:
            journal = store.journal(job)
            tasks.append(task := _task(store, settings, job, journal, errors.get(job, "")))
            texts.append(task["text"])
            abouts.append(" ".join(map(str, task["about"].values())))
            rows.append(_row(results, job, journal, task, failures))
            if settings.streams:
                rows[-1]["after"] = [_after(settings, journal, arm, task["calls"]) for arm in settings.arms]
        chunks.append(_packed(tasks))
    index = {
        "arms": list(settings.arms),
        "colours": [colour(number) for number in range(len(settings.arms))],
        "failures": list(failures),
        "streams": len(settings.streams),
        "afresh": settings.scored_by_evaluator,
        "chunk": CHUNK,
        "rows": [
            {**row, "title": title, **place}
            for row, title, place in zip(rows, _titles(texts), places_in_streams(settings).values(), strict=True)
        ],
    }
    return Browser(index, chunks, _packed([f"{text}\n{about}" for text, about in zip(texts, abouts, strict=True)]))


def plays_of_a_task(settings: Settings) -> int:
    """The list has an entry for each."""
    return 1 if settings.streams and not settings.reshuffle else len(settings.seeds)


def _packed(value: object) -> bytes:
    return gzip.compress(json.dumps(value).encode(), compresslevel=6, mtime=0)


def _row(
    results: Results, job: Job, journal: Journal, task: Mapping[str, Any], failures: dict[str, int]
) -> dict[str, Any]:
    """A scored task has the very scores that the tables count, so that each count matches its list."""
    settings = results.settings
    if scores := results.played.get(job):
        failed = [[score.failure for score in scores[arm]] for arm in settings.arms]
        tags, trouble = list(_tags(settings, scores, journal)), ""
    else:
        failed = [[each.failure for each in journal.of(arm) if each.finished] for arm in settings.arms]
        failed = [each if arm in journal.results else [] for arm, each in zip(settings.arms, failed, strict=True)]
        tags, trouble = [[] for _ in settings.arms], "error" if task["error"] else "unfinished"
    return {
        "id": job.task_id,
        "seed": job.seed if plays_of_a_task(settings) > 1 else None,
        "rounds": [[failures.setdefault(name, len(failures)) for name in names] for names in failed],
        "tags": tags,
        "trouble": trouble,
    }


def _after(settings: Settings, journal: Journal, arm: str, calls: Mapping[str, object]) -> str | None:
    """The key of the calls that an online arm made once it had answered, which is when it writes to its memory."""
    key = f"{arm}/{len(journal.of(arm)) + 1}"
    return key if settings.arms[arm].online and key in calls else None


def _titles(texts: Sequence[str]) -> Iterator[str]:
    """A last line such as "Your task is to: ...", unless most tasks end in it. Or else the two ends of the text."""
    endings = [text.rstrip().rpartition("\n")[2] for text in texts]
    counts = Counter(endings)
    for text, ending in zip(texts, endings, strict=True):
        tells = _LABELLED.match(ending) and counts[ending] <= len(texts) / 2
        title = " ".join((ending if tells else text).split())
        yield title if len(title) <= _TITLE else f"{title[:40]} … {title[43 - _TITLE :]}"


def _tags(settings: Settings, scores: Mapping[str, Sequence[Score]], journal: Journal) -> Iterator[list[str]]:
    """For each arm. A task is never under both `fixed` and `lucky`."""
    fixers = {arm for arm, rounds in scores.items() if rounds[-1].solved and not rounds[0].solved}
    taught = {
        arm for arm in fixers if kind_of_note(settings, arm) == LESSON and any(each.lesson for each in journal.of(arm))
    }
    for arm in settings.arms:
        last, tags = scores[arm][-1], []
        if arm in fixers - taught:
            tags.append("lucky")
        elif arm in fixers == taught:
            tags.append("fixed")
        elif not last.solved:
            tags.append("broken" if any(each.solved for each in scores[arm]) else "unsolved")
        if last.solved and not all(rounds[-1].solved for rounds in scores.values()):
            tags.append("ahead")
        if not settings.oracle and settings.arms[arm].judged:
            tags.append(CONFUSION[last.passed, last.solved])
        yield tags


def _task(store: Store, settings: Settings, job: Job, journal: Journal, error: str) -> dict[str, Any]:
    first = journal.trials.get((FIRST, 1))
    any_trial = first or next(iter(journal.trials.values()), None)
    return {
        "text": first.observation if first else any_trial.observation.rpartition(END_OF_NOTES)[2] if any_trial else "",
        "about": any_trial.about if any_trial else {},
        "error": error,
        "first": first and _shown(settings, first, 1, None),
        "arms": [_arm(settings, journal.of(arm)) for arm in settings.arms],
        "calls": prompts.by_trial((call, reply) for _, call, reply in store.calls(job)),
    }


def _arm(settings: Settings, trials: Sequence[Trial]) -> dict[str, Any]:
    """Without the shared trial 1, which a task holds once."""
    shown, place, before = [], 0, None
    for trial in trials:
        place += trial.finished  # A search also has attempts that it paused.
        if trial.arm != FIRST:
            shown.append(_shown(settings, trial, place, before))
        before = trial if trial.finished else before
    return {"shares": bool(trials) and trials[0].arm == FIRST, "trials": shown}


def _shown(settings: Settings, trial: Trial, place: int, before: Trial | None) -> dict[str, Any]:
    record, notes = trial.to_json(), trial.request and trial.request.notes
    parting = steps.parting(before.steps, trial.steps) if before else None
    wasted = zip(record["steps"], steps.waste(trial.steps), strict=True)
    return {
        **{name: record[name] for name in _AS_STORED},
        "key": f"{trial.arm}/{trial.number}",
        "place": place,
        "lesson": written_for(settings, trial),
        "kind": trial.arm != FIRST and kind_of_note(settings, trial.arm),
        "writers": sorted({each.role for each in trial.preparation}),
        "notes": notes.in_front_of("").removesuffix(END_OF_NOTES).strip() if notes else "",
        "steps": [{**step, "waste": waste} for step, waste in wasted],
        "parting": parting,
        "same": bool(before and trial.steps and not parting),
        "replayed": len(trial.request.prefix) if trial.request else 0,
        "score": trial.scores.get("score"),
    }
