"""Finds `Search[x]`, `Lookup[x]`, `Finish[x]` or a short answer in what a model wrote."""

import re
from typing import NamedTuple

from reflexion_gym.parsing.actions import split_at_label

_ANSWER_LABEL = re.compile(r"\b(?:final )?answer[*_]{0,2} ?:[*_]{0,2}", re.IGNORECASE)

_CALL = r"(?<![^\W_])(search|lookup|finish)[*`]{0,2} ?\["
_ANY_CALL = re.compile(_CALL, re.IGNORECASE)
_WORD = r"action ?\d{0,3}[*_]{0,2} ?:"
# Inside a line, the word is a label only before a call: a title may have it too.
_CALL_LABEL = re.compile(
    rf"^[ \t>#*_`-]{{0,8}}{_WORD}|\b{_WORD}(?=\W{{0,5}}\w{{1,20}} ?\[)", re.IGNORECASE | re.MULTILINE
)
_CALL_STARTING_A_LINE = re.compile(r"^[ \t>*_`\d.)-]{0,8}" + _CALL, re.IGNORECASE | re.MULTILINE)
_BRACKET = re.compile(r"[\[\]]")


class WikiAction(NamedTuple):
    verb: str
    """In lower case."""
    argument: str
    chained: bool
    """Another action follows this one."""


def wiki_action_in(text: str) -> WikiAction | None:
    """The first `Search[x]`, `Lookup[x]` or `Finish[x]`, or `None` if there is no whole one.

    A thought may mention an action without meaning it. So an action after the label `Action:` counts
    first, then one that starts a line, and only then one in the middle of prose.
    """
    text = text.rpartition("</think>")[2]
    if label := _CALL_LABEL.search(text):
        call = _ANY_CALL.search(text, label.end())
    else:
        call = _CALL_STARTING_A_LINE.search(text) or _ANY_CALL.search(text)
    if call is None:
        return None
    depth = 1
    for bracket in _BRACKET.finditer(text, call.end()):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            chained = _ANY_CALL.search(text, bracket.end()) is not None
            return WikiAction(call[1].lower(), text[call.end() : bracket.start()].strip(), chained)
    return None


def answer_in(text: str) -> str:
    """A `Finish[x]` after `Action:` or at the start of a line; or else what follows the last `Answer:`; or else the
    last `Finish[x]` in prose, where an earlier one may be a rejected guess; or else all of it.
    """
    text = text.rpartition("</think>")[2].strip()
    answer = _ANSWER_LABEL.split(split_at_label(text)[1])[-1].strip()
    if _CALL_LABEL.search(text) or _CALL_STARTING_A_LINE.search(text):
        action = wiki_action_in(text)
    else:
        calls = list(_ANY_CALL.finditer(answer))
        action = wiki_action_in(answer[calls[-1].start() :]) if calls else None
    if action and action.verb == "finish":
        return action.argument
    return answer if answer == text else answer.partition("\n")[0]
