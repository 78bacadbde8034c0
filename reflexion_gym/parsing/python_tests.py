"""Reads Python tests out of text: a model's reply, or the examples in a docstring."""

import ast
import builtins
import re
import threading
import warnings
from collections.abc import Iterator

from reflexion_gym.parsing.stub import Stub

MAX_TEST = 2000
_ARROW = r"\s*(?:#\s*)?(?:=+>|-+>|➞|==?|should return|returns?)\s*"
_WORDS = {"true": "True", "false": "False"}
_parsing = threading.Lock()  # Neither `ast.parse` nor the warnings filter is safe across threads.


def parse(code: str) -> ast.Module | None:
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def tests_in(reply: str, stub: Stub) -> list[str]:
    tests = []
    reply = reply.replace("Solution().", "") if stub.leetcode else reply
    for found in re.finditer(r"(?m)(?:^[ \t>*\d.-]*|`)(?=assert\b)", reply):
        lines = reply[found.end() : found.end() + MAX_TEST].split("\n")
        # An assert may go on for some lines, or sit between backticks.
        candidates = [lines[0].partition("`")[0], *("\n".join(lines[:count]) for count in range(1, 20))]
        tree = next(filter(None, map(parse, candidates)), None)
        if tree and isinstance(test := tree.body[0], ast.Assert) and _stands_alone(test.test, stub):
            tests.append(f"assert {ast.unparse(test.test)}")
    return list(dict.fromkeys(tests))


def _stands_alone(test: ast.expr, stub: Stub) -> bool:
    """It calls the function, and needs no variable from a line that we would not run."""
    names = [node for node in ast.walk(test) if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {node.arg for node in ast.walk(test) if isinstance(node, ast.arg)}
    given = {*re.findall(r"(?m)^(?:def|class|import) (\w+)", stub.prompt), *vars(builtins), "math"}
    used = {name.id for name in names}
    return stub.entry_point in used and used <= own | given | {stub.entry_point}


def examples(stub: Stub) -> list[str]:
    text = stub.prompt.rpartition(f"def {stub.entry_point}(")[2]
    # Before such a heading, `f(1) = 3` may define a sequence that the function returns as a list.
    text = re.split(r"(?m)^ *Examples: *$", text, maxsplit=1)[-1]
    tests = []
    for found in re.finditer(rf">>> *(?=.*\b{stub.entry_point}\()|(?<![\w(])(?<!>>> )(?={stub.entry_point} ?\()", text):
        rest = text[found.end() :][:MAX_TEST]
        call = next((each for each in _prefixes(rest, ")") if parse(each)), None)
        if call is None or not (
            link := re.match(rf"{_ARROW}|[ \t]*(?:#.*)?\n\s*" if found[0] else _ARROW, rest[len(call) :])
        ):
            continue
        value = _literal(rest[len(call) + link.end() :].partition("\n")[0])
        if value is not None:
            tests.append(f"assert {call} == {value}")
    return tests_in("\n".join(tests), stub)


def _prefixes(text: str, last: str) -> Iterator[str]:
    return (text[: end + 1] for end, letter in enumerate(text) if letter == last)


def _literal(line: str) -> str | None:
    """The value that a line gives, less a remark after it or the working before it."""
    for text in (line, line.rpartition(" = ")[2], re.split(r"[.,]? +[#(a-z]", line)[0]):
        text = text.strip().removesuffix(".").removesuffix(",")
        text = _WORDS.get(text, text)
        tree = parse(f"_ = {text}")
        if tree and sum(isinstance(node, ast.Name | ast.BinOp | ast.Compare) for node in ast.walk(tree)) == 1:
            return ast.unparse(tree).removeprefix("_ = ")
    return None
