"""One task."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PytestTask:
    id: str
    instructions: str
    file: str
    """The path of the one file that the agent writes."""
    stub: str
    tests: tuple[str, ...]
    files: tuple[tuple[str, bytes], ...]
    """All that goes into the sandbox beside a solution: the tests and what they need, each with its path."""
    example: str | None = None
    """A right solution. It is run once, alone, to check the task."""
    stub_is_declared: bool = True
    left_out: tuple[str, ...] = ()
    """Python files beside the stub that nothing imports."""

    def with_solution(self, source: str) -> dict[str, bytes]:
        return {**dict(self.files), self.file: source.encode(errors="replace")}
