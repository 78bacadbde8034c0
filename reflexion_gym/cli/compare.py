"""The `compare` command."""

import argparse
from typing import Any

import reflexion_gym
from reflexion_gym.cli.options import Commands, Pairs, add_env, add_run_options


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "compare",
        help="Reflexion against plain retries, on the same tasks",
        argument_default=argparse.SUPPRESS,
    )
    add_env(parser)
    add_options(parser)
    parser.set_defaults(run=_compare)


def add_options(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    add = parser.add_argument
    add("--arms", help="comma-separated: built-in methods, or NAME=module:name (default: retry,reflexion)")
    add("--repeats", type=int, metavar="N", help="plays each task under N seeds, from --seed on (default: 1)")
    add("--grader", metavar="MODEL", help="after the run, also grades the answers to questions by meaning")
    add("--grader-price", metavar="IN,OUT", help="as --price, for --grader")
    add("--stop-when-decided", action="store_true", help="ends the run once its result is clear")
    add("--equal-budget", action="store_true", help="lets retry go on until it has spent what the dearest arm did")
    add("--dry-run", action="store_true", help="plays and keeps a few tasks, and estimates the cost and time of all")
    add("--learn", metavar="DB", help="adds the run's lessons to this memory: a file, or a postgresql:// URL")
    add("--recall", metavar="DB", help="adds the arm recall, which reads this memory and adds nothing to it")
    add("--recall-arg", dest="recall_args", action=Pairs, metavar="K=V", help="an argument of SimilarityMemory")
    add("--report", action="store_true", help="also writes report.html when the run ends")
    add("--playbook", action="append", metavar="[NAME=]DIR", help="adds an arm that reads this playbook; repeatable")


def _compare(**arguments: Any) -> int:
    return exit_status(reflexion_gym.compare(**arguments))


def exit_status(summary: dict[str, Any]) -> int:
    return 1 if summary["errors"] or (summary["unfinished"] and "estimate" not in summary) else 0
