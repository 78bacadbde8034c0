"""HumanEval and MBPP, in Python and Rust."""

from collections.abc import Iterable
from typing import Any, ClassVar

from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.code import splits
from reflexion_gym.envs.code.problems import Problem
from reflexion_gym.envs.code.sandboxed import SandboxedEnv
from reflexion_gym.envs.tasks import Catalog, DataPath
from reflexion_gym.parsing import python_source, rust_source
from reflexion_gym.sandbox import languages
from reflexion_gym.sandbox.languages import python_inputs

SECONDS = 10
SUBMITTED = "Solution submitted."
INSTRUCTIONS = (
    "Complete the {language} function. Keep its name and signature, and use only the standard library. {more}"
    "Reply with the whole function, and any imports and helpers that it needs, in one fenced code block."
)
DEFAULTS = {
    "agent": "code",
    "evaluator": "self-tests",
    "memory": 1,
    "inject": ("reflections", "last_attempt", "feedback"),
}


def judged_code(language: str, stub: languages.Stub, reply: str) -> str:
    """The program that the judge takes from a reply, or "" if it holds no code."""
    if language == "rust":
        return rust_source.function_in(reply, stub)
    return python_source.function_in(reply, stub.prompt, stub.entry_point, methods=stub.leetcode)


def submission(language: str, stub: languages.Stub, reply: str, passed: bool) -> Outcome:
    """Its answer is the whole reply, so that the code of one that passes is read again only if it is asked for."""
    return Outcome(SUBMITTED, True, passed, reply, unreadable=not (passed or judged_code(language, stub, reply)))


class CodeEnv(SandboxedEnv[Problem]):
    """Write a function from its signature and description.

    Actions:
        One solution: the whole function or only its body, bare or fenced, with or without prose.

    Observations:
        The signature and description. `info` adds `language`, `entry_point` and `visible_tests`.

    Reward:
        1.0 if the solution passes every hidden test, in the sandbox.

    End of episode:
        Terminated by any action.

    Arguments:
        split: One of the env's own, or `practice`.
        data: A file in the layout of HumanEval, MultiPL-E, Google's MBPP or EvalPlus.
    """

    catalog: ClassVar[Catalog[Problem]]
    metadata = {**TextEnv.metadata, "defaults": DEFAULTS}  # noqa: RUF012
    takes_answer = True
    scored_by = "the hidden tests"
    language = "python"

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | None = None,
        task_ids: Iterable[str] | None = None,
        max_steps: int = 1,
        render_mode: str | None = None,
    ) -> None:
        languages.language(self.language).check()  # Before any tokens are paid for.
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        self.instructions = INSTRUCTIONS.format(language=self.language.title(), more="")

    def _begin(self, task: Problem) -> str:
        self._problem, self._failure = task, ""
        self._visible = languages.examples(self.language, task.stub)
        return task.stub.prompt

    def _act(self, action: str) -> Outcome:
        self._failure = self._first_failure(action)
        return submission(self.language, self._problem.stub, action, not self._failure)

    def submitted_answer(self) -> str:
        return self._answer and judged_code(self.language, self._problem.stub, self._answer)

    def correction(self) -> str:
        return self._failure and f"Failing test: {self._failure}"

    def _first_failure(self, reply: str) -> str:
        stub, tests = self._problem.stub, self._problem.hidden_tests
        if isinstance(tests, str):
            return languages.language(self.language).first_failure(stub, reply, tests, SECONDS)
        return (
            "" if python_inputs.passes(stub, reply, tests) else "one of the inputs on which EvalPlus compares results"
        )

    def _details(self) -> dict[str, Any]:
        return {
            "prompt_style": "code",
            "language": self.language,
            "entry_point": self._problem.stub.entry_point,
            "visible_tests": list(self._visible),
        }


class HumanEvalEnv(CodeEnv):
    """Write a Python function from a HumanEval docstring.

    `CodeEnv` has its actions, observations, reward and end of episode.

    Arguments:
        split: `test` (the default), `plus` or `practice`.
    """

    catalog = splits.HUMAN_EVAL
    metadata = {**CodeEnv.metadata, "defaults": {**DEFAULTS, "trials": 10}}  # noqa: RUF012


class MBPPEnv(CodeEnv):
    """Write a Python function from an MBPP description.

    `CodeEnv` has its actions, observations, reward and end of episode.

    Arguments:
        split: `typed` (the default), `sanitized`, `test`, `train`, `plus` or `practice`.
    """

    catalog = splits.MBPP


class HumanEvalRustEnv(CodeEnv):
    """Write a Rust function from MultiPL-E's translation of HumanEval.

    `CodeEnv` has its actions, observations, reward and end of episode.

    Arguments:
        split: `hardest50` (the default), `test`, `multipl_e` or `practice`.
    """

    catalog = splits.HUMAN_EVAL_RUST
    language = "rust"


class MBPPRustEnv(CodeEnv):
    """Write a Rust function from MultiPL-E's translation of MBPP.

    `CodeEnv` has its actions, observations, reward and end of episode.

    Arguments:
        split: `test` (the default), `multipl_e` or `practice`.
    """

    catalog = splits.MBPP_RUST
    language = "rust"
