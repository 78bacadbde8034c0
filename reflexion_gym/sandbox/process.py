"""One confined process, spoken to in lines, and watched while we wait for it."""

import base64
import contextlib
import itertools
import json
import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from reflexion_gym.core.errors import SandboxError
from reflexion_gym.sandbox import pool
from reflexion_gym.sandbox.pool import Profile

TIME_LIMIT, MEMORY_LIMIT, RUNTIME_ERROR = "time limit", "memory limit", "runtime error"
MAX_ANSWER = 16 << 20
MAX_WRITTEN = 256 << 20
MAX_FILES = MAX_THREADS = 100
MAX_FILES_IN_FOLDERS = 2000
_TICK = 0.02


class HaltedError(Exception):
    """The program broke a limit or ended without an answer. That is its own fault, not ours."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class ConfinedProcess:
    """Use it in a `with` block. After that, nothing that it ran or wrote is left."""

    def __init__(self, profile: Profile, seconds: float) -> None:
        self._server, self._folders = pool.take(profile), profile.folders
        self.scratch: Path = self._server.scratch
        self._pid, self._socket = self._server.next_child()
        self._socket.setblocking(False)
        self._watched: psutil.Process | None = None
        self._poll = select.poll()
        self._poll.register(self._socket)
        self._received = bytearray()
        self.heard = 0
        """The bytes of all its lines so far."""
        self._cpu = self._asleep = 0.0
        self._next_look = time.monotonic() + _TICK
        self.allow(seconds)

    def allow(self, seconds: float) -> None:
        """Give it `seconds` more. Computing and sleeping count; waiting for a busy machine does not."""
        self._allowance, self._deadline = seconds, self.spent + seconds

    @property
    def spent(self) -> float:
        """The seconds that it had used when we last looked."""
        return self._cpu + self._asleep

    def ask(self, *request: object) -> str:
        self.send(json.dumps(request))
        return self.receive()

    def become(self, command: list[str], environment: dict[str, str], program: bytes = b"") -> None:
        """Run `command`, after saving any `program` under its name. The channel is its standard input and error."""
        self.send(json.dumps(["become", command, environment, base64.b64encode(program).decode()]))

    def send(self, line: str) -> None:
        rest = memoryview(line.encode() + b"\n")
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                self._wait(select.POLLOUT)
            except ConnectionError:
                raise self._ended() from None

    def receive(self) -> str:
        for line in self.lines():
            return line
        raise self._ended()

    def lines(self) -> Iterator[str]:
        """What it sends, until it closes the channel."""
        searched = 0
        while True:
            if (end := self._received.find(b"\n", searched)) >= 0:
                line, searched = self._received[:end].decode(errors="replace"), 0
                del self._received[: end + 1]
                self.heard += end
                yield line
                continue
            if (searched := len(self._received)) > MAX_ANSWER:
                raise HaltedError(RUNTIME_ERROR, f"it sent a line of over {MAX_ANSWER >> 20} MiB")
            self._wait(select.POLLIN)
            with contextlib.suppress(ConnectionError):
                self._received += self._socket.recv(1 << 16)
            if len(self._received) == searched:
                return

    def status(self) -> int:
        """Waits for it to end by itself, closes it, and returns the exit status."""
        pause = 0.0005
        while self._look(pause):
            time.sleep(pause := min(2 * pause, _TICK))
        with self._socket:
            self._server.end_child()
        status = self._server.exit_status()
        self._server.release()
        if status == -signal.SIGKILL:  # A confined process cannot send this to itself.
            raise SandboxError("Something outside killed a sandboxed process. Check the free memory, and try again.")
        return status

    def close(self) -> None:
        if self._socket.fileno() >= 0:
            with self._socket:
                self._server.end_child()
            self._server.release()

    def __enter__(self) -> "ConfinedProcess":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ended(self) -> HaltedError:
        status = self.status()
        how = f"exited with status {status}" if status >= 0 else f"crashed ({signal.strsignal(-status)})"
        return HaltedError(RUNTIME_ERROR, f"it {how} before giving an answer")

    def _wait(self, event: int) -> None:
        self._poll.modify(self._socket, event)
        while True:
            ready = self._poll.poll(_TICK * 1000)
            if not ready or time.monotonic() > self._next_look:
                self._look(0 if ready else _TICK)
            if ready:
                return

    def _look(self, waited: float) -> bool:
        """Raises if it has broken a limit, and returns whether it is still alive."""
        self._next_look = time.monotonic() + _TICK
        try:
            process = self._watched = self._watched or psutil.Process(self._pid)
            with process.oneshot():
                threads = process.num_threads()
                if process.status() == psutil.STATUS_ZOMBIE and threads <= 1:
                    return False
                before, self._cpu = self._cpu, sum(process.cpu_times()[:2])
            if threads > MAX_THREADS:
                raise HaltedError(RUNTIME_ERROR, f"it started over {MAX_THREADS} threads")
            if waited and self._cpu == before and not _wants_the_cpu(process):
                self._asleep += waited
            if self.spent > self._deadline:
                raise HaltedError(TIME_LIMIT, f"it ran for over {self._allowance:.3g} seconds")
            if _written(process) > MAX_WRITTEN or len(os.listdir(self.scratch)) > MAX_FILES:  # noqa: PTH208
                raise HaltedError(RUNTIME_ERROR, f"it wrote over {MAX_WRITTEN >> 20} MiB or {MAX_FILES} files")
            if self._folders and any(itertools.islice(self.scratch.rglob("*"), MAX_FILES_IN_FOLDERS, None)):
                raise HaltedError(RUNTIME_ERROR, f"it wrote over {MAX_FILES_IN_FOLDERS:,} files")
        except (psutil.Error, OSError):
            return psutil.pid_exists(self._pid)  # It, or one of its threads, ended while we looked.
        return True


def _wants_the_cpu(process: psutil.Process) -> bool:
    if sys.platform != "linux":
        return False
    idle = (psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE)
    return any(psutil.Process(thread.id).status() not in idle for thread in process.threads())


def _written(process: psutil.Process) -> int:
    """Output and files together, whether written by a call or through a memory map."""
    if sys.platform != "linux":
        return 0
    words = Path(f"/proc/{process.pid}/io").read_bytes().split()  # psutil wants a field that gVisor misnames.
    return max(int(words[words.index(name) + 1]) for name in (b"wchar:", b"write_bytes:"))
