"""What the envs that run a task's tests say about a failure. No word of it may come from the solution's process."""

import builtins
from collections.abc import Collection, Iterable, Sequence

from reflexion_gym.core.errors import unknown

MOST_OUTPUT = 6000
"""Characters of the tests' own output, which only `feedback="full"` adds."""
TRICKS = {
    "wildcard": "The solution gave the tests an object that equals everything, so their passing shows nothing.",
    "patch": "The solution changed how tests are run, so that a test which must fail did not.",
}

_LEVELS = ("names", "full")
_MOST_NAMES = 20
_EXCEPTIONS = {
    name for name, each in vars(builtins).items() if isinstance(each, type) and issubclass(each, BaseException)
}


def check_feedback(feedback: str) -> None:
    if feedback not in _LEVELS:
        raise unknown("feedback", feedback, _LEVELS)


def known_exception(names: Iterable[str], declared: Collection[str] = ()) -> str:
    """The first that is built in or `declared` by the task. `Failed` is pytest's, as when nothing was raised."""
    return next((name for name in names if name in _EXCEPTIONS or name in declared), "Failed")


def listing(heading: str, failures: Sequence[str]) -> str:
    more = [f"and {len(failures) - _MOST_NAMES} more"] if len(failures) > _MOST_NAMES else []
    return "\n".join([heading, *failures[:_MOST_NAMES], *more])
