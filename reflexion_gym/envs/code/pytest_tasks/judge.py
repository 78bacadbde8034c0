"""Whether a solution passes a task's tests, and what it may be told if not.

Which tests there are, and which may be skipped, is learnt beforehand from a run that holds no model's code.
"""

import re
import warnings
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.code.pytest_tasks.task import PytestTask
from reflexion_gym.envs.feedback import MOST_OUTPUT, TRICKS, known_exception, listing
from reflexion_gym.sandbox import pytest_run
from reflexion_gym.sandbox.process import TIME_LIMIT
from reflexion_gym.sandbox.pytest_run import CaseId, Interpreter, Report

SECONDS = 20
_STUB_SECONDS = 3
_STAND_INS = """

def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return type(name, (Exception,), {"__init__": lambda *arguments, **keywords: None})
"""
"""Added to a stub, so that tests can be listed even if they import what it lacks."""


class KnownTests(NamedTuple):
    cases: tuple[CaseId, ...]
    excused: frozenset[CaseId]
    """The task itself skips these, or expects them to fail."""
    tricks: frozenset[str]
    """Those that the task itself uses, as one does that asks for a wildcard."""


@lru_cache(maxsize=4096)
def suite_of(task: PytestTask, python: Interpreter) -> KnownTests:
    """Raises if no solution could pass."""
    has_example = task.example is not None
    report = _run(task, python, task.example or task.stub + _STAND_INS, SECONDS, stop_at_solution=not has_example)
    excused = frozenset(case for case, result in report.results.items() if result.excused)
    suite = KnownTests(tuple(report.cases), excused, frozenset(report.tricks))
    if fault := _fault(task, suite, report):
        raise InputError(f"The task {task.id} cannot be used: {fault}")
    if not task.stub_is_declared and not _why(task, suite, _run(task, python, task.stub, _STUB_SECONDS)):
        passes = f"In the task {task.id}, {task.file} already passes every test, and the agent is shown that file."
        if task.left_out:
            raise InputError(f"{passes} If the stub is {task.left_out[0]}, save it as {task.file}.")
        warnings.warn(f"{passes} Put a stub in its place.", stacklevel=2)
    return suite


def reason_against(source: str, task: PytestTask, suite: KnownTests, python: Interpreter, *, full: bool) -> str:
    """Nothing if it passes."""
    report = _run(task, python, source, SECONDS)
    reason = _why(task, suite, report)
    if not reason or not full:
        return reason
    output = str(report.halt or report.output)
    if len(output) > MOST_OUTPUT:
        output = f"{output[:MOST_OUTPUT]}\n[The rest is left out.]"
    return f"{reason}\n\n{output}".strip()


def _run(
    task: PytestTask, python: Interpreter, source: str, seconds: float, *, stop_at_solution: bool = False
) -> Report:
    files = task.with_solution(source)
    return pytest_run.run(python, files, task.tests, task.file, seconds, stop_at_solution=stop_at_solution)


def _fault(task: PytestTask, suite: KnownTests, report: Report) -> str:
    errors = re.findall(r"(?m)^(?:E  +|\S+: error: |ERROR: (?!usage)|(?=async def functions))(\S.*)", report.output)
    said = f"{report.halt or '; '.join(list(dict.fromkeys(errors))[-3:])!s:.400}"
    source = "the stub" if task.example is None else "its example solution"
    if report.collection_error or report.halt or (said and not suite.cases):
        fix = "Correct them, or give python= what they import."
        if task.example is None:
            fix += " If they need a working solution even to load, save one as .meta/example.py."
        return f"its tests do not run with {source} ({said}). {fix}"
    if not set(suite.cases) - suite.excused:
        return "it has no test that is not skipped. Add one, or give python= what they import."
    if task.example is not None and (why := _why(task, suite, report)):
        return f"its example solution fails in the sandbox ({' '.join(why.split()):.300}; {said}). Correct either."
    if lacking := [name for (name, _), result in report.results.items() if result.unrunnable and not result.excused]:
        return (
            f"{lacking[0]} fails before it calls the solution ({said}). Tests cannot start processes, use the network "
            "or leave their folder. Name any plugin in conftest.py, as in pytest_plugins = ['pytest_mock']. "
            "If the test is sound, save a solution as .meta/example.py."
        )
    if not report.opened_solution:
        return f"its tests never import {task.file}. Import it, under a name that no module of Python's has."
    return ""


def _why(task: PytestTask, suite: KnownTests, report: Report) -> str:
    """No word of this comes from the solution's process, which can read the tests. It only chooses among our words."""
    if report.collection_error:
        return f"The tests could not load {task.file}: {_exception(task, report.collection_error)}."
    failures: dict[str, Counter[str]] = {}
    for case in suite.cases:
        result = report.results.get(case)
        if result is None:
            failure = "did not finish"
        elif result.outcome == "passed" or (result.outcome == "skipped" and case in suite.excused):
            continue
        else:
            failure = "skipped by the solution" if result.outcome == "skipped" else _exception(task, result.exception)
        failures.setdefault(case[0], Counter())[failure] += 1
    if not failures and not report.halt:
        return " ".join(why for trick, why in TRICKS.items() if trick in report.tricks - suite.tricks)
    sizes = Counter(name for name, _ in suite.cases)
    heading = f"{sum(each.total() for each in failures.values())} of {len(suite.cases)} tests did not pass."
    if report.halt:
        slow = report.halt.kind == TIME_LIMIT
        heading += f" The solution {'ran out of time' if slow else 'exited, crashed or broke a limit'}."
    lines = []
    for name, kinds in failures.items():
        share = f" ({kinds.total()} of {sizes[name]} cases)" if sizes[name] > 1 else ""
        lines.append(f"{name}: {', '.join(kinds)}{share}")
    return listing(heading, lines)


def _exception(task: PytestTask, names: list[str]) -> str:
    """The nearest class that the agent knows already."""
    return known_exception(names, ["Failed", *re.findall(r"(?m)^class (\w+)", task.stub)])
