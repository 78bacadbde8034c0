"""Rows of a data file, each knowing its place so that an error can name file, row and field."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.data.limits import check_depth

T = TypeVar("T")

# Numbers stay as they were typed: the answer 1.50 is not the answer 1.5.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
_NESTED = re.compile(r"""\s*[\[{][\s\[{]*["'].*[\]}]\s*\Z""", re.DOTALL)
_NO_COMMA = re.compile(r"""\A\s*\[(?:'[^']*'|"[^"]*")\s+["']""")


@dataclass(frozen=True)
class Row:
    """One record. Field names are in lower case."""

    place: str
    fields: Mapping[str, Any]
    flat: bool = False
    """It is from a table, whose cells can hold a list only by spelling it out."""
    separator: str = ""
    """Of its table. Spreadsheets use `;` where numbers are written with a decimal comma."""

    @classmethod
    def of(cls, place: str, record: object) -> "Row":
        if not isinstance(record, Mapping):
            raise InputError(f"{place}: expected an object with named fields, not {str(record)[:40]!r}.")
        fields: dict[str, Any] = {}
        for given, value in record.items():
            if (name := str(given).strip().lower()) in fields and str(fields[name]) != str(value):
                raise InputError(f"{place}: two fields are called {name!r}, but for letter case or spaces. Rename one.")
            fields[name] = value
        return cls(place, fields)

    def error(self, field: str, problem: str) -> InputError:
        return InputError(f"{self.place}, field {field!r}: {problem}")

    def missing(self, role: str) -> InputError:
        """For a reader that takes `columns=`."""
        return self.error(
            role, f"missing. The row has {', '.join(self.fields):.300}. Name one with columns={{{role!r}: ...}}."
        )

    def get(self, field: str) -> Any:
        if field not in self.fields:
            raise self.error(field, f"missing. Add it; the row has {', '.join(self.fields) or 'no fields'}.")
        return self.fields[field]

    def nested(self, field: str) -> Any:
        """A field that may hold a list or an object, as JSON or as pandas writes it. `None` if it is missing."""
        value = self.fields.get(field)
        if self.flat and isinstance(value, str) and _NESTED.match(value):
            for parse in (DECODER.decode, ast.literal_eval):
                with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                    # numpy leaves out the commas, and Python would join such strings into one.
                    if parse is not ast.literal_eval or not _NO_COMMA.search(value):
                        parsed = parse(value.strip())
                        break
            else:
                raise self.error(field, 'this looks like a list, but cannot be read. Write it as JSON: ["one", "two"].')
            return check_depth(self.place, parsed)
        return value

    def text(self, field: str) -> str:
        """A field that must hold some text."""
        return self.as_text(field, self.get(field))

    def as_text(self, field: str, value: object) -> str:
        if isinstance(value, float):  # From a typed column. 7.0 was a 7, and NaN is how pandas spells an empty cell.
            value = None if math.isnan(value) else f"{value:.15g}"
        if isinstance(value, int) and not isinstance(value, bool):
            return str(value)
        if value is not None and not isinstance(value, str):
            raise self.error(
                field, f"expected text, not {str(value)[:40]}. Put it in quotes, or format the cell as text."
            )
        if not value or value.isspace():
            raise self.error(field, "empty. Fill it in or remove the row.")
        return value


def by_id(rows: Iterable[Row], id_fields: tuple[str, ...], parse: Callable[[Row], T]) -> dict[str, T]:
    """The parsed rows, under the first of `id_fields` that each has, or else under their position."""
    tasks: dict[str, T] = {}
    places: dict[str, str] = {}
    for position, row in enumerate(rows):
        field = next((name for name in id_fields if name in row.fields), None)
        task_id = row.text(field).strip() if field else str(position)
        if task_id in tasks:
            raise row.error(field or id_fields[0], f"{task_id!r} is also at {places[task_id]}. Ids must differ.")
        tasks[task_id], places[task_id] = parse(row), row.place
    return tasks
