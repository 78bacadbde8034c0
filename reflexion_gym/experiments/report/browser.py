"""The data behind the report's task browser: a small index, and transcripts that are unpacked only when opened."""

import gzip
import json
from collections.abc import Iterator
from typing import Any

from reflexion_gym.experiments.analysis.results import Results, Score, arm_trials
from reflexion_gym.experiments.store.records import Trial
from reflexion_gym.experiments.store.store import Store

CHUNK = 100


def index(results: Results) -> dict[str, Any]:
    settings = results.settings
    rows = []
    for task_id, seed in settings.jobs:
        if task_id in results.scores:
            arms = results.scores[task_id][settings.seeds.index(seed)]
            marks = ["".join("✓" if score.solved else "✗" for score in scores) for scores in arms.values()]
            tags = sorted(
                {tag for arm, scores in arms.items() for tag in _tags(results.conduct[arm].notes > 0, scores)}
            )
        else:
            marks, tags = [], ["error" if task_id in results.errors else "unfinished"]
        rows.append([task_id + f" (seed {seed})" * (len(settings.seeds) > 1), marks, tags])
    return {"arms": list(settings.arms), "chunk": CHUNK, "rows": rows}


def _tags(writes_notes: bool, scores: list[Score]) -> Iterator[str]:
    if not scores[0].solved and scores[-1].solved:
        yield "fixed" if writes_notes else "lucky"
    if not scores[-1].solved:
        yield "broken" if any(score.solved for score in scores) else "unsolved"


def chunks(store: Store, results: Results) -> Iterator[bytes]:
    jobs = results.settings.jobs
    for start in range(0, len(jobs), CHUNK):
        tasks = [
            {
                "arms": [list(map(_shown, each)) for each in arm_trials(store, results.settings, job).values()],
                "error": results.errors.get(job.task_id, ""),
            }
            for job in jobs[start : start + CHUNK]
        ]
        yield gzip.compress(json.dumps(tasks).encode(), compresslevel=6, mtime=0)


def _shown(trial: Trial) -> dict[str, Any]:
    record = trial.to_json()
    return {name: record[name] for name in ("number", "observation", "steps", "verdict", "lesson", "failure")}
