"""LeetcodeHardGym."""

from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.code.env import DEFAULTS, INSTRUCTIONS, judged_code, submission
from reflexion_gym.envs.code.leetcode import local, remote
from reflexion_gym.envs.code.leetcode.examples import as_assert
from reflexion_gym.envs.code.leetcode.problems import CATALOG, LeetcodeProblem
from reflexion_gym.envs.code.leetcode.reference import reference
from reflexion_gym.envs.code.leetcode.verdicts import ACCEPTED
from reflexion_gym.envs.code.sandboxed import SandboxedEnv
from reflexion_gym.envs.tasks import DataPath
from reflexion_gym.sandbox import languages
from reflexion_gym.sandbox.languages import python

_JUDGES = {"local": local.judge, "leetcode": remote.judge}


class LeetcodeHardEnv(SandboxedEnv[LeetcodeProblem]):
    """Solve a hard LeetCode problem in Python or Rust.

    Actions:
        One solution: a function, its body, or a method of `Solution`. LeetCode's imports are provided.

    Observations:
        The signature and statement. `info` adds `language`, `entry_point`, `visible_tests`, `dialect` and
        `verdict`, which is empty until the solution is judged.

    Reward:
        1.0 if the verdict is `Accepted`.

    End of episode:
        Terminated by any action.

    Arguments:
        language: `python` or `rust`.
        judge: `local` runs cases of ours in the sandbox. `leetcode` submits to the site with your cookies.
        split: `test`, the paper's 40 problems, or `practice`.
        data: A published file, or a problem file of your own, or a folder of those.
    """

    catalog = CATALOG
    metadata = {**TextEnv.metadata, "defaults": {**DEFAULTS, "evaluator": "examples"}}  # noqa: RUF012
    takes_answer = True

    def __init__(
        self,
        *,
        language: str = "python",
        judge: str = "local",
        split: str | None = None,
        data: DataPath | None = None,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        # Whatever would stop the judging is raised here, before any tokens are paid for.
        if judge not in tuple(_JUDGES):
            raise unknown("judge", judge, _JUDGES)
        languages.language(language).check()
        if language == "python":
            python.check_leetcode()
        if judge == "leetcode":
            remote.cookies()
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        for task_id in self.tasks.ids:
            problem = self.tasks.get(task_id)
            if language not in problem.stubs:
                [other] = problem.stubs
                raise InputError(f"{self.split} has {task_id} in {other.title()}. Give language={other!r}.")
            if judge == "leetcode" and not problem.slug:
                raise InputError(f"{task_id} is not a problem of LeetCode's. Use judge='local' for {self.split}.")
        self.language, self.judge = language, judge
        self.scored_by = "the hidden tests" if judge == "local" else "LeetCode's judge"
        self.instructions = INSTRUCTIONS.format(language=language.title(), more="It must be fast on large inputs. ")

    def content(self, task_id: str) -> object:
        problem = self.tasks.get(task_id)
        return problem.stubs[self.language].prompt, self._visible_tests(problem), problem.source.digest

    def _begin(self, task: LeetcodeProblem) -> str:
        self._problem, self._verdict = task, ""
        return task.stubs[self.language].prompt

    def _act(self, action: str) -> Outcome:
        self._verdict = _JUDGES[self.judge](self._problem, self.language, action)
        return submission(self.language, self._problem.stubs[self.language], action, self._verdict == ACCEPTED)

    def submitted_answer(self) -> str:
        return self._answer and judged_code(self.language, self._problem.stubs[self.language], self._answer)

    def correction(self) -> str:
        return self._verdict and f"The judge's verdict: {self._verdict}"

    def _details(self) -> dict[str, Any]:
        return {
            "prompt_style": "code",
            "language": self.language,
            "entry_point": self._problem.stubs[self.language].entry_point,
            "visible_tests": self._visible_tests(self._problem),
            "dialect": "leetcode",
            "verdict": self._verdict,
        }

    def _visible_tests(self, problem: LeetcodeProblem) -> list[str]:
        name, result = problem.stubs[self.language].entry_point, reference(problem.source).result
        return [as_assert(self.language, name, result, case) for case in problem.examples]
