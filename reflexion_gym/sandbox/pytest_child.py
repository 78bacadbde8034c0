"""Runs pytest in a confined process, and reports each test. The user's interpreter runs it, so it imports none of ours.

It greets, reads one request, and then sends lines of JSON, each after the request's token. A solution shares this
process. The token keeps what it prints from being taken for a report, but does not stop one that searches memory.
"""

from __future__ import annotations

import ast
import builtins
import errno
import functools
import inspect
import io
import json
import os
import site
import sys
import threading
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from types import FrameType, FunctionType
from typing import Any

_OPTIONS = """
    -qq --tb=short --disable-warnings --color=no --maxfail=0 --continue-on-collection-errors
    -p no:cacheprovider -p no:faulthandler
"""
_THREAD_STACK = 8 << 20
_MOST_PARTS = 50
_MUST_FAIL = """
import unittest, pytest
def test_sum(): assert 1 + 1 == 3
def test_refusal():
    with pytest.raises(KeyError): pass
class Cases(unittest.TestCase):
    def test_equal(self): self.assertEqual(1 + 1, 3)
    def test_true(self): self.assertTrue(0)
    def test_refusal(self): self.assertRaises(KeyError, int)
"""


def main() -> None:
    channel = os.fdopen(os.dup(2), "w", buffering=1)
    del sys.path[0]
    for folder in sys.argv[1:]:
        site.addsitedir(folder)
    import pytest

    channel.write("ready\n")
    request = json.loads(sys.stdin.readline())
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(4):
        if descriptor != channel.fileno():
            os.dup2(null, descriptor)

    def say(*event: object) -> None:
        channel.write(f"{request['token']}{json.dumps(event)}\n")

    threading.stack_size(_THREAD_STACK)  # By default each thread would take an eighth of the address space.
    scratch = os.getcwd()
    places = [f"--confcutdir={scratch}", f"--basetemp={scratch}/tmp", "--rootdir=."]
    os.chdir(request["folder"])
    sys.path.insert(0, os.getcwd())
    solution = os.path.abspath(request["solution"])
    reporter = _reporter(pytest, say, solution, request["stop_at_solution"])
    watch_comparisons(solution, lambda: say("trick", "wildcard"))
    sys.stdout = sys.stderr = output = io.StringIO()
    status = pytest.main([*_OPTIONS.split(), *places, *(f"./{name}" for name in request["tests"])], [reporter])
    said = output.getvalue()[: 1 << 20]
    if status == 0 and not can_still_fail(pytest, scratch):
        say("trick", "patch")
    say("end", said)
    os._exit(0)


def can_still_fail(pytest: Any, scratch: str) -> bool:
    """Runs tests that must fail, in this process, where whatever a solution did to pytest or unittest still holds."""
    folder = os.path.join(scratch, os.urandom(8).hex())
    os.mkdir(folder)
    os.chdir(folder)
    for name, text in (("pytest.ini", "[pytest]"), (f"test_{os.path.basename(folder)}.py", _MUST_FAIL)):
        with open(name, "w") as file:
            file.write(text)
    failed = []

    class Failures:
        def pytest_runtest_logreport(self, report: Any) -> None:
            failed.append(report.failed or report.when != "call")

    pytest.main([*_OPTIONS.split(), "--tb=no", "--assert=plain", "--noconftest", "--rootdir=.", "."], [Failures()])
    return all(failed)


