"""What the envs that run a model's code share."""

from reflexion_gym.envs.base import T, TextEnv
from reflexion_gym.sandbox import policy


class SandboxedEnv(TextEnv[T]):
    @property
    def sandbox(self) -> str:
        """What confines its solutions now, or `"off"`. A run stores this with its results."""
        return "off" if policy.is_off() else policy.mechanisms()
