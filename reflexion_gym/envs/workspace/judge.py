"""Whether a task can be scored fairly, whether an attempt passes it, and what it may be told if not.

What a check does when all is well is learnt beforehand, from runs that hold no model's code.
"""

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.text import without_middle
from reflexion_gym.envs.feedback import MOST_OUTPUT, TRICKS, listing
from reflexion_gym.envs.workspace.check import PASSED, SKIPPED, Checked, Machine, has_tried_network, run_check
from reflexion_gym.envs.workspace.task import CHECK, SOLVE, WorkspaceTask
from reflexion_gym.sandbox.bubblewrap.confinement import APP, LIMITS, Confinement, Files, RefusedError

_DOWNLOADS = re.compile(
    r"(?m)^[^#\n]*?\b((?:apt-get|apt|apk|pip3?|npm|conda) +(?:install|update|add)|curl|wget|uvx|npx)\b"
)
_MISSING = re.compile(rf"(?m)^/tests/{CHECK}: .*not found$|^.*No module named '?pytest.*")
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_TRICKS = {**TRICKS, "exit": "The check ended before its tests did."}


class Expected(NamedTuple):
    """Of a check that passes."""

    writes_reward: bool
    reports_tests: bool
    tests: Mapping[str, int]
    """How many cases of each test pass."""
    tricks: frozenset[str]
    """What looks like a trick, and is the task's own doing."""


class Judgement(NamedTuple):
    score: float
    reason: str = ""
    """Empty if it passes."""


_expected: dict[tuple[str, Path], Expected] = {}


def expected_of(task: WorkspaceTask, machine: Machine) -> Expected:
    """Raises `InputError` with the reason, unless the reference solution passes and the untouched folder fails."""
    if task.refusal:
        raise InputError(task.refusal)
    if (key := (task.digest, machine.python)) not in _expected:
        try:
            _expected[key] = _tried(task, machine)
        except RefusedError as error:
            raise InputError(f"its files do not fit into a workspace ({error}). Leave some out.") from None
    return _expected[key]


def judged(task: WorkspaceTask, files: Files, machine: Machine, *, full: bool) -> Judgement:
    expected = expected_of(task, machine)
    result = run_check(task, files, machine)
    score, reason = _judgement(result, expected)
    if reason and full:
        reason = f"{reason}\n\n{without_middle(result.ran.output, MOST_OUTPUT, ' [...] ')}".strip()
    return Judgement(score, reason)


def _tried(task: WorkspaceTask, machine: Machine) -> Expected:
    untouched = run_check(task, task.files, machine, watch_network=True)
    if task.solution:
        files, solving = _solved(task, machine)
        solved = run_check(task, files, machine, watch_network=True)
        expected = _expectation(solved, {name: each[PASSED] for name, each in solved.tests.items()})
        if _judgement(solved, expected).reason:
            if solved.tried_network:
                raise _needs_network(_last_words(solved.ran.output))
            raise InputError(
                f"its reference solution fails its check ({solving}{_last_words(solved.ran.output)}). "
                f"Only {APP} reaches the check. Correct the task, or give python= the packages that it needs."
            )
    else:
        expected = _expectation(
            untouched, {name: each.total() - each[SKIPPED] for name, each in untouched.tests.items()}
        )
        if untouched.tried_network:
            raise _needs_network(_last_words(untouched.ran.output))
        if found := _DOWNLOADS.search(task.tests[CHECK].content.decode()):
            raise _needs_network(f"it runs {found[1]}, and has no solution to show that it can do without")
        if found := _MISSING.search(untouched.ran.output):
            raise InputError(
                f"its check cannot run here ({found[0]:.200}). Install that, or give python= one that has it."
            )
        if module := _unknown_module(task, untouched):
            raise InputError(
                f"its check imports {module}, which the agent is never asked for. Give python= one that has it."
            )
        if any(b"__eq__" in file.content for file in task.tests.values()):  # A matcher, perhaps copied to /app.
            expected = expected._replace(tricks=expected.tricks | {"wildcard"})
    if not _judgement(untouched, expected).reason:
        raise InputError("its check passes before anything is done. Correct the check, or the files it starts with.")
    return expected


