"""Inside the sandbox: a function run on many inputs, and EvalPlus's rules for comparing its results with a reference's.

Most results are the reference's bit for bit, and some take megabytes. So only a fingerprint of each is sent at first.
"""

import binascii
import copy
import json
import marshal
import math
import pickle
import time
from collections.abc import Callable
from typing import Any

from reflexion_gym.sandbox import values

_REPORT_EVERY = 0.02
_FLOAT_TOLERANCE = 1e-6


def unpack(packed: str) -> list[Any]:
    return list(pickle.loads(binascii.a2b_base64(packed)))


class Batch:
    def __init__(self, function: Callable[..., object], packed: str) -> None:
        from hashlib import blake2b

        self._function, self._inputs, self._hash = function, iter(unpack(packed)), blake2b
        self._kept: list[Any] = []

    def advance(self, most: int) -> list[str]:
        """The fingerprints of the next results. It returns soon, so that each input can have a time limit."""
        self._kept, prints, end = [], [], time.monotonic() + _REPORT_EVERY
        for arguments in self._inputs:
            prints.append(self._keep(self._function(*arguments)))
            if len(prints) == most or time.monotonic() > end:
                break
        return prints

    def kept(self, place: int) -> object:
        """A list of one of those results, as it was when it was returned."""
        result, data = self._kept[place]
        if not data:
            return result
        return [result if _marshalled(result) == data else marshal.loads(data)]

    def survey(self) -> tuple[list[str], list[float], int]:
        """For a reference: every fingerprint, the seconds that each input took, and the place of the first float."""
        prints, seconds, first_float = [], [], -1
        for place, arguments in enumerate(self._inputs):
            start = time.process_time()
            result = self._function(*arguments)
            prints.append(self._keep(result))
            self._kept.clear()
            seconds.append(time.process_time() - start)  # A solution's time, too, includes the fingerprint.
            if first_float < 0 and _is_floats(result):
                first_float = place
        return prints, seconds, first_float if first_float >= 0 else len(prints)

    def _keep(self, result: object) -> str:
        """Its fingerprint, or nothing if it is not of the built-in types alone."""
        data = _marshalled(result)
        self._kept.append((result if data else values.Encoded(values.encode([result])), data))
        return self._hash(data, digest_size=16).hexdigest() if data else ""


def _marshalled(value: Any) -> bytes:
    try:
        return marshal.dumps(value, 2)  # Later versions also record which parts are shared.
    except ValueError:
        return b""


def _is_floats(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return bool(items) and all(isinstance(each, float) for each in items)


def all_accepted(reference: Callable[..., object], rule: str, atol: float, cases: list[Any], results: str) -> bool:
    """A case is some arguments, and whether a float was expected by then. `results` is JSON from the solution."""
    expected = [reference(*copy.deepcopy(arguments)) for arguments, _ in cases]
    try:
        got = json.loads(results, object_hook=values.decode)
        return all(
            _accepts(rule, arguments, result, wanted, atol, floats_seen)
            for (arguments, floats_seen), [result], wanted in zip(cases, got, expected, strict=True)
        )
    except ImportError:
        raise
    except Exception:  # A result of the wrong kind.
        return False


def _accepts(rule: str, arguments: Any, got: Any, expected: Any, atol: float, floats_seen: bool) -> bool:
    """`rule` names a task's own way to compare, if it has one."""
    if rule == "root":
        return bool(abs(sum(factor * math.pow(got, power) for power, factor in enumerate(arguments[0]))) <= atol)
    if _RULES[rule](arguments, got, expected, atol):
        return True
    atol = atol or _FLOAT_TOLERANCE * floats_seen
    if not atol or type(got) is not type(expected) or (isinstance(got, list | tuple) and len(got) != len(expected)):
        return False
    import numpy as np

    return bool(np.allclose(got, expected, rtol=1e-7, atol=atol))


def _pyramid_area(edge: float, height: float) -> int:
    return round(edge**2 + 2 * edge * math.sqrt((edge / 2) ** 2 + height**2))


def _padded_distance(*numbers: int) -> int:
    width = max(len(str(each)) for each in numbers)
    return sum(abs(int(a) - int(b)) for a, b in zip(*(str(each).zfill(width) for each in numbers), strict=True))


_RULES: dict[str, Callable[[Any, Any, Any, float], object]] = {
    "": lambda given, got, expected, atol: got == expected,
    "set": lambda given, got, expected, atol: set(got) == set(expected),
    "found": lambda given, got, expected, atol: (
        (got if isinstance(got, bool) else got is not None) == (expected is not None)
    ),
    "anything": lambda given, got, expected, atol: True,
    "or zero": lambda given, got, expected, atol: got in (expected, 0),
    "or padded": lambda given, got, expected, atol: got == expected or got == _padded_distance(*given),
    "or pyramid": lambda given, got, expected, atol: got == expected or abs(got - _pyramid_area(*given)) <= atol,
}
