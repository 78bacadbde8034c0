"""Finds the Rust program in a reply, by the rule of `program`."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import pairwise

from reflexion_gym.parsing.fences import blocks_in
from reflexion_gym.parsing.program import Code, Fullness, Part, program
from reflexion_gym.parsing.stub import Stub

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\br(\#*)".*?(?:"\1|\Z)|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.[^'\n]{0,8})'|[\w.]+|\S""",
    re.S,
)
_KEYWORD = (
    r"(?:pub|fn|use|struct|enum|union|const|static|type|mod|trait|impl|extern|unsafe|async|let|mut|if|else|for|in"
    r"|while|loop|match|return|as|move|where)\b"
)
_PROSE = re.compile(
    rf"(?![^\n]*[;{{][ \t]*$)(?:[^\x00-\x7f]|[*#>-]+ |\*\*\w|---|`|\d+[.)] |[A-Z][a-z]*[.:!]+(?:[ \t]|$)"
    rf"|(?!{_KEYWORD})[A-Za-z][\w'’]*,? (?:(?!{_KEYWORD})[\w`(\"]|<\w+>|(?:in|for|as|if|use) [a-z`]+ [a-z`]))[^\n]*",
    re.M,
)
_NAMED = re.compile(
    r"(?:# \[[^\]]*\] )*(?:pub (?:\( \w+ \) )?)?(?:(?:const|unsafe|async) (?=fn |impl ))?"
    r"(?:(?:fn|struct|enum|const|static(?: mut)?|type|trait|mod|macro_rules !) (?P<name>\w+)"
    r"|(?:impl\b[^{]*? for|impl(?: <.*?>)?) (?P<type>\w+)|use (?:(?:std|core) (?P<path>.*))?"
    r"|extern |(?:thread_local|lazy_static) !|# ! )"
)
_DECLARED = re.compile(r"\b(?:fn|let(?: mut)?|const|struct|enum|type) (\w+)")
_ELIDED = re.compile(r"(?m)(?:^|\{)[ \t]*(?://[ \t]*)?\.\.\.")
_GOES_ON = re.compile(r"\s*(?:;|\.\w)")
_REST_OF_LINE = re.compile(r"(?:[ \t]*(?://[^\n]*)?\n)?")
OPEN_SIGNATURE = re.compile(r"(?m)^fn (\w+)[^{}]*\{\s*\Z")
"""How a prompt ends. The group is the function's name."""
DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def tokens(code: str, start: int = 0) -> Iterator[tuple[re.Match[str], int]]:
    """Each token that is not a comment, with the depth of brackets after it."""
    depth = 0
    for token in _TOKEN.finditer(code, start):
        if not token[0].startswith(("//", "/*")):
            depth += DEPTH.get(token[0], 0)
            yield token, depth


def function_in(reply: str, stub: Stub) -> str:
    """Whole items, or "" if the reply holds no code."""
    blocks = [Code(_parts(block.text, stub), block.standing) for block in blocks_in(reply)]
    return program(blocks, [stub.entry_point], may_rebind=False)


def solution_in(reply: str, stub: Stub) -> str:
    """What to compile. For a reply with no code, that is an error that says so."""
    return function_in(reply, stub) or f'{signature(stub)} compile_error!("the reply holds no code") }}'


def _parts(block: str, stub: Stub) -> list[Part]:
    """Its items. If it does not define the function, its other statements are the body."""
    parts, body = [], []
    for text, words in _pieces(block):
        if named := _NAMED.match(words[:1000]):
            item = _item(text, words, named, stub.entry_point)
            if not (item.name == "main" or words.startswith(("# [ cfg ( test", "# [ test"))):
                parts.append(item)
        elif words != "}":
            body.append((text, words))
    if body and all(part.name != stub.entry_point for part in parts):
        text, words = "".join(text for text, _ in body), " ".join(words for _, words in body)
        parameters = set(re.findall(r"(\w+) ?:", signature(stub)))
        # What a function prints, or a call that shows it off, is no body if anything else could be.
        is_body = parameters & _uses(words) and (not words.endswith(";") or "return" in _uses(words))
        is_demo = re.match(r"(?:assert\w*|println) !", body[-1][1])
        fullness = Fullness.BODY if is_body and not is_demo else Fullness.NO_RESULT
        whole = f"{signature(stub)}\n{text.strip(chr(10))}\n}}"
        fullness = Fullness.SKETCH if _ELIDED.search(text) else fullness
        parts.append(Part(whole, {stub.entry_point}, _uses(words), stub.entry_point, fullness, body=text))
    return parts


def _item(text: str, words: str, named: re.Match[str], entry_point: str) -> Part:
    name, uses = named["name"] or "", _uses(words)
    binds = set(re.findall(r"(\w+) [,;}]", named["path"] or "")) | {name, named["type"] or ""} - {""}
    if named["type"] and f" fn {entry_point} " in words:
        name = entry_point
    is_closed = words[-1] in "};" and words.count("{") <= words.count("}")
    fullness = Fullness.SKETCH if _ELIDED.search(text) or words.endswith("{") else Fullness.WHOLE
    if words.endswith("{ }") or re.search(r"\{ (?:todo|unimplemented) ! \( \) (?:; )?\}$", words):
        fullness = min(fullness, Fullness.NO_RESULT)
    is_demo = not is_closed or (bool(name) and entry_point in uses and "fn " in named[0])
    return Part(text, binds, uses, name, fullness, words.startswith(("use ", "# ! ")), is_demo)


def _uses(words: str) -> set[str]:
    return set(re.findall(r"(?<![.\w])\w+", words)) - set(_DECLARED.findall(words))


def _pieces(block: str) -> Iterator[tuple[str, str]]:
    """Each top-level item or statement, with the comments before it; and its tokens, less strings, joined by spaces."""
    start = position = depth = 0
    words: list[str] = []
    while token := _TOKEN.search(block, position):
        position = token.end()
        before = block[max(token.start() - 80, 0) : token.start()].rpartition("\n")[2]
        # An expression may go on in the next line, but not at the margin.
        is_outside = not (depth or before.strip() or (words and (before or _NAMED.match(" ".join(words[:20])))))
        if is_outside and words and token[0] in ("fn", "use", "pub", "#") and words[0] not in ("#", "pub"):
            yield block[start : token.start()], " ".join(words)  # Prose that we took for code ends here.
            start, words = token.start(), []
        if is_outside and (prose := _PROSE.match(block, token.start())):
            if words:
                yield block[start : token.start()], " ".join(words)
            start, position, words = prose.end(), prose.end(), []
            continue
        if token[0].startswith(("//", "/*")):
            continue
        words.append('""' if token[0][-1] in "\"'#" and len(token[0]) > 1 else token[0])
        depth = max(depth + DEPTH.get(token[0], 0), 0)
        # The braces of a `use` or a constant are followed by its semicolon.
        is_end = token[0] == ";" or (token[0] == "}" and not _GOES_ON.match(block, position))
        if depth == 0 and (is_end or (token[0] == "]" and words[:2] == ["#", "!"])):
            if token[0] == "}" and len(words) > 1 and "{" not in words:
                yield block[start : token.start()], " ".join(words[:-1])  # This brace closes a body.
            else:
                position = _REST_OF_LINE.match(block, position).end()  # type: ignore[union-attr]
                yield block[start:position], " ".join(words)
            start, words = position, []
    if words:
        yield block[start:], " ".join(words)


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


def signature(stub: Stub) -> str:
    """The prompt's last function, up to its open brace."""
    return stub.prompt[stub.prompt.rindex(f"fn {stub.entry_point}") :].rstrip()
