"""Reads a folder of task folders, in Harbor's layout or Exercism's."""

import json
import os
import re
import shlex
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import tomli

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.workspace import dockerfile, guard
from reflexion_gym.envs.workspace.task import CHECK, SOLVE, WorkspaceTask, script
from reflexion_gym.sandbox.bubblewrap.confinement import APP, File, Files

MOST_FILES, MOST_BYTES = 20_000, 128 << 20
LONGEST_INSTRUCTION = 60_000
"""In bytes. With a retry's notes, it must fit into one argument of a program."""

_INSTRUCTION, _SETTINGS, _EXERCISM = "instruction.md", "task.toml", ".meta/config.json"
_EXERCISM_TEXTS = (".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md")
_LITTER = ("__pycache__", "__MACOSX", ".DS_Store", ".pytest_cache")
_ADVICE = {"agents.md", "agents.override.md", "claude.md", "claude.local.md", "skill.md"}
_ADVICE |= {".agents", ".claude", ".codex", ".opencode"}
_NEEDS_DOCKER = {"gpus": "a GPU", "mcp_servers": "MCP servers", "healthcheck": "a running service"}
# /app comes last on the path, so that no file there can stand in for pytest or unittest.
_PYTEST = """\
cp --parents -- {solutions} /tests && cd /tests || exit 1
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec python -I -B -c \\
  'import sys, pytest; sys.path.append("/app"); sys.exit(pytest.main())' -q --tb=short -- {tests}
"""


