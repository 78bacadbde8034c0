"""Self-consistency (Wang et al., 2023) as an evaluator."""

from typing import Any

from reflexion_gym.core.declarations import is_recorded
from reflexion_gym.core.errors import InputError, check_count
from reflexion_gym.core.prompts import PromptFolder, Prompts
from reflexion_gym.core.records import Attempt, Verdict
from reflexion_gym.core.scoring import same_answer
from reflexion_gym.models import DEFAULT_MODEL, Model, as_model
from reflexion_gym.parsing.answers import answer_in


class SelfConsistency:
    """Passes a short answer if enough fresh samples agree with it. It needs no gold answer.

    Each sample sees the task and what the attempt observed, but not its reasoning or its answer.

    Arguments:
        samples: Model calls for each attempt.
        threshold: The share of them that must agree.
    """

    def __init__(
        self,
        model: Model | str = DEFAULT_MODEL,
        *,
        samples: int = 5,
        threshold: float = 0.5,
        temperature: float = 0.7,
        prompts: PromptFolder = None,
        **sampling: Any,
    ) -> None:
        check_count("samples", samples)
        if not isinstance(threshold, int | float) or not 0 < threshold <= 1:
            raise InputError(f"threshold must be a share above 0 and at most 1, not {threshold!r}.")
        self.model = as_model(model)
        self.own_model = not is_recorded(self.model)
        self.samples, self.threshold = samples, threshold
        self._prompts = Prompts(prompts)
        self.sampling = {"temperature": temperature, **sampling}

    def __call__(self, attempt: Attempt) -> Verdict:
        answer = answer_in(attempt.steps[-1][0]) if attempt.terminated else ""
        if not answer:
            return Verdict(False, 0.0, "No answer was given.")
        found = "\n".join(observation for _, observation in attempt.steps[:-1])
        request = self._prompts.fill("consistency", task=attempt.task, found=found or "(nothing)")
        messages = [{"role": "user", "content": request}]
        replies = [self.model.complete(messages, **self.sampling).text for _ in range(self.samples)]
        agreed = sum(same_answer(answer_in(reply), answer) for reply in replies)
        share = agreed / self.samples
        return Verdict(share >= self.threshold, share, f"{agreed} of {self.samples} independent answers agree.")
