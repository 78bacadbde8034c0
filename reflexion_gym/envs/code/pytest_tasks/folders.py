"""Reads a folder of task folders, in the plain layout or Exercism's."""

import ast
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.code.pytest_tasks.task import PytestTask

MAX_FILES, MAX_BYTES = 500, 32 << 20
MAX_SHOWN = 200_000

_CONFIG = ".meta/config.json"
_EXAMPLE = ".meta/example.py"
_EXERCISM_TEXTS = (".docs/introduction.md", ".docs/instructions.md", ".docs/instructions.append.md")
_PLAIN_TEXTS = [stem + suffix for stem in ("instructions", "task", "readme") for suffix in (".md", ".txt", ".rst", "")]
_SETTINGS = ("conftest.py", "pytest.ini")
_STUBS = ("stub.py", "starter.py", "template.py")
_LOADERS = ("__import__", "import_module", "importorskip", "spec_from_file_location", "run_path", "run_module")
_MAY_HOLD_CODE = (".py", ".pyc", ".pyi", ".ipynb", ".patch", ".diff")


def read_tasks(root: Path) -> dict[str, PytestTask]:
    """By the name of the folder. `root` may also be one task's own folder."""
    if not root.is_dir():
        raise InputError(f"{root} is a file. Give a folder that holds a folder for each task.")
    root = root.resolve()
    folders = sorted(each for each in root.iterdir() if each.is_dir() and not _is_hidden(each.name))
    if _has_tests(root) and not any(_has_tests(each) for each in folders if each.name != "tests"):
        return {root.name: _read(root, root)}
    if not folders:
        raise InputError(f"{root} holds no task. Give a folder that holds a folder for each task.")
    return {folder.name: _read(folder, root) for folder in folders}


def _read(path: Path, root: Path) -> PytestTask:
    try:
        return _Folder(path, root).task()
    except (InputError, OSError) as error:
        raise InputError(f"The task in {path} cannot be used: {error}") from None


def _has_tests(folder: Path) -> bool:
    return any(_is_test(each.name) for each in (*folder.glob("*.py"), *folder.glob("tests/*.py")))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__pycache__", "__MACOSX", "venv")


def _is_test(name: str) -> bool:
    return any(PurePosixPath(name).match(pattern) for pattern in ("test_*.py", "*_test.py")) and not _is_hidden(name)


