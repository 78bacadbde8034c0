"""Starts fork servers as they are needed, and keeps the idle ones warm."""

import atexit
import contextlib
import importlib.util
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from reflexion_gym.core.errors import SandboxError
from reflexion_gym.sandbox import policy

MEMORY = 2 << 30
FILE_SIZE = 64 << 20
STACK = 256 << 20

# The package's own `__init__` would load Gymnasium, and every page of a server is a cost at each fork.
_START = (
    "import sys; del sys.path[0]; package = sys.modules['reflexion_gym'] = type(sys)('reflexion_gym'); "
    "package.__path__ = [sys.argv.pop()]; from reflexion_gym.sandbox.server import main; main()"
)


@dataclass(frozen=True, eq=False)
class Profile:
    """A kind of confined process."""

    readable: tuple[str, ...]
    numpy: str = ""
    """The `__init__.py` of numpy, if its Python may import that. It then gets twice the address space."""
    compiler: bool = False
    """It may start processes and make folders, and gets twice the address space."""
    deep: bool = False
    """Its Python may recurse as far as the stack allows, also through C code such as `functools.cache`."""
    folders: bool = False
    """It may make folders, and so gets more files."""


class ForkServer:
    def __init__(self, profile: Profile) -> None:
        confined = check()
        self._idle = _state.idle[profile, confined]
        self._ending = False
        self.scratch = Path(tempfile.mkdtemp(prefix="reflexion-gym-")).resolve()
        self._socket, theirs = socket.socketpair()
        # None of our own environment, which holds the user's keys.
        environment = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "MALLOC_ARENA_MAX": "1", "TMPDIR": str(self.scratch)}
        environment |= {name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}}
        # From 3.14 on, Python bounds recursion by the stack's size at its own start.
        launcher = ["/bin/sh", "-c", f'ulimit -s {STACK >> 10}; exec "$@"', "sh"] if profile.deep else []
        with theirs:
            self._process = subprocess.Popen(
                [*launcher, sys.executable, "-S", "-c", _START, str(Path(__file__).parents[1])],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=environment,
                start_new_session=True,  # Ctrl-C is for us. It must not look like a solution's crash.
            )
        landlock = None if policy.uses_namespaces() else importlib.util.find_spec("landlock")
        plan = {
            **vars(profile),
            "scratch": str(self.scratch),
            "filter": confined and policy.seccomp_filter(compiler=profile.compiler, folders=profile.folders).hex(),
            "landlock": landlock and str(Path(str(landlock.origin)).parents[1]),
            "limits": {
                "RLIMIT_AS": MEMORY * (2 if profile.compiler or profile.numpy else 1),
                "RLIMIT_STACK": 8 << 20 if profile.compiler else STACK,
                "RLIMIT_FSIZE": FILE_SIZE,
                "RLIMIT_NOFILE": 256,
                "RLIMIT_CORE": 0,
            },
        }
        with contextlib.suppress(ConnectionError):  # `next_child` will say why.
            self._socket.sendall(json.dumps(plan).encode() + b"\n")

    def next_child(self) -> tuple[int, socket.socket]:
        """The process id of a new child, and our end of its channel. It greets once it is confined."""
        if self._ending:
            self.exit_status()
        with contextlib.suppress(ConnectionError):
            pid, descriptors, _, _ = socket.recv_fds(self._socket, 4, 1)
            if descriptors:
                channel = socket.socket(fileno=descriptors[0])
                channel.settimeout(None)
                if channel.recv(1):
                    return struct.unpack("i", pid)[0], channel
                channel.close()
        raise self._died()

    def end_child(self) -> None:
        """Has the child killed, its folder emptied and the next one forked, without waiting for that."""
        try:
            self._socket.sendall(b".")
        except ConnectionError:
            raise self._died() from None
        self._ending = True

    def exit_status(self) -> int:
        """Of the child that was ended."""
        with contextlib.suppress(ConnectionError):
            if status := self._socket.recv(4):
                self._ending = False
                return int(struct.unpack("i", status)[0])
        raise self._died()

    def release(self) -> None:
        self._idle.append(self)

    def stop(self) -> str:
        """Ends the server, and returns its last words."""
        with self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # A forked copy of us may hold the socket open.
        return self._process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _died(self) -> SandboxError:
        reason = self.stop() or "it was killed, or the kernel refused to confine it"
        return SandboxError(f"A sandbox worker died ({reason}). Run `reflexion-gym doctor`, and try again.")


class _State:
    def __init__(self) -> None:
        self.idle: dict[tuple[Profile, bool], list[ForkServer]] = defaultdict(list)
        self.turns = threading.Semaphore(os.cpu_count() or 1)

    def stop(self) -> None:
        for servers in self.idle.values():
            while servers:
                servers.pop().stop()


_state = _State()
atexit.register(_state.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_state.__init__)  # type: ignore[misc]


def check() -> bool:
    """Whether the forked processes are confined. Raises if they cannot be and the user has not opted out."""
    if sys.platform == "win32":
        raise SandboxError("Model-written code cannot be run on Windows. Use WSL 2.")
    return not policy.is_off() and bool(policy.mechanisms())


def take(profile: Profile) -> ForkServer:
    idle = _state.idle[profile, not policy.is_off()]
    # With two in turn, one forks its next child while the other's is at work.
    if len(idle) > 1 or profile.compiler:
        with contextlib.suppress(IndexError):
            return idle.pop(0)
    return ForkServer(profile)


def turn() -> threading.Semaphore:
    """Held while a solution is judged, so that many threads cannot together exhaust the memory."""
    return _state.turns
