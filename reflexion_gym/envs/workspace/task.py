"""One task."""

import hashlib
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from reflexion_gym.sandbox.bubblewrap.confinement import File, Files

CHECK, SOLVE = "test.sh", "solve.sh"


@dataclass(frozen=True, eq=False)
class WorkspaceTask:
    id: str
    instruction: str = ""
    files: Files = field(default_factory=dict)
    """What /app starts with."""
    tests: Files = field(default_factory=dict)
    """At /tests, with `CHECK` among them."""
    solution: Files = field(default_factory=dict)
    """At /solution, with `SOLVE` among them, or none."""
    variables: Mapping[str, str] = field(default_factory=dict)
    check_variables: Mapping[str, str] = field(default_factory=dict)
    solution_variables: Mapping[str, str] = field(default_factory=dict)
    agent_seconds: float = 1800
    check_seconds: float = 600
    refusal: str = ""
    """Why it cannot be played, if its folder alone shows that."""

    @cached_property
    def digest(self) -> str:
        """Of all but its id. It leaves out the dates of files, which a new checkout changes."""
        digest = hashlib.sha256()
        for files in (self.files, self.tests, self.solution):
            digest.update(
                ascii([(name, files[name].mode, len(files[name].content)) for name in sorted(files)]).encode()
            )
            for name in sorted(files):
                digest.update(files[name].content)
        rest = (self.variables, self.check_variables, self.solution_variables, self.agent_seconds, self.check_seconds)
        digest.update(ascii((self.instruction, rest, self.refusal)).encode())
        return digest.hexdigest()


def script(text: str) -> File:
    return File(text.encode(), stat.S_IFREG | 0o755)