class _Folder:
    def __init__(self, path: Path, root: Path) -> None:
        self._path, self._root = path, root
        self._names = sorted(self._walk())
        self._modules = [name for name in self._names if name.endswith(".py")]

    def task(self) -> PytestTask:
        declared = self._declared()
        found = [name for name in self._modules if _is_test(name) and name not in declared.get("solution", ())]
        tests = sorted({*declared.get("test", ()), *found})
        if not tests:
            raise InputError("it has no tests. Add a file test_NAME.py or NAME_test.py, or give the tasks' own parent.")
        above = {parent for test in tests for parent in PurePosixPath(test).parents}
        implied = {str(parent / name) for parent in above for name in ("conftest.py", "__init__.py")}
        support = [*tests, *implied.intersection(self._modules)]
        file = declared["solution"][0] if declared else self._stub(tests, support)
        if (examples := declared.get("example") or declared.get("exemplar")) is None:
            examples = [_EXAMPLE] if (self._path / _EXAMPLE).exists() else []
        needed = self._imported_by([*support, file, *examples]) | set(support)
        left_out = [name for name in self._modules if name not in needed and name != file]
        if not declared and (other := next((name for name in left_out if name in _STUBS), None)):
            raise InputError(
                f"its tests import {file} and not {other}. Save the stub as {file}, and a solution as {_EXAMPLE}."
            )
        texts = self._instructions()
        data = [name for name in self._names if name not in texts and not _may_hold_a_solution(name)]
        shared = [f"../{name}" for name in _SETTINGS if self._path != self._root and (self._root / name).is_file()]
        copied = sorted({*needed, *data, *shared} - {file, *examples})
        if sum((self._path / name).stat().st_size for name in copied) > MAX_BYTES:
            raise InputError(f"its files take over {MAX_BYTES >> 20} MiB. Leave some out.")
        instructions, stub = "\n\n".join(self._text(name).strip() for name in texts).strip(), self._text(file)
        if not instructions or len(instructions) + len(stub) > MAX_SHOWN:
            raise InputError(f"{texts[0]} is empty, or has over {MAX_SHOWN:,} characters with {file}. Rewrite it.")
        return PytestTask(
            self._path.name,
            instructions,
            file,
            stub,
            tuple(tests),
            tuple((name, self._file(name).read_bytes()) for name in copied),
            self._text(examples[0]) if examples else None,
            stub_is_declared=bool(declared),
            left_out=tuple(left_out),
        )

    def _walk(self) -> Iterator[str]:
        count = 0
        for folder, folders, files in os.walk(self._path, followlinks=True):
            folders[:] = [name for name in folders if not _is_hidden(name)]
            if (count := count + len(folders) + len(files)) > MAX_FILES:
                raise InputError(f"it has over {MAX_FILES} files. Leave some out, or give the tasks' own parent.")
            yield from (Path(folder, name).relative_to(self._path).as_posix() for name in files if name[0] != ".")

    def _declared(self) -> dict[str, list[str]]:
        """The `files` of Exercism's layout."""
        if not (self._path / _CONFIG).exists():
            return {}
        text = self._text(_CONFIG)
        try:
            files = json.loads(text)["files"]
            [_] = files["solution"]
            declared = {key: files[key] for key in ("solution", "test", "example", "exemplar") if key in files}
            paths = {key: [PurePosixPath(name) for name in names] for key, names in declared.items()}
            if not all(isinstance(names, list) for names in declared.values()):
                raise TypeError
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f'{_CONFIG} must be JSON that names one file to write, as in {{"files": {{"solution": ["a.py"]}}}}.'
            ) from None
        for path in (path for each in paths.values() for path in each):
            if path.is_absolute() or ".." in path.parts or path.suffix != ".py":
                raise InputError(f"{_CONFIG} names {path}, which is no Python file of the task. Correct it.")
        [stub] = paths["solution"]
        if any(stub in paths[key] for key in paths if key != "solution") or any(map(_is_hidden, stub.parts)):
            raise InputError(f"{_CONFIG} names {stub}, a test or an example, as the solution. Name the stub.")
        return {key: list(map(str, each)) for key, each in paths.items()}

    def _stub(self, tests: list[str], support: list[str]) -> str:
        """The file that the tests import. Of several, the one that they or the folder are named after."""
        imported = {name for test in support for name in self._imports(test) if name not in support and "/" not in name}
        stems = {Path(test).stem.removeprefix("test_").removesuffix("_test") for test in tests}
        stems.add(self._path.name.replace("-", "_"))
        for candidates in (imported, imported & {f"{stem}.py" for stem in stems}, imported & {"solution.py", *_STUBS}):
            if len(candidates) == 1:
                return candidates.pop()
        if not imported:
            raise InputError("it has no stub. Add the Python file that the tests import, at the top of the folder.")
        raise InputError(
            f"any of {', '.join(sorted(imported))} could be the stub. Name the tests after it, as in test_NAME.py."
        )

    def _instructions(self) -> list[str]:
        if (self._path / _EXERCISM_TEXTS[1]).exists():
            return [name for name in _EXERCISM_TEXTS if (self._path / name).exists()]
        by_lower_case = {name.lower(): name for name in self._names}
        for name in _PLAIN_TEXTS:
            if name in by_lower_case:
                return [by_lower_case[name]]
        raise InputError("it has no instructions. Add instructions.md.")

    def _imported_by(self, names: Iterable[str]) -> set[str]:
        """Directly or not."""
        found, waiting = set[str](), list(names)
        while waiting:
            new = self._imports(waiting.pop()) - found
            found |= new
            waiting += new
        return found

    def _imports(self, name: str) -> set[str]:
        """The task's Python files that this one imports, also by a call such as `import_module`."""
        try:
            tree = ast.parse(self._file(name).read_bytes(), name)
        except (SyntaxError, ValueError, RecursionError):
            # It may be for a newer Python than ours. The task's own interpreter has the last word.
            tree = ast.Module([each for line in self._text(name).splitlines() for each in _statements(line)], [])
        modules = {module for node in ast.walk(tree) for module in _modules_in(node)}
        paths = {"/".join(parts[:end]) for parts in (each.split(".") for each in modules) for end in range(1, 9)}
        starts = (PurePosixPath(), PurePosixPath(name).parent)
        return {
            str(start / (path + end)) for start in starts for path in paths for end in (".py", "/__init__.py")
        }.intersection(self._modules)

    def _file(self, name: str) -> Path:
        path = self._path / name
        if not path.is_file():
            raise InputError(f"it has no file {name}. Add it.")
        if not any(path.resolve().is_relative_to(each.resolve()) for each in (self._root, self._path)):
            raise InputError(f"{name} is a link that leads out of {self._root}. Put a copy there.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{name} takes over {MAX_BYTES >> 20} MiB. Leave it out.")
        return path

    def _text(self, name: str) -> str:
        try:
            return self._file(name).read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{name} is not UTF-8. Save it as that.") from None


def _modules_in(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names):
            return [f"{module or ''}.{alias.name}".lstrip(".") for alias in names]
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)) if called in _LOADERS:
            constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
            return [each.removesuffix(".py") for each in constants if isinstance(each, str)]
    return []


def _statements(line: str) -> list[ast.stmt]:
    try:
        return ast.parse(line.strip().replace("import (", "import _ #")).body
    except (SyntaxError, ValueError, RecursionError):
        return []


def _may_hold_a_solution(name: str) -> bool:
    """Python, also as a backup such as `a.py.bak`, or a text beside the instructions."""
    path = PurePosixPath(name.lower().rstrip("~"))
    return not set(path.suffixes).isdisjoint(_MAY_HOLD_CODE) or (path.suffix == ".md" and "/" not in name)
