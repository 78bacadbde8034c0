"""Splits text into Python's top-level statements by its looks, so that one broken statement spoils no other."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<string>"{3}(?:[^\\]|\\.)*?(?:"{3}|\\?\Z)|'{3}(?:[^\\]|\\.)*?(?:'{3}|\\?\Z)"""
    r"""|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)|(?P<comment>#[^\n]*)|\\\n|[^"'#\\\n]+|.""",
    re.S,
)
_CODE = re.compile(
    r"(?:async|def|class|import|from|return|yield|raise|assert|pass|del|global|nonlocal|type|lambda"
    r"|if|elif|else|for|while|try|except|finally|with|match)\b|@\w|[\"'(\[{#\s]|\Z|[rRbBfFuU]{1,2}[\"']"
    r"|[^\W\d][\w.]*(?:\[|\s?\(|: [^=\n]{1,200}=)|\*?[^\W\d][\w.]*(?:, ?\*?[\w.]+)*,?[ \t]*[-+*/%&|^<>@]{0,2}="
)
DEFINITION = re.compile(r"(?:async +)?(?:def|class) +(\w+)")
IMPORT = re.compile(r"import \w|from [\w.]+ import\b")
_FRESH = re.compile(rf"{DEFINITION.pattern}|{IMPORT.pattern}")
_GOES_ON = re.compile(r"(?:elif|else|except|finally)\b")


class Line(NamedTuple):
    """A logical line, which brackets or a string may spread over several."""

    indent: str
    text: str
    code: str
    """Its text without comments or what is in its strings. It is empty for a line that does nothing."""

    def __str__(self) -> str:
        return self.indent + self.text


def lines_in(block: str) -> tuple[list[Line], range]:
    """Its lines less the prose, with code that is indented as a whole moved to the margin; and where that first was."""
    lines: list[Line] = []
    indented = range(0)
    margin, after_prose, has_begun = "", False, False
    for line in _with_first_indent(list(_scan(block))):
        if line is None:
            margin, after_prose = "", True
            continue
        if line.code and not line.indent:
            margin, after_prose, has_begun = "", False, has_begun or not IMPORT.match(line.code)
        elif line.code and not has_begun:
            margin, after_prose, has_begun, indented = line.indent, False, True, range(len(lines), len(lines))
        elif line.code and after_prose:
            if not _FRESH.match(line.code):
                continue
            margin, after_prose = line.indent, False
        if has_begun and margin and indented.stop == len(lines):
            indented = range(indented.start, len(lines) + 1)
        lines.append(line._replace(indent=line.indent.removeprefix(margin)) if margin else line)
    return lines, indented


def statements(lines: list[Line]) -> list[list[Line]]:
    """Blank lines and comments go with the statement after them, unless they are indented."""
    found: list[list[Line]] = []
    waiting: list[Line] = []
    is_decorated = False
    for line in lines:
        waiting.append(line)
        if line.code and not line.indent:
            if not (is_decorated or _GOES_ON.match(line.code)) or not found:
                found.append([])
            is_decorated = line.code.startswith("@")
        if found and (line.code or (line.indent and line.text.strip())):
            found[-1] += waiting
            waiting = []
    return found


def _scan(block: str) -> Iterator[Line | None]:
    """`None` stands for a line of prose, or of an interpreter's transcript."""
    position, in_transcript, in_prose = 0, False, False
    while position < len(block):
        end = block.find("\n", position) + 1 or len(block)
        physical = block[position:end]
        in_transcript = physical.startswith(">>>") or (
            in_transcript and bool(physical.strip()) and not _FRESH.match(physical)
        )
        if physical.strip():
            in_prose = in_transcript or not _CODE.match(physical.lstrip() if in_prose else physical)
        if in_prose and physical.strip():
            yield None
        else:
            indent = physical[: len(physical) - len(physical.lstrip(" \t"))]
            code, end = _logical(block, position + len(indent))
            yield Line(indent, block[position + len(indent) : end].removesuffix("\n") + "\n", code.strip())
        position = end


def _logical(block: str, start: int) -> tuple[str, int]:
    pieces: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(block, start):
        if token[0] == "\n" and (depth <= 0 or _FRESH.match(block, token.end())):
            return "".join(pieces), token.end()
        if token.lastgroup is None:
            pieces.append(token[0])
            depth += sum(map(token[0].count, "([{")) - sum(map(token[0].count, ")]}"))
        elif token.lastgroup == "string":
            pieces.append('""')
    return "".join(pieces), len(block)


def _with_first_indent(lines: list[Line | None]) -> list[Line | None]:
    """Stripping a reply takes the indentation from its first line alone."""
    code = ((number, line) for number, line in enumerate(lines) if line and line.code)
    number, first = next(code, (0, None))
    if first is None or first.indent or first.code.startswith("@"):
        return lines
    indents = []
    for following in lines[number + 1 :]:
        if following is None or (following.code and not following.indent):
            break
        if following.code:
            indents.append(following.indent)
    least = min(indents, key=len, default="")
    if least and (not first.code.endswith(":") or len(indents[0]) == 2 * len(least)):
        lines[number] = first._replace(indent=least)
    return lines
