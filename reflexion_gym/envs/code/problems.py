"""Problems, read from the layouts of HumanEval, MultiPL-E and Google's MBPP."""

import ast
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data.readers import read_rows
from reflexion_gym.envs.data.rows import Row, by_id
from reflexion_gym.parsing import python_tests
from reflexion_gym.parsing.rust_source import OPEN_SIGNATURE
from reflexion_gym.sandbox.languages import Stub, rust


@dataclass(frozen=True)
class Problem:
    stub: Stub
    hidden_tests: str


def read_problems(language: str, path: Path) -> dict[str, Problem]:
    return by_id(read_rows(path), ("task_id", "name", "id"), partial(parse_problem, language))


def parse_problem(language: str, row: Row) -> Problem:
    is_rust = OPEN_SIGNATURE.search(str(row.fields.get("prompt"))) is not None
    if is_rust != (language == "rust"):
        kind = "a Rust prompt, which ends in `fn name(...) {`"
        raise row.error("prompt", f"this is {'' if is_rust else 'not '}{kind}. Use the env for its language.")
    if "test_list" in row.fields:
        return _google_mbpp(row)
    field = "tests" if "tests" in row.fields else "test"
    prompt, tests = row.text("prompt"), row.text(field)
    if signature := OPEN_SIGNATURE.search(prompt):
        stub = Stub(prompt, signature[1])
        try:
            rust.suite_tests(stub, tests)
        except InputError as error:
            raise row.error(field, str(error)) from None
        return Problem(stub, tests)
    functions = [node.name for node in _python(row, "prompt", prompt).body if isinstance(node, ast.FunctionDef)]
    name = row.text("entry_point").strip() if "entry_point" in row.fields else "".join(functions[-1:])
    if name not in functions:
        raise row.error("prompt", f"it defines no function {name}. Give a signature and a docstring.")
    return Problem(Stub(prompt, name), _asserting(row, field, tests))


def _python(row: Row, field: str, code: str) -> ast.Module:
    if (tree := python_tests.parse(code)) is None:
        raise row.error(field, "not valid Python. Correct it; a function needs at least a docstring as its body.")
    return tree


def _asserting(row: Row, field: str, tests: str) -> str:
    _python(row, field, tests)
    if not re.search(r"assert|\braise\b", tests):
        raise row.error(field, "it has no assert, so anything would pass. Add tests.")
    return tests


def _google_mbpp(row: Row) -> Problem:
    """Its text does not name the function, so the reference solution's signature is shown, and never a test."""
    asserts = row.get("test_list")
    if not isinstance(asserts, list):
        raise row.error("test_list", "expected a list of asserts.")
    setup = [*(row.fields.get("test_imports") or []), row.fields.get("test_setup_code") or ""]
    tests = _asserting(row, "test_list", "\n".join(map(str, setup + asserts)))
    used = {node.id for node in ast.walk(_python(row, "test_list", tests)) if isinstance(node, ast.Name)}
    reference = _python(row, "code", row.text("code")).body
    functions = [node for node in reference if isinstance(node, ast.FunctionDef) and node.name in used]
    if not functions:
        raise row.error("code", "it defines no function that the tests call. Correct one of them.")
    # The tests of a few problems build their arguments from a class, or use a module, of the reference's.
    needed = [
        ast.unparse(node) + "\n\n\n"
        for node in reference
        if (isinstance(node, ast.ClassDef) and node.name in used)
        or (isinstance(node, ast.Import) and any(alias.name in used for alias in node.names))
    ]
    function = functions[-1]
    function.decorator_list = []
    function.body = [ast.Expr(ast.Constant(row.text("text" if "text" in row.fields else "prompt").strip()))]
    return Problem(Stub("".join(needed) + ast.unparse(function) + "\n", function.name), tests)
