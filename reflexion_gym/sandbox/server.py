"""The fork server: a small, warm Python process that forks one confined process after another.

It never sees what a child is given, so a new one inherits nothing of an earlier one.
"""

import contextlib
import ctypes
import gc
import importlib
import json
import os
import resource
import shutil
import signal
import socket
import struct
import sys
from collections.abc import Callable
from typing import Any

from reflexion_gym.sandbox import child, leetcode

_PRELOADED = ("typing", "math", "re", "string", "heapq", "bisect", "itertools", "functools", "random", "copy")
_SET_PDEATHSIG, _SET_SECCOMP, _FILTER_MODE = 1, 22, 2
_CHANNEL = 3
_C_CALLS = 2_000_000


def main() -> None:
    """Standard input is a socket. Each byte on it ends the present child, and its closing ends the server."""
    host = socket.socket(fileno=os.dup(0))
    with host.makefile("rb") as first:
        plan = json.loads(first.readline())
    confine = _confinement(plan) if plan["filter"] else lambda: None
    for name in _PRELOADED:
        importlib.import_module(name)
    if plan["numpy"]:
        leetcode.provide({"numpy": plan["numpy"]})
        importlib.import_module("hashlib")  # For `inputs`. It is large, so the other servers go without.
    child.warm_up()
    if plan["deep"]:
        _allow_deep_recursion()
    os.chdir(plan["scratch"])
    null = os.open(os.devnull, os.O_RDWR)
    for standard in range(2):
        os.dup2(null, standard)
    _limit(plan["limits"])  # Children inherit them. Whatever a child does for itself costs many times as much.
    gc.freeze()  # Or a collection in a child would copy every page.
    try:
        while True:
            ours, theirs = socket.socketpair()
            if (pid := os.fork()) == 0:
                try:
                    _enter(theirs.fileno(), null, confine)
                finally:
                    os._exit(1)
            try:
                os.setpgid(pid, pid)
                with ours, theirs:
                    socket.send_fds(host, [struct.pack("i", pid)], [ours.fileno()])
                go_on = host.recv(1)
            finally:
                with contextlib.suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if not go_on:
                return
            for entry in list(os.scandir()):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
            host.sendall(struct.pack("i", status))
    finally:
        shutil.rmtree(plan["scratch"], ignore_errors=True)


def _allow_deep_recursion() -> None:
    """Python 3.12 and 3.13 allow a few thousand nested C calls, with no setting. Leaving one gives one more."""
    if sys.version_info[:2] in ((3, 12), (3, 13)):
        leave = ctypes.pythonapi.Py_LeaveRecursiveCall
        leave.restype = None
        for _ in range(_C_CALLS):
            leave()


def _limit(limits: dict[str, int]) -> None:
    for name, wanted in limits.items():
        _, most = resource.getrlimit(kind := getattr(resource, name))
        value = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
        with contextlib.suppress(*(() if sys.platform == "linux" else (ValueError, OSError))):
            resource.setrlimit(kind, (value, value))


def _enter(channel: int, null: int, confine: Callable[[], None]) -> None:
    os.dup2(null, 2)
    os.dup2(channel, _CHANNEL)
    confine()
    os.closerange(_CHANNEL + 1, 64)
    child.serve(_CHANNEL)


def _confinement(plan: dict[str, Any]) -> Callable[[], None]:
    """All the slow work is done here, once. What is returned makes a few system calls."""
    confine_files = _landlock(plan) if plan["landlock"] else _namespaces(plan)
    instructions = ctypes.create_string_buffer(bytes.fromhex(plan["filter"]))
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p]

    def confine() -> None:
        confine_files()
        program = struct.pack("HP", len(instructions) // 8, ctypes.addressof(instructions))
        if prctl(_SET_PDEATHSIG, signal.SIGKILL, None) or prctl(_SET_SECCOMP, _FILTER_MODE, program):
            raise OSError("the kernel refused the seccomp filter")

    return confine


def _landlock(plan: dict[str, Any]) -> Callable[[], None]:
    sys.path.append(plan["landlock"])
    from landlock import FSAccess, Ruleset

    sys.path.pop()
    rules = Ruleset()
    reading = FSAccess.READ_FILE | FSAccess.EXECUTE
    for path in filter(os.path.exists, plan["readable"]):
        rules.allow(path, rules=reading | FSAccess.READ_DIR if os.path.isdir(path) else reading)  # noqa: PTH112
    rules.allow(os.path.dirname(os.__file__), rules=FSAccess.READ_DIR)  # noqa: PTH120
    rules.allow(os.devnull, rules=FSAccess.all_file())
    files = FSAccess.all_file() | FSAccess.READ_DIR | FSAccess.MAKE_REG | FSAccess.REMOVE_FILE
    if plan["folders"]:
        files |= FSAccess.MAKE_DIR | FSAccess.REMOVE_DIR | FSAccess.all() & FSAccess.REFER
    rules.allow(plan["scratch"], rules=FSAccess.all() if plan["compiler"] else files)
    apply: Callable[[], None] = rules.apply
    return apply


def _namespaces(plan: dict[str, Any]) -> Callable[[], None]:
    from reflexion_gym.sandbox import namespaces

    return namespaces.prepare(plan["readable"], plan["scratch"])
