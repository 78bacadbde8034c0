"""`ReflexionWorkspace-v0`."""

import json
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from reflexion_gym.core import cache
from reflexion_gym.core.errors import InputError, SandboxError, check_count
from reflexion_gym.core.text import counted, without_middle
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.feedback import check_feedback
from reflexion_gym.envs.tasks import Catalog, DataPath
from reflexion_gym.envs.workspace import diff, judge, practice
from reflexion_gym.envs.workspace.check import Machine
from reflexion_gym.envs.workspace.folders import TaskFolders
from reflexion_gym.envs.workspace.task import WorkspaceTask
from reflexion_gym.parsing.actions import split_at_label
from reflexion_gym.sandbox.bubblewrap import confinement, view
from reflexion_gym.sandbox.bubblewrap.confinement import LIMITS, RefusedError
from reflexion_gym.sandbox.bubblewrap.workspace import Workspace

_LONGEST_SHOWN, _MOST_REFUSALS = 6000, 10
_GAP = "\n[The middle is left out.]\n"
_SUBMIT = re.compile(r"submit(?:\(\)|\[\]|\.)?(?:\s+#.*)?", re.IGNORECASE | re.DOTALL)
_FENCED = re.compile(r"(`{3,20})(?:\w{0,20}[ \t]*\n)?(.*?)(?:\n\1[ \t]*(?:\n.*)?|\1)?", re.DOTALL)


def bash(command: str) -> str:
    """Runs a shell command in /app, and returns its output.

    Args:
        command: The command, for a new bash.
    """
    return command


def submit() -> str:
    """Ends the task, and has the folder checked."""
    return "submit"


