"""What an attempt is told about the ones before it, and how."""

from collections.abc import Iterable
from dataclasses import dataclass

from reflexion_gym.core.errors import unknown

# In the order shown: the lesson comes last, nearest to the task. Stored runs hold prompts with these very words.
HEADINGS = {
    "last_attempt": "Your last attempt at this task:",
    "feedback": "Feedback on your last attempt:",
    "history": "Your earlier attempts at this task failed:",
    "reflections": "Your notes from earlier attempts:",
}
END_OF_NOTES = "Now start the task from the beginning.\n"
_PLAYBOOK = "Your notes from earlier tasks:"
FROM_OTHER_TASKS = "from other tasks"
"""In `Notes.inject`, it gives the reflections a playbook's heading."""


@dataclass(frozen=True)
class Notes:
    """It is false while it has nothing to show."""

    inject: tuple[str, ...] = ()
    """Which of the fields that have a heading are shown."""
    last_attempt: str = ""
    feedback: str = ""
    reflections: tuple[str, ...] = ()
    lesson: str | None = None
    """What was written for this very attempt. It is empty if nothing came back, and `None` if nothing was asked for."""
    playbook: str = ""
    history: str = ""
    """Earlier attempts and their feedback, word for word."""

    def __bool__(self) -> bool:
        return any(self.as_info().values())

    def as_info(self) -> dict[str, str | list[str]]:
        values: dict[str, str | list[str]] = {**vars(self), "reflections": list(self.reflections)}
        shown = {name: values[name] for name in HEADINGS if name in self.inject}
        return {"playbook": self.playbook, **shown} if self.playbook else shown

    def in_front_of(self, observation: str) -> str:
        headings = HEADINGS | ({"reflections": _PLAYBOOK} if FROM_OTHER_TASKS in self.inject else {})
        sections = [
            f"{headings.get(name, _PLAYBOOK)}\n"
            + (value if isinstance(value, str) else "\n".join(f"- {each}" for each in value))
            for name, value in self.as_info().items()
            if value
        ]
        if not sections:
            return observation
        return "\n\n".join([*sections, END_OF_NOTES + observation])


def check_inject(inject: str | Iterable[str]) -> tuple[str, ...]:
    names = (inject,) if isinstance(inject, str) else tuple(inject)
    for name in names:
        if name not in (known := [each for each in HEADINGS if each != "history"]):
            raise unknown("inject value", name, known)
    return names
