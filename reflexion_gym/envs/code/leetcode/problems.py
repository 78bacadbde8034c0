"""Problems: the published statements joined to our files for them, or a user's own files."""

import inspect
import keyword
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.envs.code.leetcode.examples import repaired
from reflexion_gym.envs.code.leetcode.reference import Case, Source, reference
from reflexion_gym.envs.code.published import PublishedFile
from reflexion_gym.envs.data.readers import read_rows
from reflexion_gym.envs.data.rows import Row, by_id
from reflexion_gym.envs.tasks import Catalog
from reflexion_gym.parsing import python_names
from reflexion_gym.parsing.rust_source import OPEN_SIGNATURE
from reflexion_gym.sandbox.languages import LeetcodeStub

_PUBLISHER = "GammaTauAI/leetcode-hard-gym/2ab159560725cf8482600ca1d0adf55d1b315c14/leetcode_dataset/data/humaneval"
PYTHON = PublishedFile(
    f"{_PUBLISHER}/leetcode-hard-py-40-uncontaminated_tests.jsonl",
    "ad2a755de7c1d8c05afe8006f027ffcb48fda70aef07dd6cf95c246163a3fee6",
)
RUST = PublishedFile(
    f"{_PUBLISHER}/leetcode-hard-rs-40-uncontaminated_tests.jsonl",
    "814d205c7ace582406619cf9c54930ebc952009a48dbc4fff21e2f03eaac2dcc",
)
_HERE = Path(__file__).parent


@dataclass(frozen=True)
class LeetcodeProblem:
    source: Source
    stubs: Mapping[str, LeetcodeStub]
    """By language. A published file has only one."""
    examples: tuple[Case, ...]
    slug: str = ""
    """Its name on LeetCode, if it is there."""


def read_problems(path: Path) -> dict[str, LeetcodeProblem]:
    if not path.is_dir() and path.suffix.lower() != ".py":
        return by_id(read_rows(path), ("task_id",), _published)
    files = _files(path) if path.is_dir() else {_id(path): path}
    if not files:
        raise InputError(f"{path} holds no problem file (*.py). Add one, or give a data file itself.")
    return {task_id: _own(file) for task_id, file in files.items()}


def _id(file: Path) -> str:
    return file.stem.replace("_", "-")


def _files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for file in sorted(folder.glob("[!_.]*.py")):
        if files.setdefault(_id(file), file) != file:
            raise InputError(f"{files[_id(file)]} and {file.name} would both have the id {_id(file)!r}. Rename one.")
    return files


def _published(row: Row) -> LeetcodeProblem:
    slug, prompt, known = row.text("task_id").strip(), row.text("prompt"), _files(_HERE / "hard")
    if slug not in known:
        raise row.error("task_id", f"{unknown('problem', slug, known)} For a new one, write a problem file.")
    if signature := OPEN_SIGNATURE.search(prompt):
        language = "rust"
    elif python_names.parse(prompt) and (signature := re.search(r"(?m)^def (\w+)", prompt)):
        language = "python"
    else:
        raise row.error("prompt", "expected a Python signature with its docstring, or a Rust one that ends in `{`.")
    if not isinstance(asserts := row.fields.get("visible_tests") or [], list):
        raise row.error("visible_tests", "expected a list of asserts.")
    source = Source.read(known[slug])
    examples = repaired(reference(source), map(str, asserts)) or reference(source).examples()
    return LeetcodeProblem(source, {language: LeetcodeStub(prompt, signature[1])}, tuple(examples), slug)


def _own(path: Path) -> LeetcodeProblem:
    name = path.stem.replace("-", "_")
    if not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"{path}: the file's name is the function's, and {name!r} cannot be one. Rename the file.")
    source = Source.read(path)
    file = reference(source)
    statement = file.names.get("STATEMENT")
    if not isinstance(statement, str) or not statement.strip():
        raise file.error("it has no STATEMENT, the text that the agent is shown. Add it.")
    if not (examples := file.examples()):
        raise file.error("it has no EXAMPLES, a list of tuples of arguments that the agent may see. Add one.")
    statement = inspect.cleandoc(statement)
    docstring = textwrap.indent(statement.replace("\\", "\\\\").replace('"""', r"\"\"\""), "    ")
    comment = "".join(f"// {line}".rstrip() + "\n" for line in statement.splitlines())
    python = ", ".join(f"{parameter}: {kind.python}" for parameter, kind in file.parameters.items())
    rust = ", ".join(f"{parameter}: {kind.rust}" for parameter, kind in file.parameters.items())
    stubs = {
        "python": LeetcodeStub(f'def {name}({python}) -> {file.result.python}:\n    """\n{docstring}\n    """\n', name),
        "rust": LeetcodeStub(f"{comment}fn {name}({rust}) -> {file.result.rust} {{\n", name),
    }
    return LeetcodeProblem(source, stubs, tuple(examples))


@lru_cache(maxsize=1)
def _in_both(python: Path, rust: Path) -> dict[str, LeetcodeProblem]:
    others = read_problems(rust)
    return {
        slug: replace(each, stubs={**each.stubs, **others[slug].stubs}) for slug, each in read_problems(python).items()
    }


@cache
def _practice() -> dict[str, LeetcodeProblem]:
    return {f"practice/{task_id}": problem for task_id, problem in read_problems(_HERE / "practice").items()}


CATALOG = Catalog({"test": lambda: _in_both(PYTHON.fetch(), RUST.fetch()), "practice": _practice}, read_problems)
