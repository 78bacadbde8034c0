"""Repeats one of the paper's experiments on any model, and writes its report.

    python benchmarks/paper.py PRESET [--model M] [--out DIR] [any other option of `compare`]

An option that changes the experiment, such as --tasks, keeps the paper's figures out of the results.
"""

import argparse
import re
import sys

from reflexion_gym.cli import main
from reflexion_gym.experiments.analysis.paper import EXPERIMENTS

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("preset", choices=EXPERIMENTS)
parser.add_argument("--model", default="local")
parser.add_argument("--out")
parser.add_argument("--data")
chosen, options = parser.parse_known_args()

preset = EXPERIMENTS[chosen.preset]
out = chosen.out or f"runs/{chosen.preset}-{re.sub(r'[^A-Za-z0-9.]', '-', chosen.model)}"
command = ["compare", preset.env, *(["--data", chosen.data] if chosen.data else ["--split", preset.split])]
command += ["--evaluator", preset.evaluator, "--trials", str(preset.trials), "--arms", ",".join(preset.arms)]
command += [f"--env-arg={name}={value}" for name, value in preset.env_args.items()]
sys.exit(main([*command, "--model", chosen.model, "--out", out, *options]) or main(["report", out]))
