"""Runs a model's solution against tests, in the sandbox. Envs and evaluators share this."""

import importlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Protocol, cast

from reflexion_gym.core.errors import unknown
from reflexion_gym.parsing.stub import LeetcodeStub, Stub

__all__ = ["LANGUAGES", "Language", "LeetcodeStub", "Stub", "UnusableError", "examples", "language"]

LANGUAGES = ("python", "rust")


class Language(Protocol):
    """A module of this package."""

    def check(self) -> None:
        """Raise `SandboxError` if solutions cannot be run here."""

    def examples(self, stub: Stub) -> list[str]:
        """The prompt's own examples, as tests."""

    def tests_in(self, reply: str, stub: Stub) -> list[str]:
        """Those of a model's tests that parse or compile, and that call the function."""

    def run(self, stub: Stub, reply: str, tests: Sequence[str], seconds: float) -> Iterator[str]:
        """For each test, why it failed, or nothing. Raises `UnusableError` if the solution does not even load."""

    def first_failure(self, stub: Stub, reply: str, suite: str, seconds: float) -> str:
        """The test of a data set's that it failed and why, or nothing. Raises `InputError` if those are broken."""

    def submission(self, stub: Stub, reply: str) -> str:
        """The solution in LeetCode's `Solution` form. May raise `UnusableError`."""


class UnusableError(Exception):
    """The solution does not compile or load. The text is the compiler's."""


def language(name: str) -> Language:
    if name not in LANGUAGES:
        raise unknown("language", name, LANGUAGES)
    return cast(Language, importlib.import_module(f"{__name__}.{name}"))


@lru_cache(maxsize=1024)
def examples(name: str, stub: Stub) -> tuple[str, ...]:
    return tuple(language(name).examples(stub))
