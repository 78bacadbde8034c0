"""What a Python statement binds and uses, and which statements only demonstrate a solution."""

import _thread
import ast
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from reflexion_gym.parsing.program import Fullness, Part
from reflexion_gym.parsing.python_lines import DEFINITION, IMPORT, Line

_LONGEST_PARSED = 20_000  # A longer statement could nest deeply enough to crash the parser.
_FOR_TESTS = {"pytest", "unittest", "doctest", "solution"}
_CONSOLE = {"main", "print", "input"}
_ASSIGNED = re.compile(r"(\w+) *(?::[^=]*)?=(?!=)")
_STORES = re.compile(r"[\w.]+(?:\[[^=]*\])? *=(?!=)")
_RETURNS = re.compile(r"\b(?:return|yield|lambda)\b")
_parsing = _thread.allocate_lock()  # Neither `ast.parse` nor the warnings filter is safe across threads.


class Statement(NamedTuple):
    part: Part
    head: str
    """Its first line of code, after any decorators."""
    calls: set[str]
    modules: set[str]
    is_broken: bool


def parse(code: str) -> ast.Module | None:
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def read(lines: list[Line]) -> Statement:
    text = "".join(map(str, lines))
    head = next((line.code for line in lines if line.code and not line.code.startswith("@")), "")
    defined = DEFINITION.match(head)
    named = defined or (None if head.startswith(("else", "try", "lambda")) else _ASSIGNED.match(head))
    name = named[1] if named else ""
    tree = parse(text) if len(text) <= _LONGEST_PARSED else None
    is_broken = tree is None and len(text) <= _LONGEST_PARSED
    words = set[str]() if tree else {word for line in lines for word in re.findall(r"(?<![.\w])\w+", line.code)}
    stored, loaded, looped, shared, calls, modules = (set[str]() for _ in range(6))
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Name(each, context):
                (stored if isinstance(context, ast.Store) else loaded).add(each)
            case ast.Call(ast.Name(each)):
                calls.add(each)
            case ast.arg(each) | ast.FunctionDef(each) | ast.AsyncFunctionDef(each) | ast.ClassDef(each):
                stored.add(each)
            case ast.For(target) | ast.comprehension(target):
                looped.update(one.id for one in ast.walk(target) if isinstance(one, ast.Name))
            case ast.alias(each, alias):
                stored.add(alias or each.partition(".")[0])
            case ast.Import(aliases):
                modules.update(one.name for one in aliases)
            case ast.ImportFrom(str(each)):
                modules.add(each)
            case ast.Global(names):
                shared.update(names)
    if defined or not tree or re.match(r"\w+ *= *lambda\b", head):
        binds, uses = {name} - {""}, (loaded - stored | shared | words) - {name}
    else:
        binds, uses = stored - looped, loaded - looped
        if not modules <= sys.stdlib_module_names:
            binds -= {"*"}
    if any(line.text.lstrip("# ").startswith("...") for line in lines) or (is_broken and not defined):
        fullness = Fullness.SKETCH
    else:
        fullness = Fullness.WHOLE if any(_RETURNS.search(line.code) for line in lines) else Fullness.NO_RESULT
    part = Part(text, binds, uses, "" if name in uses else name, fullness, bool(IMPORT.match(head)), is_broken)
    return Statement(part, head, calls, modules, is_broken)


def without_demonstration(block: list[Statement], names: Collection[str], is_file: bool) -> list[Part]:
    """The model's own trial calls and tests are not part of its solution, and are often wrong.

    Tests may import anything from a file, so there less is left out.
    """
    definitions = [each.part for each in block if DEFINITION.match(each.head)]
    solution = {*names, *(name for part in definitions if part.name in names for name in part.binds)}
    for_tests, tainted = _spread(_FOR_TESTS, definitions), _spread(_FOR_TESTS | solution, definitions)
    variables = {name for each in block if _ASSIGNED.match(each.head) for name in each.part.binds}
    results = set[str]()
    parts = []
    inputs: list[int] = []
    has_demonstration = False
    for each in block:
        part = each.part
        talks = bool(part.uses & (_CONSOLE | results)) or each.head.startswith(("assert", "return"))
        # Without a call, an assignment may wrap the solution or give it an attribute.
        touched = each.calls if is_file or _STORES.match(each.head) else part.uses
        tries = bool(touched & tainted or part.uses & for_tests) and not (part.name in names and not is_file)
        if DEFINITION.match(each.head):
            is_test = part.name in (for_tests if is_file else tainted) or part.uses & results
            parts.append(part._replace(is_optional=each.is_broken or bool(is_test)))
        elif part.is_import:
            if "solution" not in each.modules and not (
                part.binds & set(names) and not each.modules <= sys.stdlib_module_names
            ):
                parts.append(part._replace(is_optional=each.is_broken or bool(each.modules & _FOR_TESTS)))
        elif is_file and each.head.startswith("if __name__") and not each.is_broken:
            parts.append(part._replace(binds=set(), uses=set()))
        elif is_file and tries and not talks and _ASSIGNED.match(each.head):
            parts.append(part._replace(is_optional=not (part.name.isupper() or part.name in names)))
            results |= part.binds if parts[-1].is_optional else set()
        elif talks or (tries and not (is_file and _STORES.match(each.head))):
            results |= part.binds
            has_demonstration = True
        else:
            if part.binds and part.name not in names and (_ASSIGNED.match(each.head) or each.head.startswith("with ")):
                inputs.append(len(parts))
            # A loop that uses a variable may be what fills it.
            is_loop = each.head.startswith(("for ", "while "))
            parts.append(part._replace(binds=part.binds | part.uses & variables) if is_loop else part)
            results -= part.binds
    # Beside a demonstration, a variable may be only its input: that corrects nothing, and may fail to load.
    for number in inputs if has_demonstration else ():
        parts[number] = parts[number]._replace(name="", is_optional=parts[number].is_optional or not is_file)
    return parts


def _spread(names: set[str], definitions: list[Part]) -> set[str]:
    """`names`, and the definitions that use one of them, however indirectly."""
    users = defaultdict[str, set[str]](set)
    for part in definitions:
        for name in part.uses:
            users[name] |= part.binds
    reached, waiting = set(names), list(names)
    while waiting:
        more = users[waiting.pop()] - reached
        reached |= more
        waiting += more
    return reached
