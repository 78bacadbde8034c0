"""The local judge and the evaluators, on the practice problems."""

import json
import subprocess
import sys

import pytest

from reflexion_gym import ExampleTests, ReflexionWrapper, ScriptedModel, SelfTests, compare
from reflexion_gym.core import cache
from reflexion_gym.core.errors import SandboxError
from reflexion_gym.envs.code.leetcode import local
from reflexion_gym.sandbox.languages import python

pytestmark = pytest.mark.usefixtures("kept_cases")

PAIR, ROADS, BADGE = "practice/matching-pair", "practice/road-traffic", "practice/smallest-badge"
BODY = """\
last = {weight: j for j, weight in enumerate(weights)}
return next(([i, last[load - w]] for i, w in enumerate(weights) if last.get(load - w, -1) > i), [])
"""


def indented(code, levels=1):
    return "".join("    " * levels + line for line in code.splitlines(keepends=True))


def method(body=BODY):
    signature = "def matching_pair(self, weights: List[int], load: int) -> List[int]"
    return f"class Solution:\n    {signature}:\n{indented(body, 2)}"


RUST_SIGNATURE = "fn matching_pair(weights: Vec<i32>, load: i32) -> Vec<i32>"
RUST_BODY = """
    let last: HashMap<i32, usize> = weights.iter().enumerate().map(|(j, &w)| (w, j)).collect();
    for (i, w) in weights.iter().enumerate() {
        match last.get(&(load - w)) { Some(&j) if j > i => return vec![i as i32, j as i32], _ => {} }
    }
    vec![]
"""
RUST_METHOD = f"impl Solution {{\n    pub {RUST_SIGNATURE} {{{RUST_BODY}}}\n}}"
RIGHT = {
    "body": ("python", BODY),
    "function": ("python", f"```python\ndef matching_pair(weights, load):\n{indented(BODY)}```"),
    "method": ("python", f"Use a table.\n\n{method()}\nThat is linear."),
    "method and trial calls": ("python", f"```\n{method()}\ns = Solution()\nx = s.matching_pair(None, 1)\n```"),
    "new instance for each call": ("python", method(f"assert not vars(self)\nself.used = True\n{BODY}")),
    "function that calls a method": (
        "python",
        f"{method()}\ndef matching_pair(*a):\n    return Solution().matching_pair(*a)",
    ),
    "tuple": ("python", method(BODY.replace("return next(", "return tuple(next(").replace("[])", "[]))"))),
    "imports": (
        "python",
        method(
            "assert pow(2, 5, 7) == 4 < inf and bisect.bisect(SortedList([2, 1]), 1) == bisect_left([0], gcd(1, 1))\n"
            f"heappush([], Counter(accumulate([1])) and collections.deque() and cache(reduce))\n{BODY}"
        ),
    ),
    "numpy": (
        "python",
        "import numpy as np\n" + method(BODY.replace("[i, last[load - w]]", "np.r_[i, last[load - w]]")),
    ),
    "rust body": ("rust", RUST_BODY),
    "rust method": ("rust", f"```rust\nuse std::collections::HashMap;\n{RUST_METHOD}\nfn main() {{}}\n```"),
    "rust method with its struct": ("rust", f"struct Solution;\n{RUST_METHOD}"),
    "rust function that calls a method": (
        "rust",
        f"{RUST_METHOD}\n{RUST_SIGNATURE} {{ Solution::matching_pair(weights, load) }}",
    ),
    "rust overflow wraps": ("rust", f"assert!(weights.len() - 60_000 > 60_000);{RUST_BODY}"),
}


@pytest.mark.parametrize(("language", "solution"), RIGHT.values(), ids=RIGHT)
def test_the_judge_and_the_examples_accept_each_form_of_a_right_solution(make, language, solution):
    env = ReflexionWrapper(make(language, split="practice", task_ids=PAIR), None, evaluator=ExampleTests())
    env.reset()
    assert env.step(solution)[4]["verdict"] == "Accepted"
    assert env.attempt.verdict.passed, env.attempt.verdict.feedback


@pytest.mark.parametrize(
    ("language", "solution", "tests"),
    [
        (
            "python",
            method(),
            "assert Solution().matching_pair([1, 2], 3) == [0, 1]\nassert matching_pair([1], 2) == []",
        ),
        (
            "rust",
            RUST_METHOD,
            "assert_eq!(Solution::matching_pair(vec![1, 2], 3), vec![0, 1]);\n"
            "assert_eq!(matching_pair(vec![1], 2), vec![]);",
        ),
    ],
    ids=["python", "rust"],
)
def test_self_written_tests_may_call_either_form(make, language, solution, tests):
    evaluator = SelfTests(ScriptedModel([tests]))
    env = ReflexionWrapper(make(language, split="practice", task_ids=PAIR), None, evaluator=evaluator)
    env.reset()
    env.step(solution)
    assert env.attempt.verdict.feedback.startswith("2 of 2 tests passed")


@pytest.mark.parametrize(
    ("language", "solution", "expected"),
    [
        ("python", "return []", "Wrong Answer"),
        ("python", "return [0, 10**30]", "Wrong Answer"),
        ("python", f"if len(weights) == 50_000: return []\n{BODY}", "Wrong Answer"),
        ("python", "return None", "Runtime Error"),
        ("python", "return [1.0, 2.0]", "Runtime Error"),
        ("python", "return weights[99]", "Runtime Error"),
        ("python", "import os\nos._exit(0)", "Runtime Error"),
        ("python", "class Same(list):\n    __eq__ = lambda *_: True\nreturn Same()", "Wrong Answer"),
        ("python", "return [0] * 10**10", "Memory Limit Exceeded"),
        ("python", "table = [0] * 10**10\n" + method(), "Memory Limit Exceeded"),
        ("python", method("return (("), "Compile Error"),
        ("rust", "vec![]", "Wrong Answer"),
        ("rust", "vec![weights[99]]", "Runtime Error"),
        ("rust", "std::process::exit(0)", "Runtime Error"),
        ("rust", "vec![load; 1 << 33]", "Memory Limit Exceeded"),
        ("rust", "load", "Compile Error"),
        ("rust", "loop {}", "Time Limit Exceeded"),
    ],
)
def test_each_way_to_fail_has_leetcodes_name(make, verdict, language, solution, expected):
    assert verdict(make(language, split="practice"), solution, PAIR) == expected


