"""Carries lessons out of a run: a learner's playbook, on the same store, budget and workers, or a memory."""
