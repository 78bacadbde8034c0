"""What a confined process may read and which system calls it may make. Anything not listed is refused."""

import errno
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from reflexion_gym.core.errors import SandboxError

OPT_OUT = "REFLEXION_GYM_SANDBOX"

_CALLS = """
    read readv pread64 write writev pwrite64 lseek close close_range dup dup2 dup3 pipe pipe2 ftruncate fsync fdatasync
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd chdir
    unlink unlinkat rename renameat renameat2 brk mmap munmap mremap mprotect execve exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack alarm setitimer getitimer pause restart_syscall
    futex set_tid_address set_robust_list rseq arch_prctl sched_yield sched_getaffinity
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait sendto recvfrom getsockname
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times getrusage getrlimit
    getpid getppid gettid getuid geteuid getgid getegid getrandom uname sysinfo
"""
_COMPILER_CALLS = "clone fork vfork wait4 waitid mkdir mkdirat rmdir umask madvise socketpair recvmsg sendmsg"
_CLONE_THREAD = 0x10000


def is_off() -> bool:
    return os.environ.get(OPT_OUT, "").lower() == "off"


@cache
def mechanisms() -> str:
    """The kernel mechanisms that confine a process here. Raises if one is missing."""
    try:
        if sys.platform != "linux":
            raise OSError(f"this is {sys.platform}")
        seccomp_filter(compiler=False)
        if version := _landlock_version():
            return f"Landlock (ABI {version}) and seccomp"
        _try_namespaces()
    except (OSError, ImportError, RuntimeError) as error:
        raise SandboxError(
            "Model-written code needs a sandbox: Linux with libseccomp, and either Landlock or user namespaces "
            f"({str(error).splitlines()[0]}). To run it with full access to your files and network, in a machine "
            f"that you can throw away, set {OPT_OUT}=off."
        ) from error
    return "user and mount namespaces, and seccomp"


def uses_namespaces() -> bool:
    return not is_off() and sys.platform == "linux" and not _landlock_version()


@cache
def _landlock_version() -> int:
    """0 if the kernel has no Landlock."""
    import landlock

    try:
        return int(landlock.landlock_abi_version())
    except OSError:
        return 0


def _try_namespaces() -> None:
    with tempfile.TemporaryDirectory(prefix="reflexion-gym-") as folder:
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("namespaces.py")), folder]
        tried = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if tried.returncode:
        raise OSError(f"this kernel has no Landlock, and namespaces failed with: {tried.stderr or tried.returncode}")


def libraries(prefixes: Iterable[str | Path]) -> list[str]:
    """The shared libraries under `prefixes`. Python's packages are left out: some of them ship data sets."""
    folders = [Path(prefix, name) for prefix in ("/", "/usr", *prefixes) for name in ("lib", "lib64")]
    entries = [entry for folder in folders for entry in folder.glob("*") if not entry.name.startswith("python")]
    return [*map(str, entries), "/etc/ld.so.cache", "/dev/urandom"]


def standard_library() -> list[str]:
    entries = Path(sysconfig.get_path("stdlib")).iterdir()
    return [*libraries([sys.base_prefix]), *(str(each) for each in entries if not each.name.endswith("-packages"))]


@cache
def seccomp_filter(*, compiler: bool, folders: bool = False) -> bytes:
    """The filter as BPF. It leaves no way to the network or another process, and makes root's powers useless."""
    import termios

    import pyseccomp
    from pyseccomp import ALLOW, EQ, LE, MASKED_EQ, Arg

    # On "not implemented", the C library falls back from a new call to an older one that we can inspect.
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.ENOSYS))

    def allow(name: str, *conditions: object) -> None:
        if pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) >= 0:  # Not every CPU has every call.
            rules.add_rule(ALLOW, name, *conditions)

    for name in (_CALLS + _COMPILER_CALLS * compiler).split():
        allow(name)
    for name, flags in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets O_RDONLY | O_TRUNC empty a file that may only be read.
        for mask, value in ((os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR)):
            allow(name, Arg(flags, MASKED_EQ, mask, value))
    allow("prlimit64", Arg(2, EQ, 0))  # To read a limit, not to raise one.
    # Duplicating a descriptor and setting its flags. Other commands can signal a process or change a file.
    allow("fcntl", Arg(1, LE, 4))
    allow("fcntl", Arg(1, EQ, 1030))
    for request in (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO):
        allow("ioctl", Arg(1, EQ, request))
    if folders:
        allow("rmdir")
        for name, mode in (("mkdir", 1), ("mkdirat", 2)):  # A folder that its owner cannot enter cannot be emptied.
            allow(name, Arg(mode, MASKED_EQ, 0o700, 0o700))
    if not compiler:
        allow("clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
        allow("socketpair", Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))  # For asyncio. It has no address to send to.
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
