"""Refuses a row with tests that we would not run, since a wrong solution could then pass."""

import ast
import re
from collections.abc import Collection

from reflexion_gym.envs.data.rows import Row

_NAMES_TESTS = re.compile(r"(?<!con)(?<!doc)(?<!la)test|assert|check|cases$|(?:in|out)puts?$")
_HOLDS_TESTS = re.compile(r"assert|\braise\b|==|\A\s*[\[{]\s*[^\s\]}]")
_NOT_SCORED = {"challenge_test_list", "example_test"}
"""MBPP and HumanEval-X publish these, and leave them out of their own scores."""


def refuse_other_fields(row: Row, used: Collection[str]) -> None:
    """`used` are the fields whose tests are run."""
    for field, value in row.fields.items():
        if field in used or field in _NOT_SCORED or not _NAMES_TESTS.search(field):
            continue
        holds_tests = _HOLDS_TESTS.search(value) if isinstance(value, str) else isinstance(value, list | dict) and value
        if holds_tests and not any(value == row.fields.get(each) for each in used):
            there = " or ".join(repr(each) for each in used if each in row.fields)
            raise row.error(field, f"these tests would not be run. Move them into {there}, or remove the field.")


def refuse_idle_code(row: Row, field: str, tests: str, tree: ast.Module) -> None:
    """Tests are run as a script that is imported. If that makes no call, its `check` is called."""
    guards = [node for node in tree.body if isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)]
    guarded = "\n".join(ast.get_source_segment(tests, node) or "" for node in guards)
    if "assert" in guarded:
        raise row.error(field, "the asserts under `if __name__ == ...` would not be run. Move them out of it.")
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            is_check = node.name == "check" and any(isinstance(each, ast.Assert) for each in tree.body)
            mention = re.compile(rf"\b{node.name}\b")
            is_test = is_check or re.search(r"^test|Test", node.name)
            if is_test and len(mention.findall(tests)) - len(mention.findall(guarded)) == 1 and _asserts(node):
                raise row.error(field, f"nothing calls `{node.name}`, so its tests would not be run. Add a call.")


def _asserts(definition: ast.AST) -> bool:
    return re.search(r"assert|\braise\b", ast.unparse(definition)) is not None
