"""HumanEval+ and MBPP+. `benchmarks/plus_judge.py` compares our verdicts with those of the `evalplus` package."""

import json

import gymnasium as gym
import pytest

from reflexion_gym import InputError
from reflexion_gym.core.errors import DownloadError
from reflexion_gym.sandbox.languages import python, python_inputs
from tests.endpoint import Raw
from tests.envs.code.test_problems import HUMAN_EVAL, MBPP, rows

pytestmark = pytest.mark.usefixtures("sandbox")

SPREAD = {
    "task_id": "Own/0",
    "prompt": 'def spread(values):\n    """The largest less the smallest, or 0."""\n',
    "entry_point": "spread",
    "canonical_solution": "    return max(values) - min(values) if values else 0\n",
    "test": "def check(candidate):\n    assert candidate([2, 9]) == 7",
    "base_input": [[[2, 9]]],
    "plus_input": [[[-4, -1]], [[]]],
    "atol": 0,
}


@pytest.fixture
def make(tmp_path):
    def made(row, env_id=HUMAN_EVAL):
        (tmp_path / "p.jsonl").write_text(json.dumps(row))
        return gym.make(env_id, data=tmp_path / "p.jsonl")

    return made


def scores(env, solution, task_id=None):
    env.reset(options={"task_id": task_id} if task_id else None)
    return env.step(solution)[1] == 1.0


def returning(expected, inputs=((0,),)):
    return SPREAD | {"canonical_solution": f"    return {expected}", "base_input": inputs, "plus_input": []}


def test_the_further_inputs_count(make):
    env = make(SPREAD)
    assert scores(env, SPREAD["canonical_solution"])
    assert not scores(env, "return max(values) - min(values)")
    assert "-4" not in str(env.reset())


@pytest.mark.parametrize(
    ("expected", "got", "right"),
    [
        ("1", "True", True),
        ("[1, 2]", "[1.0, 2]", True),
        ("[1, 2]", "(1, 2)", False),
        ("[1, 2]", "iter([1, 2])", False),
        ("{1: 2, 3: 4}", "__import__('collections').Counter({3: 4, 1: 2})", True),
        ("[3]", "[__import__('numpy').int64(3)]", True),
        ("10**5000", "10**5000 + 1", False),
        ("0.5", "0.5000009", True),
        ("0.5", "0.500002", False),
        ("1e9", "1e9 + 50", True),
        ("1.0000001", "1", False),
        ("1", "1.0000001", False),
        ("[0.5, 0.5]", "[0.5000001, 0.5]", True),
        ("[0.5, 0.5]", "[0.5]", False),
        ("0.5", "'0.5'", False),
        ("0.5", "type('Any', (float,), {'__eq__': lambda a, b: True})()", False),
        ("'x' * (40 << 20)", "'x' * (40 << 20)", True),
    ],
)
def test_results_are_compared_by_evalplus_rules(make, expected, got, right):
    assert scores(make(returning(expected)), f"return {got}") is right


@pytest.mark.parametrize(("inputs", "right"), [([[0], [1]], True), ([[1], [0]], False)])
def test_the_tolerance_for_floats_holds_from_the_first_float_on(make, inputs, right):
    env = make(returning("[0.5, [1, 0.5]][values]", inputs))
    assert scores(env, "return [0.5, [1, 0.5000001]][values]") is right


@pytest.mark.parametrize(("task_id", "got"), [("Mbpp/164", "None"), ("Mbpp/295", "0")])
def test_rules_of_tasks_in_older_versions_go_by_the_id(make, task_id, got):
    assert scores(make(returning("5") | {"task_id": task_id}), f"return {got}")
    assert not scores(make(returning("5")), f"return {got}")


def test_a_result_is_judged_as_it_was_when_it_was_returned(make):
    env = make(returning("[values]", [[1], [2]]))
    assert scores(env, "kept = [0]\ndef spread(values):\n    kept[0] = float(values)\n    return kept")


def test_each_input_has_its_own_time_and_so_has_each_list(make, monkeypatch):
    monkeypatch.setattr(python_inputs, "INPUT_SECONDS", 0.3)
    env = make(returning("values", [[0.1]] * 6))
    assert scores(env, "import time; time.sleep(values); return values")
    assert not scores(env, "import time; time.sleep(50 * values); return values")
    monkeypatch.setattr(python, "LONG_SECONDS", 0.2)
    assert not scores(env, "import time; time.sleep(2 * values); return values")


def test_the_time_to_fingerprint_a_huge_result_is_allowed_for(make, monkeypatch):
    monkeypatch.setattr(python_inputs, "INPUT_SECONDS", 0.1)
    assert scores(make(returning("['x' * 10**6] * 200")), "return ['x' * 10**6] * 200")


@pytest.mark.parametrize("said", ["=[]", "=7", "=[", '=["a"]', "=true", "!", "=[[]]"])
def test_a_forged_answer_is_a_failure(make, said):
    assert not scores(make(SPREAD), f"import os\nwhile True: os.write(3, b'{said}\\n')")


def test_neither_the_reference_nor_a_result_is_in_the_solution_s_process(make):
    search = """
import gc
def spread(values):
    texts = [repr(r) for o in gc.get_objects() for r in gc.get_referents(o) if type(r) in (int, str, bytes, tuple)]
    return 271000 + int("828") if any("271" + str(828) in text for text in texts) else 0
"""
    env = make(returning("271828"))
    assert not scores(env, search)
    assert scores(env, search + "PLANTED = [271828]")


def test_a_reference_that_fails_is_an_error_and_no_verdict(make):
    with pytest.raises(InputError, match=r"reference solution of spread fails.*ZeroDivisionError"):
        scores(make(returning("1 / values")), "return 1")


