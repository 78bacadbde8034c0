"""Our judges, with the sandbox on, beside `human-eval` and cargo. Needs `pip install human-eval`.

python benchmarks/judge.py HumanEval.jsonl.gz [--tasks 164] [--rounds 3] [--no-rust]
"""

import argparse
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

import gymnasium as gym
from human_eval.data import read_problems
from human_eval.execution import check_correctness
from timing import timed

from reflexion_gym.sandbox import pool
from reflexion_gym.sandbox.languages import Stub, rust

assert pool.check(), "The sandbox is off."
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("problems")
parser.add_argument("--tasks", type=int, default=164, help="the size of a seeded sample")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--no-rust", action="store_true")
options = parser.parse_args()


def report(name, ours, theirs, items):
    ours(items[0])  # Warms the servers.
    rounds = [[timed(all, map(judge, items)) for judge in (ours, theirs)] for _ in range(options.rounds)]
    assert all(each.result for pair in rounds for each in pair)
    for clock in ("wall", "cpu"):
        fast, slow = (
            statistics.median(getattr(each, clock) for each in side) / len(items) * 1e3
            for side in zip(*rounds, strict=True)
        )
        print(f"{name}, {clock}: {fast:.1f} ms against {slow:.1f} ms, {slow / fast:.1f}x")


env = gym.make("ReflexionHumanEval-v0", data=options.problems)


def our_python(problem):
    env.reset(options={"task_id": problem["task_id"]})
    return env.step(problem["canonical_solution"])[1]


def their_python(problem):
    return check_correctness(problem, problem["canonical_solution"], 10)["passed"]


problems = random.Random(0).sample(list(read_problems(options.problems).values()), options.tasks)
report("A canonical HumanEval solution", our_python, their_python, problems)

STUB = Stub("fn total(numbers: Vec<isize>) -> isize {\n", "total")
TESTS = [f"assert_eq!(total(vec![{n}, 1, 2]), {n + 3});" for n in range(6)]
SOLUTIONS = [f"{STUB.prompt}    numbers.iter().sum::<isize>() + {n} - {n}\n}}\n" for n in range(3)]


def our_rust(solution):
    return list(rust.run(STUB, solution, TESTS, 10)) == [""] * 6


def their_rust(solution):
    """One project for the suite, built and run once for each test."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "src").mkdir()
        Path(folder, "Cargo.toml").write_text('[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n')
        for test in TESTS:
            Path(folder, "src", "main.rs").write_text(f"{solution}\nfn main() {{ {test} }}")
            subprocess.run(["cargo", "run", "--quiet", "--offline"], cwd=folder, check=True)
    return True


if not options.no_rust:
    report("A six-test Rust suite", our_rust, their_rust, SOLUTIONS)