class TaskFolders(Mapping[str, WorkspaceTask]):
    """By the name of the folder, each read when it is first asked for. `root` may also be one task's own folder."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is a file. Give a folder that holds a folder for each task.")
        self._root = root.resolve()
        inner = sorted(each for each in self._root.iterdir() if each.is_dir())
        inner = [each for each in inner if each.name[0] != "." and each.name not in _LITTER]
        folders = [self._root] if _is_task(self._root) and not any(map(_is_task, inner)) else inner
        if not any(map(_is_task, folders)):
            raise InputError(
                f"{root} holds no task. Give a folder of task folders, each with {_INSTRUCTION} or {_EXERCISM}."
            )
        self.paths = {each.name: each for each in folders if _is_task(each)}
        self._read: dict[str, WorkspaceTask] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, task_id: str) -> WorkspaceTask:
        if task_id not in self._read:
            try:
                self._read[task_id] = _Folder(self.paths[task_id], self._root).task()
            except (InputError, OSError) as error:
                self._read[task_id] = WorkspaceTask(task_id, refusal=str(error))
        return self._read[task_id]


def _is_task(folder: Path) -> bool:
    """Also one that lacks some of its parts, so that it is refused and not passed over."""
    marks = (_INSTRUCTION, _SETTINGS, f"tests/{CHECK}", _EXERCISM, _EXERCISM_TEXTS[1])
    return any((folder / name).exists() for name in marks)


class _Folder:
    def __init__(self, path: Path, root: Path) -> None:
        self._path, self._bounds = path, (root, path.resolve())
        self._files = self._bytes = 0

    def task(self) -> WorkspaceTask:
        is_exercism = (self._path / _EXERCISM).exists() and not (self._path / _INSTRUCTION).exists()
        task = self._exercism() if is_exercism else self._harbor()
        if len(task.instruction.encode()) > LONGEST_INSTRUCTION:
            raise InputError(f"its instruction has over {LONGEST_INSTRUCTION:,} bytes. Move some of it into a file.")
        return task

    def _harbor(self) -> WorkspaceTask:
        settings = self._settings()
        if "steps" in settings or (self._path / "steps").is_dir():
            raise InputError("it has several steps, and a workspace plays one. Make a task of each.")
        if not (instruction := self._text(_INSTRUCTION).strip()):
            raise InputError(f"its {_INSTRUCTION} is empty. Write the task there.")
        tests = self._tree("tests") | {CHECK: script(self._text(f"tests/{CHECK}"))}
        if solution := self._tree("solution"):
            solution[SOLVE] = script(self._text(f"solution/{SOLVE}"))
        files, section = self._tree("environment"), _section(settings, "environment")
        for key, need in _NEEDS_DOCKER.items():
            if section.get(key):
                raise InputError(f"it needs Docker, for {need}.")
        if str(section.get("workdir") or APP).rstrip("/") != APP:
            raise InputError(f"it needs Docker, to work in {section['workdir']}. A workspace works in {APP}.")
        if (image := section.get("docker_image")) and dockerfile.NAME not in files:
            dockerfile.check_image(str(image))
        files, variables = dockerfile.built(_without_advice(files), has_solution=bool(solution))
        return WorkspaceTask(
            self._path.name,
            instruction,
            files,
            tests,
            solution,
            variables | _variables(settings, "environment"),
            _variables(settings, "verifier"),
            _variables(settings, "solution"),
            _seconds(settings, "agent", WorkspaceTask.agent_seconds),
            _seconds(settings, "verifier", WorkspaceTask.check_seconds),
        )

    def _exercism(self) -> WorkspaceTask:
        files = _without_advice({name: file for name, file in self._tree("").items() if name[0] != "."})
        try:
            declared = json.loads(text := self._text(_EXERCISM))["files"]
            solutions, tests, given = declared["solution"], declared["test"], declared.get("editor", [])
            examples = declared.get("example") or declared.get("exemplar") or []
            names = [*solutions, *tests, *given]
            if not (solutions and tests and set(names) <= files.keys() and set(solutions).isdisjoint(tests)):
                raise LookupError(text)
            pairs = list(zip(solutions, map(PurePosixPath, examples), strict=bool(examples)))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f"its {_EXERCISM} must name files of the task as `solution` and as `test`, and one `example` for each "
                "solution, or none. Correct it."
            ) from None
        if not all(name.endswith(".py") for name in (*solutions, *tests)):
            raise InputError(f"its tests are not Python's. Give it an {_INSTRUCTION} and a tests/{CHECK}.")
        texts = [name for name in _EXERCISM_TEXTS if name == _EXERCISM_TEXTS[1] or (self._path / name).exists()]
        ending = f"Write your solution in {' and '.join(solutions)}. Tests will import it, so keep the names it has."
        solution = {f"files/{name}": File(self._text(str(example)).encode()) for name, example in pairs}
        check = script(_PYTEST.format(solutions=shlex.join(solutions), tests=shlex.join(tests)))
        return WorkspaceTask(
            self._path.name,
            "\n\n".join([*(self._text(name).strip() for name in texts), ending]),
            {name: files[name] for name in (*solutions, *given)},
            {name: files[name] for name in files if name not in solutions} | {CHECK: check},
            solution and solution | {SOLVE: script(f"cp -R /solution/files/. {APP}\n")},
            check_variables={guard.SOLUTION: f"/tests/{os.path.commonpath(solutions)}"},
            check_seconds=60,
        )

    def _settings(self) -> dict[str, Any]:
        try:
            return tomli.loads(self._text(_SETTINGS)) if (self._path / _SETTINGS).exists() else {}
        except tomli.TOMLDecodeError as error:
            raise InputError(f"its {_SETTINGS} cannot be read ({error}). Correct it.") from None

    def _inside(self, name: str) -> Path:
        if not any(map((self._path / name).resolve().is_relative_to, self._bounds)):
            raise InputError(f"its {name} leads out of {self._bounds[0]}. Put a copy there.")
        return self._path / name

    def _text(self, name: str) -> str:
        if not (path := self._inside(name)).is_file():
            raise InputError(f"it has no {name}. Add it.")
        self._count(path.stat().st_size)
        try:
            text = path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise InputError(f"its {name} is not UTF-8. Save it as that.")
        return text

    def _tree(self, name: str) -> dict[str, File]:
        """A link stays a link, so it can bring in no file of this machine's."""
        top, files = self._inside(name), {}
        for folder, folders, names in os.walk(top):
            folders[:] = [each for each in folders if each not in _LITTER]
            for path in (Path(folder, each) for each in (*folders, *names) if each not in _LITTER):
                status, relative = path.lstat(), path.relative_to(top).as_posix()
                self._count(status.st_size)
                if stat.S_ISLNK(status.st_mode):
                    files[relative] = File(os.fsencode(path.readlink()), stat.S_IFLNK | 0o777)
                elif stat.S_ISDIR(status.st_mode):
                    files[relative] = File(b"", stat.S_IFDIR | 0o755)
                elif stat.S_ISREG(status.st_mode):
                    files[relative] = File(
                        path.read_bytes(), stat.S_IFREG | (0o755 if status.st_mode & 0o100 else 0o644)
                    )
        return files

    def _count(self, size: int) -> None:
        self._files, self._bytes = self._files + 1, self._bytes + size
        if self._files > MOST_FILES or self._bytes > MOST_BYTES:
            raise InputError(f"it has over {MOST_FILES:,} files or {MOST_BYTES >> 20} MiB. Leave some out.")


def _without_advice(files: Files) -> dict[str, File]:
    """Instruction files and skills come in only as a playbook. Otherwise a control could hold what is being tested."""
    skills = {str(path.parent) for path in map(PurePosixPath, files) if path.name.lower() == "skill.md"} - {"."}

    def is_advice(path: PurePosixPath) -> bool:
        return any(each.name.lower() in _ADVICE or str(each) in skills for each in (path, *path.parents))

    return {name: file for name, file in files.items() if not is_advice(PurePosixPath(name))}


def _section(settings: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    if not isinstance(section := settings.get(name, {}), Mapping):
        raise InputError(f"{name} must be a table in its {_SETTINGS}. Correct it.")
    return section


def _seconds(settings: Mapping[str, Any], name: str, default: float) -> float:
    seconds = _section(settings, name).get("timeout_sec", default)
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds < 1e9:
        raise InputError(f"{name}.timeout_sec must be a number of seconds in its {_SETTINGS}. Correct it.")
    return float(seconds)


def _variables(settings: Mapping[str, Any], name: str) -> dict[str, str]:
    variables = {key: str(value) for key, value in _section(_section(settings, name), "env").items()}
    for key, value in variables.items():
        if re.search(r"\$\{\w+", value):
            raise InputError(
                f"it takes {key} from your environment, of which a workspace gets nothing. Set it in {_SETTINGS}."
            )
    return variables
