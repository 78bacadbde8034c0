"""`ReflexionHotpot-v0`."""

import os
from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.base import Outcome
from reflexion_gym.envs.hotpot.paragraphs import Paragraphs
from reflexion_gym.envs.hotpot.questions import need_paragraphs
from reflexion_gym.envs.hotpot.splits import CATALOG
from reflexion_gym.envs.hotpot.wiki import Wiki, fold
from reflexion_gym.envs.questions.asking import AskingEnv
from reflexion_gym.envs.questions.fields import ColumnNames
from reflexion_gym.envs.questions.page import Page
from reflexion_gym.envs.questions.question import Question
from reflexion_gym.envs.tasks import DataPath
from reflexion_gym.parsing.answers import answer_in, names_an_action, wiki_action_in

MAX_QUERY = 300

_INSTRUCTIONS = """\
Answer the question using a wiki. You have {max_steps} steps, with one action in each:
Search[title] opens the page with that title, or lists similar titles.
Lookup[word] shows the next sentence of the open page that contains the word.
Finish[answer] gives your answer and ends the task.
The answer must match exactly, so give only the name, date, number, short phrase, yes or no."""
_SYNTAX = "Invalid action. Write exactly one of Search[title], Lookup[word] or Finish[answer]."
_HARMLESS = str.maketrans("[]<>◁▷", "()()()")
_CHAINED = "(Only the first action was run. Send one action per step.)"


def search(title: str) -> str:
    """Opens the wiki page with this title, or lists similar titles.

    Args:
        title: The page's title.
    """
    return _action("search", title)


def lookup(word: str) -> str:
    """Shows the next sentence of the open page that contains this word.

    Args:
        word: The word to look for.
    """
    return _action("lookup", word)


def _action(verb: str, argument: str) -> str:
    """Whatever the argument holds, it stays the one argument of this action."""
    line = " ".join(str(argument).split())
    action = f"{verb.title()}[{line}]"
    if wiki_action_in(action) == (verb, line, False):
        return action
    return f"{verb.title()}[{line.translate(_HARMLESS)}]"


class HotpotEnv(AskingEnv):
    """Answer a HotPotQA question by searching a wiki.

    Actions:
        `Search[title]`, `Lookup[word]` or `Finish[answer]`, alone or after a thought.

    Observations:
        The question; then a page, similar titles, or a sentence.

    Reward:
        1.0 for an exact match by HotPotQA's official rule. `info["f1"]` holds its F1.
        Other data is scored as in `ReflexionQuestions-v0`.

    End of episode:
        Terminated by `Finish`; truncated after `max_steps`.

    Arguments:
        split: `paper100` (the default), `validation`, `train` or `practice`.
        data: A file or a `datasets.Dataset` of questions.
        wiki: `live` for Wikipedia, the URL of any MediaWiki, or an index folder.
            By default, each question's own paragraphs.
        match: As for `ReflexionQuestions-v0`.
        columns: As for `ReflexionQuestions-v0`.
    """

    catalog = CATALOG
    action_tools = (search, lookup)

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | Iterable[Any] | None = None,
        wiki: DataPath | None = None,
        match: str = "auto",
        columns: ColumnNames = None,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 6,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(split, data, match, columns, task_ids, max_steps, render_mode)
        self.instructions = _INSTRUCTIONS.format(max_steps=max_steps)
        self._shared = None if wiki is None else _open_wiki(wiki)
        if wiki is None and data is not None:
            need_paragraphs(self.tasks, "pass wiki='live' or wiki=<index folder> (--env-arg wiki=live)")

    def content(self, task_id: str) -> object:
        digest = getattr(self._shared, "digest", None)
        return (super().content(task_id), digest) if digest else super().content(task_id)

    def final_action(self, text: str) -> str | None:
        return _action("finish", answer_in(text)) if text.strip() else None

    def _begin(self, task: Question) -> str:
        self._question, self._f1 = task, 0.0
        self._wiki = self._shared or Paragraphs(task.pages)
        self._page: Page | None = None
        self._keyword, self._shown = "", 0
        return f"Question: {task.text}"

    def _act(self, action: str) -> Outcome:
        parsed = wiki_action_in(action)
        if parsed is None:
            return Outcome(_SYNTAX, unreadable=not names_an_action(action))
        verb, argument, chained = parsed
        note = f"\n{_CHAINED}" if chained else ""
        if verb == "finish":
            return Outcome(f"Answer submitted.{note}", True, self._is_right(argument), argument)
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
