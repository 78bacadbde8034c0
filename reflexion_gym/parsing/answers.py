"""Finds `Search[x]`, `Lookup[x]`, `Finish[x]` or a short answer in what a model wrote."""

import re
from typing import NamedTuple

from reflexion_gym.parsing.actions import DOUBT, Reading, is_thought, split_at_label, spoken, without_doubts
from reflexion_gym.parsing.marks import Mark, final_answer, marks_in, without_latex

_CALL = r"(?<![^\W_])(search|lookup|finish)[*`]{0,2} ?\["
_ANY_CALL = re.compile(_CALL, re.IGNORECASE)
_CALL_STARTING_A_LINE = re.compile(r"^[ \t>*_`\d.)-]{0,8}" + _CALL, re.IGNORECASE | re.MULTILINE)
_CALL_FILLING_A_LINE = re.compile(_CALL_STARTING_A_LINE.pattern + r".*\][*`. \r]{0,8}$", re.IGNORECASE | re.MULTILINE)
# Inside a line, the word is a label only before a call: a title may have it too.
_INLINE_LABEL = re.compile(r"\bact(?:ion)? ?\d{0,3}[*_]{0,2} ?:(?=\W{0,5}\w{1,20} ?\[)", re.IGNORECASE)
_OTHER_CALL = re.compile(r"(search|lookup|finish)(?:\((.+)\)|: (.+)|\W{1,9}action input[*:]{1,3}(.+))", re.IGNORECASE)
_BRACKET = re.compile(r"[\[\]]")

_LABEL = r"(?:final )?answer[*_]{0,2} ?[:：][*_]{0,2}"
_HEADING = r"^(?:#{1,4} \**|\*\*)(?:final )?answer\**[ \t\r]*$|^#### (?=[-$]{0,2}\d[\d,.]*[ \t\r]*$)"
_ANSWER_LABEL = re.compile(rf"\b{_LABEL}|{_HEADING}", re.IGNORECASE | re.MULTILINE)
_ANSWER_LINE = re.compile(rf"^[ \t>#*_-]{{0,8}}{_LABEL}|\bfinal {_LABEL}|{_HEADING}", re.IGNORECASE | re.MULTILINE)
_ANSWER_IS = re.compile(
    r"(?:^|[.,:;] |\b(?:[Ss]o|[Tt]hus|[Hh]ence|[Tt]herefore) )\**(?:[Tt]he|[Mm]y) (?:final |correct )?answer is:?\s",
    re.MULTILINE,
)
_SECOND_THOUGHT = re.compile(rf"{DOUBT}|\b(?:no|wrong|correction|instead)\b", re.IGNORECASE)
_BOLD = re.compile(r"\*\*([^*]+)\*\*\.?")
_MATHS = re.compile(r"(?:\$\$?([^$]+)\$\$?|\\[(\[](.+)\\[)\]])\.?", re.DOTALL)
_MOST_WORDS = 10
"""With nothing to mark it as the answer, a longer text is prose."""


class WikiAction(NamedTuple):
    verb: str
    """In lower case."""
    argument: str
    chained: bool
    """Another action follows this one."""


def wiki_action_in(text: str) -> WikiAction | None:
    """The first `Search[x]`, `Lookup[x]` or `Finish[x]`, or `None` if there is no whole one.

    A thought may mention an action without meaning it. So one that is labelled, marked or starts a line counts
    first, then a final answer in any other form, and only then an action in the middle of prose.
    """
    text, labelled = _after_label(text)
    marks = marks_in(text)
    if action := _meant(text, labelled, marks):
        return action
    if marks or _ANSWER_LINE.search(text):
        answer = _given(text, marks, _ANSWER_LINE)
        return _first_call(answer) or (WikiAction("finish", answer, False) if answer else None)
    return _first_call(text)


def names_an_action(text: str) -> bool:
    """Whether it gives something in the shape of an action, such as `Compare[a, b]`, whatever its verb."""
    text, _ = _after_label(text)
    marks = marks_in(text)
    return re.match(r"\W{0,5}\w+ ?\[.*\]", marks[0].text if marks else text) is not None


def answer_in(text: str) -> str:
    return read_answer(text).text


def read_answer(text: str) -> Reading:
    """A `Finish[x]` that is labelled, marked or starts a line; or else the last answer in any form, where an earlier
    one may be a rejected guess; or else all of it.
    """
    text, labelled = _after_label(text)
    marks = marks_in(text)
    action = _meant(text, labelled, marks)
    if action and action.verb == "finish":
        return Reading(action.argument, bool(action.argument))
    stated = bool(marks or _ANSWER_LABEL.search(text))
    answer = (
        _given(text, marks, _ANSWER_LINE if marks or _ANSWER_LINE.search(text) else _ANSWER_LABEL) if stated else text
    )
    calls = list(_ANY_CALL.finditer(answer if marks else _ANSWER_LABEL.split(text)[-1]))
    if calls and not action and (action := _call(calls[-1])) and action.verb == "finish":
        return Reading(action.argument, bool(action.argument))
    if not stated and (closing := _closing(text)):
        return Reading(closing, True)
    if labelled and not stated:
        answer = _first_line(text)
    short = "\n" not in answer and len(answer.split()) <= _MOST_WORDS and not is_thought(answer)
    return Reading(answer, bool(answer) and (stated or (not calls and (labelled or short))))


