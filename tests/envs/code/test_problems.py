"""The published problems and the paper's recorded solutions."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest

from reflexion_gym import InputError
from reflexion_gym.envs.code import splits
from reflexion_gym.sandbox.languages import Stub, python
from tests.endpoint import Raw
from tests.hub import Hub, parquet

pytestmark = pytest.mark.usefixtures("sandbox")

HUMAN_EVAL, MBPP = "ReflexionHumanEval-v0", "ReflexionMBPP-v0"
HUMAN_EVAL_RUST, MBPP_RUST = "ReflexionHumanEvalRust-v0", "ReflexionMBPPRust-v0"


@pytest.fixture
def problems(data):
    return data / "code" / "problems"


def rows(path):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    return json.loads(text) if path.suffix == ".json" else [json.loads(line) for line in text.splitlines()]


def verdicts(env_id, path, solutions):
    def judge(pair):
        env = gym.make(env_id, data=path, disable_env_checker=True)
        env.reset(options={"task_id": pair[0]})
        return env.step(pair[1])[1] == 1.0

    gym.make(env_id, data=path)
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(judge, solutions))


@pytest.mark.parametrize(
    ("env_id", "file", "field", "count"),
    [
        (HUMAN_EVAL, "HumanEval.jsonl.gz", "canonical_solution", 164),
        (MBPP, "mbpp.jsonl", "code", 974),
        (MBPP, "sanitized-mbpp.json", "code", 427),
    ],
)
def test_every_canonical_solution_passes(problems, env_id, file, field, count):
    solutions = [(row["task_id"], row[field]) for row in rows(problems / file)]
    assert verdicts(env_id, problems / file, solutions) == [True] * count


@pytest.mark.parametrize(
    ("env_id", "file", "recorded"),
    [
        (HUMAN_EVAL, "HumanEval.jsonl.gz", "humaneval-py.jsonl"),
        (HUMAN_EVAL_RUST, "humaneval-rs-hardest50.jsonl", "humaneval-rs.jsonl"),
        (MBPP_RUST, "mbpp-rs.jsonl", "mbpp-rs.jsonl"),
    ],
)
def test_every_recorded_verdict_is_reproduced(problems, rustc, env_id, file, recorded):
    records = rows(problems.with_name("recorded") / recorded)
    ours = verdicts(env_id, problems / file, [(row["task_id"], row["solution"]) for row in records])
    assert [(r["task_id"], r["run"], v) for r, v in zip(records, ours, strict=True) if v != r["verdict"]] == []


def test_the_canonical_solutions_pass_every_example_but_those_published_wrong(problems):
    env = gym.make(HUMAN_EVAL, data=problems / "HumanEval.jsonl.gz")
    counts, wrong = {}, []
    for number, row in enumerate(rows(problems / "HumanEval.jsonl.gz")):
        tests = env.reset(options={"task_id": row["task_id"]})[1]["visible_tests"]
        counts[number] = len(tests)
        failures = python.run(Stub(row["prompt"], row["entry_point"]), row["canonical_solution"], tests, 10)
        wrong += [number for why in failures if why]
    assert ([number for number, count in counts.items() if not count], wrong) == ([38, 41, 50, 83], [47, 116, 116, 148])


def test_raw_mbpp_shows_a_signature_and_no_test(problems):
    env = gym.make(MBPP, data=problems / "mbpp.jsonl")
    for row in rows(problems / "mbpp.jsonl"):
        observation, info = env.reset(options={"task_id": row["task_id"]})
        assert f"def {info['entry_point']}(" in observation
        assert f"{info['entry_point']}" in row["test_list"][0]
        assert "assert " not in f"{observation}{info}"
    observation, _ = env.reset(options={"task_id": 2})
    assert observation.startswith('def similar_elements(test_tup1, test_tup2):\n    """Write a function to find')


