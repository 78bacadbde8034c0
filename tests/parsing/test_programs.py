"""Which program a reply means. The replies and what they should give are model-written and model-labelled."""

import json
import random
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_gym.envs.code.env import judged_code
from reflexion_gym.parsing.python_source import file_in
from reflexion_gym.parsing.stub import LeetcodeStub, Stub

CASES = [json.loads(line) for line in Path(__file__).with_name("code_replies.jsonl").read_text().splitlines()]
STUBS = {
    "python": Stub('def total(xs):\n    """Add them up."""\n', "total"),
    "rust": Stub("fn total(xs: Vec<isize>) -> isize {\n", "total"),
}
RIGHT = {"python": "def total(xs):\n    n = add(xs)\n\n    return n", "rust": "fn total(xs: V) -> N {\n    add(xs)\n}"}
WRONG = {"python": "def total(xs):\n    return -1", "rust": "fn total(xs: V) -> N {\n    -1\n}"}
HELPER = {"python": "def add(xs):\n    return sum(xs)", "rust": "fn add(xs: V) -> N {\n    xs.iter().sum()\n}"}
OLD_HELPER = {"python": "def add(xs):\n    return -1", "rust": "fn add(xs: V) -> N {\n    -1\n}"}
DEMOS = {
    "python": [
        "print(total([1,",
        ">>> total([1])\nFraction(1, 1)",
        "total([1]) -> 1",
        "xs = total(input())\nassert xs == 1",
        "with open('a') as file:\n    text = file.read()\nxs = load(text)\nprint(total(xs))",
        "def demo():\n    print(total([1])\ndemo()",
        "if __name__ == '__main__':\n    print('it's', total([1]))",
    ],
    "rust": [
        "fn main() {\n    println!(",
        "assert_eq!(total(vec![1]), 1);",
        "total(vec![1]) -> 1",
        "fn demo() { total(1, 2); }",
        "#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() { assert_eq!(total(1), 1); }\n}",
    ],
}
FENCES = [
    "```LANGUAGE\n{}\n```",
    "```\n{}```",
    "~~~~ LANGUAGE\n{}\n~~~~",
    "`````LANGUAGE title='a.txt'\n{}\n`````",
    "```{{.LANGUAGE}}\n{}\n```",
    "````markdown\nSo:\n```LANGUAGE\n{}\n```\n````",
    "<code>\n{}\n</code>",
    '<pre><code class="language-LANGUAGE">{}</code></pre>',
    "<answer>\nIt is:\n```LANGUAGE\n{}\n```\n</answer>",
    "<answer>```LANGUAGE\n{}\n```</answer>",
    "**Final answer:** <solution>{}</solution>",
    "[CODE]\n{}\n[/CODE]",
]
PROSE = [
    "",
    "这是代码",
    "Steps:\n  1. Add (all of them\n  2. return it",
    "Sure! Here's one way (it's short:",
    "## Solution",
    '1. We add the "items.',
    "Use <code>total</code> so.",
]


def fence(code, language="", style=FENCES[0], margin=""):
    return "\n".join(margin + line for line in style.replace("LANGUAGE", language).format(code).split("\n"))


def lines(code):
    return sorted(line for line in code.split("\n") if line.strip() and not line.startswith("## "))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_a_reply_gets_its_verdict(case, request):
    request.getfixturevalue("rustc" if "Rust" in case["env"] else "sandbox")
    with gym.make(f"reflexion_gym:Reflexion{case['env']}-v0", split="practice") as env:
        env.reset(options={"task_id": case["task"]})
        info = env.step(case["reply"])[4]
        assert (info["success"], info["unreadable"]) == (case["success"], 0)
        if case["success"] and "Rust" not in case["env"]:
            judged = env.unwrapped.submitted_answer()
            compile(judged, "judged", "exec")
            env.reset(options={"task_id": case["task"]})
            assert env.step(judged)[4]["success"]


@pytest.mark.parametrize("language", STUBS)
def test_both_languages_follow_one_rule(language):
    meant = lines(f"{HELPER[language]}\n{RIGHT[language]}")
    for seed in range(500):
        reply = scattered(language, random.Random(seed))
        assert lines(judged_code(language, STUBS[language], reply)) == meant, reply


