"""Rows of a CSV, TSV or xlsx file, as people save them. Every cell stays the text that was typed."""

import csv
import io
import itertools
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.spaces import MAX_LENGTH
from reflexion_gym.envs.data import limits
from reflexion_gym.envs.data.readers import reading
from reflexion_gym.envs.data.rows import Row

HEADER_WITHIN = 50
"""Rows. Those above the header are taken for a title."""

HeaderPatterns = Mapping[str, str]
"""The columns that make a row the header: each one's name, and a pattern for its spellings.

With none, the header is the first row that has several cells.
"""
Lines = list[tuple[int, list[Any]]]

_ROWS_OF_A_SHEET = 1 << 20
_UNREAD = (".xls", ".ods", ".csv.gz", ".tsv.gz", ".zip")
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")
_NUMBER_FORMAT = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")


class NoColumnError(InputError):
    """No row names all of the columns that were looked for."""


class NoHeaderError(NoColumnError):
    """No row names any of the columns that were looked for."""


def is_table(path: Path) -> bool:
    return path.name.lower().endswith((".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", *_UNREAD))


def read_table(path: Path, columns: HeaderPatterns) -> Iterator[Row]:
    """Rows are numbered as a spreadsheet shows them."""
    if path.name.lower().endswith(_UNREAD):
        raise InputError(f"{path} is in a format that we do not read. Save it as .xlsx or plain CSV.")
    with reading(path):
        is_workbook = path.suffix.lower().startswith(".xls")
        lines, separator = (_sheet(path, columns), "") if is_workbook else _separated(path, columns)
    (first, header), *body = [(number, cells) for number, cells in lines if any(map(_filled, cells))]
    names = list(map(_name, header))
    counts = Counter(names)
    if twice := [name for name in names if name and counts[name] > 1]:
        raise InputError(f"{path}, row {first}: two columns are called {twice[0]!r}. Rename one.")
    width = max(position for position, name in enumerate(names, 1) if name)
    limits.check_columns(path, width)
    ragged = len({len(cells) for _, cells in body}) > 1
    for number, cells in body:
        if any(map(_filled, cells[width:])) or (ragged and len(cells) > len(names)):
            raise InputError(
                f"{path}, row {number}: it has more cells than the header has names. "
                "Name every column, and put quotes around a cell that holds the separator."
            )
        if list(map(_name, cells)) != names:  # Files that were joined repeat their header.
            pairs = itertools.zip_longest(names[:width], [cell if _filled(cell) else None for cell in cells[:width]])
            fields = {name: cell for name, cell in pairs if name}
            yield Row(f"{path}, row {number}", fields, flat=True, separator=separator)


def _filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def _name(cell: object) -> str:
    return "" if cell is None else str(cell).strip("\ufeff").strip().lower()


def _is_header(cells: Sequence[object], columns: HeaderPatterns) -> bool:
    if not columns:
        return sum(map(_filled, cells)) > 1
    return all(any(re.fullmatch(pattern, _name(cell)) for cell in cells) for pattern in columns.values())


def _no_header(path: Path, columns: HeaderPatterns, rows: Sequence[Sequence[object]]) -> InputError:
    found = [
        (number, missing)
        for number, cells in enumerate(rows, 1)
        if len(missing := [name for name, each in columns.items() if not _is_header(cells, {name: each})])
        < len(columns)
    ]
    if found:
        return NoColumnError(f"{path}, row {found[0][0]}: the column {found[0][1][0]!r} is missing. Add or rename one.")
    wanted = " and ".join(map(repr, columns)) or "(two or more)"
    return NoHeaderError(f"{path} has no header. Add a row that names the columns {wanted}.")


def _separated(path: Path, columns: HeaderPatterns) -> tuple[Lines, str]:
    content = path.read_bytes()
    lines = list(io.StringIO(content.decode(json.detect_encoding(content)), newline=""))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LENGTH))
    # The header says what the separator is. The other rows may be full of commas in any case.
    for start, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in ",;\t|":
            cells = next(csv.reader([line[:MAX_LENGTH]], delimiter=separator, skipinitialspace=True))
            if not start:
                limits.check_columns(path, sum(map(_filled, cells)))
            if _is_header(cells, columns):
                return _parse(path, lines[start:], start + 1, separator), separator
    raise _no_header(path, columns, [re.split(r'[,;\t|"]', line) for line in lines[:HEADER_WITHIN]])


