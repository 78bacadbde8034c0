"""What runs in a confined process. It becomes a program, holds a Python solution, or tests one held by another.

A request is a line of JSON. An answer is a line that starts with a sign: `=` and a result, `!` and an exception,
or, from a test, `?` and a call that it wants made.
"""

import ast
import binascii
import builtins
import json
import os
import pickle
import random
import sys
import types
from typing import Any

from reflexion_gym.parsing.python_source import solution_in
from reflexion_gym.sandbox import leetcode, values

_SHOWN = 300


def serve(channel: int) -> None:
    interpreter = _Interpreter(channel)
    os.write(channel, b".")
    while True:
        operation, *arguments = json.loads(interpreter.lines.readline())
        try:
            answer = "=" + json.dumps(values.encode(getattr(interpreter, operation)(*arguments)))
        except BaseException as error:
            answer = "!" + json.dumps([type(error).__name__, str(error)[:_SHOWN], _line(error)])
        interpreter.say(answer)


def warm_up() -> None:
    """Whatever is compiled or cached on first use is then done once, in the server, and not in each child."""
    for reply in ["    return 1", "```python\ndef f(x):\n    return 1\n```"] * 8:
        for tree in solution_in(reply, 'def f(x):\n    """ """', "f"):
            compile(tree, "solution", "exec")
        json.dumps(values.encode(pickle.loads(pickle.dumps([(1,), {2: {3}}]))))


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
        # Solution and tester both use this name, so that an argument of a class from the prompt can be pickled across.
        self._names = vars(sys.modules.setdefault("solution", types.ModuleType("solution")))
        self._last: list[object] = []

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

    def load(self, prompt: str, entry_point: str, reply: str) -> None:
        self._run(solution_in(reply, prompt, entry_point))
        self._function = self._names[entry_point]

    def load_as_leetcode(self, prompt: str, entry_point: str, reply: str, packages: dict[str, str]) -> None:
        trees = solution_in(reply, prompt, entry_point, methods=True)
        leetcode.prepare(self._names, packages)
        self._run(trees)
        self._function = leetcode.entry(self._names, trees[-1], entry_point)

    def submission(self, prompt: str, entry_point: str, reply: str) -> str:
        return leetcode.submission(solution_in(reply, prompt, entry_point, methods=True), entry_point)

    def _run(self, trees: list[ast.Module]) -> None:
        for tree in trees:
            exec(compile(tree, "solution", "exec", dont_inherit=True), self._names)

    def apply(self, arguments: list[object]) -> object:
        return self._function(*arguments)

    def call(self, packed: str) -> object:
        arguments, keywords = pickle.loads(binascii.a2b_base64(packed))
        return self._function(*arguments, **keywords)

    def test(self, prompt: str, entry_point: str, code: str) -> str:
        """Why the test failed, or nothing. It has its own copy of the prompt's helpers."""
        self._last.clear()
        self._names.clear()
        self._names["__name__"] = "solution"
        exec(f"import math\n{prompt}", self._names)
        self._names[entry_point] = self._names["candidate"] = self._remote
        random.seed(0)
        try:
            exec(code, self._names)
            if not self._last and "check" in self._names:
                self._names["check"](self._remote)  # HumanEval defines it and leaves the call to the judge.
        except AssertionError:
            return f"got {self._last[0]!r:.{_SHOWN}}" if self._last else "it failed before any call"
        except Exception as error:
            return getattr(error, "described", f"{type(error).__name__}: {error!s:.{_SHOWN}}")
        return ""

    def _remote(self, *arguments: Any, **keywords: Any) -> object:
        self.say("?" + binascii.b2a_base64(pickle.dumps((arguments, keywords)), newline=False).decode())
        [answer] = json.loads(self.lines.readline())
        self._last[:] = [None]
        if answer[:1] == "=":
            self._last[0] = json.loads(answer[1:], object_hook=values.decode)
            return self._last[0]
        name, message, _ = json.loads(answer[1:])
        # A test may expect a ValueError. No exception may end it, or one of its loops, as if all were well.
        kind = getattr(builtins, name, None)
        catchable = isinstance(kind, type) and issubclass(kind, Exception) and not name.startswith(("Stop", "Assert"))
        error: Any = kind(message) if catchable and kind else RuntimeError(message)
        error.described = describe(answer)
        raise error


def describe(answer: str) -> str:
    """An answer that starts with `!`, for a reader."""
    try:
        name, message, line = json.loads(answer[1:])
        return f"{name!s:.40}: {message!s:.{_SHOWN}}".rstrip(": ") + (f" (line {int(line)})" if line else "")
    except (ValueError, TypeError, OverflowError, RecursionError):
        return "it sent something that is not a result"
