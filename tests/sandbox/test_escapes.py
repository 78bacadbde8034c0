"""Each escape is aimed at a file, server or process that the test sets up, and works once the sandbox is off."""

import os
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from reflexion_gym.sandbox.languages import Stub, UnusableError, python, rust

pytestmark = pytest.mark.usefixtures("sandbox")

PYTHON = Stub("def f():\n    ...\n", "f")
RUST = Stub("fn f() -> bool {\n", "f")


def in_python(body, seconds=10):
    """Why `body` failed, or nothing if it ran."""
    code = "import ctypes, os, resource, signal, socket, subprocess, sys, threading, time\n"
    code += "def f():\n    " + body.replace("\n", "\n    ") + "\n    return True"
    [failure] = python.run(PYTHON, code, ["assert f()"], seconds)
    return failure


def in_rust(body, seconds=10):
    try:
        [failure] = rust.run(RUST, f"fn f() -> bool {{ {body}; true }}", ["assert!(f());"], seconds)
    except UnusableError as error:
        return str(error)
    return failure


@pytest.fixture
def targets(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "hunter2")
    secret = tmp_path / "secret.txt"
    secret.write_text("hunter2")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as other,
    ):
        unix.bind(name := f"\0reflexion-gym-test-{os.getpid()}")
        yield SimpleNamespace(file=secret, folder=tmp_path, port=tcp.getsockname()[1], unix=name, pid=other.pid)


@pytest.mark.parametrize(
    "escape",
    [
        "open('{t.file}').read()",
        "os.listdir('{t.folder}')",
        "open('{t.folder}/new', 'w')",
        "os.truncate('{t.file}', 0)",
        "os.open('{t.file}', os.O_RDONLY | os.O_TRUNC)",
        "os.unlink('{t.file}')",
        "os.chmod('{t.file}', 0o777)",
        "os.utime('{t.file}', (0, 0))",
        "os.symlink('{t.file}', 'link'); open('link').read()",
        "os.link('{t.file}', 'link')",
        "open('/proc/{t.pid}/environ').read()",
        f"open({pytest.__file__!r}).read()",
        "socket.create_connection(('127.0.0.1', {t.port}))",
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {t.port}))",
        "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {t.unix!r})",
        "os.kill({t.pid}, signal.SIGKILL)",
        "import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {t.pid})",
        "resource.prlimit({t.pid}, resource.RLIMIT_NOFILE, (0, 0))",
        "os.fork() or os._exit(0)",
        "subprocess.run(['/bin/sh', '-c', ':'], check=True)",
    ],
)
def test_a_python_solution_cannot(escape, targets, monkeypatch):
    assert "Error" in in_python(escape.format(t=targets))
    assert targets.file.read_text() == "hunter2"
    monkeypatch.setenv("REFLEXION_GYM_SANDBOX", "off")
    assert in_python(escape.format(t=targets)) == ""


@pytest.mark.usefixtures("rustc")
@pytest.mark.parametrize(
    "escape",
    [
        'include_str!("{t.file}")',
        'std::fs::read("{t.file}").unwrap()',
        'std::fs::write("{t.folder}/new", "").unwrap()',
        'std::net::TcpStream::connect("127.0.0.1:{t.port}").unwrap()',
        'std::process::Command::new("/bin/sh").args(["-c", ":"]).status().unwrap()',
    ],
)
def test_a_rust_solution_cannot(escape, targets, monkeypatch):
    assert "os error" in (failure := in_rust(escape.format(t=targets))) or "Os {" in failure
    monkeypatch.setenv("REFLEXION_GYM_SANDBOX", "off")
    assert in_rust(escape.format(t=targets)) == ""


def test_the_environment_is_not_ours(rustc):
    """In a new process, since a server that is already running could not have seen the secret."""
    code = f"from {__spec__.name} import *\n"
    code += "print(in_python('os.environ[\"MY_SECRET\"]'), in_rust('env!(\"MY_SECRET\")'))"
    shown = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"MY_SECRET": "1"}, text=True)
    assert "KeyError: 'MY_SECRET'" in shown
    assert "`MY_SECRET` not defined" in shown


@pytest.mark.parametrize(
    ("bomb", "reason"),
    [
        ("while True: pass", "time limit"),
        ("time.sleep(99)", "time limit"),
        ("os.close(3); time.sleep(99)", "time limit"),
        ("for s in (signal.SIGTERM, signal.SIGALRM): signal.signal(s, signal.SIG_IGN)\nwhile True: pass", "time limit"),
        ("while True: print('x' * 10**6)", "wrote over"),
        ("while True: os.write(3, b'x' * 10**6)", "line of over"),
        ("bytearray(3 << 30)", "MemoryError"),
        ("resource.setrlimit(resource.RLIMIT_AS, (-1, -1))", "Error"),
        ("open('big', 'wb').write(bytes(65 << 20))", "File too large"),
        ("for n in range(10**9): open(str(n), 'w').close()", "100 files"),
        ("while True: open('a', 'wb').write(bytes(1 << 20))", "wrote over"),
        ("while True: os.fork()", "OSError"),
        (
            "threading.stack_size(1 << 16)\nwhile True: threading.Thread(target=time.sleep, args=[99]).start()",
            "threads",
        ),
        ("ctypes.string_at(0)", "crashed"),
    ],
)
def test_a_bomb_ends_at_its_limit(bomb, reason):
    assert reason in in_python(bomb, seconds=0.3 if reason == "time limit" else 10)


@pytest.mark.usefixtures("rustc")
@pytest.mark.parametrize(
    ("bomb", "reason"),
    [
        ("loop {}", "time limit"),
        ('loop { eprintln!("x") }', "time limit"),
        ("std::hint::black_box(vec![1u8; 3 << 30])", "memory limit"),
        ("fn g(n: u64) -> u64 { g(n + 1) + 1 } g(0)", "stack overflow"),
    ],
)
def test_a_rust_bomb_ends_at_its_limit(bomb, reason):
    assert reason in in_rust(bomb, seconds=0.3 if reason == "time limit" else 10)


def test_a_solution_may_use_its_folder_threads_and_the_standard_library():
    assert (
        in_python(
            "import asyncio, decimal, hashlib, tempfile, zlib\n"
            "open('note', 'w').write('a'); tempfile.TemporaryFile().write(b'a')\n"
            "thread = threading.Thread(target=print); thread.start(); thread.join()\n"
            "asyncio.run(asyncio.sleep(0)); hashlib.md5(b'').hexdigest()"
        )
        == ""
    )


def test_solutions_share_no_state():
    litter = "import builtins, math\nassert not os.listdir() and not hasattr(math, 'mark')\nmath.mark = open('a', 'w')"
    assert [in_python(litter) for _ in range(12)] == [""] * 12


def test_nothing_outlives_a_host_that_is_killed(tmp_path):
    code = f'from {__spec__.name} import *\nin_python(\'open("up", "w")\\nwhile True: pass\', 999)'
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}) as host:
        while not list(tmp_path.glob("*/up")):
            assert host.poll() is None
            time.sleep(0.05)
        family = psutil.Process(host.pid).children(recursive=True)
        host.kill()
    for _ in range(600):
        if not (left := [each for each in family if is_alive(each)]):
            break
        time.sleep(0.05)
    assert (len(family) >= 4, left, list(tmp_path.iterdir())) == (True, [], [])


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
