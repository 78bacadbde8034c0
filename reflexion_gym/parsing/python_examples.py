"""Reads the examples in a Python docstring as asserts."""

import ast
import re
from collections.abc import Iterator

from reflexion_gym.parsing.python_names import parse
from reflexion_gym.parsing.python_tests import MAX_TEST, tests_in
from reflexion_gym.parsing.stub import Stub

_ARROW = r"\s*(?:#\s*)?(?:=+>|-+>|➞|==?|should return|returns?)\s*"
_WORDS = {"true": "True", "false": "False"}
_MARK = re.compile(
    r"(?P<start>\bInput *: *)|(?P<result>(?:\bOutput *:|\b(?:output|result) should be|^ *return *=?|=> *result *=) *)"
    r"|(?:^ *|\bFor |, *|(?<=: ))(?!(?:Input|Output) *:)(?P<name>\w+)(?: *[=:] *|(?=\[))",
    re.M,
)
_SCALAR = re.compile(r"""-?\d+(?:\.\d+)?(?![\w(]| *[-+*/] *\w)|"[^"\n]*"|'[^'\n]*'|(?:True|False|None)\b""")


def examples(stub: Stub) -> list[str]:
    """Calls of the function with their results. A docstring that has none may give its examples less formally."""
    name = stub.entry_point
    text = stub.prompt.rpartition(f"def {name}(")[2]
    parameters = _parameters(stub)
    # Before such a heading, `f(1) = 3` may define a sequence that the function returns as a list.
    listed = re.split(r"(?m)^ *Examples: *$", text, maxsplit=1)[-1]
    readings = (
        _calls(listed, name),
        _in_words(text, name, parameters),
        _calls(_mended(text, stub, parameters), name),
    )
    return next(filter(None, (tests_in("\n".join(tests), stub) for tests in readings)), [])


def _parameters(stub: Stub) -> list[str]:
    tree = parse(stub.prompt)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)] if tree else []
    return next(([each.arg for each in node.args.args] for node in functions if node.name == stub.entry_point), [])


def _calls(text: str, name: str) -> Iterator[str]:
    for found in re.finditer(rf">>> *(?=.*\b{name}\()|(?<![\w(])(?<!>>> )(?={name} ?\()", text):
        rest = text[found.end() :][:MAX_TEST]
        call = next((each for each in _prefixes(rest, ")") if parse(each)), None)
        if call is None or not (
            link := re.match(rf"{_ARROW}|[ \t]*(?:#.*)?\n\s*" if found[0] else _ARROW, rest[len(call) :])
        ):
            continue
        value = _literal(rest[len(call) + link.end() :].partition("\n")[0])
        if value is not None:
            yield f"assert {call} == {value}"


def _mended(text: str, stub: Stub, parameters: list[str]) -> str:
    """Under "Example:", calls may use a name that nothing defines, or leave the quotes off a string."""
    before, *after = re.split(r"(?im)\bexamples? *: *$", text, maxsplit=1)

    def mend(call: re.Match[str]) -> str:
        if call[1] != stub.entry_point and f"def {call[1]}(" in stub.prompt:
            return call[0]
        is_word = call[2].isalpha() and call[2].islower() and call[2] not in parameters and "string" in before
        return f"{stub.entry_point}({repr(call[2]) if is_word else call[2]})"

    return re.sub(r"(?m)^ *(?:assert )?(\w+)\((.*)\)(?= *=+>)", mend, "".join(after))


def _in_words(text: str, name: str, parameters: list[str]) -> Iterator[str]:
    """`Input: ...` and `Output: ...`, or `For n = 1 the output should be 2`: one value for each parameter, then one."""
    given: list[tuple[str | None, str]] = []
    position = 0
    while mark := _MARK.search(text, position):
        value = _value(text[mark.end() :][:MAX_TEST])
        position = mark.end() + len(value) + (mark.end() == mark.start())
        if mark["start"]:
            given = []
        if value and not mark["result"]:
            given.append((mark["name"], value))
        elif mark["result"]:
            if value and given and len(given) == len(parameters):
                named = dict(given)
                values = map(named.get, parameters) if named.keys() == set(parameters) else (each for _, each in given)
                yield f"assert {name}({', '.join(map(str, values))}) == {value}"
            given = []


def _value(text: str) -> str:
    """The literal that `text` starts with, or nothing."""
    if scalar := _SCALAR.match(text):
        return scalar[0]
    last = {"[": "]", "(": ")", "{": "}"}.get(text[:1], "")
    return next((each for each in _prefixes(text, last) if _is_literal(each)), "")


def _prefixes(text: str, last: str) -> Iterator[str]:
    return (text[: end + 1] for end, letter in enumerate(text) if letter == last)


def _is_literal(text: str) -> bool:
    tree = parse(f"_ = {text}")
    return (
        tree is not None and sum(isinstance(node, ast.Name | ast.BinOp | ast.Compare) for node in ast.walk(tree)) == 1
    )


def _literal(line: str) -> str | None:
    """The value that a line gives, less a remark after it or the working before it."""
    for text in (line, line.rpartition(" = ")[2], re.split(r"[.,]? +[#(a-z]", line)[0]):
        text = text.strip().removesuffix(".").removesuffix(",")
        if _is_literal(text := _WORDS.get(text, text)) and (tree := parse(f"_ = {text}")):
            return ast.unparse(tree).removeprefix("_ = ")
    return None
