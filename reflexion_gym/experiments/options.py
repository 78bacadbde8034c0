"""Each option of `compare` and `learn`, once. The functions, the command line, suites and the manual all read this."""

import functools
import inspect
import json
import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

from reflexion_gym.core.credentials import without_secrets
from reflexion_gym.core.errors import InputError, check_count, unknown
from reflexion_gym.core.playbook import PLAYBOOK_TOKENS, Playbook
from reflexion_gym.core.protocols import Agent, Env, Model
from reflexion_gym.methods import Method

P = ParamSpec("P")
Given = TypeVar("Given")
Result = TypeVar("Result")

GivenPath = str | os.PathLike[str]
GivenPrice = str | Sequence[float]
EnvSource = str | Env | Callable[..., Env]
Arms = str | Iterable[str | Method] | Mapping[str, str | Method]
Playbooks = Playbook | GivenPath | Iterable[Playbook | GivenPath] | Mapping[str, Playbook | GivenPath]
OptionKind = Literal["text", "count", "number", "switch", "pairs", "list"]


class Option(NamedTuple):
    name: str
    default: Any
    help: str
    kind: OptionKind
    metavar: str
    setting: str | None
    """The stored setting that it goes into, if a change to it makes another run."""
    flag: str
    """Empty if only Python has it."""
    is_incidental: bool
    """Whoever repeats a run gets the same result without it."""


def _option(
    default: Any,
    help: str,
    kind: OptionKind,
    metavar: str = "",
    *,
    setting: str | None = None,
    flag: str | None = None,
    is_incidental: bool = False,
) -> Any:
    metavar = metavar or {"count": "N", "pairs": "K=V"}.get(kind, "")
    option = Option("", default, help, kind, metavar, setting, "", is_incidental)
    return field(default=default, kw_only=True, metadata={"option": option, "flag": flag})


def declared(options: Any) -> list[Option]:
    """Of a class of options or an instance, without the env."""
    found = []
    for each in fields(options):
        if each.metadata:
            flag = each.metadata["flag"]
            usual = "--" + each.name.replace("_", "-").replace("-args", "-arg")
            found.append(each.metadata["option"]._replace(name=each.name, flag=usual if flag is None else flag))
    return found


