"""Confines files on a kernel without Landlock: a process gets a root of its own, which holds only what it may read.

Run as a script, it fails unless the kernel allows all of this. So it imports the standard library alone.
"""

import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

_ROOT = Path("/sys")
"""The new root covers this folder, in our namespace only. A fork server has no use for what was there."""
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _NO_SETUID, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 2, 32, 0x1000, 0x4000, 0x40000
_NO_NEW_PRIVILEGES, _CAPABILITIES_VERSION = 38, 0x20080522
_MOST_LINKS = 40
_libc = ctypes.CDLL(None, use_errno=True)


def prepare(readable: Iterable[str], scratch: str) -> Callable[[], None]:
    """Moves this process into new namespaces, and builds the root. A child enters it by calling what is returned.

    Only a seccomp filter keeps the child away from the network and from other processes.
    """
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USERS | _NEW_MOUNTS)
    if (groups := Path("/proc/self/setgroups")).exists():  # gVisor has none.
        groups.write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount("none", Path("/"), _RECURSIVE | _PRIVATE)
    _mount("tmpfs", _ROOT, _NO_SETUID, b"tmpfs")

    shown = {_with_links(Path(path)) for path in (*readable, os.devnull) if Path(path).exists()}
    outermost = [path for path in shown if shown.isdisjoint(path.parents)]
    for path in outermost:
        _bind(path)
    _inside(Path(scratch)).mkdir(parents=True, exist_ok=True)
    for point in _mount_points() - {_inside(Path(os.devnull))}:  # Under gVisor, a read-only one refuses writes.
        # The kernel refuses to take away a restriction that the mount came with.
        kept = os.statvfs(point).f_flag & (os.ST_NODEV | os.ST_NOEXEC)
        _mount("none", point, _REMOUNT | _BIND | _READ_ONLY | _NO_SETUID | kept)
    _mount(scratch, _inside(Path(scratch)), _BIND)

    def enter() -> None:
        os.chroot(_ROOT)
        os.chdir(scratch)
        _call("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)())
        _call("prctl", _NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))

    return enter


def _inside(path: Path) -> Path:
    return _ROOT / path.relative_to("/")


def _with_links(path: Path) -> Path:
    """The real path. Each symbolic link on the way to it is made again in the new root."""
    for _ in range(_MOST_LINKS):
        link = next((each for each in (*reversed(path.parents), path) if each.is_symlink()), None)
        if link is None:
            break
        copy = _inside(link.parent.resolve() / link.name)
        if not copy.is_symlink():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(link.readlink())
        path = link.parent / link.readlink() / path.relative_to(link)
    return path.resolve()


def _bind(path: Path) -> None:
    point = _inside(path)
    point.parent.mkdir(parents=True, exist_ok=True)
    (point.mkdir if path.is_dir() else point.touch)(exist_ok=True)
    _mount(path, point, _BIND | _RECURSIVE)


def _mount_points() -> set[Path]:
    """Those of the new root. A folder that was bound may have brought others with it."""
    fields = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    names = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field) for field in fields)
    return {
        path for path in (Path(os.fsdecode(name)) for name in names) if path.is_relative_to(_ROOT) and path.exists()
    }


def _mount(source: str | Path, point: Path, flags: int, kind: bytes | None = None) -> None:
    _call("mount", os.fsencode(source), bytes(point), kind, ctypes.c_ulong(flags), None)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc, name)(*arguments):
        raise OSError(f"{name}: {os.strerror(ctypes.get_errno())}")


def _try_out(folder: Path) -> None:
    """A kernel that only imitates Linux could accept a call and ignore it."""
    shown, hidden, scratch = (Path(tempfile.mkdtemp(dir=folder)) for _ in range(3))
    prepare([str(shown)], str(scratch))()
    (scratch / "file").touch()
    try:
        (shown / "file").touch()
    except OSError:
        if shown.exists() and not hidden.exists():
            return
    raise OSError("mounts do not confine a process")


if __name__ == "__main__":
    try:
        _try_out(Path(sys.argv[1]).resolve())
    except OSError as error:
        sys.exit(str(error))