class WorkspaceEnv(TextEnv[WorkspaceTask]):
    """Change the files in a folder, with shell commands, so that a task's check passes.

    Actions:
        A command for a new `bash` in `/app`, bare or fenced, or `submit`. A driver gets the tools `bash` and `submit`.

    Observations:
        The task's instruction, and then each command's output. `info` adds `state`, which is the attempt's
        workspace, and, after `submit`, `score` and `reason`.

    Reward:
        1.0 if the check gives full marks. It runs in a confinement of its own, on a copy of `/app`.

    End of episode:
        Terminated by `submit`. Truncated after `max_steps` commands, and then checked too.

    Arguments:
        split: `practice`, a few tasks of our own.
        data: A folder of task folders, in Harbor's layout or Exercism's.
        python: The interpreter that is `python` in the workspace, with its packages. By default, this one.
        feedback: `"names"` for the failing tests and their exception types, or `"full"` to add the check's output.
        command_timeout: The seconds that one command may take.
    """

    catalog = Catalog({"practice": practice.tasks}, TaskFolders)
    metadata = {  # noqa: RUF012
        **TextEnv.metadata,
        "defaults": {"agent": "react", "evaluator": "reward", "trials": 3, "inject": ("reflections", "feedback")},
    }
    takes_answer = True
    action_tools = (bash, submit)
    scored_by = "the tasks' tests"
    instructions = (
        "You work in the folder /app of a Linux machine with no network. An action is one shell command, such as "
        "`ls` or `cat notes.txt`, and you are shown its output. Each command starts in /app. When the task is done, "
        "give the action `submit`. Tests that you cannot see will then check the folder."
    )

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | None = None,
        python: DataPath | None = None,
        feedback: str = "names",
        command_timeout: int = 60,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 30,
        render_mode: str | None = None,
    ) -> None:
        check_feedback(feedback)
        check_count("command_timeout", command_timeout)
        self.sandbox = confinement.version()
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        self.feedback, self.command_timeout = feedback, command_timeout
        interpreter = view.located(str(python or sys.executable), "Give python= a path such as .venv/bin/python.")
        # A task's folder may be a link, to tests and a solution that lie elsewhere.
        folders = [] if data is None else [root := Path(data).expanduser().resolve(), *root.iterdir()]
        hidden = {each.resolve() for each in folders if each == root or each.is_symlink()}
        self._machine = Machine(interpreter, (*sorted(hidden), cache.home()))
        self._workspace: Workspace | None = None

    def content(self, task_id: str) -> object:
        return self.tasks.get(task_id).digest

    def check_tasks(self, task_ids: Sequence[str]) -> None:
        """Raises unless each task's reference solution passes its check, and its untouched folder fails it."""
        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as threads:
            faults = dict(zip(task_ids, threads.map(self._fault, task_ids), strict=True))
        if refused := [f"{task_id}: {fault}" for task_id, fault in faults.items() if fault]:
            lines = [
                f"{len(refused):,} of {counted(len(faults), 'task')} cannot be scored here.",
                *refused[:_MOST_REFUSALS],
            ]
            if len(refused) > _MOST_REFUSALS:
                lines.append(f"And {len(refused) - _MOST_REFUSALS:,} more.")
            if rest := [task_id for task_id, fault in faults.items() if not fault]:
                lines.append(f"To play the others, add --env-arg {shlex.quote(f'task_ids={json.dumps(rest)}')}")
            raise InputError("\n".join(lines))
        if unproven := [task_id for task_id in task_ids if not self.tasks.get(task_id).solution]:
            warnings.warn(
                f"No reference solution shows that {counted(len(unproven), 'task')}, such as {unproven[0]}, can be "
                "passed here. Add solution/solve.sh.",
                stacklevel=2,
            )

    def final_action(self, text: str) -> str:
        """A driver that returns has finished its work, whatever it says. Its own `submit` keeps its comment."""
        return text if _SUBMIT.fullmatch(text) else submit()

    def changes(self) -> str:
        """What the attempt has changed in `/app`, as a unified diff."""
        try:
            return diff.between(self._task.files, self._workspace.files()) if self._workspace else ""
        except (RefusedError, SandboxError):
            return ""

    def _fault(self, task_id: str) -> str:
        task = self.tasks.get(task_id)
        try:
            judge.expected_of(task, self._machine)
        except InputError as error:
            return str(error)
        return ""

    def _begin(self, task: WorkspaceTask) -> str:
        self._task, self._judgement = task, judge.Judgement(0.0)
        self._workspace = Workspace(task.files, *self._machine, task.variables, task.agent_seconds)
        return task.instruction

    def _open(self, task: WorkspaceTask) -> Workspace:
        if fault := self._fault(task.id):
            raise InputError(f"The task {task.id} cannot be scored here: {fault}")
        assert self._workspace
        return self._workspace

    def _act(self, action: str) -> Outcome:
        assert self._workspace
        if _SUBMIT.fullmatch(command := _command_in(action)):
            return self._submit(self._workspace)
        output = self._output_of(command, self._workspace) if command else "Give a shell command, or submit."
        if self._steps_left > 1:
            return Outcome(output, unreadable=not command)
        checked = self._submit(self._workspace)
        observation = f"{output}\n\nThat was the last step. {checked.observation}"
        return checked._replace(observation=observation, terminated=False, unreadable=not command)

    def _output_of(self, command: str, workspace: Workspace) -> str:
        ran = workspace.shell(command, self.command_timeout)
        lines = [without_middle(ran.output.rstrip(), _LONGEST_SHOWN, _GAP)]
        if ran.limit:
            lines.append(f"[The command was ended, because {LIMITS[ran.limit]}.]")
        elif ran.status:
            lines.append(f"[Exit status {ran.status}]")
        return "\n".join(filter(None, lines)) or "[Done, with no output]"

    def _submit(self, workspace: Workspace) -> Outcome:
        try:
            files = workspace.finish()
            self._judgement = judge.judged(self._task, files, self._machine, full=self.feedback == "full")
        except RefusedError:
            self._judgement = judge.Judgement(0.0, "The check could not be run: its files were too large or too deep.")
        changes = without_middle(self.changes().rstrip(), _LONGEST_SHOWN, _GAP)
        observation = f"Submitted these changes:\n{changes}" if changes else "Submitted, with no changes."
        return Outcome(observation, True, not self._judgement.reason, changes or "(no changes)")

    def _details(self) -> dict[str, Any]:
        return {"state": self._workspace, **self._judgement._asdict()}


def _command_in(action: str) -> str:
    """A label or a fence counts only at the start, since a command may write a file that holds either."""
    command = action.strip()
    if command.startswith(("Thought:", "Action:")):
        command = split_at_label(command)[1]
    if fenced := _FENCED.fullmatch(command):
        return fenced[2].strip()
    return command[1:-1].strip() if command.count("`") == 2 and command[0] == command[-1] == "`" else command
