"""Solutions, tests and values, as models really write them."""

import pytest

from reflexion_gym.sandbox.languages import LeetcodeStub, Stub, python, rust, rust_text

PYTHON = Stub('from typing import List\n\ndef total(xs: List[int]) -> int:\n    """Add them up."""\n', "total")
BODY = "    n = 0\n    for x in xs:\n        n += x\n    return n"
WHOLE = f"def total(xs: List[int]) -> int:\n{BODY}"
RUST = Stub("use std::collections::HashMap;\n\n/// Add them up.\nfn total(xs: Vec<isize>) -> isize {\n", "total")
RUST_BODY = "    let _: HashMap<u8, u8> = HashMap::new();\n    xs.iter().sum()"
RUST_WHOLE = f"fn total(xs: Vec<isize>) -> isize {{\n{RUST_BODY}\n}}"

WRAPPINGS = [
    "{}",
    "```{language}\n{}\n```",
    "Here is the code:\n```\n{}\n```\nIt adds the numbers up.",
    "Sure! ```{language}\n{}",
    "{}\n```\nThat's all.",
    "Here is the code:\n\n{}\n\nThis adds the numbers up.",
    "<think>\n```\nwrong\n```\n</think>\n```{language}\n{}\n```\nOutput:\n```text\n3\n```",
    "So, perhaps\n```\nwrong\n```\n</think>\nHere:```{language} title='total'\n{}\n```",
]


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(
    "code",
    [
        WHOLE,
        BODY,
        BODY.strip(),
        BODY[4:].replace("\n    ", "\n"),
        WHOLE.replace("\n", "\r\n"),
        f"from __future__ import annotations\n{WHOLE}",
        f"{WHOLE}\n\ndef main():\n    assert total([1]) == 5\n\nif __name__ == '__main__':\n    main()",
        f"{WHOLE}\n\nresult = total(input())\nprint(result)\nassert total([]) == 9",
        f"{WHOLE}\n\ndef run():\n    check()\n\ndef check():\n    assert total([1]) == 5\n\nrun()",
        f"import pytest\n{WHOLE}\n\n@pytest.mark.parametrize('n', [1])\ndef test_total(n):\n    assert total([n]) == 5",
        "total = sum(xs)\nreturn total",
        "total = lambda xs: sum(xs)",
    ],
)
def test_a_python_solution_is_found(code, wrapping):
    assert list(python.run(PYTHON, wrapping.format(code, language="python"), ["assert total([1, 2]) == 3"], 10)) == [""]


@pytest.mark.usefixtures("sandbox")
def test_the_last_version_counts_and_broken_code_is_not_mended():
    fixed = (
        f"Before:\n```python\ndef total(xs): return 0\n```\nAfter:\n```python\n{WHOLE}\n```\nUse:\n```\ntotal([1])\n```"
    )
    assert python.passes(PYTHON, fixed, "assert total([1]) == 1", 10)
    spoilt = fenced(WHOLE, WHOLE.replace("    return", "        return"))
    assert not python.passes(PYTHON, spoilt, "assert total([1, 2]) == 3", 10)
    assert not python.passes(PYTHON, f"{WHOLE}\n    x = (", "assert total([1]) == 1", 10)


TABLE = "T = [0] * 5\nfor i in range(5): T[i] = i"
CACHE = "from functools import cache"


def fenced(*blocks):
    return "\nAnd:\n".join(f"```\n{block}\n```" for block in blocks)


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(
    "reply",
    [
        fenced(WHOLE, "def total(xs: List[int]) -> int:"),
        fenced(WHOLE, "def total(xs):\n    n = 0"),
        fenced(WHOLE, "def total(xs):\n    ...\n    return n"),
        fenced(WHOLE, "total = total([1, 2])"),
        fenced(WHOLE, "import missing\n\ndef sum(xs): return 0"),
        fenced("from math import *", "ZERO = 0\ndef add(xs): return fsum(xs) + ZERO", "def total(xs): return add(xs)"),
        fenced("import math\ndef total(xs): return 0", "def total(xs): return math.fsum(xs)"),
        fenced("def add(xs): return 0", "def total(xs): return add(xs)", "def add(xs): return sum(xs)"),
        fenced("def add(xs: List[int]):\n    return sum(xs)", "    return add(xs)"),
        fenced(WHOLE.replace("    return", "        return"), WHOLE),
        fenced("def total(xs): return sum(xs) + 1", "def total(xs): return sum(xs)"),
        fenced("def total(xs): return 0", 'def total(xs):\n    """\n    ...\n    """\n    return sum(xs)  # so: ...'),
        fenced(WHOLE, "def total(xs):\n    # ... as above\n    return n"),
        fenced(PYTHON.prompt.replace("Add them up", "It will return the sum"), BODY),
        fenced("import math\ndef add(xs): return math.fsum(xs)", "return add(xs)", "def add(xs):\n    ..."),
        fenced(TABLE, "def total(xs): return sum(T[x] for x in xs)"),
        f"{TABLE}\ndef total(xs): return sum(T[x] for x in xs)\nfor i in [1]: print(i, total([i]))",
        "def total(xs): return sum(xs)\nsum = total([1])\nprint(sum)",
        fenced("def total(xs): return sum(xs)", "sum = total([1])"),
        fenced("def add(xs): return sum(xs)", "def total(xs): return add(xs)", "from solution import total, add"),
        fenced(f"{CACHE}\n@cache\ndef same(x): return x", f"{CACHE}\ndef total(xs): return sum(map(same, xs))"),
        "def build():\n    print('once')\n    return 0\nZERO = build()\ndef total(xs): return sum(xs, ZERO)",
    ],
)
def test_a_python_solution_takes_what_it_needs_from_the_rest_of_the_reply(reply):
    assert list(python.run(PYTHON, reply, ["assert total([1, 2]) == 3"], 10)) == [""]


