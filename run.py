"""Sets up a virtual environment in `.venv`, then runs one of:

python3 run.py demo [compare options]    watch the local model learn a hidden rule, against plain retries
python3 run.py test [pytest options]     ruff, mypy, the manual's site and the tests
python3 run.py install                   only what the tests need
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*arguments: str, program: tuple[str, ...] = (str(PYTHON), "-m")) -> None:
    # Packages are installed uncompiled, which is faster, so Python must be free to compile those that are used.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with subprocess.Popen([*program, *arguments], cwd=ROOT, env=environment) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue  # The child got it too, and needs time to save its run.
    if process.returncode:
        sys.exit(process.returncode)


def install(extras: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + extras.encode()).hexdigest()
    stamp = VENV / f"installed-{wanted[:16]}"
    if not stamp.exists():
        print(f"Installing reflexion-gym[{extras}] in {VENV} ...", flush=True)
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        package = ["--quiet", "--editable", f".[{extras}]"]
        # uv is much faster, but it ignores pip's settings, such as a mirror. So it is used only by those who have it.
        if uv := shutil.which("uv"):
            run("pip", "install", "--python", str(PYTHON), *package, program=(uv,))
        else:
            run("pip", "install", "--no-compile", *package)
        stamp.touch()


def main(command: str = "", *options: str) -> None:
    if command == "demo":
        install("local")
        run("reflexion_gym", "demo", *options)
    elif command == "install":
        # CI adds the extras that need a compiler or a server. Without them, their tests skip.
        install(os.environ.get("REFLEXION_GYM_TEST_EXTRAS", "local,gepa,index,memory") + ",dev")
    elif command == "test":
        main("install")
        run("ruff", "check", ".")
        run("ruff", "format", "--check", ".")
        run("mypy")
        run("mkdocs", "build", "--strict")
        run("pytest", "--numprocesses=2", "--dist=worksteal", *options)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
