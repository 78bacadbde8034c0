"""The pages that `reflexion-gym index` reads, one at a time."""

import bz2
import gzip
import html
import re
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from reflexion_gym.core import cache
from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data.downloads import download
from reflexion_gym.envs.data.readers import read_rows, reading, stream_rows
from reflexion_gym.envs.data.rows import Row
from reflexion_gym.envs.hotpot.index import Entry

DUMP = "https://nlp.stanford.edu/projects/hotpotqa/enwiki-20171001-pages-meta-current-withlinks-abstracts.tar.bz2"
DUMP_MD5 = "01edf64cd120ecc03a2745352779514c"

_DOCUMENT = re.compile(r".*\.(txt|md|markdown)", re.IGNORECASE)
_ROWS = re.compile(r".*\.(jsonl?|ndjson)(\.gz|\.bz2)?|.*\.parquet|wiki_\d+\.bz2", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


def entries(source: str) -> Iterator[Entry]:
    """`source` is a file, a folder, or `hotpotqa` for the publisher's dump. Pages without text are left out."""
    path = Path(source).expanduser()
    if source == "hotpotqa" and not path.exists():
        path = cache.cached("hotpotqa/v1-abstracts.tar.bz2", lambda target: download(DUMP, target, DUMP_MD5, "md5"))
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path, or give 'hotpotqa' to download its dump.")
    files = [each for each in sorted(path.rglob("*")) if _is_source(each, path)] if path.is_dir() else [path]
    if documents := [each for each in files if _DOCUMENT.fullmatch(each.name)]:
        # A folder of documents often holds JSON that is no corpus, and a corpus often comes with a README.
        only_notes = all(each.stem.lower() in ("readme", "license") for each in documents)
        others = [each for each in files if not _DOCUMENT.fullmatch(each.name)]
        corpus = [each for each in others if only_notes or each.suffix.lower() != ".json"]
        if not corpus:
            yield from _documents(documents, path)
            return
        if not only_notes:
            raise InputError(f"{path} holds both documents and {corpus[0].name}. Index one kind, by its own path.")
        files = corpus
    for file in files:
        # BeIR's queries lie beside its corpus, and have the same fields.
        if not re.match(r"queries\b", str(file.relative_to(path))):
            yield from filter(lambda entry: entry.text, map(_entry, _rows(file)))


def _is_source(file: Path, root: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(root).parts)
    return not hidden and file.is_file() and bool(_DOCUMENT.fullmatch(file.name) or _ROWS.fullmatch(file.name))


def _documents(files: list[Path], root: Path) -> Iterator[Entry]:
    titles = Counter(_document(file).title.casefold() for file in files)
    for file in files:
        title, text = _document(file)
        if text:
            place = file.relative_to(root).as_posix()
            yield Entry(title if titles[title.casefold()] == 1 else f"{title} ({place})", text)


def _document(file: Path) -> Entry:
    """Its title is its opening heading, or else its name. Any other heading opens the paragraph below it."""
    with reading(file):
        text = _FRONT_MATTER.sub("", file.read_text("utf-8-sig")).strip()
    heading = re.match(r"# +(.*\S)", text)
    body = re.sub(r"(?m)^(#+ .*)\n\s*\n", r"\1\n", text[heading.end() :] if heading else text).strip()
    return Entry(heading[1] if heading else file.stem, body or text)


def _rows(file: Path) -> Iterator[Row]:
    suffix = file.suffix.lower()
    with reading(file):
        if ".tar" in file.suffixes or suffix == ".tgz":
            yield from _archive(file)
        elif suffix in (".parquet", ".json"):
            yield from read_rows(file)
        else:
            with _OPENERS.get(suffix, open)(file, "rb") as lines:
                yield from stream_rows(str(file), lines)


def _archive(file: Path) -> Iterable[Row]:
    try:
        # Not as a stream, in which an archive that was cut short just ends.
        with tarfile.open(file) as archive:
            for member in archive:
                if re.search(r"(^|/)wiki_\w+\.bz2$", member.name) and (content := archive.extractfile(member)):
                    with bz2.open(content) as lines:
                        yield from stream_rows(f"{file}, {member.name}", lines)
    except tarfile.TarError as error:
        raise OSError(error) from error


def _entry(row: Row) -> Entry:
    field = next((name for name in ("title", "_id", "id") if row.fields.get(name)), "title")
    text = row.get("text") or ""
    if isinstance(text, list) and all(isinstance(each, str) for each in text):
        text = list(filter(None, map(str.strip, text)))
    elif isinstance(text, str):
        text = text.strip()
    else:
        raise row.error("text", "expected text, or a list of sentences. Of HotPotQA's dumps, use the abstracts.")
    return Entry(html.unescape(row.text(field)).strip(), text)
