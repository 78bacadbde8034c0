"""Wikipedia, or any other MediaWiki, as a wiki."""

import re
from typing import Any

from reflexion_gym.envs.hotpot.mediawiki_api import Api
from reflexion_gym.envs.hotpot.wiki import SUGGESTIONS, Miss, fold, named
from reflexion_gym.envs.questions.page import Page

WIKIPEDIA = "https://en.wikipedia.org/w/api.php"
OPTIONS = 20
"""How many of a disambiguation page's links are listed."""

_ONE_VALUE = "\x1f"  # In front of a value, it stops MediaWiki from splitting that at "|".


class MediaWiki:
    def __init__(self, url: str) -> None:
        self._api = Api(url)

    def search(self, query: str) -> Page | Miss:
        if page := self._open(query):
            return page
        # Only words are sent: anything else may be an operator or a namespace to the search engine.
        words = " ".join(re.findall(r"\w+", query.lower()))
        if not words:
            return Miss(())
        near = self._titles(srsearch=fold(query), srwhat="nearmatch")
        similar = named(query, near) or self._titles(srsearch=words, srwhat="text", srlimit=10, srenablerewrites=1)
        found = named(query, similar)
        if len(found) == 1 and (page := self._open(found[0])):
            return page
        return Miss((found or similar)[:SUGGESTIONS])

    def _open(self, title: str) -> Page | Miss | None:
        """`None` unless it is the title of an article."""
        if re.search(r"[\x00-\x1f]", title):
            return None
        reply = self._api.query(
            titles=_ONE_VALUE + title, prop="extracts|pageprops", ppprop="disambiguation", explaintext=1, redirects=1
        )
        # MediaWiki reads "C#" as "C".
        if any(fold(each["to"]) != fold(title) for each in reply.get("normalized", [])) or not reply.get("pages"):
            return None
        page = reply["pages"][0]
        if page.get("ns") != 0 or "pageid" not in page:
            return None
        if "disambiguation" in page.get("pageprops", {}):
            return Miss(self._options(page), disambiguation=True)
        # An extract has a line for each paragraph and heading.
        return Page.of(page["title"], re.sub(r"(?m)^=+ .* =+$", "", page["extract"]).replace("\n", "\n\n"))

    def _options(self, page: dict[str, Any]) -> tuple[str, ...]:
        """In the order of the page, which puts the best known first."""
        reply = self._api.query(titles=page["title"], generator="links", gplnamespace=0, gpllimit="max")
        titles = sorted(each["title"] for each in reply.get("pages", []) if "pageid" in each)
        text = page["extract"]
        return tuple(sorted(titles, key=lambda title: text.find(title) if title in text else len(text))[:OPTIONS])

    def _titles(self, **search: object) -> tuple[str, ...]:
        hits = self._api.query(list="search", srnamespace=0, srprop="", **search).get("search", [])
        return tuple(hit["title"] for hit in hits if hit["ns"] == 0)
