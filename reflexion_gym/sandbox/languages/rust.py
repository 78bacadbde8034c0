"""Rust. The solution's program holds only the calls. A program of ours works out the expected values, once."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import lru_cache

from reflexion_gym.core.errors import InputError
from reflexion_gym.parsing.rust_source import has_function, has_method, signature, solution_in
from reflexion_gym.parsing.rust_tests import Assertion, assertions
from reflexion_gym.sandbox import pool
from reflexion_gym.sandbox.languages import Stub, UnusableError, rustc
from reflexion_gym.sandbox.languages.rust_text import canonical, forwarding
from reflexion_gym.sandbox.process import MEMORY_LIMIT, ConfinedProcess, HaltedError

MAX_TESTS = 100
MARK = "\x01"
"""Starts a line of ours, since a solution may print to the same stream."""

_SECONDS = 10
_SHOWN = 300
# A glob import gives way to the solution's own, where a plain one would clash with it.
PRELUDE = "mod __prelude {{ pub use std::collections::*; {} }} use __prelude::*;"
_MAIN = r"""
fn __show(value: &dyn ::std::fmt::Debug) { ::std::eprintln!("\n\x01={:?}", value); }
fn main() {
    ::std::%s
    let mut __line = ::std::string::String::new();
    while let Ok(1..) = ::std::io::stdin().read_line(&mut __line) {
        match __line.len() - 1 {
%s
            _ => {}
        }
        __line.clear();
    }
}
"""


def check() -> None:
    pool.check()
    rustc.toolchain()


def examples(stub: Stub) -> list[str]:
    pairs = re.findall(r"(?m)^/// >>> (.+)\n/// (?!>>>)(.+)", stub.prompt)
    # Some published examples do not compile, and a few prompts call the function only by another name.
    if not any(stub.entry_point in call for call, _ in pairs):
        pairs = [(re.sub(r"^\w+(?=\()", stub.entry_point, call), value) for call, value in pairs]
    return tests_in("\n".join(f"assert_eq!({call}, {value});" for call, value in pairs), stub)


def tests_in(reply: str, stub: Stub) -> list[str]:
    reply = reply.replace("Solution::", "") if stub.leetcode else reply
    tests = tuple(dict.fromkeys(test for test, _ in assertions(reply[:50_000], stub.entry_point)))[:MAX_TESTS]
    with pool.turn():
        return [test.text for test in _expected(stub, tests)]


def run(stub: Stub, reply: str, tests: Sequence[str], seconds: float) -> Iterator[str]:
    parsed = tuple(_assertion(stub, test) for test in tests)
    with pool.turn():
        expected = _expected(stub, parsed)
        for test in set(parsed) - expected.keys():
            raise InputError(f"The test {test.text[:200]} does not compile with its prompt. Correct it in the data.")
        cases = [f"__show(&({test.actual}))" for test in parsed]
        program = rustc.build(_source(stub, solution_in(reply, stub), cases), optimise=stub.leetcode)
        for test, answer in zip(parsed, _answers(program, len(cases), seconds), strict=True):
            if not answer.startswith("="):
                yield answer
            else:
                # The length spares us parsing a flood.
                same = len(answer) < 2 * len(expected[test]) + 99 and canonical(answer[1:]) == canonical(expected[test])
                yield "" if same else f"got {answer[1:_SHOWN]}"


def _assertion(stub: Stub, test: str) -> Assertion:
    for assertion, _ in assertions(test, stub.entry_point):
        return assertion
    raise InputError(f"The test {test[:200]} is not an assert that calls {stub.entry_point}. Correct it.")


def first_failure(stub: Stub, reply: str, suite: str, seconds: float) -> str:
    tests = suite_tests(stub, suite)
    try:
        with closing(run(stub, reply, tests, seconds)) as failures:  # type: ignore[type-var]
            return next((f"{test:.500}\n{why}" for test, why in zip(tests, failures, strict=False) if why), "")
    except UnusableError as error:
        return f"The solution does not compile: {error}"


def suite_tests(stub: Stub, suite: str) -> list[str]:
    """The asserts of a MultiPL-E `main`. Anything else in it would be left out, so it is refused."""
    found = list(assertions(suite, stub.entry_point))
    rest = suite
    for _, (start, end) in reversed(found):
        rest = rest[:start] + rest[end:]
    rest = re.sub(r"//.*|fn main\(\)|let candidate = \w+|use std::collections::\w+|[\s;{}]", "", rest)
    if rest or not found:
        raise InputError(
            f"The tests of {stub.entry_point} must be a `fn main` that holds only asserts, each of which calls the "
            f"function. They have {repr(rest[:60]) if rest else 'none'}."
        )
    return [test.text for test, _ in found]


@lru_cache(maxsize=1024)
def _expected(stub: Stub, tests: tuple[Assertion, ...]) -> dict[Assertion, str]:
    """The expected value of each test that compiles against the bare signature."""
    bare = f"{signature(stub)} loop {{}} }}"
    kept = list(tests)
    while kept:
        cases = [f"{{ let e = {t.expected}; if false {{ let _ = ({t.actual}) == e; }} __show(&e) }}" for t in kept]
        source = _source(stub, bare, cases)
        try:
            answers = list(_answers(rustc.build(source), len(kept), _SECONDS))
            return {test: answer[1:] for test, answer in zip(kept, answers, strict=True) if answer.startswith("=")}
        except UnusableError as error:
            lines = source.split("\n")
            starts = [number for number, line in enumerate(lines, 1) if re.match(r"/\*case\*/", line)]
            blamed = {sum(start <= int(n) for start in starts) - 1 for n in re.findall(r"main\.rs:(\d+)", str(error))}
            if blamed == {-1}:
                raise InputError(f"The signature of {stub.entry_point} does not compile: {error}") from None
            kept = [test for number, test in enumerate(kept) if blamed and number not in blamed]
    return {}


def with_prelude(stub: Stub, solution: str) -> str:
    """The solution comes first, so that the compiler's line numbers are its own."""
    name = stub.entry_point
    imports = " ".join(f"pub {line}" for line in re.findall(r"(?m)^use .*;", stub.prompt))
    imports += f" pub(crate) use super::{name} as candidate;"
    if stub.leetcode:
        imports += " pub struct Solution;"
        if has_method(solution, name) and not has_function(solution, name):
            solution += "\n" + forwarding(stub, name, f"Solution::{name}")
    return f"{solution}\n{PRELUDE.format(imports)}"


