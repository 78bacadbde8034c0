"""Builds the wheel, installs it with no extra, and runs a comparison from an empty folder.

python -m tests.check_install SCRATCH_FOLDER [REQUIREMENT]

With a REQUIREMENT, such as git+file:///..., that is installed instead.
"""

import json
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

from tests.endpoint import Endpoint

ROOT = Path(__file__).parents[1]


def build(scratch):
    subprocess.run(["git", "clone", "--quiet", ROOT, scratch / "source"], check=True)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./source"], cwd=scratch, check=True)
    (wheel,) = scratch.glob("*.whl")
    tracked = subprocess.check_output(["git", "ls-files", "reflexion_gym"], cwd=scratch / "source", text=True).split()
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == set(tracked)
    return wheel


def main(scratch, requirement=None):
    venv.create(scratch / "venv", with_pip=True, symlinks=True)
    programs, empty = scratch / "venv" / "bin", scratch / "empty"
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", requirement or build(scratch)], check=True)
    empty.mkdir()
    with Endpoint(lambda body: "Finish[yes]") as endpoint:
        environment = {"PATH": os.environ["PATH"], "HOME": str(scratch), "OPENAI_BASE_URL": endpoint.url}
        for env in ("Hotpot", "Alfworld", "HumanEval", "LeetcodeHard"):
            command = f"compare Reflexion{env}-v0 --split practice --model any --tasks 1 --trials 2 --out {env}"
            run = [programs / "reflexion-gym", *command.split()]
            subprocess.run(run, cwd=empty, env=environment, check=True, stdout=subprocess.DEVNULL)
            assert json.loads((empty / env / "summary.json").read_text())["arms"]["reflexion"]["tasks"] == 1
        (empty / "questions.json").write_text('[{"question": "Is it?", "answer": "yes"}]')
        for command in (
            "report Hotpot",
            "learn ReflexionHouseRules-v0 --model any --tasks 1 --trials 1 --out playbook",
            "suite hotpot-cot --data questions.json --model any --out suite",
        ):
            run = [programs / "reflexion-gym", *command.split()]
            subprocess.run(run, cwd=empty, env=environment, check=True, stdout=subprocess.DEVNULL)
        assert all(
            (empty / name).exists() for name in ("Hotpot/report.html", "playbook/playbook.toml", "suite/table.tex")
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
