"""Finds a list, or lines such as `EDIT 2: text`, in what a model wrote."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from reflexion_gym.parsing.thinking import without_thinking

_MARK = r"(?:[-*•]|\d{1,3}[.)])"
_ITEM = re.compile(rf"[ \t]{{0,8}}{_MARK}[ \t]+(\S.*)")
_NUMBER = r"(?:(?:rule|lesson|number)s? ?)?[#\[<]?(\d{1,3})[\]>]?"


class Directive(NamedTuple):
    verb: str
    numbers: tuple[int, ...]
    """Those that come right after the verb."""
    text: str


def items_in(reply: str) -> list[str]:
    """The items of a bulleted or numbered list, without headings."""
    found = (_ITEM.fullmatch(line) for line in without_thinking(reply).splitlines())
    items = (_without_bold(match[1]) for match in found if match)
    return [item for item in items if item and not item.endswith(":")]


def directives_in(reply: str, verbs: Iterable[str]) -> list[Directive]:
    """The lines that begin with one of the upper-case `verbs`, or with one in any case and then a number or a colon."""
    either = "|".join(verbs)
    start = re.compile(rf"[ \t`]{{0,8}}(?:{_MARK} +)?(?:({either})\b|((?i:{either}))(?= ?(?::|(?i:{_NUMBER})\b)))")
    directives = []
    for line in map(_without_bold, without_thinking(reply).splitlines()):
        if found := start.match(line):
            directives.append(_directive((found[1] or found[2]).upper(), line[found.end() :]))
    return directives


def _directive(verb: str, rest: str) -> Directive:
    # "ADD: 3 kg is ..." begins with a number too, but one that names a lesson is set off from what follows.
    head = re.match(
        rf"[ :]*((?:{_NUMBER}(?:, ?| and | (?=\d))?){{1,20}})(?:(?: ?:|[.)])(?!\d)| [-(]|[ `]*$)", rest, re.I
    )
    numbers = tuple(map(int, re.findall(r"\d{1,3}", head[1]))) if head else ()
    return Directive(verb, numbers, rest[head.end() if head else 0 :].lstrip(" :").strip())


def _without_bold(text: str) -> str:
    return text.replace("**", "").strip() if text.count("**") in (2, 4) else text.strip()
