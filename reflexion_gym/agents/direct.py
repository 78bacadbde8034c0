"""The plainest agent."""

from collections.abc import Mapping
from typing import Any

from reflexion_gym.core.prompts import PromptFolder, Prompts
from reflexion_gym.models import Model, as_model


class DirectAgent:
    """Answers in one model call, with no reasoning. The whole reply is the action."""

    _prompt = "direct"

    def __init__(self, model: Model | str = "local", *, prompts: PromptFolder = None, **sampling: Any) -> None:
        self._model = as_model(model)
        self._prompts = Prompts(prompts)
        self._sampling = sampling

    def __call__(self, observation: str, info: Mapping[str, Any]) -> str:
        system = self._prompts.fill(self._prompt, instructions=info.get("instructions", ""))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": observation}]
        return self._model.complete(messages, **self._sampling).text
