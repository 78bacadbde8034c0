"""Runs a study of benchmarks/results/PLAN.md, and computes its figures from the outcomes that it saves.

    python benchmarks/study.py run NAME --out DIR [--data FILE] [--workers N]    # the same command again goes on
    python benchmarks/study.py figures NAME

Outcomes are saved, as benchmarks/results/NAME.csv, only when every task is finished in every arm. They are never
replaced by others. `--data` is a local copy of the study's tasks.
"""

import argparse
import csv
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from reflexion_gym import LocalModel, Model, ReflexionGymError, compare
from reflexion_gym.envs.hotpot.splits import PAPER_IDS
from reflexion_gym.experiments.analysis.statistics import difference_interval, paired_p, share_interval
from reflexion_gym.experiments.report.outcomes import outcomes
from reflexion_gym.experiments.store.store import Store

RESULTS = Path(__file__).with_name("results")
COLUMNS = ("task_id", "arm", "trial", "solved", "tokens")
ARMS = ("retry", "history", "reflexion")
PAIRS = (("reflexion", "retry"), ("reflexion", "history"), ("history", "retry"))
TRIALS = 2


@dataclass(frozen=True)
class Study:
    env: str
    split: str
    agent: str
    evaluator: str
    task_ids: frozenset[str]


STUDIES = {
    "hotpotqa": Study("ReflexionHotpot-v0", "paper100", "react", "reward", frozenset(PAPER_IDS)),
    "humaneval": Study(
        "ReflexionHumanEval-v0", "test", "code", "examples", frozenset(f"HumanEval/{n}" for n in range(164))
    ),
}


def run(
    study: Study, out: Path, saved: Path, data: str | None = None, model: Model | None = None, workers: int = 1
) -> None:
    source: dict[str, Any] = {"data": data} if data else {"split": study.split}
    with gym.make(study.env, **source) as env:
        if set(env.get_wrapper_attr("task_ids")) != study.task_ids:
            raise SystemExit(f"{data or study.split} does not hold exactly the {len(study.task_ids)} planned tasks.")
    compare(
        study.env,
        model=model or LocalModel(slots=workers),
        workers=workers,
        agent=study.agent,
        evaluator=study.evaluator,
        arms=ARMS,
        trials=TRIALS,
        out=out,
        **source,
    )
    with Store(out) as store:
        rows = sorted([{**row, "solved": int(row["solved"])}[name] for name in COLUMNS] for row in outcomes(store))
    if missing := study.task_ids - {task_id for task_id, *_ in rows}:
        raise SystemExit(f"{len(missing)} tasks are not finished, so nothing is saved. Run the same command again.")
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows([COLUMNS, *rows])
    if saved.exists() and saved.read_text("utf-8") != table.getvalue():
        raise SystemExit(f"{saved} holds other outcomes, and a study is run once. This run's results are in {out}.")
    saved.write_text(table.getvalue(), "utf-8", newline="\n")


def figures(saved: Path) -> str:
    """Two tables in Markdown: the arms, and the planned comparisons."""
    with saved.open(encoding="utf-8", newline="") as file:
        rows = {(row["task_id"], row["arm"], int(row["trial"])): row for row in csv.DictReader(file)}
    tasks = sorted({task_id for task_id, _, _ in rows})

    def column(arm: str, name: str) -> NDArray[np.int_]:
        return np.array([[int(rows[task, arm, trial + 1][name]) for trial in range(TRIALS)] for task in tasks])

    solved = {arm: column(arm, "solved")[:, -1:].astype(bool) for arm in ARMS}
    tokens = {arm: column(arm, "tokens").sum() for arm in ARMS}
    lines = [f"| Arm | Solved by trial, of {len(tasks)} | Solved at the end | Tokens |", "|---" * 4 + "|"]
    for arm in ARMS:
        by_trial = ", ".join(map(str, column(arm, "solved").sum(axis=0)))
        low, high = share_interval(solved[arm])
        share = f"{solved[arm].mean():.1%} ({100 * low:.1f} to {100 * high:.1f})"
        lines.append(f"| `{arm}` | {by_trial} | {share} | {tokens[arm]:,} |")
    lines += ["", "| Arm | Baseline | Only the arm, only the baseline | Points | p | Tokens |", "|---" * 6 + "|"]
    for arm, baseline in PAIRS:
        ours, theirs = solved[arm], solved[baseline]
        low, high = difference_interval(ours, theirs)
        lines.append(
            f"| `{arm}` | `{baseline}` | {(ours & ~theirs).sum()}, {(theirs & ~ours).sum()} "
            f"| {100 * (ours.mean() - theirs.mean()):+.1f} ({100 * low:+.1f} to {100 * high:+.1f}) "
            f"| {paired_p(ours, theirs):.2g} | {tokens[arm] / tokens[baseline] - 1:+.0%} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=("run", "figures"))
    parser.add_argument("name", choices=STUDIES)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run folder")
    parser.add_argument("--data", metavar="FILE")
    parser.add_argument("--workers", type=int, default=8, metavar="N", help="how many calls are served in one batch")
    given = parser.parse_args()
    saved = RESULTS / f"{given.name}.csv"
    if given.command == "run":
        if given.out is None:
            parser.error("run needs --out, a folder that lasts, so that the study can go on after a stop.")
        try:
            run(STUDIES[given.name], given.out, saved, given.data, workers=given.workers)
        except ReflexionGymError as error:
            raise SystemExit(str(error)) from None
    if not saved.exists():
        raise SystemExit(f"There are no outcomes in {saved}. They are saved when `run {given.name}` has finished.")
    print(figures(saved))


if __name__ == "__main__":
    main()
