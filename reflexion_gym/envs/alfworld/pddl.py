"""The little PDDL that ALFWorld uses: its syntax, and the predicates that the fast engine keeps."""

import re
from typing import Any

Fact = tuple[str, ...]
FactSets = dict[str, set[Fact]]
"""The arguments for which each predicate is true."""

FIXED = {
    **dict.fromkeys(
        ["pickupable", "cleanable", "heatable", "coolable", "toggleable", "sliceable", "isreceptacleobject"],
        ("object",),
    ),
    "openable": ("receptacle",),
    "objecttype": ("object", "otype"),
    "receptacletype": ("receptacle", "rtype"),
    "cancontain": ("rtype", "otype"),
    "receptacleatlocation": ("receptacle", "location"),
    "inreceptacleobject": ("object", "object"),
}
CHANGING = {
    **dict.fromkeys(["isclean", "ishot", "iscool", "issliced", "istoggled"], ("object",)),
    "opened": ("receptacle",),
    "holdsany": ("agent",),
    "holds": ("agent", "object"),
    "atlocation": ("agent", "location"),
    "objectatlocation": ("object", "location"),
    "inreceptacle": ("object", "receptacle"),
    # TextWorld knows a negative fact only once an action has made it so. No action untoggles.
    "not_inreceptacle": ("object", "receptacle"),
    "not_istoggled": ("object",),
}
SIGNATURES = FIXED | CHANGING


class UnsupportedError(Exception):
    """The game has something that the fast engine cannot be sure to play as the official one does."""


def normalised(text: str) -> str:
    """Without case or comments, which mean nothing in PDDL."""
    return re.sub(r";.*", "", text).lower() if ";" in text else text.lower()


def expressions(text: str) -> list[Any]:
    """Nested lists of words."""
    stack: list[list[Any]] = [[]]
    for word in text.replace("(", " ( ").replace(")", " ) ").split():
        if word == "(":
            stack.append([])
            stack[-2].append(stack[-1])
        elif word != ")":
            stack[-1].append(word)
        elif len(stack) > 1:
            stack.pop()
        else:
            raise UnsupportedError("its brackets do not match")
    if len(stack) > 1:
        raise UnsupportedError("its brackets do not match")
    return stack[0]


def typed(words: list[str]) -> dict[str, str]:
    """The type of each name in `a b - first c - second`."""
    if set(words[1::3]) == {"-"} and len(words) % 3 == 0:
        return dict(zip(words[::3], words[2::3], strict=True))  # The usual form, read at C speed.
    types: dict[str, str] = {}
    waiting: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "-":
            types |= dict.fromkeys(waiting, next(remaining, "object"))
            waiting = []
        else:
            waiting.append(word)
    return types | dict.fromkeys(waiting, "object")