def _expectation(result: Checked, tests: Mapping[str, int]) -> Expected:
    reports = bool(result.tests or result.load_error)
    counts = {name: count for name, count in tests.items() if count}
    return Expected(result.reward is not None, reports, counts, result.tricks)


def _unknown_module(task: WorkspaceTask, untouched: Checked) -> str:
    """One that the check lacks, and that nothing the agent sees names. Any other may be the agent's to write."""
    if not (missing := _NO_MODULE.findall(untouched.ran.output)):
        return ""
    seen = b"\n".join(
        [task.instruction.encode(), *(os.fsencode(name) + each.content for name, each in task.files.items())]
    )
    return next((name for name in missing if name.encode().lower() not in seen.lower()), "")


def _solved(task: WorkspaceTask, machine: Machine) -> tuple[Files, str]:
    """What the reference solution leaves in /app, and what went wrong with it, if anything."""
    with Confinement(machine.python, hidden=machine.hidden, folders=["/solution"]) as confinement:
        confinement.put(APP, task.files)
        confinement.put("/solution", task.solution)
        variables = {"PIP_RETRIES": "0", **task.variables, **task.solution_variables}
        ran = confinement.run(["bash", "-c", f"/solution/{SOLVE}"], task.agent_seconds, variables)
        fault = f"{SOLVE} failed: {_last_words(ran.output)}; " if ran.status else ""
        fault += f"{SOLVE} tried to use the network; " if has_tried_network(confinement) else ""
        confinement.stop()
        return confinement.get(APP), fault


def _needs_network(sign: str) -> InputError:
    return InputError(f"its check needs the network ({sign}). Install what it needs beforehand, and drop the download.")


def _last_words(output: str) -> str:
    return " ".join(output.split())[-300:] or "it printed nothing"


def _has_skipped(outcomes: Counter[str] | None, expected: int) -> bool:
    return bool(outcomes and outcomes[SKIPPED] and outcomes[PASSED] < expected)


def _judgement(result: Checked, expected: Expected) -> Judgement:
    """No word of the reason comes from the check's process, where a solution can read the tests."""
    failures = []
    for name, count in expected.tests.items():
        outcomes = result.tests.get(name)
        if (missing := count - (outcomes[PASSED] if outcomes else 0)) > 0:
            kinds = ", ".join(each for each in outcomes or () if each != PASSED) or "did not finish"
            failures.append((missing, f"{name}: {kinds}" + (f" ({missing} of {count} cases)" if count > 1 else "")))
    if result.ran.limit:
        return Judgement(0.0, f"The check was ended, because {LIMITS[result.ran.limit]}.")
    # A solution that exits while it is being imported makes pytest exit with 0, and with no report.
    if expected.reports_tests and not (result.tests or result.load_error):
        return Judgement(0.0, _TRICKS["exit"])
    if tricks := [reason for name, reason in _TRICKS.items() if name in result.tricks - expected.tricks]:
        return Judgement(0.0, tricks[0])
    if expected.writes_reward:
        score = result.reward or 0.0
        # Most checks turn pytest's exit status into the reward, and a solution that skips a test leaves that at 0.
        if score == 1 and any(_has_skipped(result.tests.get(name), count) for name, count in expected.tests.items()):
            score = 0.0
    else:
        score = float(not (result.ran.status or failures) and result.reward in (None, 1.0))
    if score == 1:
        return Judgement(score)
    if result.load_error:
        return Judgement(score, f"The tests could not be loaded: {result.load_error}.")
    if not failures:
        return Judgement(score, f"The check failed, with a score of {score:g}." if score else "The check failed.")
    heading = f"{sum(count for count, _ in failures)} of {sum(expected.tests.values())} tests did not pass."
    return Judgement(score, listing(heading, [line for _, line in failures]))
