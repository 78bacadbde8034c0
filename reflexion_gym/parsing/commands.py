"""Finds the one-line command of a text game, such as `go to desk 1`, in what a model wrote."""

import re
from itertools import chain

from reflexion_gym.parsing.actions import COLON, LINE_START, Reading, is_thought, split_at_label, spoken, without_doubts
from reflexion_gym.parsing.marks import chosen, marks_in

_COMMAND_LABEL = re.compile(rf"{LINE_START}(?:(?:next )?command|(?:final )?answer){COLON}", re.I | re.M)
_PROMPTED = re.compile(r"^[ \t]*(?:>[ \t]*|```\w*\n[ \t>]*)(?=\w)", re.MULTILINE)
_NUMBER = re.compile(r"\A\d{1,3}[.)] +")
_VERB = r"(?:go|open|close|take|put|move|heat|cool|clean|use|toggle|slice|examine)"
_HOUSEHOLD = re.compile(rf"({_VERB}(?: [a-z/]+| \d+){{1,6}} \d+|look|inventory)(?: \([^()]*\))?\.?", re.IGNORECASE)
_WRONG_VERB = "pick|grab|get|place|drop|walk|turn|wash|check|search|find"
_TRY = re.compile(
    rf"(?i:{_VERB}|{_WRONG_VERB}|look|inventory|help)(?: [\w/]+){{0,8}}\.?\Z"
    r"|[a-z]+(?: \w+){0,2}(?:(?: \w+){0,5} \d+)?\Z"
)
"""What is meant as a command, even if no game has it."""
_NOT_PROSE = re.compile(r"[a-z].*[^.,:?!]\Z|\w+\[")


def command_in(text: str) -> str:
    return read_command(text).text


def read_command(text: str) -> Reading:
    """One line: that after `Action:`, or in a tag, box or JSON object; or else the first that is not prose.

    `think: ...` is a command in its own right, but `Think: ...` and `Thought: ...` give way to a command that follows.
    """
    if text.replace(" ", "").replace("/", "").isalnum():
        return Reading(text.strip(), _TRY.match(text.strip()) is not None)
    text = spoken(text).partition("\nObservation")[0].strip()
    rest = split_at_label(text)[1]
    if rest == text and not text.startswith("think:") and (label := _COMMAND_LABEL.search(text)):
        rest = text[label.end() :].strip()
    if rest != text and _HOUSEHOLD.fullmatch(_bare(first := rest.partition("\n")[0])):
        rest = first
    elif marks := marks_in(sure := without_doubts(rest)):
        rest = split_at_label(chosen(sure, marks))[1]
    line = _line(rest)
    # A command sent alone must be exact, as it must officially. In a longer reply it may be written as a sentence.
    if line != text and (command := _HOUSEHOLD.fullmatch(line.strip("\"'[]*`. "))):
        return Reading(command[1].lower(), True)
    return Reading(line, bool(line) and (rest != text or is_thought(line) or _TRY.match(line) is not None))


def _line(text: str) -> str:
    if (prompted := _PROMPTED.search(text)) and not (text.startswith("think:") or _NUMBER.match(text)):
        text = text[prompted.end() :]
    stripped = (line.strip() for line in text.split("\n"))
    lines = [_bare(line) for line in stripped if line and not re.fullmatch(r"```\w*", line)] or [""]
    others = [line for line in lines if not is_thought(line)]
    if lines[0].startswith("think:") or (not is_thought(lines[0]) and _NOT_PROSE.match(lines[0])):
        return lines[0]
    return next(chain(filter(_HOUSEHOLD.fullmatch, others), filter(_NOT_PROSE.match, others)), lines[0])


def _bare(line: str) -> str:
    """Without a prompt mark, the number of a step in a plan, or emphasis."""
    return _NUMBER.sub("", line.lstrip("> ")).strip("`* ")