def scattered(language, chance):
    """A right function and its helper, among drafts, demonstrations and prose, in fences of any kind."""

    def maybe(*choices):
        return chance.choice(choices)

    def block(*codes):
        style = maybe(*FENCES)
        margin = maybe("", "   ", "> ") if style.startswith(("`", "~")) else ""
        return f"{maybe(*PROSE)}\n\n{fence(chr(10).join(filter(None, codes)), language, style, margin)}"

    right, wrong, helper, old = (each[language] for each in (RIGHT, WRONG, HELPER, OLD_HELPER))
    demo = maybe("", *DEMOS[language])
    layout = maybe("together", "helper first", "helper last", "corrected helper", "bare")
    middle = {
        "together": lambda: [block(helper, right, demo)],
        "helper first": lambda: [block(helper, demo), block(right)],
        "helper last": lambda: [block(right, demo), block(helper)],
        "corrected helper": lambda: [block(old, right, demo), block(helper)],
        "bare": lambda: [f"{maybe(*PROSE)}\n{helper}\n\n{maybe(*PROSE)}\n{right}"],
    }[layout]()
    reply = [
        maybe("", f"<think>\n{fence(wrong)}\n</think>"),
        maybe("", block(old, wrong)) if layout != "bare" else "",
        *middle,
        maybe("", f"My earlier version, for comparison:\n{fence(old + chr(10) + wrong)}"),
        maybe("", block(maybe(*DEMOS[language]))),
        maybe(*PROSE),
    ]
    return "\n\n".join(reply)


@pytest.mark.parametrize("language", STUBS)
@pytest.mark.parametrize(
    ("between", "second_counts"),
    [
        ("The previous version was wrong. Here is another:", True),
        ("The original code fails on an empty list, so we check for that:", True),
        ("My previous solution was wrong, here is the right one:", True),
        ("Fixing the buggy code:", True),
        ("The previous attempt overflowed.", True),
        ("**Before:**", False),
        ("### Original code", False),
        ("This is the code before the fix:", False),
        ("For reference, here is my previous attempt:", False),
        ("It works. The old code, which failed:", False),
    ],
)
def test_the_last_version_counts_unless_it_is_called_old(language, between, second_counts):
    first, second = RIGHT[language], WRONG[language]
    judged = judged_code(language, STUBS[language], f"{fence(first)}\n{between}\n{fence(second)}")
    assert judged == (second if second_counts else first)
    assert judged_code(language, STUBS[language], f"{between}\n{fence(second)}") == second


@pytest.mark.parametrize(
    ("language", "draft", "body", "quoted"),
    [
        ("python", "return -len(xs)", "n = 0\nreturn sum(xs, n)", "return sum(xs, n)"),
        ("rust", "-xs[0] + xs[1] + xs[2] + xs[3] + xs[4]", "let n = 0;\nxs.iter().sum() + n", "xs.iter().sum() + n"),
    ],
)
def test_of_several_bodies_the_last_counts_unless_it_is_a_quotation(language, draft, body, quoted):
    judged = judged_code(language, STUBS[language], "\nThen:\n".join(map(fence, [draft, body, quoted, "3"])))
    assert all(line in judged for line in body.split("\n"))
    assert draft not in judged


@pytest.mark.parametrize("language", STUBS)
@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I cannot solve this.",
        "抱歉 我无法完成",
        "Sorry, I can't help (yet).\n\n- Ask again.",
        "<think>\n{}",
        "<think>{}</think>No idea.",
    ],
)
def test_a_reply_with_no_code_is_unreadable(language, reply, request):
    reply = reply.format(fence(WRONG[language]))
    assert judged_code(language, STUBS[language], reply) == ""
    if reply == "I cannot solve this.":
        request.getfixturevalue("rustc" if language == "rust" else "sandbox")
        for name, more in [("HumanEval" + "Rust" * (language == "rust"), {}), ("LeetcodeHard", {"language": language})]:
            with gym.make(f"reflexion_gym:Reflexion{name}-v0", split="practice", **more) as env:
                env.reset(seed=0)
                info = env.step(reply)[4]
                assert (info["success"], info["unreadable"], env.unwrapped.submitted_answer()) == (False, 1, "")


