"""Finds where a lesson quotes the task that it was written on, so that another task is not shown those words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

GAP = "[...]"
_RUN = 4
"""So many words in a row are a quotation. Fewer are mostly the words of the subject, which a lesson needs."""
_WORD = re.compile(r"\d{1,3}(?:,\d{3})+\b|[^\W\u3040-\u9fff]+|\w")
"""A number with its commas is one word. So is each sign of Chinese and Japanese, which have no spaces."""
_NO_PART_OF_A_WORD = re.compile(r"[,\u0300-\u036f]")
_IN_QUOTES = re.compile(r"""(?<!\w)["'“‘]([^"'“”‘’\n]{1,80})["'”’](?!\w)""")
_NAME = re.compile(r"(?<=[\w,] )[^\W\d_]{2,}")
_TWO_WORDS = re.compile(r"\b(?=([^\W\d_]{2,}) ([^\W\d_]{2,})\b)")


def quotes_in(lesson: str, task: str, instructions: str = "") -> list[str]:
    """The runs of words, the names, the numbers and the quoted values that the lesson has from its task."""
    request = f"{instructions}\n{task}"
    words, theirs = _words(lesson), _words(request)
    run = max(2, min(_RUN, len(_words(task))))
    names = {each for each in _NAME.findall(f"{request}\n{lesson}") if each[0].isupper()}
    # A name may have been typed in lower case. But COUNT in a lesson is no quotation of "count the orders".
    named = {*names.intersection(_WORD.findall(request)), *filter(str.istitle, names)}
    values = {
        *_runs(theirs, run),
        *(each for each in theirs if len(each) > 2 and any(map(str.isdecimal, each))),
        *set(map(_plain, named)).intersection(theirs),
        *_full_names(f"{request}\n{lesson}").intersection(_runs(theirs, 2)),
        *(" ".join(_words(each)) for each in _IN_QUOTES.findall(request)),
    }
    return sorted(values.intersection(each for size in range(1, run + 1) for each in _runs(words, size)))


def findings_in(lesson: str, history: str, feedback: str) -> list[str]:
    """The full names and the numbers that the lesson has from its attempt, where a tool may have looked them up.

    Other words stay, and so does a number in the feedback: they are the rule that the lesson is there to pass on.
    """
    words = _words(lesson)
    numbers = {each for each in _words(history) if len(each) > 3 and each.isdecimal()}.difference(_words(feedback))
    return sorted({*numbers, *_full_names(f"{history}\n{feedback}")}.intersection([*words, *_runs(words, 2)]))


class ReadingTask:
    """A task that recalls lessons. What it says itself is no news to it, so those words stay."""

    def __init__(self, task: str, instructions: str = "") -> None:
        self._says = f" {' '.join(_words(instructions))} {' '.join(_words(task))} "

    def unquoted(self, lesson: str, quotes: Iterable[str]) -> str:
        foreign = {each for each in quotes if f" {each} " not in self._says}
        found = list(_WORD.finditer(lesson))
        words = [_plain(each[0]) for each in found]
        hidden = {
            start + offset
            for size in range(1, _RUN + 1)
            for start, run in enumerate(_runs(words, size))
            if run in foreign
            for offset in range(size)
        }
        parts, end = [], 0
        for place in sorted(hidden):
            if place - 1 not in hidden:
                parts += [lesson[end : found[place].start()], GAP]
            end = found[place].end()
        return "".join([*parts, lesson[end:]])


def _words(text: str) -> list[str]:
    return [_plain(each) for each in _WORD.findall(text)]


def _plain(word: str) -> str:
    """José is Jose, and 84,000 is 84000."""
    return _NO_PART_OF_A_WORD.sub("", unicodedata.normalize("NFD", word.casefold()))


def _full_names(text: str) -> set[str]:
    return {" ".join(map(_plain, pair)) for pair in _TWO_WORDS.findall(text) if all(map(str.istitle, pair))}


def _runs(words: Sequence[str], size: int) -> list[str]:
    return [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]
