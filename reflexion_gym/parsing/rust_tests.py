"""Reads Rust asserts out of text: a model's reply, or a data set's tests."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from reflexion_gym.parsing.rust_source import tokens


class Assertion(NamedTuple):
    """Two expressions that should be equal. Only `actual` calls the solution."""

    text: str
    actual: str
    expected: str


def assertions(code: str, entry_point: str) -> Iterator[tuple[Assertion, tuple[int, int]]]:
    """Each assert that calls the function, with its place in `code`."""
    calls = re.compile(rf"\b(?:{entry_point}|candidate)\s*\(")
    for found in re.finditer(r"\bassert(_eq|_ne|)!\s*(?=\()", code):
        cuts = [found.end()]
        for token, depth in tokens(code, found.end()):
            if depth == 0 or (depth == 1 and token[0] == "," and not _in_turbofish(code[cuts[-1] : token.start()])):
                cuts.append(token.start())
            if depth == 0:
                break
        else:
            continue
        parts = [code[a + 1 : b].strip() for a, b in pairwise(cuts)][: 2 if found[1] else 1]
        if len(parts) < (2 if found[1] else 1) or not any(map(calls.search, parts)):
            continue
        actual, *expected = sorted(parts, key=lambda part: not calls.search(part))
        if found[1] != "_eq" or calls.search(expected[0]):
            actual, expected = f") {'!=' if found[1] == '_ne' else '=='} (".join(parts).join("()"), ["true"]
        span = found.start(), cuts[-1] + 1
        yield Assertion(f"assert{found[1]}!({', '.join(parts)});", actual, expected[0]), span


def _in_turbofish(text: str) -> bool:
    """Whether `text` ends inside the angle brackets of `HashMap::<String, isize>`."""
    tail = re.search(r"::<[\w\s,:<>()&]*\Z", text)
    return tail is not None and tail[0].count("<") > tail[0].count(">")
