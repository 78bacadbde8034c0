"""Python. The solution runs in one process and the tests in another, and only plain data passes between them."""

import atexit
import importlib.util
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from reflexion_gym.core.errors import InputError, SandboxError
from reflexion_gym.parsing.python_examples import examples as examples
from reflexion_gym.parsing.python_source import function_in
from reflexion_gym.parsing.python_tests import tests_in as tests_in
from reflexion_gym.sandbox import policy, pool
from reflexion_gym.sandbox.child import UNSENDABLE, describe
from reflexion_gym.sandbox.languages import LeetcodeStub, Stub, UnusableError
from reflexion_gym.sandbox.process import MAX_WRITTEN, ConfinedProcess, HaltedError

_NO_CALL = "the test never calls the function"
_OWN_SECONDS = 30
LONG_SECONDS = 60
_IMPORTS_NUMPY = re.compile(r"^\s*(?:from|import(?: [\w. ]+,)*) +numpy\b", re.M)
_SUITES_PER_TESTER = 200
_idle_testers: dict[tuple[int, pool.Profile, bool], list[tuple[ConfinedProcess, int]]] = defaultdict(list)
"""By process id, so that a fork never talks to its parent's."""


@cache
def _profile() -> pool.Profile:
    return pool.Profile(tuple(policy.standard_library()))


@cache
def numpy_profile() -> pool.Profile:
    origin = str(getattr(importlib.util.find_spec("numpy"), "origin", ""))
    folder = str(Path(origin).parent)
    return pool.Profile((*_profile().readable, folder, f"{folder}.libs"), numpy=origin)


@cache
def _leetcode_packages() -> dict[str, str]:
    """The `__init__.py` of each package that LeetCode has beyond the standard library."""
    found = {}
    for name in ("numpy", "sortedcontainers"):
        if (spec := importlib.util.find_spec(name)) is None or spec.origin is None:
            raise SandboxError(f"LeetCode solutions may import {name}, which is missing. Run: pip install {name}")
        found[name] = spec.origin
    return found


@cache
def _leetcode_profile() -> pool.Profile:
    folders = [str(Path(origin).parent) for origin in _leetcode_packages().values()]
    return pool.Profile((*_profile().readable, *folders, *(f"{folder}.libs" for folder in folders)), deep=True)


def check() -> None:
    pool.check()


@cache
def check_leetcode() -> None:
    """Raise if a solution cannot import what LeetCode provides, which would otherwise count against the solutions."""
    try:
        with ExitStack() as stack:
            start(stack, LeetcodeStub("", "f"), f"import {', '.join(_leetcode_packages())}\nf = 0", _OWN_SECONDS)
    except UnusableError as error:
        raise SandboxError(
            f"The sandbox cannot import {' and '.join(_leetcode_packages())} ({' '.join(str(error).split())}). "
            "Install them with pip, in a virtual environment."
        ) from None


def start(
    stack: ExitStack, stub: Stub, reply: str, seconds: float, profile: pool.Profile | None = None
) -> ConfinedProcess:
    """A confined process that holds the solution, and that ends with `stack`."""
    profile = _leetcode_profile() if stub.leetcode else profile or _profile()
    process = stack.enter_context(ConfinedProcess(profile, seconds))
    if stub.leetcode:
        ask(process, "load_as_leetcode", stub.prompt, stub.entry_point, reply, _leetcode_packages())
    elif code := function_in(reply, stub.prompt, stub.entry_point):  # Here, since a new process is slow at first.
        ask(process, "load", stub.prompt, stub.entry_point, code)
    else:
        raise UnusableError("SyntaxError: the reply holds no code")
    return process


def answer(process: ConfinedProcess, arguments: str) -> str:
    """Calls the solution with a JSON array. Returns `=` and its result, or `!` and its exception."""
    process.send(f'["apply",{arguments}]')
    return process.receive()


def submission(stub: Stub, reply: str) -> str:
    """The solution as LeetCode takes it. None of it is run."""
    with pool.turn(), ConfinedProcess(_profile(), _OWN_SECONDS) as process:
        return str(json.loads(ask(process, "submission", stub.prompt, stub.entry_point, reply)))