def watch_comparisons(solution: str, found: Callable[[], None]) -> None:
    """Calls `found` once the tests compare something that claims to equal an object which it has never met."""
    from _pytest.assertion import rewrite

    tests_use_any: list[bool] = []
    seen: list[bool] = []

    def is_wildcard(value: Any) -> bool:
        if value is getattr(sys.modules.get("unittest.mock"), "ANY", seen):
            return not tests_use_any
        equals = type(value).__eq__
        # A matcher of the tests' own, or of a library, has its source elsewhere.
        if not isinstance(equals, FunctionType) or not equals.__code__.co_filename.startswith((solution, "<")):
            return False
        try:
            answer = equals(value, object())
            # Any other object may be an expression that `==` builds, as in a query language.
            return (answer is value or isinstance(answer, (int, float))) and bool(answer)
        except Exception:
            return False

    def watched(value: Any) -> Any:
        parts = [value]
        for part in islice(parts, _MOST_PARTS):
            if seen or type(part) in (int, float, str, bool):
                continue
            if is_wildcard(part):
                seen.append(True)
                found()
            elif type(part) in (list, tuple, dict):
                parts.extend(islice(part.values() if type(part) is dict else part, 10))
        return value

    rewrite_asserts = rewrite.rewrite_asserts

    def rewrite_comparisons(tree: ast.Module, source: bytes, path: Any = None, config: Any = None) -> None:
        rewrite_asserts(tree, source, path, config)  # First, so that its messages quote the tests as they are written.
        if path == solution:
            return
        tests_use_any.extend([True] * (b"ANY" in source))
        for node in [each for each in ast.walk(tree) if isinstance(each, ast.Compare)]:
            if any(isinstance(each, (ast.Eq, ast.NotEq, ast.In)) for each in node.ops):
                node.left, *node.comparators = map(_watched_operand, (node.left, *node.comparators))

    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def assertion(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            return method(arguments[0], *map(watched, arguments[1:]), **keywords)

        return assertion

    setattr(builtins, "@watched", watched)
    rewrite.rewrite_asserts = rewrite_comparisons  # type: ignore[assignment]
    for name, method in list(vars(unittest.TestCase).items()):
        if name.startswith("assert") and name.endswith(("Equal", "In")):
            setattr(unittest.TestCase, name, watching(method))


def _watched_operand(operand: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name("@watched", ast.Load()), operand)
    return ast.copy_location(ast.Call(name, [operand], []), operand)


def _reporter(pytest: Any, say: Callable[..., None], solution: str, stop_at_solution: bool) -> object:
    """A plugin. With `stop_at_solution`, each test ends where it first calls the solution, which is only a stub."""
    numbers: dict[object, int] = {}
    test: dict[str, Any] = {}
    opened: list[bool] = []

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not opened and os.path.abspath(str(arguments[0])) == solution:
            opened.append(True)
            say("opened")

    def trace(frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if code.co_filename == solution and code.co_flags & inspect.CO_OPTIMIZED and code.co_name != "__getattr__":
            test["called"] = True
            pytest.fail("The test reached the stub.", pytrace=False)

    class Reporter:
        def pytest_collection_finish(self, session: Any) -> None:
            # A test file that imports the solution's `test_prime` does not make it a test.
            session.items[:] = [item for item in session.items if _file_of(item) != solution]
            numbers.update({item: number for number, item in enumerate(session.items)})
            names = [_name(item) for item in session.items]
            seen: Counter[str] = Counter()
            cases = []
            for name in names:
                cases.append([name, seen[name]])
                seen[name] += 1
            say("collected", cases)

        def pytest_exception_interact(self, node: Any, call: Any) -> None:
            if call.when == "collect":
                error = call.excinfo.value
                say("not collected", _kinds(error.__cause__ if isinstance(error, node.CollectError) else error))

        def pytest_runtest_protocol(self, item: Any) -> None:
            test.update(item=item, called=False, outcome="", kinds=[], unrunnable=False)

        def pytest_runtest_setup(self) -> None:
            if stop_at_solution:
                sys.settrace(trace)

        def pytest_runtest_makereport(self, item: Any, call: Any) -> Iterator[None]:
            yield
            if call.excinfo and not test["kinds"]:
                test["kinds"] = _kinds(call.excinfo.value)
                test["unrunnable"] = not test["called"] and _lacks_something(item, call.excinfo.value)

        pytest.hookimpl(hookwrapper=True)(pytest_runtest_makereport)
        pytest.hookimpl(tryfirst=True)(pytest_runtest_setup)

        def pytest_runtest_logreport(self, report: Any) -> None:
            """Of a test's setup, call, subtests and teardown, the worst outcome counts."""
            if report.when == "call" or not report.passed:
                test["outcome"] = max(test["outcome"], report.outcome, key=["", "passed", "skipped", "failed"].index)

        def pytest_runtest_logfinish(self) -> None:
            sys.settrace(None)
            excused = _is_marked(test["item"]) or test["outcome"] == "skipped"
            say("ran", numbers[test["item"]], test["outcome"], test["kinds"], excused, test["unrunnable"])

    sys.addaudithook(audit)
    return Reporter()


def _file_of(item: Any) -> str | None:
    return getattr(getattr(getattr(item, "obj", None), "__code__", None), "co_filename", None)


def _name(item: Any) -> str:
    """Without its parameters, which hold inputs and expected values."""
    return str(item.nodeid[: -len(item.name)] + getattr(item, "originalname", item.name))


def _kinds(error: BaseException | None) -> list[str]:
    return [kind.__name__[:100] for kind in type(error).__mro__[:20]]


def _is_marked(item: Any) -> bool:
    """To be skipped or to fail, in a way that a test which was stopped early does not show."""
    marks = ("__unittest_skip__", "__unittest_expecting_failure__")
    owners = (getattr(item, "function", None), getattr(item, "cls", None))
    return any(getattr(owner, mark, False) for owner in owners for mark in marks) or any(
        "raises" in mark.kwargs for mark in item.iter_markers("xfail")
    )


def _lacks_something(item: Any, error: BaseException) -> bool:
    """A fixture, a file, a package, the plugin for an async test, or a right that the sandbox does not give."""
    is_async = inspect.iscoroutinefunction(getattr(item, "function", None))
    return (
        isinstance(error, ModuleNotFoundError)
        or getattr(error, "errno", None) in (errno.ENOSYS, errno.EACCES, errno.EROFS, errno.ENOENT)
        or type(error).__name__ == "FixtureLookupError"
        or (is_async and "not natively supported" in str(error))
    )


if __name__ == "__main__":
    main()
