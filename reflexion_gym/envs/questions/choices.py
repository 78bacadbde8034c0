"""Multiple choice: the choices in a row, and which of them a file means."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS

from reflexion_gym.core import scoring
from reflexion_gym.envs.data.rows import Row
from reflexion_gym.envs.questions.answers import listed, spelt_out
from reflexion_gym.envs.questions.picks import choices_in, several_letters

Choices = dict[str, str]
"""Each text under the file's own label for it, or else under its letter."""

_FIX = "Give each row's answer as a letter."
_FIELDS = ("choices", "options", "answer_choices", "answer choices", "answer_options", "candidates", "endings")
_COLUMN = re.compile(r"(?:option|choice)[ _]?([a-z]|\d\d?)")
_WRONG = re.compile(r"(?:(?:incorrect|wrong|false)[ _]?(?:answer|choice|option)|distractor)(s?)(?:[ _]?\d+)?")
_LABELLED = re.compile(r"\(?([A-Z])[.):]\s*(\S.*)", re.DOTALL)


def is_field(name: str) -> bool:
    return name in _FIELDS or bool(_COLUMN.fullmatch(name) or _WRONG.fullmatch(name))


def check_none_is_unshown(row: Row, question: str, answer: str, unshown: Sequence[str]) -> None:
    """Where the answer is a letter, fields in a series, such as `opa` and `opb`, are likely the choices."""
    if not scoring.letter(answer) or choices_in(question):
        return
    for first in unshown:
        series = {"a": LETTERS.lower(), "0": "0123456789", "1": "123456789"}.get(first[-1:], "")
        names = [name for mark in series if (name := first[:-1] + mark) in unshown and name in row.fields]
        if len(names) > 1:
            raise row.error(
                first,
                f"it may be a choice. Pass columns={{'choices': {names}}} to show the choices, "
                f"or columns={{'ignore': {names}}} to leave them out.",
            )


def wrong_ones(row: Row) -> list[str]:
    """Those of a row that, like GPQA's, keeps them apart from the right one."""
    wrong = []
    for name, cell in row.fields.items():
        if (found := _WRONG.fullmatch(name)) and cell not in (None, ""):
            wrong += listed(row, name) if found[1] else [row.as_text(name, cell)]
            if len(wrong) >= len(LETTERS):
                raise row.error(name, f"there may be up to {len(LETTERS)} choices.")
    return wrong


def shuffled(question: str, texts: Sequence[str]) -> list[str]:
    """The question is the seed, so the order is the same in every run and says nothing of which is right."""
    lines = [" ".join(text.split()) for text in texts]
    return sorted(lines, key=lambda line: hashlib.sha256(ascii((question, line)).encode()).digest())


def choices_of(row: Row) -> Choices:
    field = next((name for name in _FIELDS if row.fields.get(name)), None)
    if field is None:
        return _columns(row)
    value = spelt_out(row.nested(field))
    if isinstance(value, str) and value.lstrip().startswith(("A", "(A")):
        value = choices_in(value) or value
    try:
        if isinstance(value, Mapping):
            pairs = list(zip(value["label"], value["text"], strict=True) if "text" in value else value.items())
        elif not isinstance(value, list) or len(value) > len(LETTERS):
            raise TypeError
        elif all(isinstance(each, Mapping) for each in value):
            pairs = [(each["label"], each["text"]) for each in value]
        else:
            pairs = _lettered([row.as_text(field, each) for each in value])
        choices = {str(label).upper(): _one_line(row, field, text) for label, text in pairs if text is not None}
        if len(choices) > len(LETTERS) or len({label for label, _ in pairs}) < len(pairs):
            raise ValueError
    except (KeyError, TypeError, ValueError):
        raise row.error(field, 'expected up to 26 choices, as in ["one", "two"] or {"A": "one", "B": "two"}.') from None
    return choices


def _lettered(texts: Sequence[str]) -> list[tuple[str, str]]:
    own = [(each[1], each[2]) for each in map(_LABELLED.fullmatch, texts) if each]
    has_own = "".join(label for label, _ in own) == LETTERS[: len(texts)]
    return own if has_own else list(zip(LETTERS, texts, strict=False))


def _columns(row: Row) -> Choices:
    named = {column[1].upper(): name for name in row.fields if (column := _COLUMN.fullmatch(name))}
    if not named and {"a", "b"} <= row.fields.keys():
        count = next((place for place, letter in enumerate(LETTERS) if letter.lower() not in row.fields), len(LETTERS))
        # Fewer such columns may be the terms of a sum.
        if count >= 4 or any(scoring.letter(str(row.fields.get(name))) for name in ("answer", "correct", "label")):
            named = {letter: letter.lower() for letter in LETTERS[:count]}
    labels = sorted(named, key=lambda label: label.zfill(2))[: len(LETTERS)]
    return {
        label: _one_line(row, named[label], cell)
        for label in labels
        if (cell := row.fields[named[label]]) not in (None, "")
    }


def _one_line(row: Row, field: str, text: object) -> str:
    return " ".join(row.as_text(field, text).split())


def right_letters(keyed: Sequence[tuple[Row, Choices, Sequence[str]]]) -> list[tuple[str, ...]]:
    """For each row of a file, the letters of the choices that its answers name.

    The answer 2 may be a choice's text, the second choice or the third. So one reading must fit the whole file.
    Letters that must all be chosen are one text, such as `AC`.
    """
    ways = ["label", "text", "from 0", "letters"]
    if not all("subject" in row.fields and "choices" in row.fields for row, _, _ in keyed):  # MMLU counts from 0.
        ways.append("from 1")
    readings: dict[str, list[tuple[str, ...]]] = {way: [] for way in ways}
    for row, choices, answers in keyed:
        for way in list(readings):
            named = [_named(way, answer, choices) for answer in answers]
            if all(named):
                readings[way].append(tuple(dict.fromkeys(named if way == "letters" else "".join(named))))
            else:
                del readings[way]
        if not readings:
            raise row.error("answer", f"{answers[0]!r:.60} names none of the choices. {_FIX}")
    if len(readings) > 1:
        readings.pop("letters", None)
    first, *others = [readings["label"]] if "label" in readings else readings.values()
    for (row, _, answers), *letters in zip(keyed, first, *others, strict=True):
        if len(set(letters)) > 1:
            either = " or ".join(sorted({each[0] for each in letters}))
            raise row.error("answer", f"{answers[0]!r:.60} may mean choice {either}. {_FIX}")
    return first


def _named(way: str, answer: str, choices: Choices) -> str:
    if way == "label":
        keys, answer = list(choices), scoring.letter(answer) or answer
        keys = keys if answer in keys else list(LETTERS[: len(keys)])
    elif way == "letters":
        return several_letters(answer, len(choices)) or _named("label", answer, choices)
    elif way == "text":
        keys, answer = list(choices.values()), " ".join(answer.split())
        if answer not in keys:
            keys, answer = [key.casefold() for key in keys], answer.casefold()
    else:
        keys = [str(place + (way == "from 1")) for place in range(len(choices))]
    return "".join(letter for letter, key in zip(LETTERS, keys, strict=False) if key == answer)
