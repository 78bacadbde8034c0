"""The official engine, kept in a child process.

There it can overwrite `sys.argv` and `sys.stdout`, ignore threads and leak memory without harm.
"""

import json
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any

from reflexion_gym.core import extras
from reflexion_gym.core.errors import ReflexionGymError
from reflexion_gym.envs.alfworld.engine import GameText

_GAMES_PER_PROCESS = 50


class _Child:
    def __init__(self) -> None:
        self.games = 0
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  It lives as long as the process.
        script = str(Path(__file__).with_name("official_child.py"))
        self._process = subprocess.Popen(
            [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        self.stop = weakref.finalize(self, _stop, self._process, self._log)

    def ask(self, request: object) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            return dict(json.loads(self._process.stdout.readline()))
        except (OSError, ValueError):
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ReflexionGymError(f"The official engine stopped ({last_words[:300]}).") from None


def _stop(process: "subprocess.Popen[bytes]", log: Any) -> None:
    with log:
        process.kill()
        process.communicate()


class OfficialPlay:
    """One game after another on the official engine. A copy catches up by replaying the commands."""

    def __init__(self) -> None:
        extras.require("alfworld", "alfworld", "textworld", "fast_downward")
        self._child: _Child | None = None
        self._requests: list[object] = []
        self.admissible: list[str] = []
        self.won = False

    def start(self, text: GameText) -> str:
        if self._child is not None and self._child.games >= _GAMES_PER_PROCESS:
            self.close()
        self._requests = []
        return self._ask(vars(text))

    def step(self, command: str) -> str:
        return self._ask(command)

    def close(self) -> None:
        if self._child is not None:
            self._child.stop()
        self._child = None

    def _ask(self, request: object) -> str:
        try:
            if self._child is None:
                self._child = _Child()
                for earlier in self._requests:
                    self._child.ask(earlier)
            self._child.games += not self._requests
            answer = self._child.ask(request)
        except BaseException:
            self.close()  # Its next answer might be to this request.
            raise
        self._requests.append(request)
        self.admissible, self.won = answer["admissible"], answer["won"]
        return str(answer["observation"])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_child": None}
