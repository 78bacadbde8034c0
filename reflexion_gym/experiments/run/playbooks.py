"""`--playbook`: an arm for each, on tasks that it was not learned on."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reflexion_gym.core.declarations import right_answers
from reflexion_gym.core.errors import InputError
from reflexion_gym.core.playbook import Playbook, as_playbook, gist
from reflexion_gym.core.protocols import Env
from reflexion_gym.experiments.run.parts import named_arms
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.tasks import SEEDED, reset_to
from reflexion_gym.experiments.store.records import Job, digest
from reflexion_gym.methods import Method

Source = Playbook | str | os.PathLike[str]
Given = Source | Iterable[Source] | Mapping[str, Source] | None


def named(given: Given) -> dict[str, Playbook]:
    """From one or several, each a playbook, a path or `NAME=PATH`, or from a dict of them by name."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, Iterable) and not isinstance(given, str):
        pairs = list(map(_named, given))
    else:
        pairs = [] if given is None else [_named(given)]
    if len(dict(pairs)) < len(pairs):
        raise InputError("Two playbooks have one name. Give each its own, as in --playbook NAME=DIR.")
    return {name: as_playbook(source) for name, source in pairs}


def _named(source: Source) -> tuple[str, Source]:
    if isinstance(source, str) and "=" in source and not Path(source).exists():
        name, _, path = source.partition("=")
        return name.strip(), path
    return "playbook", source


def with_arms(arms: Mapping[str, str | Method], playbooks: Mapping[str, Playbook]) -> Mapping[str, str | Method]:
    for name, method in arms.items():
        if method == "playbook" and name not in playbooks:
            raise InputError(f"The arm {name} needs a playbook. Give it as --playbook {name}=DIR.")
        if method != "playbook" and name in playbooks:
            raise InputError(f"An arm and a playbook are both called {name!r}. Give the playbook another name.")
    added: dict[str, str | Method] = dict.fromkeys(playbooks, "playbook")
    return named_arms(dict(arms) | added)


def as_setting(playbook: Playbook) -> dict[str, Any]:
    return {"text": str(playbook), "learner": playbook.learner, "cost": dict(playbook.cost)}


def fingerprints(env: Env, task_id: str, text: str) -> set[str]:
    """Of a task's text, and of its bare question, which is the same under any context."""
    key = right_answers(env, task_id)
    return {digest(gist(each))[:16] for each in [text, *([key.question] if key else [])]}


def check_unseen(plan: Plan, playbooks: Mapping[str, Playbook]) -> None:
    if not playbooks:
        return
    settings = plan.settings
    with plan.parts.make_env() as env:
        contents = {
            task_id: fingerprints(env, task_id, reset_to(env, Job(task_id, settings.seed)).task)
            for task_id in settings.task_ids
        }
    for name, playbook in playbooks.items():
        learned_on = playbook.learned_on
        if playbook.lessons and not learned_on.get("fingerprints"):
            warnings.warn(
                f"The playbook of {name} does not say what it was learned on, so it may hold these tasks' answers.",
                stacklevel=3,
            )
        known = set(map(str, learned_on.get("fingerprints", ())))
        # A bare number is a row's place in its file, and says nothing of another file. Nor does a seed.
        ids = {each for each in map(str, learned_on.get("ids", ())) if not each.removeprefix(SEEDED).isdigit()}
        same_id = [task for task in contents if task in ids and learned_on.get("env") == settings.env]
        same_text = [task for task in contents if contents[task] & known]
        if seen := same_text or same_id:
            fix = "Compare on another split or file, or choose other tasks with --env-arg task_ids=[...]."
            if seen[0].startswith(SEEDED):
                fix = "Give the env arguments that make other tasks, each with a first observation of its own."
            raise InputError(
                f"The playbook of the arm {name} was learned on {len(seen):,} of these tasks, such as {seen[0]}, which "
                f"has the same {'text' if same_text else 'id'}. It may hold their answers. {fix}"
            )