def _after_label(text: str) -> tuple[str, bool]:
    text = spoken(text)
    rest = split_at_label(text)[1]
    if rest == text and (label := _INLINE_LABEL.search(text)):
        rest = text[label.end() :].strip()
    return without_doubts(rest), rest != text


def _meant(text: str, labelled: bool, marks: list[Mark]) -> WikiAction | None:
    """An action that stands where the model puts the one it means."""
    before = text[: marks[0].start] if marks else text
    if labelled and _ANY_CALL.search(before):
        return _first_call(text)
    if labelled and (action := _other_call(before)):
        return action
    if actions := [mark.text for mark in marks if mark.is_action]:
        action = _first_call(actions[0]) or _other_call(actions[0])
        return action and action._replace(chained=action.chained or len(actions) > 1)
    return _call((_CALL_FILLING_A_LINE if marks else _CALL_STARTING_A_LINE).search(text))


def _first_call(text: str) -> WikiAction | None:
    return _call(_ANY_CALL.search(text))


def _call(call: re.Match[str] | None) -> WikiAction | None:
    if call is None:
        return None
    text, depth = call.string, 0
    start = text.index("[", call.end(1))
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            argument = text[start + 1 : bracket.start()].strip()
            chained = _ANY_CALL.search(text, bracket.end()) is not None
            return WikiAction(call[1].lower(), _unwrapped(argument) if "\\" in argument else argument, chained)
    return None


def _other_call(text: str) -> WikiAction | None:
    """`Search("x")`, `Search: x`, or `Search` and then `Action Input: x`."""
    call = _OTHER_CALL.match(text)
    return call and WikiAction(call[1].lower(), (call[2] or call[3] or call[4]).strip().strip("\"'"), False)


def _given(text: str, marks: list[Mark], label: re.Pattern[str]) -> str:
    """The last answer that is marked or labelled. A label that only puts the marked one in a sentence is none."""
    answers = [mark for mark in marks if not mark.is_action] or marks
    answer = final_answer(text, answers) if marks else ""
    after = text[marks[-1].end :] if marks else text
    _, *labelled = label.split(after)
    line = _first_line(labelled[-1]) if labelled else _said(after)
    if line and not (answer and _restates(line, answer)):
        answer = line
    return (answer.startswith("The ") and _said(answer)) or _unwrapped(answer)


def _restates(line: str, answer: str) -> bool:
    words, wanted = (" ".join(re.findall(r"-?\w+(?:\.\d+)?", each.replace(",", ""))) for each in (line, answer))
    return f" {wanted} " in f" {words} " and not re.search(r"\b(?:not|or)\b", line)


def _said(text: str) -> str:
    """What follows the last "The answer is", unless later lines doubt it."""
    _, *said = _ANSWER_IS.split(text)
    answer, _, later = said[-1].strip().partition("\n") if said else ("", "", "")
    return "" if _SECOND_THOUGHT.search(later) else _unwrapped(answer.strip().removesuffix("."))


def _closing(text: str) -> str:
    """The answer that ends some reasoning: "So the answer is x.", a line in bold, or a few words after a thought."""
    if answer := _said(text):
        return answer
    *earlier, last = text.split("\n")
    if len(earlier) == 1 and is_thought(text) and re.fullmatch(r"(?:[^\s:[]+ ){0,3}[^\s:[]*\w", last):
        return last
    if earlier and _BOLD.fullmatch(earlier[-1].strip()):
        return ""
    return bold[1] if (bold := _BOLD.fullmatch(last.strip())) else ""


def _first_line(text: str) -> str:
    lines = (line.strip() for line in text.split("\n"))
    return _unwrapped(next((line for line in lines if not re.fullmatch(r"```\w*|\$\$|\\\[|\**", line)), ""))


def _unwrapped(answer: str) -> str:
    """Without emphasis or LaTeX around the whole of it."""
    if bold := _BOLD.fullmatch(answer):
        answer = bold[1]
    if maths := _MATHS.fullmatch(answer.replace("\\$", "")):
        return without_latex(maths[1] or maths[2])
    return without_latex(answer) if answer.startswith(("\\boxed", "\\text", "\\frac", "\\$")) else answer
