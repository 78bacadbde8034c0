"""What is particular to EvalPlus's rows: inputs that JSON cannot hold, and tasks with their own way to compare.

An MBPP+ prompt shows one of the original asserts, which we put in the docstring under the canonical signature.
The `OriginFmt` files hold all cases in a `test` field that imports numpy. Their test of `HumanEval/32` cannot be passed
as published, so we mend it. Any task whose tests import numpy gets 60 seconds and 4 GiB, and numpy for its solution.
"""

import math
from collections.abc import Callable
from typing import Any

from reflexion_gym.envs.data.rows import Row
from reflexion_gym.sandbox.languages.python_inputs import InputSuite

INPUTS = "base_input", "plus_input"
_Change = Callable[[Any], Any]

_RULES = {
    "HumanEval/32": "root",
    **{f"Mbpp/{number}": "set" for number in (2, 7, 111, 140, 232, 249, 579, 769)},
    **{f"Mbpp/{number}": "found" for number in (737, 787, 794)},
    "Mbpp/164": "anything",
    "Mbpp/295": "or zero",
    "Mbpp/558": "or padded",
    "Mbpp/581": "or pyramid",
}


def _each(change: _Change, kind: type = list) -> _Change:
    return lambda items: kind(map(change, items))


def _in_turn(*changes: _Change) -> _Change:
    """Changes the first arguments, and leaves the rest."""
    return lambda given: [*(change(each) for change, each in zip(changes, given, strict=False)), *given[len(changes) :]]


def _tuples(value: object, depth: float = math.inf) -> object:
    return tuple(_tuples(each, depth - 1) for each in value) if depth and isinstance(value, list) else value


_CHANGES: list[tuple[str, _Change]] = [
    ("2 116 132 143 222 261 273 394 399 421 424 429 470 560 579 596 616 630 726 740 744 809", _each(tuple)),
    ("63 64 70 94 120 237 272 299 400 409 417 438 473 614 780", _each(_each(tuple))),
    ("259 401 445", _each(_each(tuple, tuple))),
    ("278", _each(lambda value: _tuples(value, 2))),
    ("250 307 405 446 617 720 763 808", _in_turn(tuple)),
    ("75 413 444 753", _in_turn(_each(tuple))),
    ("722", _in_turn(lambda table: {key: tuple(value) for key, value in table.items()})),
    ("106 750", _in_turn(lambda value: value, tuple)),
    ("580 615 791", _tuples),
    ("115", _in_turn(_each(lambda value: set(value) if value and isinstance(value, list) else {}))),
    ("124", _in_turn(float, complex)),
    ("252", _in_turn(complex)),
]
_RESTORE = {f"Mbpp/{number}": change for numbers, change in _CHANGES for number in numbers.split()}


def suite(row: Row, reference: str) -> InputSuite:
    task_id = str(row.fields.get("task_id")).strip()
    lists = [_inputs(row, field, _RESTORE.get(task_id, list)) for field in INPUTS]
    if not any(lists):
        raise row.error(INPUTS[0], "there is no input, so anything would pass. Add some.")
    atol = row.fields.get("atol") or 0
    if not isinstance(atol, int | float) or not 0 <= atol < math.inf:
        raise row.error("atol", f"expected a tolerance such as 0 or 1e-6, not {atol!r:.40}.")
    return InputSuite(reference, lists, atol, _RULES.get(task_id, ""))


def _inputs(row: Row, field: str, restore: _Change) -> list[Any]:
    inputs = row.fields.get(field) or []
    if not isinstance(inputs, list) or not all(isinstance(each, list) for each in inputs):
        raise row.error(field, "expected a list that has a list of arguments for each call, as in [[1, 2], [3, 4]].")
    try:
        return list(map(restore, inputs))
    except (TypeError, ValueError, AttributeError) as error:
        raise row.error(
            field, f"these are not arguments of EvalPlus's task with this id ({error}). Rename it."
        ) from None


def mended(tests: str) -> str:
    """In EvalPlus's copy of HumanEval's layout, no solution can pass the test of `find_zero` as it is published."""
    return tests.replace("assert _poly(*candidate(*inp), inp) <=", "assert abs(_poly(*inp, candidate(*inp))) <=")
