import json

import pytest

from reflexion_gym import InputError
from reflexion_gym.envs.code.pytest_tasks.folders import read_tasks

SOLVED = "def double(number):\n    return 2 * number  # ANSWER\n"


def config(**files):
    return {".meta/config.json": json.dumps({"files": files})}


def test_exercisms_layout_gives_its_three_texts_and_keeps_solutions_apart(folder):
    texts = {f".docs/{name}.md": name for name in ("instructions.append", "instructions", "introduction", "hints")}
    solutions = dict.fromkeys([".meta/example.py", ".approaches/a/snippet.txt", ".articles/b/code.py"], SOLVED)
    files = config(solution=["double.py"], test=["test_double.py"], example=[".meta/example.py"])
    task = read_tasks(folder(texts | solutions | files | {"instructions.md": None}))["one"]
    assert task.instructions == "introduction\n\ninstructions\n\ninstructions.append"
    assert (task.file, list(dict(task.files)), task.example) == ("double.py", ["test_double.py"], SOLVED)


def test_only_what_the_tests_need_goes_into_the_sandbox(folder):
    strays = ["solution.py", "old/__init__.py", "double.py.bak", "double.py~", "SOLUTION.md", "__pycache__/double.pyc"]
    needed = {
        "test_double.py": "import importlib, helper\nimportlib.import_module('double')",
        "helper.py": "from tools.more import x",
        "tools/more.py": "x = 1",
        "tools/__init__.py": "",
        "conftest.py": "",
        "../conftest.py": "",
        "data/cases.json": "[]",
    }
    task = read_tasks(folder(dict.fromkeys(strays, SOLVED) | needed))["one"]
    assert (task.file, set(dict(task.files))) == ("double.py", set(needed))
    assert "ANSWER" not in repr(task)


@pytest.mark.parametrize(
    "changes",
    [
        {"instructions.md": None, "README.MD": "Write `double`.\n"},
        {"instructions.md": b"\xef\xbb\xbfWrite `double`.\r\n", "double.py": b"def double(number):\r\n    ...\r\n"},
        {"test_double.py": None, "tests/all_test.py": "import double"},
        {"test_double.py": "from double import (\n    double,\n)\nsyntax of a newer Python"},
        {
            "._test_double.py": b"\0",
            ".DS_Store": b"\0",
            "../.git/config": "",
            "../README.md": "All.",
            "../test_all.py": "",
        },
    ],
)
def test_a_folder_as_people_save_it_gives_the_same_task(folder, changes):
    [task] = read_tasks(folder(changes)).values()
    assert (task.instructions, task.stub, len(task.tests)) == ("Write `double`.", "def double(number):\n    ...\n", 1)


def test_the_ids_are_the_folders_names_also_for_one_task_alone(folder):
    folder(name="b b")
    assert list(read_tasks(folder(name="a"))) == ["a", "b b"]
    assert list(read_tasks(folder() / "one")) == ["one"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"instructions.md": None}, "no instructions"),
        ({"instructions.md": " \n"}, "instructions.md is empty"),
        ({"instructions.md": "é".encode("utf-16")}, "instructions.md is not UTF-8"),
        ({"test_double.py": None}, "no tests"),
        ({"double.py": None}, "no stub"),
        ({"double.py": SOLVED, "stub.py": ""}, "import double.py and not stub.py"),
        ({"test_double.py": "import a, b", "a.py": "", "b.py": ""}, "any of a.py, b.py could be the stub"),
        ({".meta/config.json": "{"}, "must be JSON"),
        (config(solution=["double.py", "b.py"]), "names one file"),
        (config(solution=["double.py"], test=["gone_test.py"]), "no file gone_test.py"),
        (config(solution=["../double.py"]), "no Python file of the task"),
        (config(solution=[".meta/example.py"]) | {".meta/example.py": SOLVED}, "Name the stub"),
        ({f"data/{number}": "" for number in range(501)}, "over 500 files"),
    ],
)
def test_a_broken_folder_is_named_with_its_fault(folder, changes, message):
    with pytest.raises(InputError, match=f"one cannot be used: .*{message}"):
        read_tasks(folder(changes))


def test_a_link_out_of_the_folder_is_refused(folder, tmp_path):
    (tmp_path / "private").write_text("a key")
    (folder() / "one/data.txt").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="is a link that leads out"):
        read_tasks(tmp_path / "tasks")
