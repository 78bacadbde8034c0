"""Code and tests are read out of any text. Solutions that must also run are in tests/sandbox."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_gym.parsing import python_tests, rust_source, rust_tests
from reflexion_gym.parsing.fences import code_in
from reflexion_gym.parsing.stub import Stub

PYTHON = Stub('def total(xs):\n    """Add them up."""\n', "total")
RUST = Stub("fn total(xs: Vec<isize>) -> isize {\n", "total")


@pytest.mark.parametrize(
    "wrapping",
    [
        "{}",
        "```python\n{}\n```",
        "Sure! Here it is:\n```\n{}\n```\nIt prints:\n```text\n3\n```",
        "Sure!\n**Here is the code:**\n\n{}\n\nThis adds `xs` up.\n",
        "<think>\n```\nwrong\n```\n</think>\n```\n{}",
        "Thought: add them.\nAction: {}",
        "{}\n```\nThat's all.",
    ],
)
@pytest.mark.parametrize(
    "code",
    [
        "    return sum(xs)",
        'N = 0\ndef f(xs):\n    """\nAdd them up.\n"""\n    return N',
        "fn f() -> u8 {\n    1\n}",
        "Some(1)",
    ],
)
def test_code_comes_without_prose_or_fences(code, wrapping):
    assert code_in(wrapping.format(code)) == code


def test_the_code_of_a_reply_is_all_its_blocks():
    assert code_in("First:\n```\nimport math\n```\nThen:\n```\nx = 1\n```") == "import math\n\nx = 1"
    assert code_in("I cannot solve this.") == ""


def test_python_tests_are_kept_if_they_parse_call_the_function_and_stand_alone():
    reply = """One is `assert total([7]) == 7`, of course.
```python
def test_it():
    assert total([1,
                  2]) == 3, "a message"  # a remark
    assert total(data) == 4
assert True
assert total([1, 2]) == 3
assert total([]) ==
"""
    assert python_tests.tests_in(reply, PYTHON) == ["assert total([7]) == 7", "assert total([1, 2]) == 3"]


@pytest.mark.parametrize(
    ("line", "test"),
    [
        (">>> f([1], 'a)')\n    [2]", "f([1], 'a)') == [2]"),
        (">>> round(f(1), 2) # a remark\n    -0.5", "round(f(1), 2) == -0.5"),
        ("f(1) ==> 2", "f(1) == 2"),
        ("* f(1) ➞ true", "f(1) == True"),
        ("f(1) should return 'a'.", "f(1) == 'a'"),
        ("f(5, 19) ->19 - 5 = 14", "f(5, 19) == 14"),
        ("f(5) returns [1, 5] # because", "f(5) == [1, 5]"),
        ("f(1) = 3\n    Examples:\n    f(1) = [1, 3]", "f(1) == [1, 3]"),
        ("f(a) => False", None),
        ("Write f() that returns 2 things.", None),
        ("f(1) == f(2)", None),
    ],
)
def test_examples_are_read_from_a_docstring(line, test):
    stub = Stub(f'def f(x):\n    """Text.\n    {line}\n    """\n', "f")
    assert python_tests.examples(stub) == ([f"assert {test}"] if test else [])


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"(){}[]\"'\\,;\n `", "```", "assert_eq!(", "assert ", "total(", "fn total", "//", "1"]))
)
def test_no_text_makes_a_reader_raise(pieces):
    text = "".join(pieces)
    assert "fn total" in rust_source.solution_in(text, RUST) or "fn total" in text
    assert all("total(" in test.actual for test, _ in rust_tests.assertions(text, "total"))
    assert set(code_in(text)) <= {*text, "\n"}
    assert all(test.startswith("assert ") for test in python_tests.tests_in(text, PYTHON))


@pytest.mark.parametrize("piece", ["#[test]\n", " ", "`", "a {}\n", "```\nfn total\n```\n", "{", ":```", "\n"])
@pytest.mark.parametrize("start", ["", "```", "```\nfn total() {}\n```\n```\nx"])
def test_a_model_that_repeats_itself_does_not_hang_the_reader(start, piece):
    assert "fn total" in rust_source.solution_in(start + piece * (100_000 // len(piece)) + "`\nfn total", RUST)
