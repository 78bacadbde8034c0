"""The local judge. The solution gets one case's arguments at a time, and its answers are compared out here."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from reflexion_gym.envs.code.leetcode import verdicts
from reflexion_gym.envs.code.leetcode.problems import LeetcodeProblem
from reflexion_gym.envs.code.leetcode.reference import Case, Reference, reference
from reflexion_gym.envs.code.leetcode.stored import hidden_cases
from reflexion_gym.sandbox import pool
from reflexion_gym.sandbox.languages import Stub, UnusableError, python, rust, rust_json, rustc
from reflexion_gym.sandbox.process import MEMORY_LIMIT, TIME_LIMIT, ConfinedProcess, HaltedError


class TimeLimits(NamedTuple):
    """Seconds for one case and for all of them. Each grows by `factor` times what the Python reference took."""

    case: float
    total: float
    factor: float
    free: float = 0
    """So much of each case is left out of the total. We have more cases than LeetCode, and a set-up is paid in each."""


LIMITS = {"python": TimeLimits(4, 10, 10, 0.1), "rust": TimeLimits(1, 3, 2, 0.03)}
TIGHT_RUST = TimeLimits(0.2, 3, 0.25, 0.03)
"""For a problem whose brute force the compiler turns into vector instructions, which outrun the Python reference."""
_BY_START = {
    ("SyntaxError", "IndentationError", "TabError"): verdicts.COMPILE_ERROR,
    (TIME_LIMIT,): verdicts.TIME_LIMIT,
    (MEMORY_LIMIT, "MemoryError"): verdicts.MEMORY_LIMIT,
}


def judge(problem: LeetcodeProblem, language: str, reply: str) -> str:
    """The verdict, which is that of the first case that fails."""
    limits, stub = LIMITS[language], problem.stubs[language]
    if language == "rust" and reference(problem.source).names.get("TIGHT_IN_RUST"):
        limits = TIGHT_RUST
    with pool.turn(), ExitStack() as stack:
        cases = [*problem.examples, *hidden_cases(problem.source)]
        left = limits.total + limits.factor * sum(case.seconds for case in cases)
        try:
            program = rust_json.build(stub, reply) if language == "rust" else None
        except UnusableError:
            return verdicts.COMPILE_ERROR
        try:
            process, call = _start(stack, stub, reply, program, LIMITS[language].case)
            for case in cases:
                before = process.spent
                process.allow(min(limits.case + limits.factor * case.seconds, left + limits.free))
                if (verdict := _verdict(reference(problem.source), case, call(case.arguments))) != verdicts.ACCEPTED:
                    return verdict
                left -= max(0, process.spent - before - limits.free)
        except (UnusableError, HaltedError) as error:
            return next(
                (name for starts, name in _BY_START.items() if str(error).startswith(starts)), verdicts.RUNTIME_ERROR
            )
    return verdicts.ACCEPTED


def _start(
    stack: ExitStack, stub: Stub, reply: str, program: bytes | None, seconds: float
) -> tuple[ConfinedProcess, Callable[[str], str]]:
    if program is not None:
        process = rustc.start(stack, program, seconds)
        return process, partial(rust.answer, process)
    process = python.start(stack, stub, reply, seconds)
    return process, partial(python.answer, process)


def _verdict(file: Reference, case: Case, answer: str) -> str:
    if not answer.startswith("="):
        return verdicts.MEMORY_LIMIT if answer.startswith('!["MemoryError"') else verdicts.RUNTIME_ERROR
    try:
        value = json.loads(answer[1:], object_hook=_huge_number)
    except (ValueError, RecursionError):
        return verdicts.RUNTIME_ERROR
    if not file.result.admits(value):
        return verdicts.RUNTIME_ERROR
    return verdicts.ACCEPTED if file.accepts(case, value) else verdicts.WRONG_ANSWER


def _huge_number(tagged: dict[str, object]) -> object:
    """One that lacks its modulus is a wrong answer. Whatever else the sandbox tags has the wrong type."""
    return int(str(tagged["int"]), 16) if "int" in tagged else tagged
