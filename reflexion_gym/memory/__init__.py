"""Memory decides which reflections a trial gets to read."""

from reflexion_gym.memory.window import SlidingWindow

__all__ = ["SlidingWindow"]
