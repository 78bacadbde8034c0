"""`ReflexionHotpot-v0`."""

import os
from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.hotpot.paragraphs import Paragraphs
from reflexion_gym.envs.hotpot.questions import Question, need_paragraphs
from reflexion_gym.envs.hotpot.splits import CATALOG
from reflexion_gym.envs.hotpot.wiki import Page, Wiki, fold
from reflexion_gym.envs.tasks import DataPath
from reflexion_gym.parsing.answers import names_an_action, wiki_action_in

MAX_QUERY = 300

_INSTRUCTIONS = """\
Answer the question using a wiki. You have {max_steps} steps, with one action in each:
Search[title] opens the page with that title, or lists similar titles.
Lookup[word] shows the next sentence of the open page that contains the word.
Finish[answer] gives your answer and ends the task.
The answer must match exactly, so give only the name, date, number, short phrase, yes or no."""
_SYNTAX = "Invalid action. Write exactly one of Search[title], Lookup[word] or Finish[answer]."
_CHAINED = "(Only the first action was run. Send one action per step.)"


class HotpotEnv(TextEnv[Question]):
    """Answer a HotPotQA question by searching a wiki.

    Actions:
        `Search[title]`, `Lookup[word]` or `Finish[answer]`, alone or after a thought.

    Observations:
        The question; then a page, similar titles, or a sentence.

    Reward:
        1.0 for an exact match by HotPotQA's official rule. `info["f1"]` holds its F1.
        In other data than HotPotQA's, numbers count by their value, and a choice by its letter.

    End of episode:
        Terminated by `Finish`; truncated after `max_steps`.

    Arguments:
        split: `paper100` (the default), `validation`, `train` or `practice`.
        data: A file or a `datasets.Dataset` of questions.
        wiki: `live` for Wikipedia, the URL of any MediaWiki, or an index folder.
            By default, each question's own paragraphs.
    """

    catalog = CATALOG
    takes_answer = True

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | Iterable[Any] | None = None,
        wiki: DataPath | None = None,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 6,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        self.instructions = _INSTRUCTIONS.format(max_steps=max_steps)
        self._shared = None if wiki is None else _open_wiki(wiki)
        if wiki is None and data is not None:
            need_paragraphs(self.tasks, "pass wiki='live' or wiki=<index folder> (--env-arg wiki=live)")

    def content(self, task_id: str) -> object:
        digest = getattr(self._shared, "digest", None)
        return (super().content(task_id), digest) if digest else super().content(task_id)

    def answer_key(self, task_id: str) -> tuple[str, tuple[str, ...]]:
        question = self.tasks.get(task_id)
        return question.text, question.key

    def _begin(self, task: Question) -> str:
        self._question = task
        self._wiki = self._shared or Paragraphs(task.pages)
        self._page: Page | None = None
        self._keyword, self._shown = "", 0
        self._f1 = 0.0
        return f"Question: {task.text}"

    def _act(self, action: str) -> Outcome:
        parsed = wiki_action_in(action)
        if parsed is None:
            return Outcome(_SYNTAX, unreadable=not names_an_action(action))
        verb, argument, chained = parsed
        note = f"\n{_CHAINED}" if chained else ""
        if verb == "finish":
            right, self._f1 = self._question.score(argument)
            return Outcome(f"Answer submitted.{note}", True, right, argument)
        if len(argument) > MAX_QUERY:
            return Outcome(f"A title or word may have at most {MAX_QUERY} characters.{note}")
        if not fold(argument):
            return Outcome(_SYNTAX)
        return Outcome((self._search(argument) if verb == "search" else self._lookup(argument)) + note)

    def _search(self, title: str) -> str:
        found = self._wiki.search(title)
        if isinstance(found, Page):
            self._page, self._keyword = found, ""
            return f"[{found.title}] {found.text}"
        titles = ", ".join(f"[{each}]" for each in found.similar) or "none"
        if found.disambiguation:
            return f"[{title}] may refer to: {titles}."
        return f"Could not find [{title}]. Similar titles: {titles}."

    def _lookup(self, word: str) -> str:
        if self._page is None:
            return "No page is open. Open one with Search[title] first."
        keyword = fold(word)
        if keyword != self._keyword:
            self._keyword, self._shown = keyword, 0
            self._matches = [sentence for sentence in self._page.sentences if keyword in fold(sentence)]
        if self._shown == len(self._matches):
            return f"No {'more ' if self._matches else ''}results for [{word}] on the page [{self._page.title}]."
        self._shown += 1
        return f"(Result {self._shown} of {len(self._matches)}) {self._matches[self._shown - 1]}"

    def _details(self) -> dict[str, Any]:
        return {"prompt_style": "wiki", "f1": self._f1}


def _open_wiki(wiki: object) -> Wiki:
    from reflexion_gym.envs.hotpot import index, mediawiki

    if not isinstance(wiki, str | os.PathLike):
        raise InputError(f"wiki must be 'live', the URL of a MediaWiki or an index folder, not {wiki!r}.")
    if wiki == "live":
        return mediawiki.MediaWiki(mediawiki.WIKIPEDIA)
    return mediawiki.MediaWiki(str(wiki)) if "://" in str(wiki) else index.Index(wiki)