@pytest.mark.parametrize(
    "code",
    [
        'def total(xs):\n    """Use it so:\n    ```python\n    total([])\n    ```\nAdd them up.\n"""\n    return 0',
        'def total(xs):\n    return "<code>" + f"{xs}</code>" + \'"""\'  # see: <answer>',
        "import sys\nsys.setrecursionlimit(9999)\nA, B = 1, 2\nS: set = set()\nS.add(A)\ndef total(xs):\n    return S",
        "try:\n    from a import b\nexcept ImportError:\n    b = sum\n@cache\ndef total(xs):\n    return (\n1)",
        "def total(xs):\n    return total.memo\ntotal.memo = {}\ntotal = cache(total)",
        "def odd(xs):\n    return total(xs)\ndef total(xs):\n    return odd(xs) \\\n+ 1",
        "total = lambda xs: xs and xs[0] + total(xs[1:])",
        "def total(xs):\n    return [" + "1, " * 10_000 + "]",
    ],
    ids=range(8),
)
@pytest.mark.parametrize("style", ["{}", FENCES[0]])
def test_a_whole_program_is_judged_as_it_is_written(code, style):
    assert judged_code("python", STUBS["python"], fence(code, "python", style)) == code


def test_a_rust_signature_may_go_on_at_the_margin():
    code = "#[inline]\npub fn total<T>(xs: Vec<T>) -> isize\nwhere T: Copy,\n{ 1 }"
    assert judged_code("rust", STUBS["rust"], f"Time: O(n)\n{code}") == code


def test_the_input_of_a_demonstration_is_no_correction():
    code = "N = 100\ndef total(xs):\n    return N"
    assert judged_code("python", STUBS["python"], fence(code) + "\n" + fence("N = 5\nprint(total([N]))")) == code
    assert judged_code("python", STUBS["python"], fence(code) + "\n" + fence("N = 5")) == code.replace("100", "5")


def test_a_leetcode_class_is_a_version_of_the_function():
    code = "class Solution:\n    def total(self, xs):\n        return 1"
    reply = f"{fence(WRONG['python'])}\n{fence(code + chr(10) + 's = Solution()' + chr(10) + 's.total(x)')}"
    assert judged_code("python", LeetcodeStub(STUBS["python"].prompt, "total"), reply) == code


FILE = """import math

class Empty(Exception):
    pass

def area(r):
    return math.pi * r

def volume(r):
    return area(r) * r

UNIT = area(1)

if __name__ == "__main__":
    print(volume(2))
"""


@pytest.mark.parametrize("names", [(), ["area", "volume"], ["area", "volume", "unwritten"]])
def test_a_file_keeps_all_but_its_demonstration_and_takes_corrections(names):
    tests = "import pytest\nfrom shapes import area\n" + "".join(
        f"def test_{n}():\n    assert area(1)\n" for n in "abcd"
    )
    assert file_in(FILE, names) == FILE
    assert file_in(f"So:\n{fence(FILE + 'a = area(b)' + chr(10) + 'print(a,')}\nTests:\n{fence(tests)}", names) == FILE
    corrected = "def area(r):\n    return math.pi * r * r"
    reply = f"{fence(FILE)}\nOops:\n{fence(corrected)}"
    assert lines(file_in(reply, names)) == lines(FILE.replace("pi * r", "pi * r * r"))
    assert file_in("I cannot solve this.", names) == ""


def test_a_file_may_come_in_pieces_or_hold_only_constants():
    pieces = ["import math", "def area(r):\n    return math.pi", "def volume(r):\n    return 1"]
    assert lines(file_in("\nNext:\n".join(map(fence, pieces)), ["area", "volume"])) == lines("\n".join(pieces))
    assert file_in(fence("A = 1\nB = A")) == "A = 1\nB = A\n"


PIECES = [
    *"(){}[]\"'\\,;:=#@\n\t `\0",
    "\n    ",
    '"""',
    "```",
    "~~~",
    "<code>",
    "return ",
    "def total",
    "fn total",
    "x",
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "class ", "import ", "use ", "impl ", "if ", "else", "...", "//"])))
def test_no_text_makes_the_reader_raise_or_lose_the_function(pieces):
    text = "".join(pieces)
    assert set(file_in(text)) <= {*text, "\n"}
    for language, stub in STUBS.items():
        for each in (stub, LeetcodeStub(stub.prompt, "total")):
            code = judged_code(language, each, text)
            assert not code or "total" in code
