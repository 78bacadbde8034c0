"""One transaction on the database of lessons, in SQLite or PostgreSQL."""

import atexit
import contextlib
import math
import os
import queue
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reflexion_gym.core import extras, patience
from reflexion_gym.core.credentials import without_password, without_secrets
from reflexion_gym.core.errors import InputError, ReflexionGymError

Place = str | os.PathLike[str]
_WRITE_LOCK = 0x7265666C  # Any number that other programs are unlikely to lock.
_MOST_CONNECTIONS = 8
"""To one database from one process. A busy service would otherwise take all that a server allows."""
_NEAR = "CREATE TABLE reflexion_near (scope TEXT, task BIGINT, signs {} NOT NULL, PRIMARY KEY (scope, task))"
_NEAREST = "SELECT task FROM reflexion_near WHERE scope = ? ORDER BY {}, task LIMIT ?"


def _longest_wait() -> float:
    """In seconds. Past its caller's deadline, a wait would only hold a thread."""
    left = patience.seconds_left()
    return 60 if left is None else min(max(left, 0.001), 60)


class Sqlite:
    """Through APSW, because many builds of Python's own `sqlite3` cannot load sqlite-vec."""

    key, blob = "INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"

    def __init__(self, place: str) -> None:
        import apsw

        self._connection = apsw.Connection(place)
        self._connection.set_busy_timeout(math.ceil(1000 * _longest_wait()))
        self("PRAGMA secure_delete = ON")

    def __call__(self, query: str, values: Sequence[Any] = ()) -> list[Any]:
        return list(self._connection.execute(query, values))

    def many(self, query: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(query, rows)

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

    def create_signs(self) -> None:
        """A plain table, since one of sqlite-vec's own keeps a deleted row's bytes."""
        self(f"{_NEAR.format('BLOB')} WITHOUT ROWID")

    def add_signs(self, scope: str, task: int, signs: bytes) -> None:
        self("INSERT INTO reflexion_near VALUES (?, ?, ?)", [scope, task, signs])

    def nearest(self, scope: str, signs: bytes, count: int) -> list[int]:
        distance = "vec_distance_hamming(vec_bit(signs), vec_bit(?))"
        return [row[0] for row in self(_NEAREST.format(distance), [scope, signs, count])]


class Postgres:
    key, blob = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA"

    def __init__(self, url: str) -> None:
        import psycopg

        self._connection = psycopg.connect(
            url,
            autocommit=True,
            prepare_threshold=None,  # A pooler in front of the server may not keep prepared statements.
            connect_timeout=math.ceil(min(10, _longest_wait())),
            tcp_user_timeout=10_000,  # A firewall may drop an idle connection and tell neither end.
        )

    def __call__(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        cursor = self._connection.execute(query.replace("?", "%s"), values, binary=True)
        return cursor.fetchall() if cursor.description else []

    def many(self, query: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self._connection.cursor().executemany(query.replace("?", "%s"), rows)

    def begin(self, write: bool) -> None:
        self("BEGIN")
        if (left := patience.seconds_left()) is not None:
            self(f"SET LOCAL statement_timeout = {max(math.ceil(1000 * min(left, 3600)), 1)}")
        if write:  # One writer at a time, as in SQLite. Writes are short, and far apart beside model calls.
            self(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")

    def close(self) -> None:
        self._connection.close()

    def has_table(self, name: str) -> bool:
        return bool(self("SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema", [name]))

    def open_signs(self) -> None:
        """The server has loaded its extension."""

    def create_signs(self) -> None:
        self("CREATE EXTENSION IF NOT EXISTS vector")
        self(_NEAR.format("VARBIT"))

    def add_signs(self, scope: str, task: int, signs: bytes) -> None:
        self("INSERT INTO reflexion_near VALUES (?, ?, ?::varbit)", [scope, task, f"x{signs.hex()}"])

    def nearest(self, scope: str, signs: bytes, count: int) -> list[int]:
        self("SET LOCAL max_parallel_workers_per_gather = 0")  # To start one takes longer than it saves.
        return [row[0] for row in self(_NEAREST.format("signs <~> ?::varbit"), [scope, f"x{signs.hex()}", count])]


Database = Sqlite | Postgres


class _Pool:
    """Keeps PostgreSQL's connections: a new one has cold caches, which more than double the time of a search."""

    def __init__(self) -> None:
        self._turns = threading.Semaphore(_MOST_CONNECTIONS)
        self.idle: queue.SimpleQueue[Postgres] = queue.SimpleQueue()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        if not self._turns.acquire(timeout=patience.seconds_left()):
            raise ReflexionGymError("The memory was busy until the time was up. Allow a longer deadline.")
        try:
            yield
        finally:
            self._turns.release()

    def take(self) -> Postgres | None:
        try:
            return self.idle.get_nowait()
        except queue.Empty:
            return None


_pools: dict[tuple[int, str], _Pool] = {}
"""By process and place, so a forked child never talks over its parent's socket."""


def marks(values: Sequence[object]) -> str:
    return f"({', '.join('?' * len(values)) or 'NULL'})"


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
    pool = _pools.setdefault((os.getpid(), place), _Pool())
    with _explained(place), pool.turn(), contextlib.ExitStack() as ending:
        database = _begin(place, pool, write, ending)
        yield database
        database("COMMIT")
        if isinstance(database, Postgres):
            ending.pop_all()
            pool.idle.put(database)


def wipe(place: str) -> None:
    """Rewrites an SQLite file. Deleting zeroes a row, but not the copies that were left behind when it was moved."""
    if not is_postgres(place):
        with _explained(place), contextlib.closing(Sqlite(place)) as database:
            database("VACUUM")
            [(is_busy, *_)] = database("PRAGMA wal_checkpoint(TRUNCATE)")  # Its owner may have turned the log on.
        if is_busy:
            raise ReflexionGymError(
                f"The lessons are deleted, but their bytes stay in {place} while another program reads it. "
                "Close that program, and the bytes go too."
            )


@contextlib.contextmanager
def _explained(place: str) -> Iterator[None]:
    if is_postgres(place):
        from psycopg import Error
    else:
        from apsw import Error
    try:
        yield
    except Error as error:
        reason = without_password(" ".join(str(error).split()), place)
        raise ReflexionGymError(
            without_secrets(f"Cannot use the memory {place} ({reason}). Check the path or URL, and your permissions.")
        ) from None


def _begin(place: str, pool: _Pool, write: bool, ending: contextlib.ExitStack) -> Database:
    while kept := pool.take():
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
    for (process, _), pool in list(_pools.items()):
        while process == os.getpid() and (database := pool.take()):
            database.close()
