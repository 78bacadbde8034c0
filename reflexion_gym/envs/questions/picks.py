"""Multiple choice: which of the choices an answer picks."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS

from reflexion_gym.core import scoring
from reflexion_gym.parsing.statements import unwrapped

_PICKED = re.compile(
    r"(?:(?i:option|choice) )?(?:[(\[]([A-Za-z])[)\]]|([A-Za-z])(?:[.):,]| ?[-–—] | (?=[(\"“])))(.*)", re.S
)
_ANOTHER = re.compile(
    r"(?:\A\W*|\n\W{0,4}|[,;/] ?(?=\([A-Z]\)|[A-Z][.)] )|\b(?:or|and|maybe) (?:(?:option|choice|maybe) )?)"
    r"\(?([A-Z])(?:\)|[.,]?\Z|[.,] | (?=or|and))"
)
_LETTER_LAST = re.compile(
    r"(?:([^()]{2,200})(?<! or)(?<! not)(?<! and) \(([A-Z])\)|(?:Option )?([A-Z]) is (?:the )?correct(?: answer)?)\.?"
)
_REJECTED = re.compile(r"(?:is|was) (?:not|wrong|incorrect|false)\b|isn't|cannot")
_SEVERAL = re.compile(r"\(?[A-Z]\)?(?:(?:,? and |[,、&] ?| )?\(?[A-Z]\)?){1,25} ?[.。]?")


def several_letters(answer: str, count: int) -> str:
    letters = sorted(re.findall("[A-Z]", answer)) if _SEVERAL.fullmatch(answer) else []
    return "".join(letters) if len(set(letters) & set(LETTERS[:count])) == len(letters) else ""


def picked(answer: str, choices: Sequence[str]) -> str:
    """The letter of the choice that an agent gave, by its letter, its text or both; or several letters; or `""`."""
    by_letter = dict(zip(LETTERS, choices, strict=False))
    answer = answer.replace("**", "").strip()
    # Letters are shown in capitals, so where the choices are "d", "c" and so on, "c" is a text.
    if (letter := scoring.letter(answer)) in by_letter and not (answer.islower() and answer in choices):
        return letter
    if letter := _by_text(answer, by_letter) or several_letters(answer, len(choices)):
        return letter
    if turned := _LETTER_LAST.fullmatch(answer):
        answer = f"({turned[2] or turned[3]}) {turned[1] or ''}"
    if not (both := _PICKED.fullmatch(answer)) or (letter := (both[1] or both[2]).upper()) not in by_letter:
        return ""
    words = unwrapped(both[3].strip(" :,.-–—"))
    named = _by_text(words, by_letter) or _by_text(words.removeprefix("(").removesuffix(")"), by_letter)
    if named:  # The letter of one choice with the text of another is two answers.
        return letter if by_letter[named] == by_letter[letter] else ""
    if scoring.same_words(words, by_letter[letter]):
        return letter
    # "(a) ..." starts the first part of a solution, and "A: ..." any answer.
    is_label = (both[1] or both[2]).isupper() and not answer.startswith("A:") and not _REJECTED.match(words)
    return letter if is_label and not set(_ANOTHER.findall(both[3])) & by_letter.keys() - {letter} else ""


def _by_text(answer: str, by_letter: Mapping[str, str]) -> str:
    if len(answer) > 2 * max(map(len, by_letter.values()), default=0) + 40:
        return ""
    for same in (str.__eq__, scoring.same_words, scoring.same_answer):
        if fitting := [letter for letter, text in by_letter.items() if same(answer, unwrapped(text))]:
            return fitting[0] if len({by_letter[letter] for letter in fitting}) == 1 else ""
    return ""


def choices_in(question: str) -> list[str]:
    """Those that a question's own text lists, as `A. one B. two` or `(A) one (B) two`."""
    _, *parts = re.split(r"(?:^|\s)\(?([A-Z])[.):]\s", question)
    start = "".join(parts[::2]).rfind("AB")
    pairs = zip(LETTERS, parts[2 * start :: 2], parts[2 * start + 1 :: 2], strict=False) if start >= 0 else ()
    return [text.strip().partition("\n")[0] for letter, label, text in pairs if letter == label]
