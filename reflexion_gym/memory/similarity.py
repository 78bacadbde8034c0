"""A memory that carries lessons from one task to the next."""

import re
from collections.abc import Sequence
from datetime import timedelta

from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.records import Attempt
from reflexion_gym.core.scoring import alike
from reflexion_gym.memory.database import Place
from reflexion_gym.memory.lessons import StoredLesson, in_use_among, task_of
from reflexion_gym.memory.redaction import Redact
from reflexion_gym.memory.scopes import Recalled, ScopeName
from reflexion_gym.memory.stored import StoredMemory
from reflexion_gym.memory.vectors import LessonSearch, last_paragraph
from reflexion_gym.models.local.embeddings import Embedder

_NUMBER = re.compile(r"^[A-Za-z]+[_/](\d+)(?:_|$)")  # One problem is 12, mbpp_12_name or HumanEval/12, by its file.
_BYTES_PER_TOKEN = 3
"""English has about four. `max_tokens` is a ceiling, so this errs high, where `tokens_in` aims at the true count."""


class SimilarityMemory(StoredMemory):
    """Recalls lessons from similar tasks, and then the last `size` that this episode wrote.

    A task's embedding gives half of its weight to its opening, and half to its last paragraph, where the question is.
    The database finds the 100 nearest tasks of the scope by the signs of their embeddings. The last 20 lessons of each
    are ranked by the exact cosine times `0.5 + (passes + 1) / (uses + 2)`. One that shares 85% of its words with a
    better one is dropped. So is such a copy of a retired one, unless its own retry passed.

    Arguments:
        database: As for `SQLMemory`, with which it can share one.
        embedder: `"local"`, an embedding model at the endpoint, or a function from texts to vectors. A database keeps
            to the first that it was used with.
        size: How many of this task's own latest lessons are recalled.
        count: The most lessons to recall from other tasks.
        max_tokens: The most tokens that those may have together. A token is taken as three bytes.
        min_similarity: The least cosine between their task and this one. The default suits `"local"`.
        own: Also recalls what this very task learned before: one with the same text, question, id or problem number.
            That can give a benchmark's answer away, so by default only a memory with a `scope=` does it.
        frozen: Reads, and never writes a lesson or a count. Missing embeddings are still stored.
        redact: As for `SQLMemory`. The embedder, too, sees a task only once it is redacted.
        expire_after: As for `SQLMemory`.
    """

    def __init__(
        self,
        database: Place = "lessons.sqlite",
        *,
        embedder: str | Embedder | None = None,
        size: int = 3,
        count: int = 3,
        max_tokens: int = 500,
        min_similarity: float = 0.3,
        own: bool | None = None,
        frozen: bool = False,
        redact: Redact | None = None,
        expire_after: float | timedelta | None = None,
    ) -> None:
        check_count("count", count)
        check_count("max_tokens", max_tokens)
        if not isinstance(min_similarity, int | float) or not -1 <= min_similarity <= 1:
            raise InputError(f"min_similarity is a cosine, from -1 to 1, not {min_similarity!r}.")
        if not isinstance(own, bool | None):
            raise InputError(f"own must be true or false, not {own!r}.")
        super().__init__(database, size, redact, expire_after, frozen)
        self._search = LessonSearch(self._lessons, embedder)
        self.count, self.max_tokens, self.min_similarity, self.own = count, max_tokens, min_similarity, own

    def scoped(self, scope: ScopeName, redact: Redact | None = None) -> "SimilarityMemory":
        scoped = super().scoped(scope, redact)
        scoped.own = self.own is not False
        return scoped

    def recall(self, attempt: Attempt) -> Sequence[str]:
        task_id, task = task_of(attempt)
        stored_as, shown_as = self._scope.redacted(task), self._shown_to(attempt)
        found = self._search.similar(stored_as, self._scope.name)
        taken = [self._scope.lesson(each, attempt) for each in attempt.reflections]
        in_use = in_use_among(lesson for _, lesson in found)
        shown, room = list[str](), self.max_tokens * _BYTES_PER_TOKEN
        for cosine, lesson in sorted(found, key=_worth, reverse=True):
            if cosine < self.min_similarity or not in_use(lesson):
                continue
            if not self.own and any(_is_own(lesson, task_id, each) for each in {task, stored_as}):
                continue
            text = ("" if lesson.task in (task, stored_as) else "From another task: ") + shown_as(lesson)
            if len(text.encode()) <= room and not any(alike(lesson.text, each) for each in taken):
                taken.append(lesson.text)
                shown.append(Recalled.of(text, lesson.id, attempt))
                room -= len(text.encode())
                if len(shown) == self.count:
                    break
        return [*shown, *attempt.reflections[-self.size :]]


def _is_own(lesson: StoredLesson, task_id: str, task: str) -> bool:
    """Errs towards yes: to withhold a lesson costs little, and to leak an answer costs the result."""
    ours, theirs = (found[1] if (found := _NUMBER.search(each)) else each for each in (task_id, lesson.task_id))
    if lesson.task == task or (ours and ours == theirs):
        return True
    # Without names to tell them apart, the same question after another context is the same task.
    unnamed = any(not each or each.isdecimal() for each in (task_id, lesson.task_id))
    return last_paragraph(lesson.task) == (end := last_paragraph(task)) and (unnamed or "?" in end)


def _worth(found: tuple[float, StoredLesson]) -> float:
    """The cosine, times 0.5 if its readers always fail and 1.5 if they always pass. One that is untried gets 1."""
    cosine, lesson = found
    return cosine * (0.5 + (lesson.passes + 1) / (lesson.uses + 2))
