"""Runs pytest files on a solution, in the sandbox, with an interpreter of the user's choice."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reflexion_gym.core.errors import InputError, SandboxError
from reflexion_gym.sandbox import policy, pool
from reflexion_gym.sandbox.process import ConfinedProcess, HaltedError

FOLDER = "task"
"""Where the files go, within the scratch folder. So a path may start with one `../`."""

_START_SECONDS = 60
_OLDEST_PYTHON, _OLDEST_PYTEST = [3, 9], 7
_DESCRIBE = """
import json, os, site, sys, sysconfig
del sys.path[0]
import pytest
print(json.dumps([
    sys.version_info[:2], pytest.__version__, os.path.realpath(sys.executable), sys.base_prefix,
    sysconfig.get_path("stdlib"), [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages(),
]))
"""

CaseId = tuple[str, int]
"""A test's name, and which of its sets of parameters it has."""


@dataclass(frozen=True)
class Interpreter:
    program: str
    home: str
    packages: tuple[str, ...]
    profile: pool.Profile

    def can_read(self, path: Path) -> bool:
        return not set(self.profile.readable).isdisjoint(map(str, (path.resolve(), *path.resolve().parents)))


class CaseResult(NamedTuple):
    outcome: str
    """`passed`, `failed` or `skipped`. An expected failure is `skipped`."""
    exception: list[str]
    """The names of its class and of that one's bases."""
    excused: bool
    unrunnable: bool


@dataclass
class Report:
    """What the process said. If it held a model's code, that code may have chosen any text in here but `halt.kind`."""

    cases: list[CaseId] = field(default_factory=list)
    results: dict[CaseId, CaseResult] = field(default_factory=dict)
    collection_error: list[str] = field(default_factory=list)
    opened_solution: bool = False
    tricks: set[str] = field(default_factory=set)
    """`wildcard` if a test compared an object that equals everything, `patch` if a test that must fail did not."""
    output: str = ""
    halt: HaltedError | None = None


@cache
def interpreter(python: str) -> Interpreter:
    """Raises unless pytest starts in the sandbox."""
    program = shutil.which(python) or shutil.which(Path(python, "bin", "python"))
    if program is None:
        raise InputError(f"python={python!r} is no program. Give an interpreter, such as .venv/bin/python.")
    try:
        asked = subprocess.run(
            [Path(program).absolute(), "-E", "-c", _DESCRIBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_START_SECONDS,
        )
        said = asked.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if "pytest" in said:
            raise InputError(f"{python} cannot import pytest ({said:.200}). Run: {python} -m pip install pytest")
        version, pytest, real, home, library, packages = json.loads(asked.stdout.splitlines()[-1])
    except InputError:
        raise
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        raise InputError(f"python={python!r} does not run as Python. Give one such as .venv/bin/python.") from None
    if version < _OLDEST_PYTHON or int(pytest.split(".")[0]) < _OLDEST_PYTEST:
        raise InputError(f"{python} is too old, or its pytest is. Give Python 3.9 or later, with pytest 7 or later.")
    packages = [str(Path(each).resolve()) for each in packages if Path(each).is_dir()]
    readable = (*policy.libraries([home]), "/usr/share/zoneinfo", real, library, *packages)
    found = Interpreter(real, home, tuple(packages), pool.Profile(readable, folders=True))
    with pool.turn(), ConfinedProcess(found.profile, _START_SECONDS) as process:
        _start(process, found)
    return found


def run(
    python: Interpreter,
    files: Mapping[str, bytes],
    tests: Sequence[str],
    solution: str,
    seconds: float,
    *,
    stop_at_solution: bool = False,
) -> Report:
    """`tests` and `solution` are among the paths of `files`."""
    report, token = Report(), secrets.token_hex(16)
    with pool.turn(), ConfinedProcess(python.profile, _START_SECONDS) as process:
        (process.scratch / FOLDER).mkdir()
        # Without a pytest.ini here, pytest would look for one in the folders above.
        for name, content in {"../pytest.ini": b"[pytest]\n", **files}.items():
            path = process.scratch / FOLDER / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        _start(process, python)
        process.allow(seconds)
        request = {"folder": FOLDER, "tests": tests, "solution": solution, "stop_at_solution": stop_at_solution}
        try:
            process.send(json.dumps({"token": token, **request}))
            while not _note(report, process.receive().partition(token)[2]):
                pass
        except HaltedError as halt:
            report.halt = halt
        report.output = _the_same_every_time(report.output, process.scratch)
    return report


def _start(process: ConfinedProcess, python: Interpreter) -> None:
    environment = {
        "PYTHONHOME": python.home,
        "HOME": str(process.scratch),
        "LD_ORIGIN_PATH": str(Path(python.program).parent),  # Where there is no /proc to tell.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        "COLUMNS": "100",
    }
    source = Path(__file__).with_name("pytest_child.py").read_text("utf-8")
    said: list[str] = []
    with contextlib.suppress(HaltedError):
        process.become([python.program, "-S", "-B", "-c", source, *python.packages], environment)
        for line in process.lines():
            if line == "ready":
                return
            said.append(line)
    raise SandboxError(
        f"pytest does not start in the sandbox ({said[-1][:300] if said else 'it said nothing'}). "
        "Give python= a virtual environment in which pip has installed it."
    )


def _note(report: Report, line: str) -> bool:
    """Adds one event to the report, and returns whether it was the last."""
    with contextlib.suppress(ValueError, TypeError, IndexError, RecursionError):
        match json.loads(line):
            case ["collected", list(cases)]:
                report.cases = [(str(name), int(number)) for name, number in cases]
            case ["not collected", list(kinds)]:
                report.collection_error = list(map(str, kinds))
            case ["ran", int(number), str(outcome), list(kinds), bool(excused), bool(unrunnable)]:
                report.results[report.cases[number]] = CaseResult(outcome, list(map(str, kinds)), excused, unrunnable)
            case ["trick", str(trick)]:
                report.tricks.add(trick)
            case ["opened"]:
                report.opened_solution = True
            case ["end", str(output)]:
                report.output = output
                return True
    return False


def _the_same_every_time(output: str, scratch: Path) -> str:
    """Feedback goes into prompts, and a run that goes on expects the same prompts."""
    output = output.replace(f"{scratch / FOLDER}{os.sep}", "").replace(str(scratch), "..")
    return re.sub(r"(?<= at )0x[0-9a-f.]+|(?<= id=')\d+", "...", output).strip()
