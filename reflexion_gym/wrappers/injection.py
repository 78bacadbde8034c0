"""What a trial is told about the ones before it, and how."""

from collections.abc import Iterable, Mapping, Sequence

from reflexion_gym.core.errors import unknown
from reflexion_gym.core.records import Attempt

# In the order shown: the lesson comes last, nearest to the task.
HEADINGS = {
    "last_attempt": "Your last attempt at this task:",
    "feedback": "Feedback on your last attempt:",
    "reflections": "Your notes from earlier attempts:",
}

Injected = Mapping[str, str | Sequence[str]]


def check_names(inject: str | Iterable[str]) -> tuple[str, ...]:
    names = (inject,) if isinstance(inject, str) else tuple(inject)
    for name in names:
        if name not in HEADINGS:
            raise unknown("inject value", name, HEADINGS)
    return names


def select(names: Sequence[str], previous: Attempt | None, reflections: Sequence[str]) -> Injected:
    """The value of each of `names`, which is empty while there is nothing to tell."""
    values: Injected = {
        "last_attempt": previous.history if previous else "",
        "feedback": previous.verdict.feedback if previous and previous.verdict else "",
        "reflections": reflections,
    }
    return {name: value for name, value in values.items() if name in names}


def in_front(injected: Injected, observation: str) -> str:
    sections = [
        f"{HEADINGS[name]}\n" + (value if isinstance(value, str) else "\n".join(f"- {each}" for each in value))
        for name, value in injected.items()
        if value
    ]
    return (
        "\n\n".join([*sections, f"Now start the task from the beginning.\n{observation}"]) if sections else observation
    )
