"""One transaction on the database of lessons, in SQLite or PostgreSQL."""

import atexit
import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reflexion_gym.core import extras
from reflexion_gym.core.credentials import without_password, without_secrets
from reflexion_gym.core.errors import InputError, ReflexionGymError

Place = str | os.PathLike[str]
_WRITE_LOCK = 0x7265666C  # Any number that other programs are unlikely to lock.


class Sqlite:
    """Through APSW, because many builds of Python's own `sqlite3` cannot load sqlite-vec."""

    key, blob = "INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"

    def __init__(self, place: str) -> None:
        import apsw

        self._connection = apsw.Connection(place)
        self._connection.set_busy_timeout(60_000)

    def __call__(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        return list(self._connection.execute(query, values))

    def begin(self, write: bool) -> None:
        self("BEGIN IMMEDIATE" if write else "BEGIN")

    def close(self) -> None:
        self._connection.close()

    def has_table(self, name: str) -> bool:
        return bool(self("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def open_signs(self) -> None:
        extras.require("memory", "sqlite_vec")
        import sqlite_vec

        self._connection.enable_load_extension(True)
        self._connection.load_extension(sqlite_vec.loadable_path())

    def create_signs(self, size: int) -> None:
        self(f"CREATE VIRTUAL TABLE reflexion_signs USING vec0(task INTEGER PRIMARY KEY, signs BIT[{8 * size}])")

    def add_signs(self, task: int, signs: bytes) -> None:
        if not self("SELECT 1 FROM reflexion_signs WHERE task = ?", [task]):
            self("INSERT INTO reflexion_signs VALUES (?, vec_bit(?))", [task, signs])

    def nearest(self, signs: bytes, count: int) -> list[int]:
        query = "SELECT task FROM reflexion_signs WHERE signs MATCH vec_bit(?) AND k = ?"
        return [row[0] for row in self(query, [signs, count])]


class Postgres:
    key, blob = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA"

    def __init__(self, url: str) -> None:
        import psycopg

        self._connection = psycopg.connect(
            url,
            autocommit=True,
            prepare_threshold=None,  # A pooler in front of the server may not keep prepared statements.
            connect_timeout=10,
            tcp_user_timeout=10_000,  # A firewall may drop an idle connection and tell neither end.
        )

    def __call__(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        cursor = self._connection.execute(query.replace("?", "%s"), values, binary=True)
        return cursor.fetchall() if cursor.description else []

    def begin(self, write: bool) -> None:
        self("BEGIN")
        if write:  # One writer at a time, as in SQLite. Writes are short, and far apart beside model calls.
            self(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")

    def close(self) -> None:
        self._connection.close()

    def has_table(self, name: str) -> bool:
        return bool(self("SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema", [name]))

    def open_signs(self) -> None:
        """The server has loaded its extension."""

    def create_signs(self, size: int) -> None:
        self("CREATE EXTENSION IF NOT EXISTS vector")
        self("CREATE TABLE reflexion_signs (task BIGINT PRIMARY KEY, signs VARBIT NOT NULL)")

    def add_signs(self, task: int, signs: bytes) -> None:
        self("INSERT INTO reflexion_signs VALUES (?, ?::varbit) ON CONFLICT DO NOTHING", [task, f"x{signs.hex()}"])

    def nearest(self, signs: bytes, count: int) -> list[int]:
        self("SET LOCAL max_parallel_workers_per_gather = 0")  # To start one takes longer than it saves.
        query = "SELECT task FROM reflexion_signs ORDER BY signs <~> ?::varbit, task LIMIT ?"
        return [row[0] for row in self(query, [f"x{signs.hex()}", count])]


Database = Sqlite | Postgres

_idle: dict[tuple[int, str], Postgres] = {}
"""By process and URL, so a forked child never talks over its parent's socket. Whoever uses one takes it out first.

A new connection's server process has cold caches, which more than double the time of a search.
"""


def locate(place: Place) -> str:
    """A PostgreSQL URL as it is, or the absolute path of an SQLite file."""
    text = os.fspath(place)
    if is_postgres(text):
        extras.require("postgres", "psycopg")
        return text
    text = text.removeprefix("sqlite:///")
    if "://" in text or text in ("", ":memory:"):
        raise InputError(f"A memory is the path of a file, or a postgresql:// URL, not {without_secrets(text)!r}.")
    return str(Path(text).expanduser().absolute())


def is_postgres(place: str) -> bool:
    return place.startswith(("postgresql://", "postgres://"))


@contextlib.contextmanager
def transaction(place: str, *, write: bool = False) -> Iterator[Database]:
    """A memory holds no connection itself, so it survives threads, forks, pickling and a restart of its server."""
    if is_postgres(place):
        from psycopg import Error
    else:
        from apsw import Error
    try:
        with contextlib.ExitStack() as ending:
            database = _begin(place, write, ending)
            yield database
            database("COMMIT")
            if isinstance(database, Postgres) and _idle.setdefault((os.getpid(), place), database) is database:
                ending.pop_all()
    except Error as error:
        reason = without_password(" ".join(str(error).split()), place)
        raise ReflexionGymError(
            without_secrets(f"Cannot use the memory {place} ({reason}). Check the path or URL, and your permissions.")
        ) from None


def _begin(place: str, write: bool, ending: contextlib.ExitStack) -> Database:
    if kept := _idle.pop((os.getpid(), place), None):
        from psycopg import Error

        ending.callback(kept.close)
        with contextlib.suppress(Error):  # The server has hung up since. Nothing was done, so a new one can start over.
            kept.begin(write)
            return kept
        ending.close()
    database = Postgres(place) if is_postgres(place) else Sqlite(place)
    ending.callback(database.close)
    database.begin(write)
    return database


@atexit.register
def _close_idle() -> None:
    for key in list(_idle):
        if key[0] == os.getpid() and (database := _idle.pop(key, None)):
            database.close()
