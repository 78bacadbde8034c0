"""What every wiki is, and how a query names a page."""

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from reflexion_gym.envs.questions.page import Page

SUGGESTIONS = 5

_FOLDING = str.maketrans("_–—", " --", "\"'`‘’“”«»")
_PARENTHETICAL = re.compile(r" ?\(([^()]*)\)$")


@dataclass(frozen=True)
class Miss:
    """No one page has that title."""

    similar: tuple[str, ...]
    disambiguation: bool = False


class Wiki(Protocol):
    def search(self, query: str) -> Page | Miss:
        """The page that `query` names. An outage raises, and is never a `Miss`."""


def fold(text: str) -> str:
    """What is compared of a title or keyword: not its case, quotes, spacing or kind of dash."""
    return " ".join(unicodedata.normalize("NFKC", html.unescape(text)).casefold().translate(_FOLDING).split())


@lru_cache(maxsize=1024)
def title_parts(title: str) -> tuple[str, str, frozenset[str]]:
    """A title folded; that without its closing parenthetical; and the words in the parenthetical."""
    folded = fold(title)
    match = _PARENTHETICAL.search(folded)
    return (folded, folded[: match.start()], frozenset(match[1].split())) if match else (folded, folded, frozenset())


def named(query: str, titles: Iterable[str]) -> tuple[str, ...]:
    """Those of `titles` that `query` names best."""
    parts = {title: title_parts(title) for title in titles}
    if query in parts:
        return (query,)
    wanted, name, qualifiers = title_parts(query)
    # "Alien" and "Alien (1979 film)" both name "Alien (film)". "Alien (soundtrack)" does not.
    found = tuple(title for title, (folded, _, _) in parts.items() if folded == wanted) or tuple(
        title
        for title, (_, own_name, own) in parts.items()
        if own_name == name and own and (qualifiers <= own or own <= qualifiers)
    )
    words = wanted.replace(",", " ").split()
    return found or tuple(title for title, (folded, _, _) in parts.items() if folded.replace(",", " ").split() == words)


def joined(passages: Sequence[Page]) -> Page:
    """Passages with one title are one page, or all but the first would be out of reach."""
    first = passages[0]
    if len(passages) == 1:
        return first
    sentences = tuple(sentence for passage in passages for sentence in passage.sentences)
    return Page(first.title, sentences, first.lead or len(first.sentences))
