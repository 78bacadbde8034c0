"""Which statements of a reply belong to its solution, going by the names that they bind and use."""

import ast
import sys
from collections.abc import Iterable
from typing import NamedTuple

from reflexion_gym.parsing.fences import borrowed

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_FOR_TESTS = {"pytest", "unittest", "doctest", "solution"}
_CONSOLE = {"main", "print", "input"}


class _Statement(NamedTuple):
    node: ast.stmt
    binds: set[str]
    uses: set[str]
    attributes: set[str]
    modules: set[str]


def _read(statement: ast.stmt) -> _Statement:
    stored, loaded, looped, shared, attributes, modules = (set[str]() for _ in range(6))
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, context):
                (stored if isinstance(context, ast.Store) else loaded).add(name)
            case ast.Attribute(_, name):
                attributes.add(name)
            case ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                stored.add(name)
            case ast.For(target) | ast.comprehension(target):
                looped.update(each.id for each in ast.walk(target) if isinstance(each, ast.Name))
            case ast.alias(name, alias):
                stored.add(alias or name.partition(".")[0])
            case ast.Import(aliases):
                modules.update(each.name for each in aliases)
            case ast.ImportFrom(str(name)):
                modules.add(name)
            case ast.Global(names):
                shared.update(names)
    if isinstance(statement, _DEFINITIONS):
        return _Statement(statement, {statement.name}, loaded - stored | shared, attributes, modules)
    return _Statement(statement, stored - looped, loaded - looped, attributes, modules)


def without_demonstration(tree: ast.Module, entry_point: str, is_method: bool = False) -> ast.Module:
    """The model's own trial calls and tests are not part of its solution, and are often wrong."""
    statements = list(map(_read, tree.body))
    root = "Solution" if is_method else entry_point

    def tests(each: _Statement) -> bool:
        calls = entry_point in (each.attributes if is_method else each.uses)
        return calls or bool(each.modules & _FOR_TESTS) or isinstance(each.node, ast.Assert)

    own = [each for each in statements if root in each.binds and not each.modules & {"solution"}]
    sources = [each for each in statements if isinstance(each.node, _DEFINITIONS) or not tests(each)]
    needed = set(map(id, own + borrowed(_used(own), {root}, [sources])))
    spare = [each for each in statements if id(each) not in needed]
    # A function may call one that is defined below it. A variable only reaches what follows it.
    tainted = set(_FOR_TESTS)
    functions = [each for each in spare if isinstance(each.node, _DEFINITIONS)]
    while more := {name for each in functions if tests(each) or each.uses & tainted for name in each.binds} - tainted:
        tainted |= more
    tree.body = []
    for each in statements:
        talks = each.uses & _CONSOLE and not isinstance(each.node, _DEFINITIONS)
        if id(each) not in needed and (talks or tests(each) or each.uses & tainted):
            tainted |= each.binds
        else:
            tainted -= each.binds
            tree.body.append(each.node)
    return tree


def helpers(prompt: ast.Module, solution: ast.Module, others: Iterable[ast.Module]) -> ast.Module:
    """What the solution needs of the other blocks. That runs before it, so it starts with the solution's imports."""
    own = list(map(_read, solution.body))
    blocks = [_with_loops(list(map(_read, tree.body))) for tree in others]
    bound = {name for each in (*map(_read, prompt.body), *own) for name in each.binds}
    stars = [
        each for block in blocks for each in block if "*" in each.binds and each.modules <= sys.stdlib_module_names
    ]
    taken = [each.node for each in (*stars, *borrowed(_used(own), bound, blocks))]
    taken.sort(key=lambda node: not isinstance(node, _IMPORTS))
    return ast.Module([node for node in solution.body if taken and isinstance(node, _IMPORTS)] + taken, [])


def _with_loops(block: list[_Statement]) -> list[_Statement]:
    """A loop that uses a variable may be what fills it."""
    variables = {name for each in block if isinstance(each.node, ast.Assign | ast.AnnAssign) for name in each.binds}
    loops = (ast.For, ast.While)
    return [each._replace(binds=each.uses & variables) if isinstance(each.node, loops) else each for each in block]


def _used(statements: Iterable[_Statement]) -> set[str]:
    return {name for each in statements for name in each.uses}