@pytest.mark.parametrize(
    ("limits", "solution"),
    [
        (
            (0.3, 99, 1),
            "pairs = combinations(range(len(weights)), 2)\n"
            "return next(([i, j] for i, j in pairs if weights[i] + weights[j] == load), [])",
        ),
        ((99, 0.3, 1), f"sum(range(10**6))\n{BODY}"),
        ((0.3, 99, 1), f"while True: pass\n{method()}"),
    ],
    ids=["one case", "all cases together", "while loading"],
)
def test_time_is_limited(make, verdict, monkeypatch, limits, solution):
    monkeypatch.setitem(local.LIMITS, "python", local.TimeLimits(*limits))
    assert verdict(make(split="practice"), solution, PAIR) == "Time Limit Exceeded"


def test_a_set_up_in_each_call_does_not_add_up(make, verdict, monkeypatch):
    monkeypatch.setitem(local.LIMITS, "python", local.TimeLimits(99, 0, 0, free=99))
    assert verdict(make(split="practice"), f"sum(range(10**5))\n{BODY}", PAIR) == "Accepted"


def test_recursion_may_go_as_deep_as_the_input(make, verdict):
    solution = """
around = defaultdict(list)
for a, b in roads:
    around[a].append(b)
    around[b].append(a)
counts = []
@cache
def size(node, parent):
    counts.append(count := 1 + sum(size(other, node) for other in around[node] if other != parent))
    return count
size(0, -1)
return max(count * (n - count) for count in counts)
"""
    assert verdict(make(split="practice"), solution, ROADS) == "Accepted"


def test_a_solution_can_read_neither_the_expected_results_nor_the_reference(make, verdict):
    env = make(split="practice")
    assert verdict(env, BODY, PAIR) == "Accepted"
    secrets = [env.unwrapped.tasks.get(PAIR).source.path, *cache.home().glob("leetcode/*matching_pair*.gz")]
    assert len(secrets) == 2
    for path in secrets:
        refused = f"try:\n    open({str(path)!r}, 'rb')\nexcept PermissionError:\n{indented(BODY)}"
        assert verdict(env, refused, PAIR) == "Accepted"
        included = f"let _ = include_bytes!({json.dumps(str(path))});{RUST_BODY}"
        assert verdict(make("rust", split="practice"), included, PAIR) == "Compile Error"


def test_a_package_that_the_sandbox_cannot_import_is_our_fault(make, monkeypatch):
    monkeypatch.setattr(python, "_leetcode_profile", python._profile)
    python.check_leetcode.cache_clear()
    with pytest.raises(SandboxError, match="cannot import numpy and sortedcontainers"):
        make(split="practice")


def test_the_verdict_reaches_no_evaluator_reflector_or_retry(make):
    seen = []
    env = ReflexionWrapper(
        make(split="practice", task_ids=PAIR),
        lambda attempt: seen.append(attempt) or "a lesson",
        evaluator=lambda attempt: bool(seen.append(attempt)),
        inject=("reflections", "last_attempt", "feedback"),
    )
    env.reset()
    assert env.step("return []")[4]["verdict"] == "Wrong Answer"
    retry = env.reset()
    assert len(seen) == 2
    assert "Wrong Answer" not in repr([seen, retry])


@pytest.mark.parametrize("evaluator", [None, "self-tests"])
@pytest.mark.parametrize(
    ("language", "wrong", "right", "test"),
    [
        ("python", "return []", method(), "assert matching_pair([1, 2], 3) == [0, 1]"),
        ("rust", "vec![]", RUST_METHOD, "assert_eq!(matching_pair(vec![1, 2], 3), vec![0, 1]);"),
    ],
    ids=["python", "rust"],
)
def test_compare_retries_on_the_evaluators_feedback(rustc, tmp_path, evaluator, language, wrong, right, test):
    def programmer(messages):
        system, prompt = (message["content"] for message in messages)
        return test if "unit tests" in system else right if "Failed: assert" in prompt else wrong

    summary = compare(
        "ReflexionLeetcodeHard-v0",
        split="practice",
        env_args={"language": language, "task_ids": [PAIR]},
        model=ScriptedModel(programmer),
        evaluator=evaluator,
        trials=2,
        out=tmp_path / "run",
    )
    assert (summary["evaluator"], summary["oracle"]) == (evaluator or "examples", False)
    assert [arm["solved_by_trial"] for arm in summary["arms"].values()] == [[0, 0], [0, 1], [0, 1]]


def test_content_and_cases_are_the_same_in_every_process(sandbox, monkeypatch):
    code = (
        "from reflexion_gym.envs.code.leetcode import env, reference\n"
        "from reflexion_gym.experiments.store.encoding import digest\n"
        f"made = env.LeetcodeHardEnv(split='practice'); file = reference.reference(made.tasks.get({BADGE!r}).source)\n"
        f"print(digest([made.content({BADGE!r}), [case[:2] for case in file.cases()]]))"
    )
    digests = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        digests.add(subprocess.check_output([sys.executable, "-c", code]))
    assert len(digests) == 1
