"""Finds the code in what a model wrote, in any language: its fenced blocks, and which parts of them count."""

import re
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import Protocol, TypeVar

# The repeats are bounded, so that a long run of spaces or backticks takes linear time.
_FENCE = re.compile(
    r"(?:^([ \t]*)|(?<=[:.!?]) ?)`{3,20}[ \t]{0,9}([\w+-]{0,20})(?:(?:[,:]| ?\{| \w{1,20}=)[^\n`]{0,200}|[ \t]{0,80})\n"
    r"(.*?)(?:^[ \t]*```+|`{3,20}[ \t]{0,80}$|\Z)",
    re.M | re.S,
)
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A.*^</think>(?=\s*\S)", re.M | re.S)
_PROSE = re.compile(r"\**[A-Z][a-z']*(?:[,!.]? [^;{}=]*)?[.:!]\**")
_NOT_CODE = {"text", "txt", "plaintext", "output", "console", "bash", "sh", "shell", "json", "toml"}


class Part(Protocol):
    """A top-level piece of a program."""

    @property
    def binds(self) -> set[str]: ...

    @property
    def uses(self) -> set[str]: ...


P = TypeVar("P", bound=Part)


def code_blocks(reply: str) -> list[str]:
    """Each fenced block, the last of which may be unclosed; or else the whole reply."""
    if not any(mark in reply for mark in ("`", "think>", "Action:", "\r")):
        return [reply]
    reply = _THINKING.sub("", reply.replace("\r\n", "\n"), count=1)
    blocks = [
        re.sub(rf"(?m)^{indent}", "", code)  # A fence in a list is indented, and its code with it.
        for indent, language, code in _FENCE.findall(reply + "\n")
        if code.strip() and language.lower() not in _NOT_CODE
    ]
    # A model that went on from an open fence writes only the closing one.
    bare = re.split(r"(?m)^```\s*$", reply)
    if len(bare) == 2 and reply.count("```") == 1:
        blocks.insert(0, bare[0])
    return blocks or [re.sub(r"\A(?:Thought:.*?\n)?Action: ?|\A`+|(?<!`)`+\s*\Z", "", reply, flags=re.S)]


def code_in(reply: str) -> str:
    """All of its code, less the sentences before and after. It is found by its looks: nothing is parsed."""
    return "\n\n".join(filter(None, map(_between_prose, code_blocks(reply))))


def _between_prose(block: str) -> str:
    lines = block.rstrip().split("\n")
    for _end in ("first", "last"):
        lines = list(dropwhile(lambda line: not line.strip() or _PROSE.fullmatch(line.rstrip()), lines))[::-1]
    return "\n".join(lines)


def last_version(versions: Sequence[str], is_abridged: Callable[[str], object]) -> str:
    """The one that the model stands by. An explanation that abridges it, or quotes its first lines, is no version."""
    chosen, *later = [each for each in versions if not is_abridged(each)] or versions
    for version in later:
        if not chosen.startswith(version.rstrip() + "\n"):
            chosen = version
    return chosen


def borrowed(missing: set[str], bound: set[str], blocks: Sequence[Sequence[P]]) -> list[P]:
    """The parts of `blocks` that define what is `missing`, and what they need in turn. A later block wins."""
    sources: dict[str, list[P]] = {}
    for block in blocks:
        here: dict[str, list[P]] = {}
        for part in block:
            for name in part.binds:
                here.setdefault(name, []).append(part)
        sources |= here
    missing, bound, taken = missing - bound, set(bound), set[int]()
    while missing:
        bound.add(name := missing.pop())
        for part in sources.get(name, ()):
            taken.add(id(part))
            missing |= part.uses - bound
    return [part for block in blocks for part in block if id(part) in taken]
