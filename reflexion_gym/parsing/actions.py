"""Finds the action in what a model wrote."""

import re
from collections.abc import Iterable

from reflexion_gym.parsing.fences import code_blocks

_LABEL = r"action ?\d{0,3}[*_]{0,2} ?:[*_]{0,2}"
_LABELS = re.compile(rf"^[ \t>#*_`-]{{0,8}}{_LABEL}", re.I | re.M), re.compile(r"(?<=[.!?] )\*{0,2}Action:\*{0,2}")
_THOUGHT = re.compile(r"[*_]{0,2}(?:think|thought ?\d{0,3})[*_]{0,2} ?:", re.IGNORECASE)
_MARKED = re.compile(r"^[ \t]*(?:>[ \t]*|```\w*\n[ \t>]*)(?=\w)", re.MULTILINE)
_NUMBER = re.compile(r"\A\d{1,3}[.)] +")


def is_thought(command: str) -> bool:
    return _THOUGHT.match(command) is not None


def split_at_label(text: str) -> tuple[str, str]:
    """What comes before and after `Action:`. With no such label, all of it is the action."""
    for pattern in _LABELS:
        if label := pattern.search(text):
            action = text[label.end() :].strip()
            if label[0].count("**") == 1 or (action.startswith("**") and action.endswith("**")):
                action = action.strip("*")
            return text[: label.start()].strip(), action
    return "", text


def command_in(text: str) -> str:
    """The line after `Action:`; or else the first after `>` or a code fence; or else the first.

    `think: ...` is a command in its own right, but `Thought: ...` gives way to a line that follows it.
    """
    if ":" not in text and "\n" not in text and "<" not in text:
        return _bare(text.strip())
    text = split_at_label(text.rpartition("</think>")[2].partition("\nObservation")[0])[1].strip()
    if (marked := _MARKED.search(text)) and not (text.startswith("think:") or _NUMBER.match(text)):
        text = text[marked.end() :]
    stripped = (line.strip() for line in text.split("\n"))
    lines = [_bare(line) for line in stripped if line and not re.fullmatch(r"```\w*", line)]
    return next((line for line in lines if not line.lower().startswith("thought")), lines[0] if lines else "")


def _bare(line: str) -> str:
    """Without a prompt mark, the number of a step in a plan, or emphasis."""
    return _NUMBER.sub("", line.lstrip("> ")).strip("`*")


def without_reasoning(actions: Iterable[str]) -> tuple[str, ...]:
    """What a trial did, less its thoughts and the prose around its code, for telling whether another did the same."""
    deeds = ("\n".join(code_blocks(split_at_label(action)[1])).strip() for action in actions)
    return tuple(deed for deed in deeds if not deed.startswith("think:"))
