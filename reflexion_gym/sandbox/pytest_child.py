"""Runs pytest in a confined process, and reports each test. The user's interpreter runs it, so it imports none of ours.

It greets, reads one request, and then sends lines of JSON, each after the request's token. A solution shares this
process. The token keeps what it prints from being taken for a report, but does not stop one that searches memory.
"""

from __future__ import annotations

import errno
import inspect
import io
import json
import os
import site
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_OPTIONS = """
    -qq --tb=short --disable-warnings --color=no --maxfail=0 --continue-on-collection-errors
    -p no:cacheprovider -p no:faulthandler
"""
_THREAD_STACK = 8 << 20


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
    places = [f"--confcutdir={os.getcwd()}", f"--basetemp={os.getcwd()}/tmp", "--rootdir=."]
    os.chdir(request["folder"])
    sys.path.insert(0, os.getcwd())
    reporter = _reporter(pytest, say, os.path.abspath(request["solution"]), request["stop_at_solution"])
    sys.stdout = sys.stderr = output = io.StringIO()
    pytest.main([*_OPTIONS.split(), *places, *(f"./{name}" for name in request["tests"])], [reporter])
    say("end", output.getvalue()[: 1 << 20])
    os._exit(0)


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
