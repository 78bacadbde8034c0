"""Code and tests are read out of any text. Solutions that must also run are in tests/sandbox."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_gym.parsing import python_examples, python_tests, rust_source, rust_tests
from reflexion_gym.parsing.stub import Stub

PYTHON = Stub('def total(xs):\n    """Add them up."""\n', "total")
RUST = Stub("fn total(xs: Vec<isize>) -> isize {\n", "total")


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
        ("Input: [1, 2]\n    Output: (1, 'a') # so", "f([1, 2]) == (1, 'a')"),
        ("Input:\n      grid : [[1],\n [2]]\n    Output: 6", "f([[1], [2]]) == 6"),
        ("For x = 'A', the sum is 1 and the output should be -1.", "f('A') == -1"),
        ("x = [2, 1]\n      -> sorted -> [1, 2]\n    return = ['One']", "f([2, 1]) == ['One']"),
        ("Example:\n    assert other([1]) => [2]", "f([1]) == [2]"),
        ("It takes a string. For example:\n    f(ab) => False", "f('ab') == False"),
        ("Input: a = 1, b = 2\n    Output: 3", None),
        ("For x = 2 the output should be 2 * x", None),
        ("Input: a number\n    Output: 1", None),
        ("f(a) => False", None),
        ("Write f() that returns 2 things.", None),
        ("f(1) == f(2)", None),
    ],
)
def test_examples_are_read_from_a_docstring(line, test):
    stub = Stub(f'def f(x):\n    """Text.\n    {line}\n    """\n', "f")
    assert python_examples.examples(stub) == ([f"assert {test}"] if test else [])


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"(){}[]\"'\\,;\n `", "```", "assert_eq!(", "assert ", "total(", "fn total", "//", "1"]))
)
def test_no_text_makes_a_reader_raise(pieces):
    text = "".join(pieces)
    assert "fn total" in rust_source.solution_in(text, RUST) or "fn total" in text
    assert all("total(" in test.actual for test, _ in rust_tests.assertions(text, "total"))
    assert all(test.startswith("assert ") for test in python_tests.tests_in(text, PYTHON))


@pytest.mark.parametrize("piece", ["#[test]\n", " ", "`", "a {}\n", "```\nfn total\n```\n", "{", ":```", "\n"])
@pytest.mark.parametrize("start", ["", "```", "```\nfn total() {}\n```\n```\nx"])
def test_a_model_that_repeats_itself_does_not_hang_the_reader(start, piece):
    assert "fn total" in rust_source.solution_in(start + piece * (100_000 // len(piece)) + "`\nfn total", RUST)
