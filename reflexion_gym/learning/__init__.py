"""Learners decide what to carry from some tasks to others. Each yields its lessons so far, which become a playbook."""

from reflexion_gym.core.playbook import Lesson, Playbook
from reflexion_gym.learning.ace import ace
from reflexion_gym.learning.expel import expel
from reflexion_gym.learning.gepa import gepa
from reflexion_gym.learning.guide import guide
from reflexion_gym.learning.training import Experience, Learner, Training

__all__ = ["LEARNERS", "Experience", "Learner", "Lesson", "Playbook", "Training"]

LEARNERS: dict[str, Learner] = {"expel": expel, "ace": ace, "gepa": gepa, "guide": guide}
