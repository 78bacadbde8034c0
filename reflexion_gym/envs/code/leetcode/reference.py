"""A problem file: its reference solution, constraints, cases and checker. A mistake in one is never a verdict."""

import hashlib
import inspect
import json
import sys
import time
import tokenize
import traceback
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, get_type_hints

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.code.leetcode import inputs
from reflexion_gym.envs.code.leetcode.value_types import ValueType


class Case(NamedTuple):
    """The arguments and the expected result as JSON, and the reference's CPU time."""

    arguments: str
    expected: str
    seconds: float


@dataclass(frozen=True)
class Source:
    """The text is kept, so that an edit during a run cannot change how the rest of it is judged."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> "Source":
        try:
            with tokenize.open(path) as file:
                return cls(path, file.read())
        except (OSError, SyntaxError, UnicodeError) as error:
            raise InputError(f"{path} cannot be read ({error}). Check that it is readable UTF-8 text.") from None

    @property
    def digest(self) -> str:
        """Of the file and of `inputs`, which is all that our own problems import."""
        return hashlib.sha256((_shared_text() + self.text).encode()).hexdigest()[:24]


@cache
def _shared_text() -> str:
    return inspect.getsource(inputs)


class Reference:
    """The file, run. Get one from `reference(source)`."""

    def __init__(self, source: Source) -> None:
        self.path = source.path
        module = types.ModuleType(f"leetcode_problem_{source.digest}")
        sys.modules[module.__name__] = module  # A dataclass looks its module up.
        self.names = vars(module)
        self.names["__file__"] = str(self.path)
        with self._running("loading it"):
            exec(compile(source.text, self.path, "exec", dont_inherit=True), self.names)
        for name, purpose in (("solve", "the reference solution"), ("cases", "which yields its inputs from an rng")):
            if not callable(self.names.get(name)):
                raise self.error(f"it has no function `{name}`, {purpose}. Add it.")
        with self._running("reading the annotations of `solve`"):
            hints = get_type_hints(self.names["solve"], include_extras=True)
        self.parameters = {
            name: self._type_of(hints, name) for name in inspect.signature(self.names["solve"]).parameters
        }
        self.result = self._type_of(hints, "return")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    def examples(self) -> list[Case]:
        with self._running("`EXAMPLES`"):
            return list(self._solved("example", self.names.get("EXAMPLES", ())))

    def cases(self) -> Iterator[Case]:
        with self._running("`cases`"):
            yield from self._solved("case", self.names["cases"](Random(0)))

    def case(self, arguments: object, label: str) -> Case:
        """Raises unless the arguments keep the types and the constraints."""
        if not isinstance(arguments, tuple) or len(arguments) != len(self.parameters):
            wanted = ", ".join(self.parameters) + "," * (len(self.parameters) == 1)
            raise self.error(f"{label} is {arguments!r:.60}. Give the arguments as a tuple, ({wanted}).")
        with self._running(label):
            text = _dumps(arguments)
            values = json.loads(text)
            for name, value in zip(self.parameters, values, strict=True):
                self._check_type(f"`{name}` in {label}", self.parameters[name], value)
            if "valid" in self.names and not self.names["valid"](*values):
                raise self.error(f"{label}, {text:.60}, is not `valid`. Keep it within the constraints.")
            start = time.thread_time()
            result = self.names["solve"](*values)
            seconds, expected = time.thread_time() - start, _dumps(result)
        self._check_type(f"the result of {label}", self.result, json.loads(expected))
        case = Case(text, expected, seconds)
        if not self.accepts(case, json.loads(expected)):
            raise self.error(f"`check` refuses the answer of `solve` to {label}, {text:.60}. Correct one of them.")
        return case

    def accepts(self, case: Case, answer: object) -> bool:
        if "check" not in self.names:
            return bool(answer == json.loads(case.expected))
        with self._running(f"`check` of the answer {answer!r:.60}"):
            return bool(self.names["check"](*json.loads(case.arguments), json.loads(case.expected), answer))

    def _solved(self, noun: str, each: Iterable[object]) -> Iterator[Case]:
        return (self.case(arguments, f"{noun} {number}") for number, arguments in enumerate(each, 1))

    def _type_of(self, hints: dict[str, Any], name: str) -> ValueType:
        if (wanted := ValueType.of(hints.get(name))) is None:
            what = "the result" if name == "return" else f"`{name}`"
            raise self.error(f"annotate {what} of `solve` with int, I64, bool, str, or a list[...] of those.")
        return wanted

    def _check_type(self, what: str, wanted: ValueType, value: object) -> None:
        if not wanted.fits(value):
            fix = "An int has 32 bits, and an I64 has 64." if wanted.admits(value) else "Correct it or its annotation."
            raise self.error(f"{what} is {value!r:.60}, which does not fit {wanted.python}. {fix}")

    @contextmanager
    def _running(self, what: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(self.path)]
            reason = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
            raise InputError(f"{self.path}{''.join(lines[-1:])}: {what} raised {reason}. Correct the file.") from error


reference = cache(Reference)


def _dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
