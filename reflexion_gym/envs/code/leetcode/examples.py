"""Visible examples: read from the published asserts, and written as asserts that work."""

import ast
import json
import re
from collections.abc import Iterable

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.code.leetcode.reference import Case, Reference
from reflexion_gym.envs.code.leetcode.value_types import ValueType
from reflexion_gym.parsing import python_names
from reflexion_gym.sandbox.languages.rust_text import literal

_WORDS = {"true": "True", "rue": "True", "false": "False"}  # The published file has `rue`.
_NOT_PYTHON = re.compile(r'("(?:[^"\\]|\\.)*")|\b(?:true|rue|false)\b|vec!|String::from|\.to_string\(\)|[&!]')


def repaired(reference: Reference, asserts: Iterable[str]) -> list[Case]:
    """Those asserts, in either language, whose values can be read and are right."""
    kept = []
    for arguments, expected in filter(None, map(_values, asserts)):
        try:
            case = reference.case(arguments, "an example")
        except InputError:
            continue  # It has lost an argument, or breaks the constraints.
        if reference.result.admits(expected) and reference.accepts(case, expected):
            kept.append(case)
    return kept


def _values(text: str) -> tuple[tuple[object, ...], object] | None:
    tree = python_names.parse(_NOT_PYTHON.sub(lambda found: found[1] or _WORDS.get(found[0], ""), text.strip()))
    match tree.body if tree else None:
        case [ast.Assert(ast.Compare(ast.Call(args=arguments), [ast.Eq()], [expected]))] | [
            ast.Expr(ast.Call(ast.Name("assert_eq"), [ast.Call(args=arguments), expected]))
        ]:
            try:
                return tuple(map(ast.literal_eval, arguments)), ast.literal_eval(expected)
            except (ValueError, TypeError):
                return None
    return None


def as_assert(language: str, name: str, result: ValueType, case: Case) -> str:
    arguments, expected = json.loads(case.arguments), json.loads(case.expected)
    if language == "python":
        return f"assert {name}({', '.join(map(repr, arguments))}) == {expected!r}"
    return f"assert_eq!({name}({', '.join(map(literal, arguments))}), {literal(expected, result.rust)});"
