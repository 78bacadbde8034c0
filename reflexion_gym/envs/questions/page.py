"""A titled text in sentences: a paragraph that comes with a question, or a page of a wiki."""

import re
from dataclasses import dataclass

LONGEST_LEAD = 2000
"""Characters. Whole sentences past it are left to `Lookup`."""

_SHORT_FORMS = "".join(
    rf"(?<!\b{word}\.)" for word in ("[A-Z]", "[DJMS]r", "Mrs", "[MS]t", "Ms", "No", "vs", "Co", "Inc")
)
_SENTENCE_END = re.compile(rf"(?:(?<=[.!?]){_SHORT_FORMS}|(?<=[.!?][\"”)])) +(?=[^\sa-z(])|(?<=[。！？])|\n")


@dataclass(frozen=True)
class Page:
    title: str
    sentences: tuple[str, ...]
    lead: int | None = None
    """How many sentences a search shows. By default, all."""

    @classmethod
    def of(cls, title: str, article: str) -> "Page":
        """From running text, in which a blank line ends the first paragraph."""
        first, *rest = re.split(r"\n\s*\n", article.strip(), maxsplit=1)
        sentences, lead, size = _sentences(" ".join(first.split())), 0, 0
        while lead < len(sentences) and size < LONGEST_LEAD:
            lead, size = lead + 1, size + len(sentences[lead])
        return cls(title, (*sentences, *_sentences("".join(rest))), lead)

    @property
    def text(self) -> str:
        return " ".join(self.sentences[: self.lead])


def _sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _SENTENCE_END.split(text))))
