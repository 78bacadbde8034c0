"""`export --format sft` and `dpo`: what a run got right, as TRL's trainers read it."""

import re
import shlex
import warnings
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs import ENTRY_POINTS
from reflexion_gym.experiments.report.conversations import Conversation, as_asked, as_played
from reflexion_gym.experiments.store.records import Job, Trial
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store

_FOR_TRAINING = ("train", "practice")
_FOR_EVALUATION = re.compile(r"(?<![a-z])(test|val|valid|validation|dev|eval|evaluation)(?![a-z])", re.IGNORECASE)
"""In the name of a user's own split or file."""


class _Played(NamedTuple):
    trial: Trial
    asked: Conversation | None


def sft(store: Store) -> Iterator[dict[str, Any]]:
    for task_id, winner, _ in _solved_tasks(store):
        chat = winner.asked or as_played(winner.trial)
        yield {"messages": chat.prompt + chat.rest, **_tools(chat), "task_id": task_id}


def dpo(store: Store) -> Iterator[dict[str, Any]]:
    several_turns = 0
    for task_id, winner, losers in _solved_tasks(store):
        pairs = [(winner.asked, each.asked) for each in losers]
        pairs += [(as_played(winner.trial), as_played(each.trial)) for each in losers]
        for chosen, rejected in pairs:
            if chosen and rejected and chosen.prompt == rejected.prompt and chosen.rest != rejected.rest:
                several_turns += len(chosen.rest) + len(rejected.rest) > 2
                answers = {"chosen": chosen.rest, "rejected": rejected.rest}
                yield {"prompt": chosen.prompt, **answers, **_tools(chosen), "task_id": task_id}
                break
    if several_turns:
        warnings.warn(
            f"{several_turns:,} of the pairs have several turns. They hold the observations and tool results too, and "
            "DPO cannot mask those, so it also learns to prefer the winner's observations.",
            stacklevel=2,
        )


def _tools(chat: Conversation) -> dict[str, Any]:
    return {"tools": chat.tools} if chat.tools else {}


def _solved_tasks(store: Store) -> Iterator[tuple[str, _Played, list[_Played]]]:
    """Each with its earliest winning attempt, and its failed ones, over all arms and seeds."""
    settings, any_solved = store.settings(), False
    for task_id in settings.task_ids:
        played = [each for seed in settings.seeds for each in _attempts(store, Job(task_id, seed))]
        played.sort(key=lambda each: (each.trial.number, len(each.trial.observation)))
        if winner := next((each for each in played if each.trial.solved), None):
            any_solved = True
            yield task_id, winner, [each for each in played if not each.trial.solved]
    if not any_solved:
        warnings.warn("The run solved no task, so there is nothing to train on.", stacklevel=2)


def _attempts(store: Store, job: Job) -> Iterator[_Played]:
    calls = [(call, reply) for _, call, reply in store.calls(job) if reply and call.key.role == "actor"]
    for key, trial in store.journal(job).trials.items():
        if trial.finished and trial.steps:
            yield _Played(trial, as_asked(trial, [each for each in calls if each[0].key[:2] == key]))


def check_split(settings: Settings, asked_for: str | None) -> None:
    """A model that is trained on an evaluation split can no longer be measured on it."""
    ours, name = settings.env in ENTRY_POINTS, PurePath(settings.split).name
    if asked_for is not None:
        if asked_for not in (settings.split, name):
            raise InputError(f"This run played the split {name}, not {asked_for}. Correct --split.")
    elif name not in _FOR_TRAINING if ours and settings.data is None else _FOR_EVALUATION.search(name):
        raise InputError(
            f"This run played {name}, an evaluation split, and a model that is trained on it can no longer be measured "
            f"on it. Play a split such as train, or export this one all the same with --split {shlex.quote(name)}."
        )
    elif ours and settings.data is not None:
        warnings.warn(f"If {name} holds evaluation tasks, training on this export spoils them.", stacklevel=3)
