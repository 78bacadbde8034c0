"""The right answers in a row of a question file, wherever its publisher put them."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from reflexion_gym.envs.data.rows import DECODER, Row

_ANSWER = r"answers?(?:[ _]?\d+)?"
_NUMBERED = r"answers?[ _]?\d+"
_LIST = r"(?:answers?[ _])?alias(?:es)?|(?:gold|golden|possible|correct|accepted|acceptable|alternative)[ _]answers"
_INSTEAD = r"(?:gold|golden|correct)[ _]answer|answer[ _]?key"
"""These count where the row has no other answer."""
_OF_CHOICES = ("correct", "label")
COLUMN = "|".join((_ANSWER, _LIST, _INSTEAD, *_OF_CHOICES))

_KEYS = {"correct", "correct answer", "correct_answer", "label", "key", "solution"}
_MORE = r"gold|golden|correct|right|true|valid|final|short|other|extra|additional|equivalent|accept\w*|alt\w*|variants?"
_UNREAD = re.compile(
    rf"(?:{_MORE})[ _]?answers?(?:[ _]?\d+)?|answers?[ _](?:{_MORE}|list|synonyms)|alias[ _]?\d+"
    r"|synonyms|alternatives|also[ _]\w+"
)
_PARTS = ("text", "value", "aliases", "human_answers", "humananswers")
"""Of an answer that is an object, as in SQuAD and TriviaQA."""
_ABOUT = re.compile(r"normalized\w+|matched\w+|type|(?:answer_)?(?:start|end)\w*")
_WORKED = re.compile(r"(?:^|\s)#### ?([^\s#][^\n#]*)\Z")


def answers_of(row: Row, *, has_choices: bool = False) -> tuple[str, ...]:
    if (key := min(row.fields.keys() & _KEYS, default=None)) and _named(row, _NUMBERED):
        raise row.error(
            key, "the numbered answers look like choices, but each would count as right. Keep only those that are."
        )
    answers = [each for field in _named(row, _ANSWER) for each in _texts(row, field, row.nested(field))]
    fields = [] if answers else _named(row, _INSTEAD) or _named(row, "|".join(_OF_CHOICES) if has_choices else "$^")
    answers += [each for field in fields[:1] for each in _texts(row, field, row.nested(field))]
    answers += [each for field in _named(row, _LIST) for each in _texts(row, field, _listed(row, field))]
    if not answers:
        field = next(iter(_named(row, _ANSWER) or _named(row, _LIST) or fields), "answer")
        row.get(field)
        raise row.error(field, "empty. Fill it in or remove the row.")
    if str(row.fields.get("answerable")).lower() == "false":
        raise row.error("answerable", "the question has no answer, which cannot be scored. Remove such rows.")
    return tuple(dict.fromkeys(answers))


def check_none_is_ignored(row: Row, accepted: Collection[str]) -> None:
    """A field that says it holds right answers, under a name that we do not read, must add none."""
    for field in _named(row, _UNREAD.pattern):
        value = _listed(row, field, strict=False)
        if not isinstance(value, bool) and set(_texts(row, field, value)) - set(accepted):
            raise row.error(
                field, "it seems to hold right answers, which would not count. Move them to 'aliases', or remove it."
            )


def spelt_out(value: Any) -> Any:
    """A list that is held as JSON text, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(value.strip())
    return value


def _named(row: Row, pattern: str) -> list[str]:
    return [name for name in row.fields if re.fullmatch(pattern, name)]


def _listed(row: Row, field: str, *, strict: bool = True) -> Any:
    value = spelt_out(row.nested(field))
    if strict and isinstance(value, str) and re.search(r"[;|\n]|,(?!\d{3})", value):
        raise row.error(field, 'this may be one answer or several. Write it as a JSON list: ["one", "two"].')
    return [each for each in value if each != ""] if isinstance(value, list) else value


def _texts(row: Row, field: str, value: Any) -> list[str]:
    if value is None or value == "":
        return []
    texts = []
    for each in value if isinstance(value, list) else [value]:
        texts += _parts(row, field, each) if isinstance(each, Mapping) else [row.as_text(field, each).strip()]
    # GSM8K gives the working, and then the answer after "####".
    return [worked[1].strip() if (worked := _WORKED.search(text)) else text for text in texts]


def _parts(row: Row, field: str, answer: Mapping[str, Any]) -> list[str]:
    parts = Row.of(row.place, answer).fields
    for name, value in parts.items():
        if value and name not in _PARTS and not _ABOUT.fullmatch(name):
            raise row.error(f"{field}.{name}", "it would be ignored. Give the answers as a list of texts.")
    if parts.get("value") == "<unk>":
        raise row.error(field, "this split's answers are not published. Use one that has them, such as validation.")
    values = (parts.get(name) for name in _PARTS)
    texts = (text for value in values for text in (value if isinstance(value, list) else [value]))
    return [row.as_text(field, text).strip() for text in texts if text not in (None, "")]
