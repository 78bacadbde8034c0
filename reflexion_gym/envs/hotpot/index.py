"""An offline wiki of any size, on tantivy."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from reflexion_gym.core import extras
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.text import encodable
from reflexion_gym.envs.hotpot.wiki import SUGGESTIONS, Miss, fold, joined, named, title_parts
from reflexion_gym.envs.questions.page import Page
from reflexion_gym.envs.tasks import DataPath

FORMAT = 1
MANIFEST = "reflexion-index.json"

_HEAP = 400_000_000
_WEIGHTS = {"title": 3.0, "text": 1.0}
_MOST_SCORED = 5_000
_MOST_WORDS = 12
_FIRST_HITS = 20


class Entry(NamedTuple):
    """A page as its source has it: running text, or sentences."""

    title: str
    text: str | list[str]


def build_index(entries: Iterable[Entry], folder: Path) -> int:
    """Returns the number of pages. The folder gets its name only when it is whole."""
    extras.require("index", "tantivy")
    folder = folder.expanduser().resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Delete it, or give another --out.")
    scratch = folder.with_name(f"{folder.name}.partial-index")
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(f"{scratch}.lock", timeout=0):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                count = _write(entries, scratch)
                scratch.replace(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except Timeout:
        raise InputError(f"Another process is building {folder}. Wait for it, or give another --out.") from None
    return count


def _write(entries: Iterable[Entry], folder: Path) -> int:
    import tantivy

    schema = tantivy.SchemaBuilder()
    for field in ("folded", "name"):
        schema.add_text_field(field, tokenizer_name="raw", index_option="basic")
    for field in ("title", "text"):
        schema.add_text_field(field, tokenizer_name="words", index_option="freq")
    schema.add_bytes_field("page", stored=True)
    index = tantivy.Index(schema.build(), str(folder))
    index.register_tokenizer("words", _analyzer())
    # With one thread, the same source gives the same order of equal scores.
    writer = index.writer(_HEAP, 1)
    digest, count = hashlib.sha256(), 0
    try:
        for count, (title, text) in enumerate(entries, 1):
            folded, name, _ = title_parts(title)
            record = json.dumps([count, title, text]).encode()
            digest.update(record)
            document = tantivy.Document()
            fields = {
                "folded": folded,
                "name": name,
                "title": folded,
                "text": text if isinstance(text, str) else " ".join(text),
            }
            for field, value in fields.items():
                document.add_text(field, encodable(value))
            document.add_bytes("page", record)
            writer.add_document(document)
        writer.commit()
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise ReflexionGymError(f"Cannot write the index ({error}). Check the free disk space.") from error
    finally:
        writer.wait_merging_threads()
    if not count:
        raise InputError("The source holds no page with a title and text. Check the path.")
    manifest = {"format": FORMAT, "pages": count, "digest": digest.hexdigest()}
    (folder / MANIFEST).write_text(json.dumps(manifest), "utf-8")
    return count


class Index:
    """It holds only a path, so that an env can be copied and pickled."""

    def __init__(self, folder: DataPath) -> None:
        self._folder = Path(folder).expanduser().absolute()
        try:
            manifest = json.loads((self._folder / MANIFEST).read_bytes())
        except (OSError, ValueError):
            raise InputError(
                f"{folder} is not a whole index. Build one with `reflexion-gym index SOURCE`, or give 'live' or a URL."
            ) from None
        if manifest["format"] != FORMAT:
            raise InputError(f"{folder} has format {manifest['format']}, and we read {FORMAT}. Upgrade reflexion-gym.")
        extras.require("index", "tantivy")
        self.digest: str = manifest["digest"]
        self._open()

    def search(self, query: str) -> Page | Miss:
        query = encodable(query)
        folded, name, _ = title_parts(query)
        entries = self._exactly("folded", folded) or self._exactly("name", name)
        found = named(query, (entry.title for entry in entries))
        if not found:  # Titles are stored with their commas, which a query may leave out.
            similar = self._similar(query)
            if not (found := named(query, similar)):
                return Miss(similar)
            entries = self._exactly("folded", title_parts(found[0])[0])
        if len(found) > 1:
            return Miss(found[:SUGGESTIONS])
        return joined(
            [
                Page.of(title, text) if isinstance(text, str) else Page(title, tuple(text))
                for title, text in entries
                if title == found[0]
            ]
        )

    def _open(self) -> tuple[Any, Any]:
        return _open(self._folder, self.digest, os.getpid())

    def _exactly(self, field: str, value: str) -> list[Entry]:
        """In the order of the source."""
        from tantivy import Query

        schema, searcher = self._open()
        query = Query.term_query(schema, field, value, "basic")
        result = searcher.search(query, _FIRST_HITS)
        if result.count > _FIRST_HITS:
            result = searcher.search(query, result.count)
        return [Entry(title, text) for _, title, text in sorted(self._records(result))]

    def _similar(self, text: str) -> tuple[str, ...]:
        """By BM25; failing that, the titles that are one typing error away."""
        from tantivy import Occur, Query

        schema, searcher = self._open()
        words = list(dict.fromkeys(_analyzer().analyze(fold(text))))[:_MOST_WORDS]
        terms = sorted((searcher.doc_freq(field, word), field, word) for field in _WEIGHTS for word in words)
        rare: list[Any] = []
        common: list[Any] = []
        pages = 0
        for count, field, word in filter(lambda term: term[0], terms):
            pages += count
            term = Query.boost_query(Query.term_query(schema, field, word, "freq"), _WEIGHTS[field])
            (common if rare and pages > _MOST_SCORED else rare).append((Occur.Should, term))
        rare = rare or [(Occur.Should, Query.fuzzy_term_query(schema, "title", word)) for word in words]
        # Only pages with one of the rarest words are scored. Common words add to a score, but bring in no page.
        query = Query.boolean_query([(Occur.Must, Query.boolean_query(rare)), *common])
        records = self._records(searcher.search(query, SUGGESTIONS, count=False))
        return tuple(dict.fromkeys(title for _, title, _ in records))

    def _records(self, result: Any) -> list[Any]:
        searcher = self._open()[1]
        return [json.loads(searcher.doc(address).get_first("page")) for _, address in result.hits]


@lru_cache(maxsize=8)
def _open(folder: Path, digest: str, pid: int) -> tuple[Any, Any]:
    import tantivy

    try:
        index = tantivy.Index.open(str(folder))
        return index.schema, index.searcher()
    except ValueError as error:
        raise InputError(f"Cannot open the index {folder} ({error}). Check that it is whole and writable.") from None


def _analyzer() -> Any:
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in (Filter.remove_long(40), Filter.lowercase(), Filter.ascii_fold(), Filter.stopword("english")):
        builder = builder.filter(step)
    return builder.build()
