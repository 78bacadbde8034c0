"""A model as the evaluator."""

import re
from typing import Any

from reflexion_gym.core.declarations import is_recorded
from reflexion_gym.core.errors import check_count
from reflexion_gym.core.prompts import PromptFolder, Prompts
from reflexion_gym.core.records import Attempt, Verdict
from reflexion_gym.models import DEFAULT_MODEL, Model, as_model

_LABELLED = re.compile(r"verdict(?: is)?\W{1,8}(pass|fail)", re.IGNORECASE)
_BARE = re.compile(r"(?:^|[.!] )\W{0,4}(PASS|FAIL)\b", re.MULTILINE)


class LLMJudge:
    """Reads the transcript, never the truth, and says whether the attempt succeeded or needs reflection.

    With `every=N` it also looks after every N steps, and cuts a trial that is going nowhere.
    """

    def __init__(
        self,
        model: Model | str = DEFAULT_MODEL,
        *,
        every: int | None = None,
        prompts: PromptFolder = None,
        **sampling: Any,
    ) -> None:
        if every is not None:
            check_count("every", every)
        self.model = as_model(model)
        self.own_model = not is_recorded(self.model)
        self.every = every
        self._prompts = Prompts(prompts)
        self.sampling = sampling

    def __call__(self, attempt: Attempt) -> Verdict:
        passed, reasons = self._ask(attempt, "judge_end")
        if passed is None:
            return Verdict(False, 0.0, f"The judge gave no verdict. {reasons}".strip())
        return Verdict(passed, float(passed), reasons)

    def should_stop(self, attempt: Attempt) -> str | None:
        if self.every is None or len(attempt.steps) % self.every:
            return None
        passed, reasons = self._ask(attempt, "judge_midway")
        return f"judged stuck: {reasons}" if passed is False else None

    def _ask(self, attempt: Attempt, question: str) -> tuple[bool | None, str]:
        system = self._prompts.fill("judge_system", instructions=attempt.instructions or "(not given)")
        request = self._prompts.fill(question, task=attempt.task, transcript=attempt.history)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": request}]
        text = self.model.complete(messages, **self.sampling).text.strip()
        # The last one counts: on its way there, the judge may quote a verdict that the agent gave itself.
        words = _LABELLED.findall(text) or _BARE.findall(text)
        return (words[-1].lower() == "pass" if words else None), text
