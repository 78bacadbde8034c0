"""Judges a Python solution as EvalPlus does: against a reference solution, on lists of inputs.

The solution's process gets the inputs and nothing else. The reference runs in other confined processes.

- A solution must match the task's canonical solution on every input in `base_input` and `plus_input`. The fields `test`
  and `assertion` are an older form of `base_input`, and are not run.
- Two results match if they are equal. Failing that, they must have the same type and length, and be within the
  tolerance `atol` or within a ten-millionth of the expected value. An `atol` of 0 becomes 1e-6 from the first input in
  a list whose expected result is a float.
- `HumanEval/32` accepts any root of its polynomial. Twelve MBPP+ tasks ignore order, take any match for true, or allow
  a second reading of the problem.
- An input gets 4 seconds, or four times what the canonical solution took. Each of the two lists gets 60 seconds. A
  solution has 4 GiB, and may import numpy.
- Unlike in EvalPlus, a list gets twice the reference's time where that is over 60 seconds, so that a slow machine does
  not fail it. A result that is the reference's bit for bit passes even if it holds NaN, and no `__eq__` has a say.

A result is copied when it is returned, and an object of the prompt's class equals nothing. Only a result whose
fingerprint differs from the reference's is sent whole, so the limit on a return value holds only for those.
"""

import base64
import itertools
import json
import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from reflexion_gym.core.errors import InputError
from reflexion_gym.sandbox import pool
from reflexion_gym.sandbox.child import describe
from reflexion_gym.sandbox.languages import Stub, UnusableError, python
from reflexion_gym.sandbox.process import ConfinedProcess, HaltedError

INPUT_SECONDS = 4
_TIMES_THE_REFERENCE = 4
_REFERENCE_SECONDS = 300
_FIRST_BATCH = 8


@dataclass(frozen=True, eq=False)
class InputSuite:
    reference: str
    """The code of a right solution."""
    lists: Sequence[Sequence[Sequence[Any]]]
    """Lists of inputs, each of which is the arguments of a call."""
    atol: float
    rule: str
    """How results are compared, if not in the usual way: see `sandbox.inputs`."""


class _Stretch(NamedTuple):
    """Inputs that follow each other and have the same time limit."""

    inputs: Sequence[Sequence[Any]]
    packed: str
    seconds: float
    reference_seconds: float
    prints: list[str]
    first_float: int


def passes(stub: Stub, reply: str, suite: InputSuite) -> bool:
    with pool.turn(), ExitStack() as stack:
        lists = _survey(suite, stub.entry_point)
        try:
            solution = python.start(stack, stub, reply, python.LONG_SECONDS, python.numpy_profile())
            for stretches in lists:
                # On a slow machine, a fixed limit would fail the reference itself.
                needed = sum(stretch.reference_seconds for stretch in stretches)
                deadline = solution.spent + max(python.LONG_SECONDS, 2 * needed)
                for stretch in stretches:
                    for places, results in _differences(solution, stretch, deadline):
                        if not _accepted(suite, stub.entry_point, stretch, places, results):
                            return False
        except (UnusableError, HaltedError):
            return False
    return True


def _differences(solution: ConfinedProcess, stretch: _Stretch, deadline: float) -> Iterator[tuple[list[int], str]]:
    """Runs the solution, and gives the places and the JSON of results that are not the reference's bit for bit."""
    solution.allow(stretch.seconds)
    python.ask(solution, "queue", stretch.packed)
    done = 0
    while done < len(stretch.prints):
        solution.allow(min(stretch.seconds, deadline - solution.spent))
        # Batches start small, so that a wrong solution is seldom kept running.
        prints = _fingerprints(python.ask(solution, "advance", _FIRST_BATCH + 4 * done), len(stretch.prints) - done)
        if differing := [at for at, each in enumerate(prints) if not each or each != stretch.prints[done + at]]:
            solution.allow(python.LONG_SECONDS)
            before = solution.spent
            yield [done + at for at in differing], python.ask(solution, "kept", differing)
            deadline += solution.spent - before  # Sending them is our cost.
        done += len(prints)


def _fingerprints(answer: str, most: int) -> list[object]:
    try:
        if isinstance(prints := json.loads(answer), list) and 0 < len(prints) <= most:
            return prints
    except (ValueError, RecursionError):
        pass
    raise UnusableError("it sent something that is not a result")


def _accepted(suite: InputSuite, entry_point: str, stretch: _Stretch, places: list[int], results: str) -> bool:
    cases = [(stretch.inputs[place], place >= stretch.first_float) for place in places]
    with python.kept_tester(python.numpy_profile()) as tester:
        tester.allow(_REFERENCE_SECONDS)
        python.ask(tester, "load_reference", suite.reference, entry_point)
        said = tester.ask("accepts", suite.rule, suite.atol, _pack(cases), results)
    if not said.startswith("="):
        raise _broken(entry_point, describe(said))
    return said == "=true"


@lru_cache(maxsize=1024)
def _survey(suite: InputSuite, entry_point: str) -> list[list[_Stretch]]:
    """Runs the reference on every input."""
    try:
        with ConfinedProcess(python.numpy_profile(), _REFERENCE_SECONDS) as process:
            python.ask(process, "load_reference", suite.reference, entry_point)
            return [list(_stretches(process, inputs)) for inputs in suite.lists]
    except UnusableError as error:
        raise _broken(entry_point, str(error)) from None


def _stretches(reference: ConfinedProcess, inputs: Sequence[Sequence[Any]]) -> Iterator[_Stretch]:
    prints, seconds, first_float = json.loads(python.ask(reference, "survey", _pack(inputs)))
    start = 0
    for limit, alike in itertools.groupby(max(INPUT_SECONDS, _TIMES_THE_REFERENCE * each) for each in seconds):
        part = slice(start, start + len(list(alike)))
        yield _Stretch(inputs[part], _pack(inputs[part]), limit, sum(seconds[part]), prints[part], first_float - start)
        start = part.stop


def _pack(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()


def _broken(entry_point: str, failure: str) -> InputError:
    return InputError(f"The reference solution of {entry_point} fails on its inputs: {failure}. Correct the data.")
