"""The `memory` command."""

import argparse
import json
import textwrap
from typing import TYPE_CHECKING

from reflexion_gym.cli.options import Commands
from reflexion_gym.core.errors import check_count
from reflexion_gym.core.terminal import printable

if TYPE_CHECKING:
    from reflexion_gym.memory.lessons import Lesson, Lessons


def register(commands: Commands) -> None:
    parser = commands.add_parser("memory", help="list, search, export or delete stored lessons")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, text: str, run: object) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=text, allow_abbrev=False)
        action.add_argument("database", metavar="DB", help="an SQLite file, or a postgresql:// URL")
        action.add_argument("--debug", action="store_true", default=argparse.SUPPRESS, help="show tracebacks")
        action.set_defaults(run=run)
        return action

    add("list", "print every lesson", _list)
    search = add("search", "print the lessons whose tasks are most like TEXT", _search)
    search.add_argument("text", metavar="TEXT")
    search.add_argument("--limit", type=int, default=10, metavar="N", help="default: 10")
    search.add_argument("--embedder", metavar="MODEL", help="default: the memory's own, or else local")
    add("export", "print every lesson as JSON Lines", _export)
    add("delete", "delete lessons by their numbers", _delete).add_argument("ids", metavar="ID", type=int, nargs="+")


def _open(database: str) -> "Lessons":
    from reflexion_gym.memory.lessons import Lessons

    return Lessons(database, create=False)


def _show(lesson: "Lesson", extra: str = "") -> None:
    after = {None: "not tried", True: "passed", False: "failed"}[lesson.next_passed]
    facts = f"task {lesson.task_id or '(no id)'}, next attempt {after}, helped {lesson.helped} of {lesson.uses}{extra}"
    print(printable(f"{lesson.id}. {facts}\n{textwrap.indent(lesson.text, '    ')}"))


def _list(database: str) -> None:
    for lesson in _open(database).all():
        _show(lesson)


def _search(database: str, text: str, limit: int, embedder: str | None) -> None:
    from reflexion_gym.memory.lessons import storable
    from reflexion_gym.memory.vectors import LessonSearch

    check_count("limit", limit)
    found = LessonSearch(_open(database), embedder).similar(storable(text))
    for cosine, lesson in sorted(found, key=lambda each: -each[0])[:limit]:
        _show(lesson, f", similarity {cosine:.2f}")


def _export(database: str) -> None:
    for lesson in _open(database).all():
        print(json.dumps(vars(lesson)))


def _delete(database: str, ids: list[int]) -> None:
    _open(database).delete(ids)
    print(f"Deleted {len(set(ids))}.")
