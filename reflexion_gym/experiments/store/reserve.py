"""Disk space that is set aside for the calls that are in flight when the disk fills up."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

FILE = "run.reserve"
BYTES_PER_CALL = 1 << 18


class Reserve:
    """JSON Lines, written over a file of zeros. It is there only while a run is going, or has rows in it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._used = 0

    def rows(self) -> Iterator[Any]:
        """What an earlier process left."""
        with contextlib.suppress(FileNotFoundError, ValueError):  # The last line is the zeros, or was cut off.
            yield from map(json.loads, self._path.read_bytes().split(b"\n"))

    def set_aside(self, calls: int) -> None:
        with contextlib.suppress(OSError):
            room = os.statvfs(self._path.parent) if hasattr(os, "statvfs") else None
            size = min(calls * BYTES_PER_CALL, room.f_bavail * room.f_frsize // 4 if room else 1 << 24)
            self._path.write_bytes(bytes(size))

    def add(self, row: Sequence[object]) -> None:
        with contextlib.suppress(OSError), self._path.open("r+b") as file:
            file.seek(self._used)
            self._used += file.write(json.dumps(row).encode() + b"\n")

    def release(self) -> None:
        if not self._used:
            self._path.unlink(missing_ok=True)
