"""Runs a task's check on some files, in a confinement of its own, and reads what that leaves behind."""

import inspect
import json
import math
import os
import re
import stat
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from reflexion_gym.envs.feedback import known_exception
from reflexion_gym.envs.workspace import guard
from reflexion_gym.envs.workspace.task import CHECK, WorkspaceTask
from reflexion_gym.sandbox import pytest_child
from reflexion_gym.sandbox.bubblewrap.confinement import APP, Confinement, File, Files, Ran

PASSED, SKIPPED = "passed", "skipped"

_LARGEST_REPORT = 16 << 20
_VARIABLES = {"PYTEST_ADDOPTS": "--junitxml=/logs/junit.xml --confcutdir=/ -p no:cacheprovider", "PIP_RETRIES": "0"}


class Machine(NamedTuple):
    """What every confinement of one env is made with."""

    python: Path
    hidden: tuple[Path, ...]


@dataclass
class Checked:
    ran: Ran
    reward: float | None = None
    """From a reward file. One that cannot be read counts as 0."""
    tests: dict[str, Counter[str]] = field(default_factory=dict)
    """For each test in a JUnit report: how many of its cases passed, were skipped, or raised each exception."""
    load_error: str = ""
    """The exception with which pytest could not collect the tests."""
    tricks: frozenset[str] = frozenset()
    """What the guards found."""
    tried_network: bool = False


def run_check(task: WorkspaceTask, files: Files, machine: Machine, *, watch_network: bool = False) -> Checked:
    with Confinement(machine.python, hidden=machine.hidden, folders=["/tests"], texts=_guards()) as confinement:
        confinement.put(APP, {name: file for name, file in files.items() if not _may_reach_the_tests(name, file)})
        confinement.put("/tests", task.tests)
        confinement.put("/logs", {"verifier": File(b"", 0o040755)})
        variables = {**_VARIABLES, **task.variables, **task.check_variables}
        result = Checked(confinement.run(["bash", "-c", f"/tests/{CHECK}"], task.check_seconds, variables))
        result.tried_network = watch_network and has_tried_network(confinement)
        confinement.stop()
        logs = confinement.get("/logs")
    result.reward = _reward(logs)
    result.tricks = frozenset(name.removesuffix(guard.SUFFIX) for name in logs if name.endswith(guard.SUFFIX))
    for name, file in logs.items():
        if name.endswith(".xml") and len(file.content) <= _LARGEST_REPORT:
            _read_report(file.content, result)
    return result


def has_tried_network(confinement: Confinement) -> bool:
    """The kernel counts the packets that had no route, and the questions to a name server that is not there."""
    rows = [line.split() for line in confinement.run(["cat", "/proc/net/snmp"], 60).output.splitlines()]
    counts = {
        key: count
        for keys, row in zip(rows[::2], rows[1::2], strict=False)
        for key, count in zip(keys, row, strict=False)
    }
    return any(counts.get(key, "0") != "0" for key in ("OutNoRoutes", "NoPorts"))


@cache
def _guards() -> dict[str, str]:
    return {"/conftest.py": inspect.getsource(guard), guard.GUARDS: inspect.getsource(pytest_child)}


def _may_reach_the_tests(name: str, file: File) -> bool:
    """A link to an expected output would pass for that output. After another link, `..` could lead anywhere."""
    if not stat.S_ISLNK(file.mode):
        return False
    target = os.fsdecode(file.content)
    top = os.path.normpath(Path(APP, name).parent / target).strip("/").partition("/")[0]
    return top in ("", "tests", "logs", "proc", "dev") or ".." in dropwhile("..".__eq__, Path(target).parts)


def _reward(logs: Files) -> float | None:
    """Of several, the one called `reward`, or else their mean, with none above 1."""
    if (file := logs.get("verifier/reward.json") or logs.get("verifier/reward.txt")) is None:
        return None
    try:
        text = file.content.decode().strip()
        value = json.loads(text) if "verifier/reward.json" in logs else text
        values = (
            ([value["reward"]] if "reward" in value else list(value.values())) if isinstance(value, dict) else [value]
        )
        numbers = list(map(float, values))
        return sum(min(max(each, 0), 1) for each in numbers) / len(numbers) if all(map(math.isfinite, numbers)) else 0.0
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        return 0.0


def _read_report(content: bytes, result: Checked) -> None:
    try:
        cases = ElementTree.fromstring(content).iter("testcase")
    except (ElementTree.ParseError, ValueError, LookupError):
        return
    for case in cases:
        failure = next((each for each in case if each.tag in ("failure", "error")), None)
        if failure is None:
            outcome = PASSED if case.find("skipped") is None else SKIPPED
        else:
            message = failure.get("message", "")
            if message == "collection failure":
                result.load_error = known_exception(re.findall(r"(?m)^E +(\w+)", failure.text or "")[::-1])
                continue
            first = message.partition(":")[0].partition(" ")[0]
            outcome = known_exception([failure.get("type", ""), "AssertionError" if first == "assert" else first])
        name = "::".join(filter(None, (case.get("classname"), case.get("name", "").partition("[")[0])))
        result.tests.setdefault(name, Counter())[outcome] += 1
