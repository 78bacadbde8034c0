"""Our verdicts and speed beside those of `evalplus`, one solution at a time. Needs `pip install evalplus`.

    python benchmarks/plus_judge.py HumanEvalPlus.jsonl.gz solutions.jsonl [--tasks 40]

A row of the solutions has `task_id` and `solution`. Both judges get 4 seconds an input and stop a list of inputs at its
first failure. Each runs a task's reference solution once, which is timed apart.
"""

import argparse
import random
import statistics
from collections import defaultdict

import gymnasium as gym
from evalplus.data.mbpp import mbpp_deserialize_inputs
from evalplus.data.utils import stream_jsonl
from evalplus.eval import PASS, untrusted_check
from evalplus.eval._special_oracle import MBPP_OUTPUT_NOT_NONE_TASKS
from evalplus.gen.util import trusted_exec
from timing import timed

from reflexion_gym.sandbox import pool
from reflexion_gym.sandbox.languages.python_inputs import INPUT_SECONDS

assert pool.check(), "The sandbox is off."
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("problems")
parser.add_argument("solutions")
parser.add_argument("--tasks", type=int, help="judge the solutions of a seeded sample of so many tasks")
parser.add_argument("--verbose", action="store_true", help="print both verdicts and times of each solution")
options = parser.parse_args()

problems = {row["task_id"]: row for row in stream_jsonl(options.problems)}
solutions = defaultdict(list)
for row in stream_jsonl(options.solutions):
    solutions[row["task_id"]].append(row["solution"])
is_mbpp = next(iter(problems)).startswith("Mbpp")
env = gym.make("ReflexionMBPP-v0" if is_mbpp else "ReflexionHumanEval-v0", data=options.problems)


def ours(task_id, solution):
    env.reset(options={"task_id": task_id})
    return env.step(solution)[1] == 1.0


def their_reference(problem):
    code, name, lists = problem["prompt"] + problem["canonical_solution"], problem["entry_point"], []
    for inputs in (problem["base_input"], problem["plus_input"]):
        inputs = mbpp_deserialize_inputs(problem["task_id"], inputs) if is_mbpp else inputs
        lists.append((inputs, *trusted_exec(code, inputs, name, True, name in MBPP_OUTPUT_NOT_NONE_TASKS)))
    return lists


def theirs(problem, lists, solution):
    """What `evalplus.evaluate.check_correctness` does. Its pool of workers and its loading of data are left out."""
    dataset, code = "mbpp" if is_mbpp else "humaneval", f"{problem['prompt']}\n{solution}"
    name, atol = problem["entry_point"], problem["atol"]
    verdicts = [
        untrusted_check(dataset, code, inputs, name, expected, atol, seconds, True, INPUT_SECONDS)[0]
        for inputs, expected, seconds in lists
    ]
    return verdicts == [PASS, PASS]


chosen = random.Random(0).sample(list(solutions), len(solutions))[: options.tasks]
references, pairs = [], []
for task_id in chosen:
    problem = problems[task_id]
    references.append((timed(ours, task_id, "raise ValueError"), reference := timed(their_reference, problem)))
    for solution in solutions[task_id]:
        pairs.append(
            (our := timed(ours, task_id, solution), their := timed(theirs, problem, reference.result, solution))
        )
        if our.result != their.result:
            print(f"{task_id}: passed by {'us' if our.result else 'evalplus'} alone", flush=True)
    reference.result.clear()
    if options.verbose:
        shown = [[(each.result, round(each.wall, 3), round(each.cpu, 3)) for each in pair] for pair in pairs]
        print(task_id, shown[-len(solutions[task_id]) :], flush=True)

agreed, passed = sum(a.result == b.result for a, b in pairs), sum(a.result for a, _ in pairs)
print(f"Same verdict on {agreed} of {len(pairs)} solutions, {agreed / len(pairs):.1%}. We pass {passed}.")
for name, times, average in [
    ("The median solution", pairs, statistics.median),
    ("The mean solution", pairs, statistics.mean),
    ("The mean reference", references, statistics.mean),
]:
    for clock in ("wall", "cpu"):
        fast, slow = (average(getattr(each, clock) for each in side) * 1e3 for side in zip(*times, strict=True))
        print(f"{name}, {clock}: {fast:.1f} ms against {slow:.1f} ms, {slow / fast:.1f}x")