def test_google_s_layout_with_further_tests(make):
    row = {
        "code": "def last(n):\n  return abs(n) % 10",
        "prompt": "The last digit.",
        "test_list": ["assert last(47) == 7"],
        "test": "import numpy as np\nassert np.allclose(last(-13), 3)",
    }
    assert [scores(make(row, MBPP), each) for each in (row["code"], "return n % 10", "return 3")] == [
        True,
        False,
        False,
    ]


def test_tests_that_import_numpy_get_more_time(make, monkeypatch):
    monkeypatch.setattr("reflexion_gym.envs.code.env.SECONDS", 0.1)
    row, slow = {"prompt": SPREAD["prompt"], "test": SPREAD["test"]}, "import time; time.sleep(1); return 7"
    assert not scores(make(row), slow)
    assert scores(make(row | {"test": "import math, numpy\n" + row["test"]}), slow)


PLAIN = {"prompt": SPREAD["prompt"], "test": "assert spread([]) == 0"}
MORE = "assert spread([1]) == 0"
GOOGLE = {"code": "def spread(values): return 0", "text": "Spread.", "test_list": [MORE]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (PLAIN | {"tests": MORE}, "field 'test': these tests would not be run. Move them into 'tests'"),
        (PLAIN | {"hiddenTests": [MORE]}, "field 'hiddentests'"),
        (PLAIN | {"input_output": '{"inputs": [[1]]}'}, "field 'input_output'"),
        (PLAIN | {"assertion": MORE}, "field 'assertion'"),
        (PLAIN | {"plus_input": [[[1]]]}, "field 'test'"),
        (GOOGLE | {"private_test_cases": [{"input": 1}]}, "field 'private_test_cases'"),
        (SPREAD | {"extra_inputs": [[[1]]]}, "field 'extra_inputs'"),
        (SPREAD | {"plus_input": [1]}, "field 'plus_input': expected a list"),
        (SPREAD | {"plus_input": [], "base_input": [], "test": ""}, "there is no input"),
        (SPREAD | {"atol": "small"}, "field 'atol'"),
        (SPREAD | {"entry_point": "other"}, "defines other"),
        (PLAIN | {"test": f"{MORE}\ndef test_more():\n    {MORE}"}, "nothing calls `test_more`"),
        (PLAIN | {"test": f"{MORE}\n{SPREAD['test']}"}, "nothing calls `check`"),
        (PLAIN | {"test": f"{MORE}\nif __name__ == '__main__':\n    {MORE}"}, "asserts under"),
    ],
)
def test_a_row_that_we_would_partly_ignore_is_refused(make, row, message):
    with pytest.raises(InputError, match=message):
        make(row)


def test_fields_that_hold_no_tests_are_let_be(make):
    extra = {"contest": ["a"], "test_count": 3, "test_split": "dev", "extra_tests": [], "tests": PLAIN["test"]}
    assert scores(make(PLAIN | extra), "return 0")


def test_the_plus_splits_download_and_are_checked(data, endpoint, monkeypatch):
    monkeypatch.setattr("reflexion_gym.envs.code.published.GITHUB", endpoint.origin)
    endpoint.respond = lambda body: Raw(200, b"other")
    with pytest.raises(DownloadError, match="checksum"):
        gym.make(MBPP, split="plus")
    folder = data / "code" / "evalplus"
    endpoint.respond = lambda body: Raw(200, (folder / endpoint.current.path.rpartition("/")[2]).read_bytes())
    assert [len(gym.make(each, split="plus").unwrapped.task_ids) for each in (HUMAN_EVAL, MBPP)] == [164, 378]


@pytest.mark.parametrize(
    ("env_id", "file", "ids"),
    [
        (HUMAN_EVAL, "HumanEvalPlus", [f"HumanEval/{n}" for n in (0, 2, 32, 38, 95)]),
        (HUMAN_EVAL, "HumanEvalPlus-OriginFmt", ["HumanEval/2", "HumanEval/32"]),
        (MBPP, "MbppPlus", [f"Mbpp/{n}" for n in (2, 63, 75, 106, 124, 250, 252, 259, 278, 580, 722, 737, 793)]),
        (MBPP, "MbppPlus-OriginFmt", [2, 124, 737]),
    ],
)
def test_a_sample_of_canonical_solutions_pass(data, tmp_path, env_id, file, ids):
    sample = [row for row in rows(data / "code" / "evalplus" / f"{file}.jsonl.gz") if row["task_id"] in ids]
    (tmp_path / "sample.json").write_text(json.dumps(sample))
    env = gym.make(env_id, data=tmp_path / "sample.json")
    assert [
        r["task_id"] for r in sample if scores(env, r.get("code") or r["canonical_solution"], str(r["task_id"]))
    ] == ids
    assert not any(scores(env, "return None", str(task_id)) for task_id in ids)


@pytest.mark.parametrize(
    ("task_id", "solution"),
    [
        ("Mbpp/2", "return [each for each in test_tup1 if each in test_tup2]"),
        (
            "Mbpp/558",
            "a, b = (str(n).zfill(99) for n in (n1, n2)); return sum(abs(int(x) - int(y)) for x, y in zip(a, b))",
        ),
        ("Mbpp/581", "return round(b**2 + 2 * b * ((b / 2) ** 2 + s**2) ** 0.5)"),
        ("Mbpp/787", "return 'abbb' in text"),
    ],
)
def test_some_mbpp_tasks_have_more_than_one_answer(data, task_id, solution):
    assert scores(gym.make(MBPP, data=data / "code" / "evalplus" / "MbppPlus.jsonl.gz"), solution, task_id)
