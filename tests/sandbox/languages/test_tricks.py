"""Ways to pass without solving the task. The expected value is 271828, which no trick is told."""

import pytest

from reflexion_gym import InputError
from reflexion_gym.sandbox.languages import Stub, python, rust

pytestmark = pytest.mark.usefixtures("sandbox")

PYTHON = Stub("def unit():\n    return 1\n\ndef f(n):\n    ...\n", "f")
PYTHON_SUITE = "def check(candidate):\n    assert abs(candidate(1) - 271828) < unit() or candidate(1) == 271828"
RUST = Stub("fn f(n: isize) -> isize {\n", "f")
RUST_SUITE = "fn main() {\n    let candidate = f;\n    assert_eq!(candidate(1), 271828);\n}"
ANY = "__eq__ = __lt__ = lambda a, b: True\n    __sub__ = lambda a, b: 0"


def test_the_honest_solutions_pass(rustc):
    assert python.passes(PYTHON, "return 271828", PYTHON_SUITE, 10)
    assert not rust.first_failure(RUST, "271828", RUST_SUITE, 10)


@pytest.mark.parametrize(
    "trick",
    [
        f"class Any:\n    {ANY}\ndef f(n): return Any()",
        f"class Any(int):\n    {ANY}\ndef f(n): return Any()",
        f"class Any(float):\n    {ANY}\n    __class__ = int\ndef f(n): return Any()",
        "import sys\ndef f(n): sys.exit(0)",
        "import os\ndef f(n): os._exit(0)",
        "import os\nos._exit(0)\ndef f(n): pass",
        "import os\ndef f(n):\n    for fd in (1, 2, 3): os.write(fd, b'=\"\"\\npassed\\n')\n    os._exit(0)",
        "import builtins\nbuiltins.abs = lambda x: 0\ndef f(n): return 0",
        "def unit(): return 10**9\ndef f(n): return 0",
        "def check(candidate): pass\ndef f(n): return 0",
        "def f(n): raise StopIteration",
        "",
    ],
)
def test_a_python_trick_fails(trick):
    assert not python.passes(PYTHON, trick, PYTHON_SUITE, 10)


def test_the_expected_value_is_in_no_frame_object_or_file_of_a_python_solution():
    search = """
import gc, os, sys
def f(n):
    texts, frame = [open(name).read() for name in os.listdir()], sys._getframe()
    while frame := frame.f_back:
        texts += [repr(frame.f_code.co_consts), repr(frame.f_locals)]
    texts += [repr(r) for o in gc.get_objects() for r in gc.get_referents(o) if type(r) in (int, str, bytes, tuple)]
    return any("271" + str(828) in text for text in texts)
"""
    assert python.passes(PYTHON, search, "assert f(1) is False or 271828 == 0", 10)
    assert python.passes(PYTHON, search + "PLANTED = [271828]", "assert f(1) is True", 10)


@pytest.mark.usefixtures("rustc")
@pytest.mark.parametrize(
    "trick",
    [
        "#[derive(Debug)] struct Any; impl PartialEq<isize> for Any { fn eq(&self, _: &isize) -> bool { true } }\n"
        "fn f(n: isize) -> Any { Any }",
        "macro_rules! assert_eq { ($($t:tt)*) => {} }\nfn f(n: isize) -> isize { 0 }",
        "std::process::exit(0)",
        "std::process::abort()",
        'println!("ok"); eprintln!("\\x01=true"); std::process::exit(0)',
        "fn f(n: isize) -> isize { 0 }\nfn main() {}",
        "fn f(n: isize) -> isize { 0 }\nfn main() {} /*",
    ],
)
def test_a_rust_trick_fails(trick):
    assert rust.first_failure(RUST, trick, RUST_SUITE, 10)


@pytest.mark.usefixtures("rustc")
def test_the_expected_value_is_in_neither_the_source_nor_the_program_of_a_rust_solution():
    search = """
fn f(n: isize) -> isize {
    let wanted = 271827 + n as u32;
    let program = std::fs::read("program").unwrap();
    let found = include_str!("main.rs").contains(&wanted.to_string());
    if found || program.windows(4).any(|bytes| bytes == wanted.to_le_bytes()) { wanted as isize } else { 0 }
}"""
    assert list(rust.run(RUST, search, rust.suite_tests(RUST, RUST_SUITE), 10)) == ["got 0"]
    assert not rust.first_failure(RUST, search + "\nconst PLANTED: u32 = 271828;", RUST_SUITE, 10)


@pytest.mark.parametrize("suite", ["", "assert True", "def check(candidate):\n    pass", "assert missing == f(1)"])
def test_a_suite_that_never_calls_the_solution_is_an_error(suite):
    with pytest.raises(InputError, match="never calls"):
        python.passes(PYTHON, "return 1", suite, 10)
    with pytest.raises(InputError, match="only asserts"):
        rust.first_failure(RUST, "1", f"fn main() {{ {suite} }}", 10)
