"""A fault of ours is an error, never a wrong answer."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import gymnasium as gym
import psutil
import pytest

from reflexion_gym.cli import main
from reflexion_gym.core.errors import InputError, SandboxError
from reflexion_gym.sandbox import policy
from reflexion_gym.sandbox.languages import Stub, UnusableError, python, rust
from reflexion_gym.sandbox.languages import rustc as compiler

pytestmark = pytest.mark.usefixtures("sandbox")

STUB = Stub("def f():\n    ...\n", "f")
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("victim", ["child", "server"])
def test_a_killed_worker_is_an_error_and_the_next_solution_is_judged(victim):
    with pytest.raises(SandboxError), ExitStack() as stack:
        process = python.start(stack, STUB, "return 1", 10)
        child = psutil.Process(process._pid)
        (child if victim == "child" else child.parent()).kill()
        while True:
            process.ask("call", "")
    assert python.passes(STUB, "return 1", "assert f()", 10)


def test_time_spent_waiting_for_the_machine_does_not_count():
    with ExitStack() as stack:
        process = python.start(stack, STUB, "return 1", 10)
        process.allow(0.3)
        os.kill(process._pid, signal.SIGSTOP)
        threading.Timer(1.5, os.kill, (process._pid, signal.SIGCONT)).start()
        start = time.monotonic()
        assert process.ask("load", STUB.prompt, "f", "def f(): return 2") == "=null"
        assert time.monotonic() - start > 1


def test_a_missing_rustc_is_an_error_before_anything_is_played(monkeypatch):
    monkeypatch.setattr(compiler, "toolchain", compiler.toolchain.__wrapped__)
    monkeypatch.setattr(shutil, "which", lambda *names, **where: None)
    with pytest.raises(SandboxError, match="need rustc"):
        gym.make("ReflexionMBPPRust-v0", split="practice")


def test_a_broken_linker_is_an_error(rustc, monkeypatch):
    stub, suite = Stub("fn f() -> bool {\n", "f"), "assert!(f());"
    assert not rust.first_failure(stub, "true", suite, 10)
    assert rust.first_failure(stub, 'extern "C" { fn missing() -> bool; } unsafe { missing() }', suite, 10)
    monkeypatch.setitem(vars(compiler.toolchain()), "command", [*compiler.toolchain().command, "-Clinker=/bin/false"])
    with pytest.raises(SandboxError, match="cannot be built"):
        rust.first_failure(stub, "true", suite, 10)


def test_a_compile_that_fails_once_through_no_fault_of_the_solution_is_not_scored(rustc, monkeypatch):
    faults, build = [UnusableError("error: No space left on device")], compiler._build

    def flaky(source, optimise):
        if "1 + 1 == 2" in source and faults:
            raise faults.pop()
        return build(source, optimise)

    monkeypatch.setattr(compiler, "_build", flaky)
    assert not rust.first_failure(Stub("fn f() -> bool {\n", "f"), "1 + 1 == 2", "assert!(f());", 10)
    assert not faults


def test_hidden_tests_that_hang_before_any_call_are_an_error():
    with pytest.raises(InputError, match="time limit"):
        python.passes(STUB, "return 1", "while True: pass\nassert f()", 0.3)


def test_a_system_without_the_mechanisms_is_refused_and_told_the_opt_out(monkeypatch):
    monkeypatch.setattr(policy, "mechanisms", policy.mechanisms.__wrapped__)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxError, match=r"this is darwin.*REFLEXION_GYM_SANDBOX=off"):
        gym.make("ReflexionMBPP-v0", split="practice")


def test_doctor_says_what_is_in_force(capsys, monkeypatch):
    assert main(["doctor"]) == 0
    assert capsys.readouterr().out.partition("Workspaces")[0].count(": blocked") == 4
    monkeypatch.setenv("REFLEXION_GYM_SANDBOX", "off")
    main(["doctor"])
    assert capsys.readouterr().out.count(": ALLOWED") == 4


def test_the_escapes_and_tricks_also_fail_for_an_ordinary_user(rustc, tmp_path):
    if os.geteuid() != 0 or not shutil.which("setpriv"):
        pytest.skip("these tests already ran as an ordinary user")
    # It keeps the right to read any file, since Python and Rust may be installed in root's home.
    read = "+dac_read_search"
    user = [
        "setpriv",
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
        "--securebits=+no_setuid_fixup",
        f"--inh-caps={read}",
        f"--ambient-caps={read}",
    ]
    files = ["tests/sandbox/test_escapes.py", "tests/sandbox/languages/test_tricks.py"]
    result = subprocess.run(
        [*user, sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files],
        cwd=ROOT,
        env=os.environ
        | {"USER": "nobody", "LOGNAME": "nobody", "HYPOTHESIS_STORAGE_DIRECTORY": "/tmp/hypothesis-nobody"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "skipped" in result.stdout) == (0, False), result.stdout + result.stderr
