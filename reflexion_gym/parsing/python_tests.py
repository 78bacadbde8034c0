"""Reads Python tests out of a model's reply."""

import ast
import builtins
import re

from reflexion_gym.parsing.python_names import parse
from reflexion_gym.parsing.stub import Stub

MAX_TEST = 2000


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
