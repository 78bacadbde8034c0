"""Twelve small problems of our own, each written once and set in both languages."""

import re
import textwrap
from functools import cache
from typing import Any, NamedTuple

from reflexion_gym.envs.code.problems import Problem
from reflexion_gym.sandbox.languages import Stub
from reflexion_gym.sandbox.languages.rust_text import literal


class _Exercise(NamedTuple):
    signature: str
    text: str
    cases: list[tuple[Any, ...]]
    """The arguments and then the result. The first case is shown as an example."""


_EXERCISES = [
    _Exercise(
        "count_peaks(heights: list[int]) -> int",
        "Count the items that are strictly greater than both of their neighbours. The two ends never count.",
        [([1, 3, 2, 4, 1], 2), ([], 0), ([5], 0), ([9, 1, 9], 0), ([1, 2, 2, 1], 0), ([-3, -1, -2, 0, -5, 7], 2)],
    ),
    _Exercise(
        "squeeze(text: str) -> str",
        "Write each run of one letter as that letter and the run's length. Leave out a length of 1.",
        [("aaabcc", "a3bc2"), ("", ""), ("abc", "abc"), ("aabaa", "a2ba2"), ("z" * 12, "z12")],
    ),
    _Exercise(
        "parking_fee(minutes: int) -> int",
        "The first 30 minutes are free. Each further hour, or part of one, costs 3. The fee is at most 20.",
        [(100, 6), (0, 0), (30, 0), (31, 3), (90, 3), (91, 6), (390, 18), (391, 20), (5000, 20)],
    ),
    _Exercise(
        "new_records(scores: list[int]) -> list[int]",
        "Return the positions, from 0, of the scores that beat all earlier ones. The first score is not a record.",
        [([3, 5, 5, 2, 8], [1, 4]), ([], []), ([7], []), ([-5, -9, -4], [2]), ([1, 2, 3], [1, 2])],
    ),
    _Exercise(
        "is_zigzag(numbers: list[int]) -> bool",
        "Say whether the numbers go strictly up and down in turn, starting either way. Fewer than two always do.",
        [([1, 4, 2, 6], True), ([], True), ([2, 2], False), ([5, 1, 3], True), ([1, 2, 3], False), ([3, 1, 1], False)],
    ),
    _Exercise(
        "initials(name: str) -> str",
        "Give the first letter of each word, in upper case, each followed by a dot. Spaces and hyphens separate words.",
        [("ada king", "A.K."), ("", ""), ("jean-luc  Roy", "J.L.R."), (" x ", "X."), ("a - b", "A.B.")],
    ),
    _Exercise(
        "share_out(total: int, people: int) -> list[int]",
        "Split total as evenly as possible among one or more people. The larger shares come last.",
        [(7, 3, [2, 2, 3]), (0, 2, [0, 0]), (5, 1, [5]), (2, 4, [0, 0, 1, 1]), (11, 4, [2, 3, 3, 3])],
    ),
    _Exercise(
        "deepest(text: str) -> int",
        "Return how deeply round brackets nest in text, or -1 if they do not match. Ignore other characters.",
        [("a(b(c))()", 2), ("", 0), (")(", -1), ("(()", -1), ("((()))", 3), ("())(()", -1)],
    ),
    _Exercise(
        "clock_gap(start: str, end: str) -> int",
        "Count the minutes from start to the next time that a 24-hour clock shows end. Equal times are a day apart.",
        [("09:15", "10:00", 45), ("23:50", "00:10", 20), ("07:00", "07:00", 1440), ("00:01", "00:00", 1439)],
    ),
    _Exercise(
        "runner_up(numbers: list[int]) -> int",
        "Return the second largest distinct number, or 0 if there is none.",
        [([4, 9, 9, 7], 7), ([], 0), ([3, 3], 0), ([-1, -8, -4], -4), ([2, 1], 1)],
    ),
    _Exercise(
        "wrap_words(text: str, width: int) -> list[str]",
        "Fill lines of at most width characters with the words of text, one space apart. A longer word stands alone.",
        [
            ("to be or not", 5, ["to be", "or", "not"]),
            ("", 4, []),
            ("a enormous b", 3, ["a", "enormous", "b"]),
            (" a  b c ", 5, ["a b c"]),
        ],
    ),
    _Exercise(
        "digit_steps(number: int) -> int",
        "Count how often a number must be replaced by the product of its digits to leave one digit. Ignore a sign.",
        [(39, 3), (0, 0), (-7, 0), (10, 1), (-25, 2), (679, 5)],
    ),
]
_RUST_TYPES = {"int": "isize", "str": "String", "list": "Vec", "[": "<", "]": ">"}


@cache
def practice_problems(language: str) -> dict[str, Problem]:
    render = _python if language == "python" else _rust
    names = [exercise.signature.partition("(")[0] for exercise in _EXERCISES]
    return {f"practice/{name}": render(name, exercise) for name, exercise in zip(names, _EXERCISES, strict=True)}


def _python(name: str, exercise: _Exercise) -> Problem:
    cases = [(f"{name}({', '.join(map(repr, case[:-1]))})", repr(case[-1])) for case in exercise.cases]
    text = "\n    ".join([*textwrap.wrap(exercise.text, 90), f">>> {cases[0][0]}", cases[0][1]])
    prompt = f'def {exercise.signature}:\n    """{text}\n    """\n'
    return Problem(Stub(prompt, name), "\n".join(f"assert {call} == {result}" for call, result in cases))


def _rust(name: str, exercise: _Exercise) -> Problem:
    signature = re.sub(r"\b(?:int|str|list)\b|[][]", lambda word: _RUST_TYPES[word[0]], exercise.signature)
    kind = signature.partition("-> ")[2]
    cases = [(f"{name}({', '.join(map(literal, case[:-1]))})", literal(case[-1], kind)) for case in exercise.cases]
    text = "".join(f"/// {line}\n" for line in [*textwrap.wrap(exercise.text, 90), f">>> {cases[0][0]}", cases[0][1]])
    tests = "\n".join(f"assert_eq!({call}, {result});" for call, result in cases)
    return Problem(Stub(f"{text}fn {signature} {{\n", name), tests)
