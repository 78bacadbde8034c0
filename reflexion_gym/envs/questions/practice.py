"""The `practice` split: generated questions with an amount, a fraction, a choice or a word as the answer."""

import datetime
import random
from fractions import Fraction
from functools import cache
from typing import Any

from reflexion_gym.envs.questions.question import Question
from reflexion_gym.envs.questions.reader import QuestionReader

SIZE = 40
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_WORDS = ["anchor", "basket", "candle", "harbour", "lantern", "meadow", "pebble", "saddle", "thimble", "walnut"]


def _amount(rng: random.Random) -> dict[str, Any]:
    crates, each, sold = rng.randint(12, 48), rng.randint(12, 36), rng.randint(20, 99)
    return {
        "passage": f"A grocer got {crates} crates with {each} melons in each, and sold {sold} melons.",
        "question": "How many melons are left?",
        "answer": f"{crates * each - sold} melons",
    }


def _fraction(rng: random.Random) -> dict[str, Any]:
    red, blue = rng.randint(3, 9), rng.randint(3, 9)
    chance = Fraction(red * (red - 1), (red + blue) * (red + blue - 1))
    return {
        "question": f"Two beads are drawn together from {red} red and {blue} blue ones. How likely are two reds?",
        "answer": f"\\frac{{{chance.numerator}}}{{{chance.denominator}}}",
    }


def _choice(rng: random.Random) -> dict[str, Any]:
    first = datetime.date(rng.randint(2001, 2040), 1, 1)
    later = first + datetime.timedelta(rng.randint(35, 360))
    return {
        "question": f"{first} is a {_DAYS[first.weekday()]}. Which day of the week is {later}?",
        "choices": _DAYS,
        "answer": _DAYS[later.weekday()],
    }


def _word(rng: random.Random) -> dict[str, Any]:
    words = rng.sample(_WORDS, 5)
    return {
        "question": f"Spell each of these backwards: {', '.join(words)}. Which result is first in the alphabet?",
        "answer": min(word[::-1] for word in words),
    }


@cache
def practice_questions() -> dict[str, Question]:
    rng, kinds = random.Random(0), (_amount, _fraction, _choice, _word)
    return QuestionReader().read_records([{"id": f"practice/{n}", **kinds[n % len(kinds)](rng)} for n in range(SIZE)])
