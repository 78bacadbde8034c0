"""The paper's programmer."""

from reflexion_gym.agents.direct import DirectAgent


class CodeAgent(DirectAgent):
    """Writes a solution in one model call. On a retry, the wrapper puts what it injects in front of the task."""

    _prompt = "code"
