"""Options that several commands share."""

import argparse
import json
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    Commands: TypeAlias = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = Any

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class Pairs(argparse.Action):
    """Collects `K=V` into a dict. A value is JSON if it parses as such, and else text."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, pair: Any, option_string: Any = None) -> None:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            parser.error(f"{option_string} takes KEY=VALUE")
        try:
            value = json.loads(text)
        except ValueError:
            value = _PYTHON_WORDS.get(text, text)
        setattr(namespace, self.dest, {**(getattr(namespace, self.dest, None) or {}), key: value})


def add_env(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    text = "an env id (see `list`), or module:name of a factory"
    parser.add_argument("env", metavar="ENV", nargs="?" if optional else None, default=None, help=text)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--split", help="a published split, or the built-in 'practice' (see `list` for the default)")
    source.add_argument("--data", metavar="PATH", help="a local file or folder of tasks")
    parser.add_argument("--env-arg", dest="env_args", action=Pairs, metavar="K=V", help="an argument of the env")


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Those of `compare` and `learn` alike."""
    add = parser.add_argument
    add("--model", help="local (default), local:<repo or .gguf>, <provider>:<name>, or a name at OPENAI_BASE_URL")
    add("--reflector-model", metavar="MODEL", help="writes the reflections (default: --model)")
    add("--evaluator-model", metavar="MODEL", help="the judge: what the evaluator asks (default: --model)")
    add("--agent", metavar="NAME", help="a built-in agent, or module:name of a factory that takes the model")
    add("--trials", type=int, metavar="N", help="attempts per task (default: the paper's)")
    add("--tasks", type=int, metavar="N", help="the first N of a fixed shuffle (compare plays all by default)")
    add("--seed", type=int, metavar="N", help="seeds the sampling (default: 0)")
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
    add("--max-steps", type=int, metavar="N", help="ends an attempt (default: the env's own limit, or else 200)")
    add("--task-timeout", type=float, metavar="SECONDS", help="gives up on a task whose arms together take longer")
    add("--ray", metavar="ADDRESS", help="plays on this Ray cluster")
    add("--allow-code-change", action="store_true", help="resumes without checking that your code is unchanged")
    add("--show-trials", action="store_true", help="prints each trial's lesson, answer and feedback as it ends")
    add("--out", metavar="DIR", help="the run folder (default: one under runs/, named after the settings)")
