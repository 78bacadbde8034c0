"""Rust as text: a solution in a reply, asserts, literals, and values as `Debug` prints them."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from reflexion_gym.parsing.fences import borrowed, code_blocks, last_version
from reflexion_gym.sandbox.languages import Stub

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
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class Assertion(NamedTuple):
    """Two expressions that should be equal. Only `actual` calls the solution."""

    text: str
    actual: str
    expected: str


class _Item(NamedTuple):
    text: str
    binds: set[str]
    uses: set[str]


def _tokens(code: str, start: int = 0) -> Iterator[tuple[re.Match[str], int]]:
    """Each token that is not a comment, with the depth of brackets after it."""
    depth = 0
    for token in _TOKEN.finditer(code, start):
        if not token[0].startswith(("//", "/*")):
            depth += _DEPTH.get(token[0], 0)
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
        closed = any(depth < 0 for _, depth in _tokens(body))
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
    for token, depth in _tokens(code):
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
    for (token, depth), (following, after) in pairwise(_tokens(code)):
        if (token[0], following[0]) == ("fn", name):
            yield depth, " ".join(outside)
        if depth == 0:
            outside += [token[0], following[0]] if after else [token[0]]


def forwarding(stub: Stub, name: str, callee: str) -> str:
    """A function `name`, with the prompt's signature, that only calls `callee`."""
    head = signature(stub).replace(stub.entry_point, name, 1)
    return f"{head} {callee}({', '.join(parameters(stub))}) }}"


def parameters(stub: Stub) -> list[str]:
    return re.findall(r"(\w+)\s*:(?!:)", signature(stub))


def _without_prose(text: str) -> str:
    """From the first item to the end of the last."""
    first = _ITEM.search(text) or re.search(r"\bfn ", text)
    start = first.start() if first else 0
    last = max((item.start() for item in _ITEM.finditer(text)), default=0)
    for token, depth in _tokens(text, start):
        if depth == 0 and token[0] == "}" and token.end() > last:
            return _SENTENCE.sub("", text[start : token.end()])
    return text[start:]


def signature(stub: Stub) -> str:
    """The prompt's last function, up to its open brace."""
    return stub.prompt[stub.prompt.rindex(f"fn {stub.entry_point}") :].rstrip()


def assertions(code: str, entry_point: str) -> Iterator[tuple[Assertion, tuple[int, int]]]:
    """Each assert that calls the function, with its place in `code`."""
    calls = re.compile(rf"\b(?:{entry_point}|candidate)\s*\(")
    for found in re.finditer(r"\bassert(_eq|_ne|)!\s*(?=\()", code):
        cuts = [found.end()]
        for token, depth in _tokens(code, found.end()):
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


def literal(value: object, kind: str = "") -> str:
    """`kind` is the Rust type of an expected value, which a comparison with an empty vector does not tell."""
    if isinstance(value, list):
        return f"<{kind}>::new()" if kind and not value else f"vec![{', '.join(map(literal, value))}]"
    return f"String::from({json.dumps(value, ensure_ascii=False)})" if isinstance(value, str) else json.dumps(value)


def canonical(shown: str) -> str:
    """A `Debug` text in a form that equal values share: maps and sets in order, and zero without a sign."""
    stack: list[list[str]] = [[""]]
    for token, _ in _tokens(shown):
        text = token[0]
        if _DEPTH.get(text) == 1:
            stack[-1][-1] += text
            stack.append([""])
        elif _DEPTH.get(text) == -1 and len(stack) > 1:
            items = stack.pop()
            stack[-1][-1] += ",".join(sorted(items) if text == "}" else items) + text
        elif text == ",":
            stack[-1].append("")
        else:
            stack[-1][-1] = (stack[-1][-1].removesuffix("-") if text == "0.0" else stack[-1][-1]) + text
    return "|".join(",".join(items) for items in stack)
