"""How texts are compared: HotPotQA's official exact match and F1, and a rule that also knows numbers and letters."""

import re
import string
from collections import Counter

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_ALL_OR_NOTHING = (["yes"], ["no"], ["noanswer"])
_DIGITS = r"(?:(?:[1-9]\d{0,2}(?:,\d\d){0,9}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
_NUMBER = re.compile(rf"((?<![\w-])[-−–](?=[$€£¥₹]?[.\d]))?[$€£¥₹]?({_DIGITS})")
_AMOUNT = re.compile(rf"\+?(?:[$€£¥₹] ?)?[-−–]?[$€£¥₹]?{_DIGITS}(?: ?[%$€£¥₹°]| dollars?| percent)?")
_CURRENCY = re.compile("[$€£¥₹%]")
_LETTER = re.compile(r"(?:(?:option|choice) )?[(\[]?([a-z])[)\]:]?", re.IGNORECASE | re.ASCII)
_AROUND = " \t\n*`\"'"


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def normalised(answer: str) -> str:
    """The same text for two spellings of one answer."""
    if plain := number(answer) or letter(answer).lower():
        return plain
    words = " ".join(_words(answer) or answer.lower().split())
    numbers = _numbers(answer)
    return words if set(numbers) <= set(words.split()) else " ".join([words, *numbers])


def number(text: str) -> str:
    """The plainest spelling of a text that is one number, such as `$1,250.00`. Otherwise `""`."""
    text = _bare(text)
    return _numbers(text)[0] if _AMOUNT.fullmatch(text) else ""


def letter(text: str) -> str:
    """The capital of a text that is one letter, such as `a.` or `(A)`. Otherwise `""`."""
    found = _LETTER.fullmatch(_bare(text))
    return found[1].upper() if found else ""


def same_answer(answer: str, gold: str) -> bool:
    """Exact match, except that numbers count by their value, and the letter A is no article."""
    if wanted := number(gold):
        signs = {tuple(found) for each in (answer, gold) if (found := _CURRENCY.findall(each))}
        return number(answer) == wanted and len(signs) < 2
    if wanted := letter(gold):
        return letter(answer) == wanted
    return exact_match(answer, gold) and _numbers(answer) == _numbers(gold)


def _bare(text: str) -> str:
    return text.strip(_AROUND).removesuffix(".").strip(_AROUND)


def _numbers(text: str) -> list[str]:
    """Zeros in front stay, since 007 is a name."""
    numbers = []
    for minus, digits in _NUMBER.findall(text):
        whole, _, fraction = digits.replace(",", "").partition(".")
        plain = f"{whole or 0}.{fraction.rstrip('0')}".removesuffix(".")
        numbers.append(f"-{plain}" if minus and plain != "0" else plain)
    return numbers


def exact_match(answer: str, gold: str) -> bool:
    if wanted := _words(gold):
        return _words(answer) == wanted
    # Nothing is left of the bands "The The" and "!!!", and the official script lets an empty answer match them.
    return answer.strip("\"' ").lower().split() == gold.strip("\"' ").lower().split()


def f1(answer: str, gold: str) -> float:
    given, wanted = _words(answer), _words(gold)
    if not wanted or given in _ALL_OR_NOTHING or wanted in _ALL_OR_NOTHING:
        return float(exact_match(answer, gold))
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def alike(one: str, other: str) -> bool:
    """Whether two notes say the same, in nearly the same words."""
    return f1(one, other) >= 0.85
