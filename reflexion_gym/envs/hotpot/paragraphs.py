"""A question's own paragraphs as a wiki."""

from collections.abc import Sequence

from reflexion_gym.envs.hotpot.wiki import SUGGESTIONS, Miss, fold, joined, named
from reflexion_gym.envs.questions.page import Page


def _trigrams(folded: str) -> set[str]:
    padded = f" {folded} "
    return {padded[i : i + 3] for i in range(len(folded))}


class Paragraphs:
    """A wiki of a few pages."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self._pages = pages
        self._titles = [page.title for page in pages]
        self._trigrams = [_trigrams(fold(title)) for title in self._titles]
        self._texts = [page.text.casefold() for page in pages]

    def search(self, query: str) -> Page | Miss:
        found = named(query, self._titles)
        if len(found) == 1:
            return joined([page for page in self._pages if page.title == found[0]])
        return Miss(found[:SUGGESTIONS] or self._similar(fold(query)))

    def _similar(self, wanted: str) -> tuple[str, ...]:
        grams = _trigrams(wanted)
        scored = []
        for page, title, text in zip(self._pages, self._trigrams, self._texts, strict=True):
            overlap = 2 * len(grams & title) / (len(grams) + len(title) or 1)
            # A page that mentions the query ranks like one that shares half of its title.
            scored.append((-overlap - 0.5 * (wanted in text), page.title))
        return tuple(title for _, title in sorted(scored)[:SUGGESTIONS])
