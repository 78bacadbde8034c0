"""The baseline agents. An agent is any callable `(observation, info) -> action`."""

from reflexion_gym.agents.coder import CodeAgent
from reflexion_gym.agents.cot import CoTAgent
from reflexion_gym.agents.direct import DirectAgent
from reflexion_gym.agents.react import ReActAgent

__all__ = ["AGENTS", "CoTAgent", "CodeAgent", "ReActAgent"]

AGENTS = {"react": ReActAgent, "cot": CoTAgent, "code": CodeAgent, "direct": DirectAgent}
