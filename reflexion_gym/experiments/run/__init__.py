"""Plays a comparison. One task goes through `comparison`, `runner`, `job` and `recording`, in that order."""