@dataclass(frozen=True)
class Options:
    """Those that `compare` and `learn` share."""

    env: EnvSource | None = None
    split: str | None = _option(
        None, "Which of the env's named sets of tasks to play, such as `practice`.", "text", "NAME", setting="split"
    )
    data: Any = _option(None, "Your own file or folder of tasks, instead of a split.", "text", "PATH", setting="split")
    env_args: Mapping[str, Any] | None = _option(None, "An argument of the env.", "pairs", setting="env_args")
    tasks: int | None = _option(None, "Plays only the first N tasks of a fixed shuffle.", "count")
    trials: int | None = _option(None, "How many attempts a task gets. By default, as many as the env says.", "count")
    seed: int = _option(0, "Seeds the sampling. It does not change which tasks are played.", "count", setting="seed")
    max_steps: int | None = _option(
        None, "Ends an attempt after N steps. By default 200, unless the env has a limit.", "count", setting="max_steps"
    )
    task_timeout: float | None = _option(
        None,
        "The time that the agent gets for one attempt, past which it has failed.",
        "number",
        "SECONDS",
        setting="task_timeout",
    )

    model: Model | str = _option(
        "local", "The agent's model, which also fills every role that has none.", "text", "MODEL", setting="model"
    )
    reflector_model: Model | str | None = _option(
        None, "The model that writes the lessons.", "text", "MODEL", setting="reflector_model"
    )
    evaluator_model: Model | str | None = _option(
        None, "The model of an evaluator that asks one, such as a judge.", "text", "MODEL", setting="evaluator_model"
    )
    model_args: Mapping[str, Any] | None = _option(
        None, "A sampling parameter for every call, such as `max_tokens=2000`.", "pairs", setting="sampling"
    )
    temperature: float = _option(
        0.0, "For trial 1, for lessons, and for evaluators that set none.", "number", "T", setting="sampling"
    )
    retry_temperature: float = _option(0.7, "For the agent in later trials.", "number", "T", setting="sampling")
    price: GivenPrice | None = _option(
        None, "Dollars for a million input and output tokens. By default, the provider's prices.", "text", "IN,OUT"
    )
    reflector_price: GivenPrice | None = _option(None, "The same for the reflector model.", "text", "IN,OUT")
    evaluator_price: GivenPrice | None = _option(None, "The same for the evaluator model.", "text", "IN,OUT")
    call_timeout: float | None = _option(
        None, "The time that a hosted model gets for one reply, before it is asked again.", "number", "SECONDS"
    )

    agent: str | Callable[[Model], Agent] | None = _option(
        None,
        "A built-in agent, or `module:name` of a function that makes yours from the model.",
        "text",
        "NAME",
        setting="agent",
    )
    agent_args: Mapping[str, Any] | None = _option(None, "An argument of the agent.", "pairs", setting="agent_args")
    evaluator: str | Callable[..., Any] | None = _option(
        None,
        "What decides whether to try again: a built-in evaluator, or `module:name` of yours.",
        "text",
        "NAME",
        setting="evaluator",
    )
    evaluator_args: Mapping[str, Any] | None = _option(
        None, "An argument of the evaluator.", "pairs", setting="evaluator_args"
    )
    prompts: GivenPath | None = _option(
        None, "Files that replace the built-in prompts of the same names.", "text", "DIR", setting="prompts"
    )
    playbook_tokens: int = _option(
        PLAYBOOK_TOKENS,
        "How long a learner's playbook or a stream's memory may be in a prompt, at four characters a token.",
        "count",
        setting="playbook_tokens",
    )

    out: GivenPath | None = _option(
        None, "The run folder. By default, one under `runs/`.", "text", "DIR", is_incidental=True
    )
    budget: str | None = _option(
        None,
        "The most that the run folder may spend in all, such as `5usd` or `2Mtokens`.",
        "text",
        "AMOUNT",
        is_incidental=True,
    )
    workers: int | None = _option(
        None,
        "How many model calls go at once. By default 8 for a hosted model given by name, else 1.",
        "count",
        is_incidental=True,
    )
    reuse: GivenPath | Iterable[GivenPath] = _option(
        (), "Takes the replies of this run or suite, where it made the same request.", "list", "DIR", is_incidental=True
    )
    allow_code_change: bool = _option(
        False,
        "Goes on with a run although your code has changed. The result then says so.",
        "switch",
        is_incidental=True,
    )
    ray: str | None = _option(None, "Plays on this Ray cluster, such as `auto`.", "text", "ADDRESS", is_incidental=True)
    show_trials: bool = _option(
        False, "Prints each trial's lesson, answer and feedback as it ends.", "switch", is_incidental=True
    )
    quiet: bool = _option(False, "Prints no progress and no result.", "switch", flag="")

    def __post_init__(self) -> None:
        for option in declared(self):
            value = getattr(self, option.name)
            if value is None and option.default is None:
                continue
            if option.kind == "count":
                check_count(option.name, value, least=0 if option.name == "seed" else 1)
            elif option.kind == "switch" and value not in (True, False):
                raise InputError(f"{option.name} must be true or false, with no quotation marks, not {value!r:.80}.")
            elif option.kind == "pairs" and not isinstance(value, Mapping):
                raise InputError(f"{option.name} must be a dict from names to values, not {value!r:.80}.")
            elif option.metavar == "SECONDS" and not (isinstance(value, int | float) and 0 < value < 1e9):
                raise InputError(f"{option.name} must be a positive number of seconds, not {value!r}.")


