"""Problems, read from the layouts of HumanEval, MultiPL-E, Google's MBPP and EvalPlus."""

import ast
import json
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.code import evalplus, unused_tests
from reflexion_gym.envs.data.readers import read_records
from reflexion_gym.envs.data.rows import Row, by_id
from reflexion_gym.parsing import python_names
from reflexion_gym.parsing.rust_source import OPEN_SIGNATURE
from reflexion_gym.sandbox.languages import Stub, rust
from reflexion_gym.sandbox.languages.python_inputs import InputSuite


@dataclass(frozen=True)
class Problem:
    stub: Stub
    hidden_tests: str | InputSuite


def read_problems(language: str, path: Path) -> dict[str, Problem]:
    records = read_records(path, json.JSONDecoder(parse_int=_integer))  # EvalPlus's inputs need numbers as numbers.
    rows = (Row.of(f"{path}, row {number}", record) for number, record in enumerate(records, 1))
    return by_id(rows, ("task_id", "name", "id"), partial(parse_problem, language))


def _integer(digits: str) -> int:
    return int(digits) if len(digits) < 100 else int(Decimal(digits))  # `int` refuses thousands of digits.


def parse_problem(language: str, row: Row) -> Problem:
    is_rust = OPEN_SIGNATURE.search(str(row.fields.get("prompt"))) is not None
    if is_rust != (language == "rust"):
        kind = "a Rust prompt, which ends in `fn name(...) {`"
        raise row.error("prompt", f"this is {'' if is_rust else 'not '}{kind}. Use the env for its language.")
    if not is_rust and any(row.fields.get(field) is not None for field in evalplus.INPUTS):
        return _evalplus(row)
    if "test_list" in row.fields:
        return _google_mbpp(row)
    field = "tests" if "tests" in row.fields else "test"
    prompt, tests = row.text("prompt"), row.text(field)
    unused_tests.refuse_other_fields(row, [field])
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
    return Problem(Stub(prompt, name), _asserting(row, field, evalplus.mended(tests)))


def _evalplus(row: Row) -> Problem:
    """`test` and `assertion` are the older form of `base_input`, and EvalPlus does not run them."""
    older = ("test", "assertion") if row.fields.get("base_input") else ()
    unused_tests.refuse_other_fields(row, [*evalplus.INPUTS, *older])
    prompt, name = row.text("prompt"), row.text("entry_point").strip()
    given = _python(row, "prompt", prompt)
    reference = prompt + row.text("canonical_solution")
    if not (functions := _definitions(_python(row, "canonical_solution", reference), name)):
        raise row.error("entry_point", f"neither the prompt nor the canonical solution defines {name}. Correct it.")
    if not _definitions(given, name):  # MBPP's prompt is a docstring alone.
        if not (text := ast.get_docstring(given)):
            raise row.error("prompt", f"it defines no function {name}. Give a signature and a docstring.")
        prompt = _signature(functions[-1], text.replace("\n", "\n    ") + "\n    ")
    return Problem(Stub(prompt, name), evalplus.suite(row, reference))


def _definitions(tree: ast.Module, name: str) -> list[ast.FunctionDef]:
    return [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name]


def _signature(function: ast.FunctionDef, docstring: str) -> str:
    function.decorator_list = []
    function.body = [ast.Expr(ast.Constant(docstring))]
    return ast.unparse(function) + "\n"


def _python(row: Row, field: str, code: str) -> ast.Module:
    if (tree := python_names.parse(code)) is None:
        raise row.error(field, "not valid Python. Correct it; a function needs at least a docstring as its body.")
    return tree


def _asserting(row: Row, field: str, tests: str) -> str:
    unused_tests.refuse_idle_code(row, field, tests, _python(row, field, tests))
    if not re.search(r"assert|\braise\b", tests):
        raise row.error(field, "it has no assert, so anything would pass. Add tests.")
    return tests


def _google_mbpp(row: Row) -> Problem:
    """Its text does not name the function, so the reference solution's signature is shown, and never a test."""
    asserts = row.get("test_list")
    if not isinstance(asserts, list):
        raise row.error("test_list", "expected a list of asserts.")
    unused_tests.refuse_other_fields(row, ["test_list", "test", "test_imports", "test_setup_code"])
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
    signature = _signature(functions[-1], row.text("text" if "text" in row.fields else "prompt").strip())
    if row.fields.get("test"):  # EvalPlus's copy of this layout has its further tests there.
        more = _asserting(row, "test", row.text("test"))
        tests += f"\n{more}" + f"\ncheck({functions[-1].name})" * bool(re.search(r"(?m)^def check\(", more))
    return Problem(Stub("".join(needed) + signature, functions[-1].name), tests)
