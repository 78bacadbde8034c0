"""Finds the Python program in a reply, by the rule of `program`. Only `solution_in` needs the sandbox."""

import ast
import re
from collections.abc import Collection

from reflexion_gym.parsing.fences import Standing, blocks_in
from reflexion_gym.parsing.program import Code, Fullness, program
from reflexion_gym.parsing.python_lines import DEFINITION, Line, lines_in, statements
from reflexion_gym.parsing.python_names import Statement, read, without_demonstration

_RETURN = re.compile(r"(?:(?:if|elif|else|for|while|try|except|with|case)\b.*: *|.*; *)?(?:return|yield)\b")


def file_in(reply: str, names: Collection[str] = ()) -> str:
    """The whole file that a reply means, or "" if it holds no code. `names` are the stub's top-level names."""
    blocks = [(list(map(read, statements(lines_in(each.text)[0]))), each.standing) for each in blocks_in(reply)]
    defined = {each.part.name for block, _ in blocks for each in block if DEFINITION.match(each.head)}
    bound = {each.part.name for block, _ in blocks for each in block if not each.is_broken} - {""}
    untested = {name for name in defined if name != "main" and not name.lower().startswith("test")}
    names = set(names) & (defined | bound) or untested or defined or bound
    codes = [Code(without_demonstration(block, names, is_file=True), standing) for block, standing in blocks]
    return (code := program(codes, names, may_rebind=True)) and code + "\n"


def function_in(reply: str, prompt: str, entry_point: str, *, methods: bool = False) -> str:
    """The code to run after `prompt`, or "" if the reply holds none.

    With `methods`, the solution may also be a method of a class `Solution`.
    """
    blocks = [(*lines_in(each.text), each.standing) for each in blocks_in(reply)]
    # If nothing else is a version of the function, then any code is its body.
    for any_body in (False, True):
        codes = []
        for lines, indented, standing in blocks:
            found = statements(lines)
            is_code = any_body and found and (standing != Standing.LOOSE or not read(lines).is_broken)
            if is_code or (any(map(_returns, found)) and not _has_function(found, entry_point, indented)):
                block = _with_body(lines, indented or range(len(lines)), prompt, entry_point)
            else:
                block = _with_methods(found, entry_point) if methods else list(map(read, found))
            codes.append(Code(without_demonstration(block, {entry_point}, is_file=False), standing))
        if code := program(codes, [entry_point], may_rebind=True):
            break
    return code


def solution_in(reply: str, prompt: str, entry_point: str, *, methods: bool = False) -> list[ast.Module]:
    """The modules to run, in order. Raises `SyntaxError` if the solution is broken, or if there is none."""
    if not (code := function_in(reply, prompt, entry_point, methods=methods)):
        raise SyntaxError("the reply holds no code")
    return [ast.parse(prompt), ast.parse(code, "solution")]


def has_method(tree: ast.Module, entry_point: str) -> bool:
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == "Solution"]
    return any(isinstance(node, ast.FunctionDef) and node.name == entry_point for each in classes for node in each.body)


def _name(statement: list[Line]) -> str:
    head = next((line.code for line in statement if line.code and not line.code.startswith("@")), "")
    return found[1] if (found := DEFINITION.match(head)) else ""


def _returns(statement: list[Line]) -> bool:
    """Whether it returns, outside any function."""
    inside = None
    for line in statement:
        if line.code and (inside is None or len(line.indent) <= inside):
            inside = len(line.indent) if DEFINITION.match(line.code) else None
            if _RETURN.match(line.code):
                return True
    return False


def _has_function(found: list[list[Line]], entry_point: str, indented: range) -> bool:
    """An indented body may have an inner function of that name."""
    return not indented and any(_name(each) == entry_point for each in found)


def _with_body(lines: list[Line], body: range, prompt: str, entry_point: str) -> list[Statement]:
    head = next((each for each in statements(lines_in(prompt)[0])[::-1] if _name(each) == entry_point), [])
    margin = next((line.indent for line in head if line.code and line.indent), "    ")
    inner = [
        line._replace(indent=margin + line.indent) if line.text.strip() else line
        for line in lines[body.start : body.stop]
    ]
    function = read(head + inner)
    fullness = min(function.part.fullness, Fullness.BODY)
    function = function._replace(part=function.part._replace(fullness=fullness, body="".join(map(str, inner))))
    return [*map(read, statements(lines[: body.start])), function, *map(read, statements(lines[body.stop :]))]


def _with_methods(found: list[list[Line]], entry_point: str) -> list[Statement]:
    """A class `Solution` with the method is a version of the function. Methods that lack a class are given one."""
    is_method = [any(not line.indent and re.match(r"def \w+\(\s*self\b", line.code) for line in each) for each in found]
    methods = [each for each, yes in zip(found, is_method, strict=True) if yes]
    if entry_point in map(_name, methods):
        holder = [Line("", "class Solution:\n", "class Solution:")]
        holder += [line._replace(indent="    " + line.indent) for each in methods for line in each]
        found = [*(each for each, yes in zip(found, is_method, strict=True) if not yes), holder]
    block = []
    for lines in found:
        each = read(lines)
        if each.part.name == "Solution" and any(_name([line]) == entry_point for line in lines):
            each = each._replace(part=each.part._replace(name=entry_point))
        block.append(each)
    return block
