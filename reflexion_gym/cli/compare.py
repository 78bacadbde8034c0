"""The `compare` command."""

import argparse
from typing import Any

import reflexion_gym
from reflexion_gym.cli.options import Commands, Pairs, add_env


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
    add = parser.add_argument
    add("--model", help="local (default), local:<repo or .gguf>, <provider>:<name>, or a name at OPENAI_BASE_URL")
    add("--reflector-model", metavar="MODEL", help="writes the reflections (default: --model)")
    add("--evaluator-model", metavar="MODEL", help="the judge: what the evaluator asks (default: --model)")
    add("--agent", metavar="NAME", help="a built-in agent, or module:name of a factory that takes the model")
    add("--arms", help="comma-separated: built-in methods, or NAME=module:name (default: retry,reflexion)")
    add("--trials", type=int, metavar="N", help="attempts per task (default: the paper's)")
    add("--tasks", type=int, metavar="N", help="the first N of a fixed shuffle (default: all)")
    add("--seed", type=int, metavar="N", help="seeds the sampling (default: 0)")
    add("--repeats", type=int, metavar="N", help="plays each task under N seeds, from --seed on (default: 1)")
    add("--evaluator", metavar="NAME", help="a built-in evaluator, or module:name (default: the paper's)")
    add("--temperature", type=float, metavar="T", help="for trial 1, reflection and evaluation (default: 0)")
    add("--retry-temperature", type=float, metavar="T", help="for later trials in every arm (default: 0.7)")
    add(
        "--model-arg",
        dest="model_args",
        action=Pairs,
        metavar="K=V",
        help="a sampling parameter for every call",
    )
    add("--agent-arg", dest="agent_args", action=Pairs, metavar="K=V", help="an argument of the agent")
    add("--evaluator-arg", dest="evaluator_args", action=Pairs, metavar="K=V", help="an argument of the evaluator")
    add("--prompts", metavar="DIR", help="prompt files that replace ours of the same name")
    add("--workers", type=int, metavar="N", help="model calls in flight (default: 8, or 1 for a local model)")
    add("--budget", metavar="AMOUNT", help="stops when the run has spent this much, such as 5usd or 2Mtokens")
    add("--price", metavar="IN,OUT", help="dollars per million tokens (default: the list price, if known)")
    add("--reflector-price", metavar="IN,OUT", help="the same for --reflector-model")
    add("--evaluator-price", metavar="IN,OUT", help="the same for --evaluator-model")
    add("--grader", metavar="MODEL", help="after the run, also grades the answers to questions by meaning")
    add("--grader-price", metavar="IN,OUT", help="as --price, for --grader")
    add("--max-steps", type=int, metavar="N", help="ends an attempt (default: the env's own limit, or else 200)")
    add("--task-timeout", type=float, metavar="SECONDS", help="gives up on a task whose arms together take longer")
    add("--stop-when-decided", action="store_true", help="ends the run once its result is clear")
    add("--equal-budget", action="store_true", help="lets retry go on until it has spent what the dearest arm did")
    add("--dry-run", action="store_true", help="plays and keeps a few tasks, and estimates the cost and time of all")
    add("--learn", metavar="DB", help="adds the run's lessons to this memory: a file, or a postgresql:// URL")
    add("--recall", metavar="DB", help="adds the arm recall, which reads this memory and adds nothing to it")
    add("--recall-arg", dest="recall_args", action=Pairs, metavar="K=V", help="an argument of SimilarityMemory")
    add("--ray", metavar="ADDRESS", help="plays on this Ray cluster")
    add("--allow-code-change", action="store_true", help="resumes without checking that your code is unchanged")
    add("--show-trials", action="store_true", help="prints each trial's lesson, answer and feedback as it ends")
    add("--report", action="store_true", help="also writes report.html when the run ends")
    add("--out", metavar="DIR", help="the run folder (default: one under runs/, named after the settings)")


def _compare(**arguments: Any) -> int:
    return exit_status(reflexion_gym.compare(**arguments))


def exit_status(summary: dict[str, Any]) -> int:
    return 1 if summary["errors"] or (summary["unfinished"] and "estimate" not in summary) else 0
