"""Lessons that outlive their task. An arm may be shown a playbook, or recall from a memory."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reflexion_gym.core import markdown
from reflexion_gym.core.credentials import hide
from reflexion_gym.core.declarations import right_answers
from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.playbook import Playbook, as_playbook, gist
from reflexion_gym.core.protocols import Env
from reflexion_gym.experiments.options import CompareOptions
from reflexion_gym.experiments.run.parts import name_of, named_arms
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.tasks import SEEDED, read_task
from reflexion_gym.experiments.store.encoding import digest, storable
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.store import Store
from reflexion_gym.memory.database import locate
from reflexion_gym.memory.lessons import Lessons
from reflexion_gym.memory.similarity import SimilarityMemory
from reflexion_gym.memory.vectors import LessonSearch
from reflexion_gym.methods import Method

_RECALL_ARGUMENTS = ("embedder", "count", "max_tokens", "min_similarity", "own")


@dataclass
class Advice:
    """What a comparison's added arms are shown. It is fixed before the run, so workers and replays need no memory."""

    options: CompareOptions
    playbooks: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By arm, as they are stored."""
    recall: dict[str, Any] | None = None
    has_a_document: bool = False
    _learned_on: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    _memory: SimilarityMemory | None = None

    def __post_init__(self) -> None:
        for name, source in _by_name(self.options.playbook).items():
            if isinstance(source, str | Path) and markdown.is_markdown(source):
                self._add_document(name, markdown.read(source))
            else:
                self._add_playbook(name, as_playbook(source))
        if self.options.recall is not None:
            self._open_memory(self.options.recall, self.options.recall_args or {})
        elif self.options.recall_args:
            raise InputError("--recall-arg needs --recall.")

    def with_arms(self, arms: Mapping[str, str | Method]) -> dict[str, str | Method]:
        for name, method in arms.items():
            if method == "playbook" and name not in self.playbooks:
                raise InputError(f"The arm {name} needs a playbook. Give it as --playbook {name}=DIR.")
            if method != "playbook" and name in self.playbooks:
                raise InputError(f"An arm and a playbook are both called {name!r}. Give the playbook another name.")
            if method == "recall" and not self.recall:
                raise InputError("The arm recall needs a memory. Fill one with --learn DB, and give it as --recall DB.")
        added: dict[str, str | Method] = {"recall": "recall"} if self.recall and "recall" not in arms.values() else {}
        added.update(dict.fromkeys(self.playbooks, "playbook"))
        return named_arms(dict(arms) | added)

    def unseen(self, env: Env, task_ids: list[str]) -> list[str]:
        """Without `--unseen-only`, it raises if a playbook was learned on any of them."""
        if not self._learned_on:
            return task_ids
        texts = {each: read_task(env, Job(each, self.options.seed)).task for each in task_ids}
        marks = {each: marks_of(env, each, text) for each, text in texts.items()}
        for name, learned_on in self._learned_on.items():
            known = set(map(str, learned_on.get("fingerprints", ())))
            # A bare number is a row's place in its file, and says nothing of another file. Nor does a seed.
            ids = {each for each in map(str, learned_on.get("ids", ())) if not each.removeprefix(SEEDED).isdigit()}
            same_env = learned_on.get("env") == name_of(self.options.env)
            seen = {each: None for each in task_ids if marks[each] & known or (same_env and each in ids)}
            task_ids = [each for each in task_ids if each not in seen]
            if seen and not (self.options.unseen_only and task_ids):
                first = next(iter(seen))
                fix = "Add --unseen-only to leave those out" if task_ids else "Compare on another split or file"
                if first.startswith(SEEDED) and not task_ids:
                    fix = "Give the env arguments that make other tasks, each with a first observation of its own"
                raise InputError(
                    f"The playbook of the arm {name} was learned on {len(seen):,} of these tasks, such as {first}, "
                    f"which has the same {'text' if marks[first] & known else 'id'}. It may hold their answers. {fix}."
                )
        return task_ids

    def recalled_for(self, store: Store, plan: Plan) -> Plan:
        """The plan, with the lessons that each of its tasks recalls."""
        if self._memory is None:
            return plan
        settings, played = plan.settings, store.task_hashes(played=True)
        recalled = {task: lessons for task, lessons in settings.recalled.items() if task in played}
        with plan.parts.make_env() as env:
            for task_id in settings.task_ids:
                if task_id not in recalled:
                    recalled[task_id] = list(self._memory.recall(read_task(env, Job(task_id, settings.seed))))
        if not any(recalled.values()):
            raise InputError(
                "No task would recall a lesson: the memory has only their own, or none that is similar or short "
                "enough. Learn on other tasks, or change --recall-arg min_similarity or max_tokens."
            )
        store.change(recalled=recalled)
        return replace(plan, settings=replace(settings, recalled=recalled))

    def _add_playbook(self, name: str, playbook: Playbook) -> None:
        self.playbooks[name] = {"text": hide(str(playbook)), "learner": playbook.learner, "cost": dict(playbook.cost)}
        self._learned_on[name] = playbook.learned_on
        if playbook.lessons and not playbook.learned_on.get("fingerprints"):
            warnings.warn(
                f"The playbook of {name} does not say what it was learned on, so it may hold these tasks' answers.",
                stacklevel=2,
            )

    def _add_document(self, name: str, document: markdown.Document) -> None:
        """With a control that has as many words, and says nothing."""
        text, self.has_a_document = hide(document.text), True
        self.playbooks[name] = {"text": text, "learner": "", "cost": {}, "files": dict(document.files)}
        self.playbooks[f"{name}-placebo"] = {
            "text": markdown.placebo(text),
            "learner": "",
            "cost": {},
            "placebo_for": name,
        }

    def _open_memory(self, place: Any, arguments: Mapping[str, Any]) -> None:
        if self.options.learn is not None and locate(self.options.learn) == locate(place):
            raise InputError("--recall reads a memory that must not change. Give --learn another.")
        for name in arguments.keys() - _RECALL_ARGUMENTS:
            raise unknown("recall argument", name, _RECALL_ARGUMENTS)
        lessons = Lessons(place, create=False)
        if not (held := len(lessons.all())):
            raise InputError(f"{lessons} holds no lessons. Fill it first, with --learn.")
        self._memory = SimilarityMemory(place, **arguments, frozen=True)
        embedder = LessonSearch(lessons, arguments.get("embedder")).embedder
        self.recall = storable({**arguments, "embedder": embedder, "lessons": held, "content": lessons.content_hash()})


def marks_of(env: Env, task_id: str, text: str) -> set[str]:
    """By which a task is known again: its text, and its bare question, which is the same under any context."""
    key = right_answers(env, task_id)
    return {digest(gist(each))[:16] for each in [text, *([key.question] if key else [])]}


def _by_name(given: Any) -> dict[str, Any]:
    """From one or several, each a playbook, a path or `NAME=PATH`, or from a dict of them by name."""
    if isinstance(given, Mapping):
        return dict(given)
    several = isinstance(given, Iterable) and not isinstance(given, str)
    pairs = list(_named(given if several else [] if given is None else [given]))
    if len(dict(pairs)) < len(pairs):
        raise InputError("Two playbooks have one name. Give each its own, as in --playbook NAME=DIR.")
    return dict(pairs)


def _named(sources: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    for source in sources:
        if isinstance(source, str) and "=" in source and not Path(source).exists():
            name, _, path = source.partition("=")
            yield name.strip(), path
        else:
            yield "playbook", source
