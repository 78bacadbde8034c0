"""Finds actions, answers and code in what models write."""
