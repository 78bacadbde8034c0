"""Compiles and starts Rust programs, both in the sandbox."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reflexion_gym.core.errors import SandboxError
from reflexion_gym.sandbox import policy, pool
from reflexion_gym.sandbox.languages import UnusableError
from reflexion_gym.sandbox.process import ConfinedProcess, HaltedError

COMPILE_SECONDS = 30
HELLO = 'eprintln!("hello");'
"""A program starts with this, which tells a crash of its own from a failure to start it."""

_MAX_MESSAGES = 200
_STOPPED = "The compiler was stopped"
_FLAGS = "--edition=2021 --error-format=short -Awarnings -Ccodegen-units=1 -Cdebuginfo=0 --emit=link=program"


@dataclass(frozen=True)
class Toolchain:
    version: str
    command: list[str]
    environment: dict[str, str]
    compiler: pool.Profile
    program: pool.Profile


@cache
def toolchain() -> Toolchain:
    rustc = shutil.which("rustc") or shutil.which("rustc", path=Path.home() / ".cargo" / "bin")
    linker = shutil.which("cc")
    if rustc is None or linker is None:
        raise SandboxError(
            "Rust tasks need rustc (https://rustup.rs) and a C compiler, `cc`, on the PATH. Install them."
        )
    try:
        version, sysroot, libraries = (
            subprocess.run([rustc, flag], capture_output=True, text=True, check=True).stdout.strip()
            for flag in ("--version", "--print=sysroot", "--print=target-libdir")
        )
    except subprocess.CalledProcessError as error:
        raise SandboxError(f"{rustc} does not run ({error.stderr.strip()[:200]}). Install a toolchain.") from None
    prefixes = [Path(sysroot), Path(linker).resolve().parents[1]]
    tools = [str(prefix / name) for prefix in (*prefixes, Path("/usr")) for name in ("bin", "libexec")]
    # Linking the standard library statically would be a third of the time.
    dynamic = ["-Cprefer-dynamic"] if any(Path(libraries).glob("libstd-*.so")) else []
    # A root of our own making has no /proc, where rustc and its own linker would look up their place on the disk.
    plain_linker = ["-Clink-arg=-fuse-ld=bfd"] if policy.uses_namespaces() else []
    return Toolchain(
        version,
        [str(Path(sysroot, "bin", "rustc")), *_FLAGS.split(), *dynamic, *plain_linker, f"-Clinker={linker}"],
        {
            "PATH": os.pathsep.join([str(Path(linker).parent), os.defpath]),
            "LD_LIBRARY_PATH": libraries,
            "LD_ORIGIN_PATH": str(Path(sysroot, "bin")),
        },
        pool.Profile((*policy.libraries(prefixes), *tools, linker), compiler=True),
        pool.Profile((*policy.libraries([]), libraries)),
    )


def build(source: str, *, optimise: bool = False) -> bytes:
    """The executable. Raises `UnusableError` with the compiler's messages, one to a line."""
    try:
        return _build(source, optimise)
    except UnusableError as error:
        if re.search(r"(?m)^main\.rs:\d", str(error)):
            raise
        check_toolchain()
        if str(error).startswith(_STOPPED):
            raise
    return _build(source, optimise)  # No line was blamed, so the fault may have been a passing one of ours.


def start(stack: ExitStack, program: bytes, seconds: float) -> ConfinedProcess:
    """A process that runs `program` until `stack` ends. We write to its standard input and read its standard error."""
    try:
        return _start(stack, program, seconds)
    except UnusableError:
        check_toolchain()
        raise


def check_toolchain() -> None:
    """A failure is the solution's fault only if a program of our own does not fail too."""
    try:
        with ExitStack() as stack:
            _start(stack, _build(f"fn main() {{ {HELLO} }}", optimise=False), COMPILE_SECONDS)
    except UnusableError as error:
        raise SandboxError(
            f"Rust programs cannot be built and run in the sandbox ({' '.join(str(error).split())[-300:]}). "
            "Check the toolchain, and that TMPDIR has free space and allows programs to run."
        ) from None


def _build(source: str, optimise: bool) -> bytes:
    tools = toolchain()
    messages: list[str] = []
    with ConfinedProcess(tools.compiler, COMPILE_SECONDS) as process:
        (process.scratch / "main.rs").write_text(source, "utf-8", errors="replace")
        try:
            process.become([*tools.command, f"-Copt-level={2 * optimise}", "main.rs"], tools.environment)
            for line in process.lines():
                messages += [line[:500]] * (len(messages) < _MAX_MESSAGES)
        except HaltedError as halt:
            raise UnusableError(f"{_STOPPED}: {halt}") from None
        program = process.scratch / "program"
        built = program.read_bytes() if program.exists() else b""
        if process.status() or not built:
            raise UnusableError("\n".join(messages) or "The compiler crashed.")
    return built


def _start(stack: ExitStack, program: bytes, seconds: float) -> ConfinedProcess:
    process = stack.enter_context(ConfinedProcess(toolchain().program, seconds))
    try:
        process.become(["./program"], toolchain().environment, program)
        greeting = process.receive()
    except HaltedError as halt:
        greeting = str(halt)
    if greeting != "hello":
        raise UnusableError(f"The program did not start: {greeting[:300]}")
    return process