def ask(process: ConfinedProcess, *request: object) -> str:
    """The JSON of the result. Raises `UnusableError` if there is none."""
    try:
        said = process.ask(*request)
    except HaltedError as halt:
        raise UnusableError(str(halt)) from None
    if not said.startswith("="):
        raise UnusableError(describe(said))
    return said[1:]


def run(stub: Stub, reply: str, tests: Sequence[str], seconds: float) -> Iterator[str]:
    with pool.turn(), ExitStack() as stack:
        solution = None
        for test in tests:
            if solution is None:
                solution = start(stack, stub, reply, seconds)
                tester = stack.enter_context(ConfinedProcess(_profile(), seconds))
            try:
                _begin(tester, stub, test, seconds)
                yield _relay(solution, tester, tester.receive(), seconds)
            except HaltedError as halt:
                stack.close()
                solution = None
                yield str(halt)


def passes(stub: Stub, reply: str, suite: str, seconds: float) -> bool:
    return not first_failure(stub, reply, suite, seconds)


def first_failure(stub: Stub, reply: str, suite: str, seconds: float) -> str:
    profile = _profile()
    if "numpy" in suite and _IMPORTS_NUMPY.search(suite):
        # Such suites are EvalPlus's, or like them. The solution needs numpy too, to be given an array.
        profile, seconds = numpy_profile(), max(seconds, LONG_SECONDS)
    try:
        with pool.turn(), ExitStack() as stack, kept_tester(profile) as tester:
            _begin(tester, stub, suite, seconds)  # It compiles the tests while the solution loads.
            solution = start(stack, stub, reply, seconds, profile)
            try:
                first = tester.receive()
            except HaltedError as halt:
                raise _broken(stub, f"{_NO_CALL} ({halt})") from None
            failure = _relay(solution, tester, first, seconds)
            line = int(ask(tester, "failed_line")) if failure else 0
    except (UnusableError, HaltedError) as error:
        return f"The solution did not run to its end: {error}"
    if failure.startswith((_NO_CALL, UNSENDABLE)):
        raise _broken(stub, failure)
    test = "".join(suite.split("\n")[line - 1 : line]).strip()
    return failure and f"{test:.500}\n{failure}".lstrip()


def _broken(stub: Stub, failure: str) -> InputError:
    return InputError(f"The tests of {stub.entry_point} are broken: {failure}. Correct them in the data.")


@contextmanager
def kept_tester(profile: pool.Profile) -> Iterator[ConfinedProcess]:
    """A data set's tester runs no model's code, so it can serve again. That saves a third of the time."""
    idle = _idle_testers[os.getpid(), profile, policy.is_off()]
    try:
        process, uses = idle.pop()
    except IndexError:
        process, uses = ConfinedProcess(profile, 0), 0
    with ExitStack() as stack:
        stack.enter_context(process)
        yield process
        if uses < _SUITES_PER_TESTER and process.heard < MAX_WRITTEN // 8:  # Its output must not add up to the limit.
            stack.pop_all()
            idle.append((process, uses + 1))


@atexit.register
def _close_testers() -> None:
    for (owner, *_), idle in _idle_testers.items():
        while owner == os.getpid() and idle:
            idle.pop()[0].close()


def _begin(tester: ConfinedProcess, stub: Stub, test: str, seconds: float) -> None:
    tester.allow(seconds)
    prompt = "from typing import *\n" * stub.leetcode + stub.prompt
    tester.send(json.dumps(["test", prompt, stub.entry_point, test]))


def _relay(solution: ConfinedProcess, tester: ConfinedProcess, answer: str, seconds: float) -> str:
    """Passes calls and results between the two, from the tester's first `answer`, and returns why the test failed."""
    solution.allow(seconds)
    called = False
    while answer.startswith("?"):
        called = True
        answer = tester.ask(solution.ask("call", answer[1:]))
    failure = str(json.loads(answer[1:])) if answer.startswith('="') else describe(answer)
    return failure if called or failure.startswith(UNSENDABLE) else f"{_NO_CALL} ({failure})".removesuffix(" ()")
