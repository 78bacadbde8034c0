"""`ReflexionPytest-v0`."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.code.env import DEFAULTS, SUBMITTED
from reflexion_gym.envs.code.pytest_tasks import folders, judge, practice
from reflexion_gym.envs.code.pytest_tasks.task import PytestTask
from reflexion_gym.envs.code.sandboxed import SandboxedEnv
from reflexion_gym.envs.feedback import check_feedback
from reflexion_gym.envs.tasks import Catalog, DataPath
from reflexion_gym.parsing.python_source import file_in
from reflexion_gym.sandbox import pool, pytest_run

_TOP_LEVEL_NAME = re.compile(r"(?m)^(?:(?:async +)?def +|class +|(?=\w+ *(?::[^=\n]+)?=))(\w+)")


class PytestEnv(SandboxedEnv[PytestTask]):
    """Write one Python file so that a task's pytest tests pass.

    Actions:
        The whole file, bare or fenced, with or without prose.

    Observations:
        The task's instructions and its stub. `info` adds `language`, `file` and `reason`.

    Reward:
        1.0 if every test passes, in the sandbox. If not, `info["reason"]` says why.

    End of episode:
        Terminated by any action.

    Arguments:
        split: `practice`, a few tasks of our own.
        data: A folder of task folders, in the plain layout or Exercism's.
        python: The interpreter that runs the tests, with its packages. By default, this one.
        feedback: `"names"` for the failing tests and their exception types, or `"full"` to add pytest's output.
    """

    catalog = Catalog({"practice": practice.tasks}, folders.read_tasks)
    metadata = {**TextEnv.metadata, "defaults": {**DEFAULTS, "evaluator": "reward"}}  # noqa: RUF012
    takes_answer = True
    scored_by = "the hidden tests"
    instructions = (
        "Write the Python file that the task asks for. Tests that you cannot see will import it, so keep the names "
        "that the task and the file use. Reply with the whole file in one fenced code block."
    )

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | None = None,
        python: DataPath | None = None,
        feedback: str = "names",
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        check_feedback(feedback)
        pool.check()
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        self.feedback, self.python = feedback, sys.executable if python is None else _located(str(python))
        interpreter = self._interpreter
        if data is not None and interpreter.can_read(Path(data).expanduser()):
            raise InputError(f"Solutions could read {data}, which lies among Python's packages. Copy it elsewhere.")

    @property
    def _interpreter(self) -> pytest_run.Interpreter:
        return pytest_run.interpreter(self.python)

    def content(self, task_id: str) -> object:
        """Which tests count is part of it. So a run checks each of its tasks before it pays for any."""
        task = self.tasks.get(task_id)
        suite = judge.suite_of(task, self._interpreter)
        return task.instructions, task.file, task.stub, task.files, suite.cases, suite.excused

    def _begin(self, task: PytestTask) -> str:
        self._task, self._suite, self._reason = task, judge.suite_of(task, self._interpreter), ""
        stub = f"```python\n{task.stub.rstrip()}\n```"
        return f"{task.instructions}\n\nThe file to write is {task.file}. So far it holds:\n\n{stub}"

    def _act(self, action: str) -> Outcome:
        source = file_in(action, _TOP_LEVEL_NAME.findall(self._task.stub))
        if not source:
            self._reason = "The reply holds no Python file. Give the whole file in one fenced code block."
            return Outcome(SUBMITTED, True, unreadable=True)
        self._reason = judge.reason_against(
            source, self._task, self._suite, self._interpreter, full=self.feedback == "full"
        )
        return Outcome(SUBMITTED, True, not self._reason, source.rstrip())

    def _details(self) -> dict[str, Any]:
        return {"prompt_style": "code", "language": "python", "file": self._task.file, "reason": self._reason}


def _located(python: str) -> str:
    """A bare name is looked up on the PATH. A link is not followed, since that would leave a virtual environment."""
    return str(Path(python).expanduser().absolute()) if os.sep in python or Path(python).is_dir() else python