def test_the_splits_download_and_train_holds_no_evaluation_task(problems, rustc, endpoint, monkeypatch):
    monkeypatch.setattr("reflexion_gym.envs.code.published.GITHUB", endpoint.origin)
    manifest = json.loads((problems / "MANIFEST.json").read_text())
    files = {entry["url"].partition(".com")[2]: name for name, entry in manifest.items()}
    endpoint.respond = lambda body: Raw(200, (problems / files[endpoint.current.path]).read_bytes())

    def ids(env_id, split=None):
        return gym.make(env_id, split=split).unwrapped.task_ids

    assert [len(ids(each)) for each in (HUMAN_EVAL, MBPP, HUMAN_EVAL_RUST, MBPP_RUST)] == [164, 397, 50, 354]
    assert [len(ids(*each)) for each in [(MBPP, "test"), (MBPP, "sanitized"), (HUMAN_EVAL_RUST, "test")]] == [
        500,
        427,
        156,
    ]
    evaluated = {*ids(MBPP, "test"), *ids(MBPP, "sanitized"), *(name.split("_")[1] for name in ids(MBPP))}
    assert len(ids(MBPP, "train")) == 254
    assert not evaluated & set(ids(MBPP, "train"))


def test_multipl_es_current_layout_comes_from_the_hub(problems, rustc, tmp_path):
    row = next(row for row in rows(problems / "mbpp-rs.jsonl") if row["name"] == "mbpp_234_volume_cube")
    row["tests"] = row.pop("test")
    del row["entry_point"]
    with Hub(*splits.MULTIPL_E, {"mbpp-rs/test-00000-of-00001.parquet": parquet([row])}) as hub:
        code = f"import gymnasium as gym; env = gym.make('reflexion_gym:{MBPP_RUST}', split='multipl_e'); env.reset()\n"
        assert hub.python(code + "print(env.step('l * l * l')[1])", tmp_path) == "1.0\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test": "pass"}, "row 1, field 'test': it has no assert"),
        ({"test": "assert ("}, "row 1, field 'test': not valid Python"),
        ({"entry_point": "g"}, "defines no function g"),
        ({"prompt": "fn f() {\n"}, "this is a Rust prompt"),
    ],
)
def test_a_bad_problem_is_named(tmp_path, change, message):
    row = {"prompt": 'def f():\n    """One."""\n', "test": "assert f() == 1"}
    (tmp_path / "p.json").write_text(json.dumps([row | change]))
    with pytest.raises(InputError, match=message):
        gym.make(HUMAN_EVAL, data=tmp_path / "p.json")


PRACTICE = {
    "count_peaks": "return sum(a < b > c for a, b, c in zip(heights, heights[1:], heights[2:]))",
    "squeeze": "import re; return re.sub(r'(.)\\1+', lambda m: m[1] + str(len(m[0])), text)",
    "parking_fee": "return min(20, 3 * -(-max(0, minutes - 30) // 60))",
    "new_records": "return [i for i in range(1, len(scores)) if scores[i] > max(scores[:i])]",
    "is_zigzag": "d = [b - a for a, b in zip(numbers, numbers[1:])]\n"
    "return all(d) and all(a * b < 0 for a, b in zip(d, d[1:]))",
    "initials": "return ''.join(w[0].upper() + '.' for w in name.replace('-', ' ').split())",
    "share_out": "return [(total + i) // people for i in range(people)]",
    "deepest": "d = [text[:i].count('(') - text[:i].count(')') for i in range(len(text) + 1)]\n"
    "return -1 if min(d) < 0 or d[-1] else max(d)",
    "clock_gap": "a, b = (int(t[:2]) * 60 + int(t[3:]) for t in (start, end)); return (b - a) % 1440 or 1440",
    "runner_up": "return ([0, 0] + sorted(set(numbers)))[-2]",
    "wrap_words": "import textwrap; return textwrap.wrap(' '.join(text.split()), width, break_long_words=False)",
    "digit_steps": "import math; d = str(abs(number)); return len(d) > 1 and 1 + digit_steps(math.prod(map(int, d)))",
}


def test_the_practice_problems_can_be_solved_and_their_rust_tests_compile(rustc):
    in_python, in_rust = (gym.make(env_id, split="practice") for env_id in (MBPP, MBPP_RUST))
    assert len(in_python.unwrapped.task_ids) == len(PRACTICE)
    for name, solution in PRACTICE.items():
        for env, action, reward in [(in_python, solution, 1.0), (in_rust, "Default::default()", 0.0)]:
            assert len(env.reset(options={"task_id": f"practice/{name}"})[1]["visible_tests"]) == 1
            assert env.step(action)[:2] == ("Solution submitted.", reward), name