def _parse(path: Path, lines: list[str], first: int, separator: str) -> Lines:
    rows: Lines = []
    try:
        rows.extend(enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), first))
    except csv.Error as error:
        if separator == "\t" and "limit" not in str(error):  # Many writers of TSV give quotes no meaning.
            return list(enumerate((line.rstrip("\r\n").split("\t") for line in lines), first))
        raise InputError(
            f"{path}, row {first + len(rows)}: cannot be split into cells ({error}). "
            'Close its quotes, and write a quote inside a cell as "".'
        ) from None
    for number, cells in rows if separator == "\t" else ():
        if any("\t" in cell and re.search(r"[\r\n]", cell) for cell in cells):
            raise InputError(f"{path}, row {number}: a quote opens here and takes in the next row. Close or remove it.")
    return rows


def _sheet(path: Path, columns: HeaderPatterns) -> Lines:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked(path, (member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {sheet.title: list(_filled_rows(path, sheet)) for sheet in book.worksheets}
            merges = {sheet.title: _merges(sheet) for sheet in book.worksheets}
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, IndexError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not a whole xlsx file ({error}). Save it again, or as CSV.") from None
    found: dict[str, Lines] = {}
    for title, rows in sheets.items():
        for start, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
            if title not in found and _is_header(cells, columns):
                found[title] = rows[start:]
    if len(found) > 1:
        raise InputError(f"{path} has questions on several sheets ({', '.join(found)}). Save one of them by itself.")
    if not found:
        first = dict(next(iter(sheets.values()), []))
        raise _no_header(path, columns, [first.get(number, []) for number in range(1, HEADER_WITHIN + 1)])
    title, rows = found.popitem()
    return list(_filled_down(rows, merges[title]))


def _merges(sheet: Any) -> dict[tuple[int, int], int]:
    """By the row and column at which merged cells begin, their last row."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:  # A read-only sheet has no `merged_cells`.
        found = _MERGE.findall(source.read())
    return {(int(top), column_index_from_string(column.decode())): int(bottom) for column, top, bottom in found}


def _filled_down(rows: Lines, merges: Mapping[tuple[int, int], int]) -> Iterator[tuple[int, list[Any]]]:
    """A cell that is merged over several rows, as a passage beside its questions, belongs to each."""
    yield rows[0]
    above: dict[int, tuple[int, object]] = {}
    for number, cells in rows[1:]:
        above = {column: merged for column, merged in above.items() if merged[0] >= number}
        row = dict(enumerate(cells, 1))
        above |= {column: (merges[number, column], cell) for column, cell in row.items() if (number, column) in merges}
        row |= {column: cell for column, (_, cell) in above.items()}
        yield number, [row.get(column) for column in range(1, max(row) + 1)]


def _filled_rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # A sheet's stated size takes in every cell that has only a format.
    for number, cells in enumerate(itertools.islice(sheet.iter_rows(), _ROWS_OF_A_SHEET), 1):
        if width := max((cell.column for cell in cells if cell.value is not None), default=0) if cells else 0:
            limits.check_columns(path, width)
            yield number, list(map(_shown, cells[:width]))


@dataclass(frozen=True)
class Unreadable:
    """A cell whose text we cannot know."""

    description: str

    def __str__(self) -> str:
        return self.description


def _shown(cell: Any) -> object:
    """What the spreadsheet shows. Where that depends on the locale, as for a date, the result is no `str`."""
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"the error {value}")
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float) or cell.number_format in ("General", "@"):
        return value
    if not (form := _NUMBER_FORMAT.fullmatch(cell.number_format)):
        return Unreadable(f"{value} in the format {cell.number_format}")
    thousands, whole, decimals, percent = form.groups("")
    width = len(whole) + len(decimals) + bool(decimals) + (value < 0)
    exact = Decimal(f"{value:.15g}") * (100 if percent else 1)
    rounded = exact.quantize(Decimal(10) ** -len(decimals), ROUND_HALF_UP, Context(prec=400))
    return f"{rounded:0{width}{',' * bool(thousands)}.{len(decimals)}f}{percent}"
