"""What the memories with a database have in common: scopes, redaction, expiry and deletion."""

import copy
import math
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.records import Attempt
from reflexion_gym.memory.database import Place
from reflexion_gym.memory.lessons import Lessons, StoredLesson
from reflexion_gym.memory.quotes import ReadingTask
from reflexion_gym.memory.redaction import Redact, as_rule
from reflexion_gym.memory.scopes import Scope, ScopeName, scope_name

Same = TypeVar("Same", bound="StoredMemory")


class StoredMemory:
    def __init__(
        self,
        database: Place,
        size: int,
        redact: Redact | None,
        expire_after: float | timedelta | None,
        frozen: bool = False,
    ) -> None:
        check_count("size", size)
        seconds = expire_after.total_seconds() if isinstance(expire_after, timedelta) else expire_after
        if seconds is not None and not (type(seconds) in (int, float) and 0 < seconds < math.inf):
            raise InputError(f"expire_after must be a positive timedelta or number of seconds, not {expire_after!r}.")
        self._scope, self._lifetime = Scope(rules=(as_rule(redact),)), seconds
        self._lessons, self.size, self.frozen = Lessons(database, create=not frozen), size, frozen

    def scoped(self: Same, scope: ScopeName, redact: Redact | None = None) -> Same:
        """This memory for one user: it reads and writes only the lessons of `scope`. `redact` adds a rule."""
        scoped = copy.copy(self)
        scoped._scope = Scope(scope_name(scope), (*self._scope.rules, as_rule(redact)))
        return scoped

    def remember(self, attempt: Attempt, reflection: str) -> None:
        if not self.frozen:
            self._lessons.add(attempt, reflection, scope=self._scope, lifetime=self._lifetime)

    def observe(self, attempt: Attempt) -> None:
        if not self.frozen:
            self._lessons.count_readers(attempt, self._scope)

    def lessons(self, scope: ScopeName) -> list[StoredLesson]:
        """All that a scope holds, oldest first, with the retired ones."""
        return self._lessons.all(scope_name(scope))

    def delete(self, *ids: int, scope: ScopeName) -> int:
        """Deletes these lessons of a scope, and returns how many. If one is not in it, none is deleted."""
        return self._lessons.delete(ids, scope_name(scope))

    def delete_scope(self, scope: ScopeName) -> int:
        """Deletes all of a scope's lessons and tasks, and returns the number of lessons."""
        return self._lessons.delete_scope(scope_name(scope))

    def _shown_to(self, attempt: Attempt) -> Callable[[StoredLesson], str]:
        """It redacts again, since a lesson may be older than a rule."""
        reader, task = ReadingTask(attempt.task, attempt.instructions), self._scope.redacted(attempt.task)

        def shown(lesson: StoredLesson) -> str:
            findings = () if lesson.task in (task, attempt.task) else lesson.findings
            return reader.unquoted(self._scope.redacted(lesson.text), [*lesson.quotes, *findings])

        return shown
