"""The `doctor` command."""

import importlib.util
import os
import platform

from reflexion_gym.cli.options import Commands
from reflexion_gym.core import cache, extras
from reflexion_gym.core.errors import ModelError, SandboxError
from reflexion_gym.core.terminal import show
from reflexion_gym.models import as_model
from reflexion_gym.models.hosted.providers import OPENAI, PROVIDERS

_EXTRAS = {
    "local": "xllamacpp",
    "alfworld": "alfworld",
    "index": "tantivy",
    "memory": "sqlite_vec",
    "postgres": "psycopg",
    "gepa": "gepa",
    "openenv": "openenv",
    "inspect": "inspect_ai",
    "otel": "opentelemetry",
    "ray": "ray",
}
_PROBES = {
    "reading your files": "open({path!r})",
    "writing outside its folder": "open({path!r}, 'a')",
    "the network": "__import__('socket').socket()",
    "starting processes": "__import__('os').fork() or __import__('os')._exit(0)",
}


def register(commands: Commands) -> None:
    parser = commands.add_parser("doctor", help="what is installed, what the sandbox enforces, or how a model behaves")
    parser.add_argument("--model", help="check this model instead, with a few tiny calls that are paid for")
    parser.set_defaults(run=_doctor)


def _doctor(model: str | None) -> int:
    return _machine() if model is None else _model(model)


def _model(name: str) -> int:
    from reflexion_gym.models.checkup import Checkup

    try:
        for line in Checkup(as_model(name)).lines():
            show(line)
    except ModelError as error:
        show(f"Not usable: {error}")
        return 1
    return 0


def _machine() -> int:
    show(f"Python {platform.python_version()} on {platform.system()} {platform.release()}\nCache: {cache.home()}")
    for name in filter(None, (each.key_variable for each in (OPENAI, *PROVIDERS.values()))):
        print(f"{name}: {'set' if os.environ.get(name) else 'not set'}")
    for extra, module in _EXTRAS.items():
        found = importlib.util.find_spec(module)
        print(f"Extra {extra}: {'installed' if found else f'missing. Run: {extras.install_command(extra)}'}")
    status = 0
    for name, check in (("Sandbox", _sandbox), ("Rust", _rust), ("Workspaces", _workspaces)):
        try:
            print(f"{name}: {check()}")
        except SandboxError as error:
            show(f"{name}: not usable. {error}")
            status |= name == "Sandbox"  # Most users need neither of the others.
    return status


def _sandbox() -> str:
    """Each claim is tried in the sandbox itself."""
    import tempfile

    from reflexion_gym.sandbox import policy, pool, process
    from reflexion_gym.sandbox.languages import Stub, python

    lines = [policy.mechanisms() if pool.check() else f"OFF, because {policy.OPT_OUT}=off"]
    with tempfile.NamedTemporaryFile() as file:
        for name, code in _PROBES.items():
            solution = f"def probe():\n    {code.format(path=file.name)}\n    return 1"
            allowed = python.passes(Stub("def probe(): ...\n", "probe"), solution, "assert probe()", 10)
            lines.append(f"{name}: {'ALLOWED' if allowed else 'blocked'}")
    lines.append(
        f"limits: {pool.MEMORY >> 30} GiB of memory, {process.MAX_WRITTEN >> 20} MiB written, "
        f"{process.MAX_FILES} files, {process.MAX_THREADS} threads"
    )
    return "\n  ".join(lines)


def _rust() -> str:
    from reflexion_gym.sandbox.languages import rustc

    rustc.check_toolchain()
    return f"{rustc.toolchain().version}, which builds and runs a program"


def _workspaces() -> str:
    from reflexion_gym.sandbox.bubblewrap import doctor

    return doctor.report()
