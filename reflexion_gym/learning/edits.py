"""A model changes a playbook by small edits and never rewrites it, so a bad reply loses nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reflexion_gym.core.playbook import LONGEST_LESSON, Lesson, gist

_MOST_SOURCES = 5
_NOTHING = ("", "none", "(none)", "nothing", "n/a")
"""How a model fills in a line that it has no use for."""


def numbered(lessons: Iterable[Lesson]) -> str:
    return "\n".join(f"{number}. {each.text}" for number, each in enumerate(lessons, 1)) or "(none yet)"


def fits(text: str) -> bool:
    return gist(text) not in _NOTHING and len(text) <= LONGEST_LESSON


def supported(lesson: Lesson, task_ids: Sequence[str]) -> Lesson:
    source = tuple(dict.fromkeys([*lesson.source, *task_ids]))[:_MOST_SOURCES]
    return replace(lesson, source=source, helped=lesson.helped + 1)


def opposed(lesson: Lesson) -> Lesson:
    return replace(lesson, harmed=lesson.harmed + 1)


def with_added(lessons: Sequence[Lesson], text: str, task_ids: Sequence[str]) -> list[Lesson]:
    """A lesson that is there already gains support instead."""
    if any(gist(each.text) == gist(text) for each in lessons):
        return [supported(each, task_ids) if gist(each.text) == gist(text) else each for each in lessons]
    return [*lessons, Lesson(text, tuple(task_ids[:_MOST_SOURCES]))] if fits(text) else list(lessons)


def standing(lesson: Lesson) -> int:
    """A new lesson has 2, and one with none is dropped."""
    return 2 + lesson.helped - lesson.harmed
