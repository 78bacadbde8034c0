"""Finds the Python solution in a reply. It runs only in the sandbox, since hostile text can crash a parser."""

import ast
import re
import textwrap

from reflexion_gym.parsing.fences import code_blocks, last_version
from reflexion_gym.parsing.python_names import helpers, without_demonstration

_STARTS_CODE = re.compile(
    r"^(?:def |class |import |from \S+ import |@\w|\w+ = |[ \t]+\S|return\b|(?:if|for|while) .*:$)", re.M
)
_DEFINED = re.compile(r"^def (\w+)\s*\(", re.M)
_ASSIGNED = re.compile(r"^(\w+)\s*=", re.M)
_SENTENCE = re.compile(r"[A-Z*`][^\s=(]*(?: [^=]|:?$)|[-\d]\.? ")
_RETURNS = re.compile(r"\b(?:return|yield|lambda)\b")
_TEXT = re.compile(r"(?s)(\"{3}|'{3}).*?\1")


def solution_in(reply: str, prompt: str, entry_point: str, *, methods: bool = False) -> list[ast.Module]:
    """The modules to run, in order. Raises `SyntaxError` if the reply has no code that parses.

    With `methods`, the solution may also be a method of a class `Solution`.
    """
    blocks = code_blocks(reply)
    versions = _versions(blocks, entry_point, methods)
    bodies = [block for block in blocks if block not in versions and _returns(block) and not _module(block)]
    # A reply may repeat the prompt, and then give only a body.
    whole = versions and (any(map(_returns, versions)) or not bodies)
    tree = _without_prose(last_version(versions, _is_abridged), "") if whole else _as_body(bodies or blocks, prompt)
    if methods:
        _gather_methods(tree, entry_point)
    without_demonstration(tree, entry_point, has_method(tree, entry_point))
    if len(blocks) == 1:
        return [ast.parse(prompt), tree] if whole else [tree]
    given = ast.parse(prompt)
    modules = filter(None, (_module(block) for block in blocks if not _elides(block)))
    others = (without_demonstration(each, entry_point) for each in modules)
    return [given, helpers(given, tree, others), tree]


def _is_abridged(code: str) -> bool:
    return not _returns(code) or _elides(code)


def _returns(code: str) -> bool:
    return _RETURNS.search(_TEXT.sub("", code)) is not None


def _elides(code: str) -> bool:
    return "..." in {line.lstrip("# ")[:3] for line in _TEXT.sub("", code).split("\n")}


def _versions(blocks: list[str], entry_point: str, methods: bool) -> list[str]:
    """The blocks that define the function, or else assign it. A body may have a variable of that name too."""

    def defines(code: str) -> bool:
        is_class = methods and re.search(rf"(?ms)^class Solution\b.*\bdef {entry_point}\b", code)
        return bool(is_class) or entry_point in _DEFINED.findall(code)

    codes = [block if defines(block) else textwrap.dedent(block) for block in blocks]
    return list(filter(defines, codes)) or [
        code for code in codes if entry_point in _ASSIGNED.findall(code) and _module(code)
    ]


def _module(block: str) -> ast.Module | None:
    """Its code, unless that is broken, or is a function's body."""
    try:
        tree = _without_prose(block, "")
        compile(tree, "solution", "exec", dont_inherit=True)
    except SyntaxError:
        return None
    return tree


def _gather_methods(tree: ast.Module, entry_point: str) -> None:
    """Gives a class to methods that were written without one."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    found = [node for node in functions if [each.arg for each in node.args.args[:1]] == ["self"]]
    if any(node.name == entry_point for node in found):
        [holder] = ast.parse("class Solution: pass").body
        holder.body = found  # type: ignore[attr-defined]
        tree.body = [*(node for node in tree.body if node not in found), holder]


def has_method(tree: ast.Module, entry_point: str) -> bool:
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == "Solution"]
    return any(isinstance(node, ast.FunctionDef) and node.name == entry_point for each in classes for node in each.body)


def _as_body(blocks: list[str], prompt: str) -> ast.Module:
    head = prompt.rstrip() + "\n"
    errors = []
    for block in blocks:
        for start in dict.fromkeys([0, found.start() if (found := _STARTS_CODE.search(block)) else 0]):
            body = block[start:].lstrip("\n")
            if body.startswith((" ", "\t")):
                # As it is, or indented otherwise than the prompt.
                readings = [(body, head), (textwrap.indent(textwrap.dedent(body), "    "), head)]
            else:
                # With no indentation, or with only its first line stripped.
                readings = [(body, ""), ("    " + body, head)]
            for text, before in readings:
                try:
                    tree = _without_prose(text, before)
                    return tree if before else _inside(ast.parse(prompt), tree)
                except SyntaxError as error:
                    errors.append(error)
    raise errors[0]


def _inside(prompt: ast.Module, body: ast.Module) -> ast.Module:
    [node for node in prompt.body if isinstance(node, ast.FunctionDef)][-1].body += body.body
    return prompt


def _without_prose(code: str, prompt: str) -> ast.Module:
    """Drops sentences before and after bare code. Broken code stays broken."""
    while True:
        try:
            return ast.parse(prompt + code, "solution")
        except SyntaxError as error:
            lines = code.split("\n")
            number = (error.lineno or 0) - prompt.count("\n") - 1
            if not 0 <= number < len(lines) or not _SENTENCE.match(lines[number]):
                raise
            code = "\n".join([*lines[:number], "", *lines[number + 1 :]])
            if not code.strip():
                raise