@pytest.mark.usefixtures("sandbox")
def test_a_leetcode_method_needs_no_class():
    reply = "def total(self, xs):\n    return self.add(xs)\n\ndef add(self, xs):\n    return sum(xs)"
    assert python.passes(LeetcodeStub(PYTHON.prompt, "total"), reply, "assert total([1, 2]) == 3", 10)


@pytest.mark.usefixtures("rustc")
@pytest.mark.parametrize(
    "reply",
    [
        *(wrapping.format(code, language="rust") for wrapping in WRAPPINGS for code in (RUST_WHOLE, RUST_BODY)),
        RUST_BODY + "\n}",
        f"#![allow(unused)]\nuse std::collections::HashMap;\n{RUST_WHOLE}\nfn main() {{ assert_eq!(total(1), 2); }}",
        f"{RUST_WHOLE}\n#[cfg(test)]\nmod tests {{ #[test] fn a() {{ panic!() }} }}",
        fenced(RUST_WHOLE, "fn total(xs: Vec<isize>) -> isize {", "fn total(xs: Vec<isize>) -> isize { ... }"),
        fenced(RUST_WHOLE, "use missing::thing;\nfn broken() -> u8 { 'a' }", "fn main() { total(1); }"),
        fenced(
            "use std::cmp::{max, min};\nconst ZERO: isize = 0;\nfn total(xs: Vec<isize>) -> isize { 0 }",
            "#[derive(Clone)]\nstruct Sum(isize);\nimpl Sum { fn get(&self) -> isize { max(self.0, ZERO) } }",
            "fn total(xs: Vec<isize>) -> isize { Sum(xs.iter().sum()).clone().get() }",
        ),
        fenced(
            "fn total(xs: Vec<isize>) -> isize { fn id(x: isize) -> isize { x } id(xs[0] + xs[1]) }", "fn id() { 1 }"
        ),
        fenced(
            "use std::cmp::{max, min};", "use std::cmp::max;\nfn total(_: Vec<isize>) -> isize { max(3, 1).min(3) }"
        ),
        fenced(RUST_WHOLE, "fn total(xs: Vec<isize>) -> isize {\n    // ... as above\n}"),
        fenced("fn add_them_all_up(xs: &[isize]) -> isize { xs.iter().sum() }", "add_them_all_up(&xs)"),
    ],
)
def test_a_rust_solution_is_found(reply):
    assert not rust.first_failure(RUST, reply, "assert_eq!(total(vec![1, 2]), 3);", 10)


@pytest.mark.usefixtures("rustc")
def test_rust_tests_are_kept_if_they_compile_and_call_the_function():
    good = ["assert_eq!(total(vec![1,\n2]), 3);", "assert_eq!(0, total(Vec::new()));", "assert!(total(vec![1]) > 0);"]
    bad = ['assert_eq!(total("a)"), 1);', "assert_eq!(total(vec![1]), 1.0);", "assert_eq!(total(data), 1);"]
    bad += ["assert_eq!(total(vec![1]), 1 +);", "assert!(true);", "assert_eq!(total(vec![1]"]
    assert rust.tests_in("\n".join([bad[0], *good, *bad[1:]]), RUST) == good
    assert list(rust.run(RUST, RUST_WHOLE, good, 10)) == [""] * 3


@pytest.mark.usefixtures("rustc")
def test_rust_examples_that_could_never_run_are_left_out():
    examples = ["total(vec![1])\n/// 1", "sum(vec![1])\n/// 1", "total(vec![1.5])\n/// 1"]
    stub = Stub("".join(f"/// >>> {each}\n" for each in examples) + "fn total(xs: Vec<isize>) -> isize {\n", "total")
    assert rust.examples(stub) == ["assert_eq!(total(vec![1]), 1);"]
    misnamed = Stub(stub.prompt.replace(">>> total", ">>> sum"), "total")
    assert rust.examples(misnamed) == ["assert_eq!(total(vec![1]), 1);"]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ('{"a": [1, 2], "b": []}', '{"b": [], "a": [1, 2]}', True),
        ("(-0.0, 1.0)", "(0.0, 1.0)", True),
        ("[1, 2]", "[2, 1]", False),
        ("[1, 2]", "[12]", False),
        ('"a b"', '"ab"', False),
        ('"{1, 2}"', '"{2, 1}"', False),
        ('["//", 1]', '["//", 2]', False),
        ("-0.01", "0.01", False),
        ("' '", "','", False),
    ],
)
def test_rust_values_are_compared_as_values(first, second, same):
    assert (rust_text.canonical(first) == rust_text.canonical(second)) is same
