"""A question, and the rules by which an answer to it is right."""

from collections import Counter
from dataclasses import InitVar, dataclass
from string import ascii_uppercase
from typing import ClassVar

from reflexion_gym.core import scoring
from reflexion_gym.envs.questions import picks
from reflexion_gym.envs.questions.answers import Several
from reflexion_gym.envs.questions.page import Page
from reflexion_gym.parsing.statements import unwrapped

MATCHES = {
    "auto": "matching the right answer",
    "hotpot": "exact match",
    "exact": "matching character for character",
    "math": "mathematical equality",
}
"""Each rule, and its name in a verdict."""


@dataclass(frozen=True)
class Question:
    """One of HotPotQA's. Stored runs know a task by a digest of the fields, so all else is kept out of them."""

    text: str
    answers: tuple[str, ...]
    pages: tuple[Page, ...]
    supporting: tuple[str, ...] = ()
    """The titles of the pages that hold the answer, where the data says."""
    left_out: InitVar[tuple[str, ...]] = ()

    is_hotpotqa: ClassVar[bool] = True

    def __post_init__(self, left_out: tuple[str, ...]) -> None:
        vars(self)["_unshown"] = left_out

    @property
    def unshown(self) -> tuple[str, ...]:
        """The fields of its row that are neither shown nor scored."""
        return tuple(vars(self)["_unshown"])

    def score(self, answer: str, match: str = "auto") -> tuple[bool, float]:
        """Whether it is right, and its F1, each against the accepted answer that suits it best."""
        shares = [scoring.f1(answer, gold) for gold in self.answers]
        if match == "hotpot" or (match == "auto" and self.is_hotpotqa):
            return any(scoring.exact_match(answer, gold) for gold in self.answers), max(shares)
        if any(self._matches(answer, gold, match) for gold in self.answers):
            return True, 1.0
        return False, max(0.0 if share == 1 else share for share in shares)  # To F1, -5 is wholly 5.

    def _matches(self, answer: str, gold: str, match: str) -> bool:
        plain = unwrapped(gold)
        if answer in (gold, plain) or match == "exact":
            return bool(answer) and answer in (gold, plain)
        if isinstance(gold, Several):
            return _parts(answer) == _parts(gold)
        if listed := picks.choices_in(self.text):
            letter = scoring.letter(plain)
            if letter and letter in ascii_uppercase[: len(listed)]:
                return picks.picked(answer, listed) == letter
        return scoring.same_answer(answer, plain, self.text, is_maths=match == "math")

    @property
    def key(self) -> tuple[str, ...]:
        """The right answers, as a grader should see them."""
        return self.answers


def _parts(answer: str) -> Counter[str]:
    words = scoring.normalised(answer.replace(";", ",")).split()
    return Counter(word for word in words if word not in ("and", "a", "an"))


class OwnQuestion(Question):
    """One from any other data."""

    is_hotpotqa = False


@dataclass(frozen=True)
class ChoiceQuestion(OwnQuestion):
    """Its text shows the choices, and its answers are their letters."""

    options: tuple[str, ...] = ()

    def score(self, answer: str, match: str = "auto") -> tuple[bool, float]:
        right = picks.picked(answer, self.options) in self.answers
        return right, float(right)

    @property
    def key(self) -> tuple[str, ...]:
        named = dict(zip(ascii_uppercase, self.options, strict=False))
        return tuple(" and ".join(f"{letter}. {named[letter]}" for letter in letters) for letters in self.answers)
