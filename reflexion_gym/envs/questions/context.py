"""The paragraphs that come with a question, in the layouts of HotPotQA and MuSiQue or as plain text."""

import html
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reflexion_gym.envs.data.rows import Row
from reflexion_gym.envs.questions.page import Page


def is_hotpotqa(row: Row) -> bool:
    """ReAct's copy keeps only the type."""
    return "supporting_facts" in row.fields or row.fields.get("type") in ("bridge", "comparison")


def has_musique(row: Row) -> bool:
    listed = row.fields.get("paragraphs")
    return isinstance(listed, list) and all(isinstance(each, Mapping) and "paragraph_text" in each for each in listed)


def pages_of(row: Row) -> tuple[tuple[Page, ...], tuple[str, ...]]:
    """The pages, and the titles of those that hold the answer."""
    pages = _pages(row)
    return _musique(row) if not pages and has_musique(row) else (pages, _supporting(row))


def _musique(row: Row) -> tuple[tuple[Page, ...], tuple[str, ...]]:
    listed = row.fields["paragraphs"]
    try:
        pages = tuple(_page(0, (each["title"], each["paragraph_text"])) for each in listed)
    except (KeyError, TypeError):
        raise row.error("paragraphs", 'expected [{"title": ..., "paragraph_text": ...}, ...].') from None
    titles = (page.title for page, each in zip(pages, listed, strict=True) if each.get("is_supporting"))
    return pages, tuple(dict.fromkeys(titles))


def _pages(row: Row) -> tuple[Page, ...]:
    context = row.nested("context") or []
    try:
        if isinstance(context, Mapping):
            context = list(zip(context["title"], context["sentences"], strict=True))
        elif isinstance(context, str):
            context = [each for each in re.split(r"\n\s*\n", context) if each.strip()]
        return tuple(_page(number, each) for number, each in enumerate(context, 1))
    except (KeyError, TypeError, ValueError):
        raise row.error(
            "context",
            'expected text, a list of texts, [[title, [sentences]], ...] or {"title": [...], "sentences": [...]}.',
        ) from None


def _page(number: int, passage: Any) -> Page:
    if isinstance(passage, Mapping):
        passage = passage["title"], passage["text"]
    title, text = (f"Passage {number}", passage) if isinstance(passage, str) else passage
    if not isinstance(title, str) or not isinstance(text, str | list):
        raise TypeError
    if isinstance(text, str):
        return replace(Page.of(html.unescape(title), text), lead=None)
    return Page(html.unescape(title), tuple(filter(None, map(str.strip, text))))


def _supporting(row: Row) -> tuple[str, ...]:
    facts = row.nested("supporting_facts") or []
    try:
        titles = facts["title"] if isinstance(facts, Mapping) else [title for title, _ in facts]
        return tuple(dict.fromkeys(map(html.unescape, titles)))
    except (KeyError, TypeError, ValueError):
        raise row.error("supporting_facts", 'expected [[title, sentence number], ...] or {"title": [...]}.') from None