@dataclass(frozen=True)
class CompareOptions(Options):
    env: EnvSource = field()
    arms: Arms | None = _option(
        None,
        "The methods to compare, with commas between. Yours is `NAME=module:name`. By default "
        "`retry,history,reflexion`.",
        "text",
        "NAMES",
    )
    repeats: int = _option(1, "Plays each task under N seeds.", "count")
    streams: int | None = _option(
        None, "Deals the tasks into N streams, along each of which a memory may grow.", "count", setting="streams"
    )
    reshuffle: bool = _option(
        False, "Gives each stream all the tasks, in an order of its own.", "switch", setting="reshuffle"
    )
    playbook: Playbooks | None = _option(
        None, "Adds an arm that reads this playbook, or this Markdown file.", "list", "[NAME=]PATH"
    )
    unseen_only: bool = _option(False, "Leaves out the tasks that a playbook was learned on.", "switch")
    learn: GivenPath | None = _option(None, "Adds the run's lessons to this memory when it ends.", "text", "DB")
    recall: GivenPath | None = _option(None, "Adds the arm `recall`, which reads this memory.", "text", "DB")
    recall_args: Mapping[str, Any] | None = _option(None, "An argument of that `SimilarityMemory`.", "pairs")
    grader: Model | str | None = _option(None, "A model that grades the answers by meaning.", "text", "MODEL")
    grader_price: GivenPrice | None = _option(None, "Its price.", "text", "IN,OUT")
    dry_run: bool = _option(
        False, "Plays and keeps five tasks, and estimates the cost and time of all.", "switch", is_incidental=True
    )
    stop_when_decided: bool = _option(False, "Ends the run once its result is clear.", "switch")
    equal_budget: bool = _option(False, "Lets `retry` go on until it has spent what the dearest arm did.", "switch")
    report: bool = _option(False, "Also writes `report.html` when the run ends.", "switch", is_incidental=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_when_decided and self.equal_budget:
            raise InputError(
                "--equal-budget adds its retries at the end, so nothing is decided before then. Leave out one of "
                "--equal-budget and --stop-when-decided."
            )


@dataclass(frozen=True)
class LearnOptions(Options):
    learner: str | Callable[..., Any] = _option(
        "expel", "`expel`, `ace`, `gepa`, `guide`, or `module:name` of yours.", "text", "NAME", setting="learner"
    )
    from_runs: GivenPath | Iterable[GivenPath] = _option(
        (),
        "Learns from this stored run or file of conversations, and plays nothing.",
        "list",
        "PATH",
        setting="learned_from",
        flag="--from",
    )


def taking(make: Callable[P, Given]) -> Callable[[Callable[[Given], Result]], Callable[P, Result]]:
    """Turns a function of a class of options into a function of that class's fields."""
    signature = inspect.signature(make)

    def decorate(function: Callable[[Given], Result]) -> Callable[P, Result]:
        @functools.wraps(function)
        def with_fields(*arguments: P.args, **keywords: P.kwargs) -> Result:
            for name in keywords.keys() - signature.parameters.keys():
                raise unknown(f"option of {function.__name__}", name, signature.parameters)
            return function(make(*arguments, **keywords))

        described = (f"    {each.name}: {each.help}" for each in declared(make))
        with_fields.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Arguments:", *described])
        with_fields.__signature__ = signature.replace(return_annotation=signature.empty)  # type: ignore[attr-defined]
        return with_fields

    return decorate


def listed(given: GivenPath | Iterable[GivenPath]) -> list[GivenPath]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def command_line(options: Options, *, with_incidentals: bool = True) -> str:
    """The command that gives these options, with no secret. Empty if one of them is an object."""
    words: list[object] = ["reflexion-gym", "learn" if isinstance(options, LearnOptions) else "compare"]
    words += [] if options.env is None else [options.env]
    for option in (each for each in declared(options) if with_incidentals or not each.is_incidental):
        value = getattr(options, option.name)
        if (
            not option.flag
            or value is option.default
            or (isinstance(value, str | int | float) and value == option.default)
        ):
            continue
        if option.kind == "switch":
            words.append(option.flag)
            continue
        if option.kind == "pairs":
            try:
                values = [f"{name}={json.dumps(each)}" for name, each in without_secrets(value).items()]
            except (TypeError, ValueError):
                return ""
        elif isinstance(value, list | tuple) and all(
            isinstance(each, str | int | float | os.PathLike) for each in value
        ):
            values = list(value) if option.kind == "list" else [",".join(map(str, value))]
        else:
            values = [value]
        words += [word for each in values for word in (option.flag, each)]
    if not all(isinstance(each, str | int | float | os.PathLike) for each in words):
        return ""
    return shlex.join(without_secrets(list(map(str, words))))