def submission(stub: Stub, reply: str) -> str:
    """The solution as LeetCode takes it. The site declares `Solution` itself."""
    name = stub.entry_point
    code = re.sub(r"(?:#\[derive\(.*\)\]\s*)?(?:pub )?struct Solution\s*(?:;|\{\s*\})", "", solution_in(reply, stub))
    if not has_method(code, name):
        code += f"\nimpl Solution {{ pub {forwarding(stub, name, name)} }}"
    return f"{code}\n{PRELUDE.format('')}\n"


def _source(stub: Stub, solution: str, cases: Sequence[str]) -> str:
    arms = "\n".join(f"/*case*/ {number} => {case}," for number, case in enumerate(cases))
    return with_prelude(stub, solution) + _MAIN % (rustc.HELLO, arms)


def _answers(program: bytes, count: int, seconds: float) -> Iterator[str]:
    """For each case, `=` and its value, or why there is none. A program that dies is started again for the next."""
    with ExitStack() as stack:
        process = None
        for number in range(count):
            process = process or rustc.start(stack, program, seconds)
            process.allow(seconds)
            try:
                yield answer(process, "." * number)  # Parsing a number would slow the compile.
            except HaltedError as halt:
                stack.close()
                process = None
                yield str(halt)


def answer(process: ConfinedProcess, request: str) -> str:
    """The next marked line after `request`. If the program dies first, the error has what it said in its panic."""
    said = ["", ""]
    try:
        process.send(request)
        while not (line := process.receive()).startswith(MARK):
            if line and not line.startswith(("note: ", "fatal runtime error")):
                said = [said[1], line[:_SHOWN]]
    except HaltedError as halt:
        if "panicked at" in said[0]:
            raise HaltedError(halt.kind, f"panicked{said[0].partition(' panicked')[2]} {said[1]}") from None
        if said[1].startswith("memory allocation"):
            raise HaltedError(MEMORY_LIMIT, said[1]) from None
        if "overflowed its stack" in said[1] or "Segmentation fault" in str(halt):
            raise HaltedError(halt.kind, "stack overflow, or a bad pointer in unsafe code") from None
        raise
    return line[1:]
