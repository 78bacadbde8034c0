"""What runs in a confined process. It becomes a program, holds a Python solution, or tests one held by another.

A request is a line of JSON. An answer is a line that starts with a sign: `=` and a result, `!` and an exception,
or, from a test, `?` and a call that it wants made.
"""

import ast
import binascii
import json
import os
import random
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from reflexion_gym.parsing.python_source import solution_in
from reflexion_gym.sandbox import calls, inputs, leetcode, values

UNSENDABLE = "an argument cannot be sent to the solution"
_SHOWN = 300
_TEST = "<test>"


def serve(channel: int) -> None:
    interpreter = _Interpreter(channel)
    os.write(channel, b".")
    while True:
        operation, *arguments = json.loads(interpreter.lines.readline())
        try:
            answer = "=" + json.dumps(values.encode(getattr(interpreter, operation)(*arguments)))
        except BaseException as error:
            answer = _failed(error)
        interpreter.say(answer)


def warm_up() -> None:
    """Whatever is compiled or cached on first use is then done once, in the server, and not in each child."""
    for reply in ["    return 1", "```python\ndef f(x):\n    return 1\n```"] * 8:
        for tree in solution_in(reply, 'def f(x):\n    """ """', "f"):
            compile(tree, "solution", "exec")
        caller = calls.TesterSide(lambda packed: json.dumps(calls.SolutionSide([sorted], packed).answer(str)), {})
        caller.solution([(1, "a"), (2, {3: {4}})])


def _failed(error: BaseException) -> str:
    return "!" + json.dumps([type(error).__name__, _shown(error, str), _line(error)])


def _line(error: BaseException) -> int:
    """The innermost line of the solution that `error` passed through, or 0."""
    line, trace = 0, error.__traceback__
    while trace:
        line, trace = trace.tb_lineno if trace.tb_frame.f_code.co_filename == "solution" else line, trace.tb_next
    return line


class _Interpreter:
    def __init__(self, channel: int) -> None:
        self._channel = channel
        self.lines = os.fdopen(channel, "rb")
        self._names = vars(sys.modules.setdefault(calls.MODULE, types.ModuleType(calls.MODULE)))
        self._functions: list[Callable[..., object]] = []
        """The solution, and then any that it has returned."""

    def say(self, line: str) -> None:
        rest = memoryview(line.encode() + b"\n")
        while rest:
            rest = rest[os.write(self._channel, rest) :]

    def become(self, command: list[str], environment: dict[str, str], program: str) -> None:
        if program:
            # Written here: were the host to hold it open for writing while it forks, it could not be run.
            with os.fdopen(os.open(command[0], os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
                file.write(binascii.a2b_base64(program))
        for standard in (0, 2):
            os.dup2(self._channel, standard)
        os.execve(command[0], command, {**os.environ, **environment})

    def load(self, prompt: str, entry_point: str, code: str) -> None:
        self._run([prompt, code])
        self._functions = [self._names[entry_point]]

    def load_as_leetcode(self, prompt: str, entry_point: str, reply: str, packages: dict[str, str]) -> None:
        trees = solution_in(reply, prompt, entry_point, methods=True)
        leetcode.prepare(self._names, packages)
        self._run(trees)
        self._functions = [leetcode.entry(self._names, trees[-1], entry_point)]

    def submission(self, prompt: str, entry_point: str, reply: str) -> str:
        return leetcode.submission(solution_in(reply, prompt, entry_point, methods=True), entry_point)

    def _run(self, modules: Sequence[str | ast.Module]) -> None:
        for module in modules:
            exec(compile(module, "solution", "exec", dont_inherit=True), self._names)

    def apply(self, arguments: list[object]) -> object:
        return self._functions[0](*arguments)

    def call(self, packed: str) -> object:
        return calls.SolutionSide(self._functions, packed).answer(lambda error: describe(_failed(error)))

    def queue(self, packed: str) -> None:
        self._batch = inputs.Batch(self._functions[0], packed)

    def advance(self, most: int) -> object:
        return values.Encoded(self._batch.advance(most))

    def kept(self, places: list[int]) -> object:
        return list(map(self._batch.kept, places))

    def load_reference(self, code: str, entry_point: str) -> None:
        self._start_afresh(code)
        self._functions = [self._names[entry_point]]

    def survey(self, packed: str) -> object:
        return values.Encoded(inputs.Batch(self._functions[0], packed).survey())

    def accepts(self, rule: str, atol: float, packed: str, results: str) -> bool:
        """Whether a solution's `results` are close enough to the reference's, which is run again."""
        return inputs.all_accepted(self._functions[0], rule, atol, inputs.unpack(packed), results)

    def test(self, prompt: str, entry_point: str, code: str) -> str:
        """Why the test failed, or nothing. It has its own copy of the prompt's helpers."""
        self._start_afresh(f"import math\n{prompt}")
        caller = calls.TesterSide(self._exchange, self._names)
        self._names[entry_point] = self._names["candidate"] = caller.solution
        random.seed(0)
        try:
            self._run_test(code, caller)
        except AssertionError:
            return f"got {_shown(caller.last[0])}" if caller.last else "it failed before any call"
        except calls.UnsendableError as error:
            return f"{UNSENDABLE} ({error!s:.{_SHOWN}})"
        except Exception as error:
            return getattr(error, "described", None) or f"{type(error).__name__}: {error!s:.{_SHOWN}}"
        return ""

    def failed_line(self) -> int:
        """Of the last test's code, from 1."""
        return self._failed_line

    def _run_test(self, code: str, caller: calls.TesterSide) -> None:
        self._failed_line = 0
        try:
            exec(compile(code, _TEST, "exec"), self._names)
            if not caller.last and "check" in self._names:
                self._names["check"](caller.solution)  # HumanEval defines it and leaves the call to the judge.
        except Exception as error:
            trace = error.__traceback__
            while trace:
                if trace.tb_frame.f_code.co_filename == _TEST:
                    self._failed_line = trace.tb_lineno
                trace = trace.tb_next
            raise

    def _start_afresh(self, code: str) -> None:
        self._names.clear()
        self._names["__name__"] = calls.MODULE
        exec(code, self._names)

    def _exchange(self, packed: str) -> str:
        self.say("?" + packed)
        [answer] = json.loads(self.lines.readline())
        if answer[:1] == "=":
            return str(answer[1:])
        error: Any = RuntimeError()
        error.described = describe(answer)
        raise error


def _shown(value: object, show: Callable[[object], str] = repr) -> str:
    try:
        return show(value)[:_SHOWN]
    except (ValueError, RecursionError):
        return f"a value of type {type(value).__name__} that is too large to show"


def describe(answer: str) -> str:
    """An answer that starts with `!`, for a reader."""
    try:
        name, message, line = json.loads(answer[1:])
        return f"{name!s:.40}: {message!s:.{_SHOWN}}".rstrip(": ") + (f" (line {int(line)})" if line else "")
    except (ValueError, TypeError, OverflowError, RecursionError):
        return "it sent something that is not a result"
