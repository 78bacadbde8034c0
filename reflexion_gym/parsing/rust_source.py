"""Finds the Rust solution in a reply."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from reflexion_gym.parsing.fences import borrowed, code_blocks, last_version
from reflexion_gym.parsing.stub import Stub

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\br(\#*)".*?(?:"\1|\Z)|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.[^'\n]{0,8})'|[\w.]+|\S""",
    re.S,
)
_ITEM = re.compile(
    r"^[ \t]*(?:(?:pub )?(?:fn|use|struct|enum|const|static|type|mod|trait) |impl\b|#!?\[|macro_rules)", re.M
)
_SENTENCE = re.compile(r"^[A-Z][a-z']*,? [^\n;{}=]*[.:]\s*$", re.M)
_NAMED = re.compile(
    r"(?:# \[[^\]]*\] )*(?:pub )?(?:const (?=fn ))?"
    r"(?:(?:fn|struct|enum|const|static(?: mut)?|type|trait|macro_rules !|impl\b[^{]*? for|impl(?: <.*?>)?) (\w+)"
    r"|use (?:std|core) (.*))"
)
_DECLARED = re.compile(r"\b(?:fn|let|mut|const|static|struct|enum|type) (\w+)")
_ELIDED = re.compile(r"(?m)(?:^|\{)[ \t]*(?://[ \t]*)?\.\.\.")
OPEN_SIGNATURE = re.compile(r"(?m)^fn (\w+)[^{}]*\{\s*\Z")
"""How a prompt ends. The group is the function's name."""
DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class _Item(NamedTuple):
    text: str
    binds: set[str]
    uses: set[str]


def tokens(code: str, start: int = 0) -> Iterator[tuple[re.Match[str], int]]:
    """Each token that is not a comment, with the depth of brackets after it."""
    depth = 0
    for token in _TOKEN.finditer(code, start):
        if not token[0].startswith(("//", "/*")):
            depth += DEPTH.get(token[0], 0)
            yield token, depth


def solution_in(reply: str, stub: Stub) -> str:
    """Whole items, with any `main` of the model's own switched off."""
    blocks = code_blocks(reply)
    defines = re.compile(rf"\bfn\s+{stub.entry_point}\b")
    if whole := [block for block in blocks if defines.search(block)]:
        code = last_version(whole, _is_abridged) if "```" in reply else _without_prose(whole[-1])
    else:
        bodies = [each for each in blocks if "assert_eq!" not in each and not all(i.binds for i in _items(each))]
        body = _SENTENCE.sub("", max(bodies or blocks, key=len))
        closed = any(depth < 0 for _, depth in tokens(body))
        code = f"{signature(stub)}\n{body}\n{'' if closed else '}'}"
    if len(blocks) > 1:
        code = "\n".join([code, *_helpers(code, blocks)])
    return re.sub(r"(?m)^([ \t]*)(?=(?:pub )?fn main\s*\()", r"\1#[cfg(any())] ", code)


def _is_abridged(code: str) -> bool:
    return code.rstrip().endswith("{") or _ELIDED.search(code) is not None


def _helpers(code: str, blocks: list[str]) -> list[str]:
    """What `code` needs of the other blocks. Nothing is taken that could clash with a name of its own."""
    own = list(_items(code))
    bound = {*_DECLARED.findall(code), *(name for item in own for name in item.binds)}
    others = [
        [
            item
            for item in _items(block)
            if item.text[-1] in "};" and not (item.binds & bound or _is_abridged(item.text))
        ]
        for block in blocks
    ]
    return [item.text for item in borrowed({name for item in own for name in item.uses}, bound, others)]


def _items(code: str) -> Iterator[_Item]:
    """Its top-level pieces. An `impl` goes by its type's name, and what is no item binds none."""
    pieces: list[list[re.Match[str]]] = [[]]
    for token, depth in tokens(code):
        # The braces of a `use` or a constant are followed by its semicolon.
        last = pieces[-2] if token[0] == ";" and len(pieces) > 1 and not pieces[-1] else pieces[-1]
        last.append(token)
        if depth == 0 and token[0] in ("}", ";") and pieces[-1]:
            pieces.append([])
    for piece in filter(None, pieces):
        words = " ".join(token[0] for token in piece if '"' not in token[0])
        named = _NAMED.match(words[:1000])
        binds = set(re.findall(r"(\w+) [,;}]", named[2]) if named[2] else [named[1]]) if named else set()
        is_spare = binds == {"main"} or words.startswith(("# [ cfg ( test", "# [ test"))
        uses = set() if is_spare else set(re.findall(r"(?<![.\w])\w+", words))
        yield _Item(code[piece[0].start() : piece[-1].end()], binds, uses)


def has_method(code: str, entry_point: str) -> bool:
    """Whether `impl Solution` defines the function."""
    return any(depth == 1 and item == "impl Solution {" for depth, item in _definitions(code, entry_point))


def has_function(code: str, entry_point: str) -> bool:
    return any(depth == 0 for depth, _ in _definitions(code, entry_point))


def _definitions(code: str, name: str) -> Iterator[tuple[int, str]]:
    """For each `fn name`, its depth and the last three tokens that were outside all brackets."""
    outside: deque[str] = deque(maxlen=3)
    for (token, depth), (following, after) in pairwise(tokens(code)):
        if (token[0], following[0]) == ("fn", name):
            yield depth, " ".join(outside)
        if depth == 0:
            outside += [token[0], following[0]] if after else [token[0]]


def _without_prose(text: str) -> str:
    """From the first item to the end of the last."""
    first = _ITEM.search(text) or re.search(r"\bfn ", text)
    start = first.start() if first else 0
    last = max((item.start() for item in _ITEM.finditer(text)), default=0)
    for token, depth in tokens(text, start):
        if depth == 0 and token[0] == "}" and token.end() > last:
            return _SENTENCE.sub("", text[start : token.end()])
    return text[start:]


def signature(stub: Stub) -> str:
    """The prompt's last function, up to its open brace."""
    return stub.prompt[stub.prompt.rindex(f"fn {stub.entry_point}") :].rstrip()
