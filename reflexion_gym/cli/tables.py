"""Commands on several runs: `table` and `suite`."""

import argparse
from pathlib import Path
from typing import Any

from reflexion_gym.cli.options import Commands
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.terminal import say


def register(commands: Commands) -> None:
    table = commands.add_parser("table", help="set runs side by side, for a paper")
    table.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="the --out folders of comparisons")
    table.add_argument("--format", default="markdown", help="markdown (default), latex, csv or json")
    table.add_argument("--against", metavar="DIR", type=Path, help="pairs each run with this one, task by task")
    table.add_argument(
        "--fail-if",
        choices=("worse", "not-better", "not-as-good"),
        help="with --against: exit with status 1 if an arm is",
    )
    table.set_defaults(run=_table)

    suite = commands.add_parser(
        "suite", help="play a grid of envs, models and arms under one budget", argument_default=argparse.SUPPRESS
    )
    add = suite.add_argument
    add("source", metavar="FILE", help="a TOML file, or a preset: paper, or one of its experiments, such as humaneval")
    add("--out", metavar="DIR", type=Path, default=None, help="default: one under runs/, named after the file")
    add("--model", dest="models", action="append", metavar="MODEL", help="instead of the file's models; repeatable")
    add("--budget", metavar="AMOUNT", help="for all its comparisons together, such as 20usd")
    add("--data", metavar="PATH", help="a local copy of the tasks, for a suite of one env")
    for name in ("tasks", "trials", "workers"):
        add(f"--{name}", type=int, metavar="N", help="as for compare, instead of the file's")
    suite.set_defaults(run=_suite)


def _table(folders: list[Path], format: str, against: Path | None, fail_if: str | None) -> int:
    from reflexion_gym.experiments.report.gate import objections
    from reflexion_gym.experiments.report.side_by_side import rows_of
    from reflexion_gym.experiments.report.table_formats import writer

    if fail_if and not against:
        raise InputError("--fail-if compares with an earlier run. Name that with --against DIR.")
    write, rows = writer(format), rows_of(folders, against)
    print(write(rows), end="", flush=True)
    failed = list(objections(rows, fail_if)) if fail_if else []
    # On the standard error stream, so that the table alone can be sent to a file.
    for line in [*(f"{row['run']}: {row['verdict']}" for row in rows if row["verdict"]), *failed]:
        say(line)
    return int(bool(failed))


def _suite(source: str, out: Path | None, **overrides: Any) -> int:
    from reflexion_gym.experiments.grid import read_grid
    from reflexion_gym.experiments.suite import play_suite

    return 0 if play_suite(read_grid(source, overrides), out or Path("runs", f"suite-{Path(source).stem}")) else 1
