"""A memory that outlives the process."""

from collections.abc import Sequence

from reflexion_gym.core.errors import check_count
from reflexion_gym.core.records import Attempt
from reflexion_gym.memory.database import Place
from reflexion_gym.memory.lessons import Lessons


class SQLMemory:
    """Keeps every lesson, and recalls the last `size` on the task in hand, from this run or any before it.

    Arguments:
        database: The path of an SQLite file, or a `postgresql://` URL. Workers may share it.
    """

    def __init__(self, database: Place = "lessons.sqlite", *, size: int = 3) -> None:
        check_count("size", size)
        self._lessons, self.size = Lessons(database), size

    def remember(self, attempt: Attempt, reflection: str) -> None:
        self._lessons.add(attempt, reflection)

    def recall(self, attempt: Attempt) -> Sequence[str]:
        # This episode's lessons come last, whatever other workers have written since.
        stored = [each.text for each in self._lessons.of(attempt) if each.text not in attempt.reflections]
        return [*stored, *attempt.reflections][-self.size :]

    def observe(self, attempt: Attempt) -> None:
        self._lessons.credit(attempt)
