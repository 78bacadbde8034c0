"""The local LeetCode judge: its agreement with the site's recorded verdicts, and its speed.

python benchmarks/leetcode.py DATA/code [RUNS]

DATA is the folder that the tests use (docs/development.md). With 0 runs, only the speed is measured.
"""

import inspect
import json
import statistics
import sys
import time
from pathlib import Path

import gymnasium as gym

from reflexion_gym.envs.code.leetcode import inputs
from reflexion_gym.envs.code.leetcode.stored import hidden_cases
from reflexion_gym.sandbox import pool

assert pool.check(), "The sandbox is off."
FOLDER, RUNS = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3
ENVS = {
    suffix: gym.make("ReflexionLeetcodeHard-v0", language=name, data=FOLDER / f"problems/leetcode-hard-{suffix}.jsonl")
    for suffix, name in (("py", "python"), ("rs", "rust"))
}


def judged(suffix, task_id, solution):
    """The verdict, and the seconds that it took."""
    start = time.perf_counter()
    ENVS[suffix].reset(options={"task_id": task_id})
    return ENVS[suffix].step(solution)[4]["verdict"], time.perf_counter() - start


def recorded(suffix):
    return [json.loads(line) for line in (FOLDER / f"recorded/leetcode-{suffix}.jsonl").read_text().splitlines()]


def as_solution(problem):
    """Our reference, with the helpers that it imports."""
    text = problem.source.text.replace(f"from {inputs.__name__} import", "_ =")
    return f"{inspect.getsource(inputs)}\n{text}\n{problem.stubs['python'].entry_point} = solve\n"


def speed(name, solutions):
    verdicts, seconds = zip(*(judged("py", *each) for each in solutions), strict=True)
    assert set(verdicts) == {"Accepted"}, verdicts
    print(f"{len(seconds)} {name}: median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s")


tasks = ENVS["py"].unwrapped.tasks
start = time.perf_counter()
count = sum(len(hidden_cases(tasks.get(task_id).source)) for task_id in tasks.ids)
print(f"{count:,} cases are ready after {time.perf_counter() - start:.0f} s")
speed("references", [(task_id, as_solution(tasks.get(task_id))) for task_id in tasks.ids])
speed("accepted solutions", [(row["task_id"], row["solution"]) for row in recorded("py") if row["verdict"]])

for run in range(1, RUNS + 1):
    for suffix in ENVS:
        pairs = [(row, judged(suffix, row["task_id"], row["solution"])[0]) for row in recorded(suffix)]
        accepted = [ours == "Accepted" for row, ours in pairs if row["verdict"]]
        named = [ours == row["status"] for row, ours in pairs if row["status"]]
        print(
            f"Run {run}, {suffix}: {sum(accepted)} of {len(accepted)} accepted solutions pass; pass or fail agrees on "
            f"{sum((ours == 'Accepted') == row['verdict'] for row, ours in pairs)} of {len(pairs)}, "
            f"and the verdict's name on {sum(named)} of {len(named)}",
            flush=True,
        )
        for row, ours in pairs:
            if ours != row["status"] and (row["status"] or ours == "Accepted"):
                print(f"  {row['task_id']} ({row['run']}): {ours}, logged as {row['status'] or 'failed'}")
