"""The paper's programmer."""

from collections.abc import Mapping
from typing import Any

from reflexion_gym.core.prompts import PromptFolder, Prompts
from reflexion_gym.models import Model, as_model


class CodeAgent:
    """Writes a solution in one model call. On a retry, the wrapper puts what it injects in front of the task."""

    def __init__(self, model: Model | str = "local", *, prompts: PromptFolder = None, **sampling: Any) -> None:
        self._model = as_model(model)
        self._prompts = Prompts(prompts)
        self._sampling = sampling

    def __call__(self, observation: str, info: Mapping[str, Any]) -> str:
        system = self._prompts.fill("code", instructions=info.get("instructions", ""))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": observation}]
        return self._model.complete(messages, **self._sampling).text
