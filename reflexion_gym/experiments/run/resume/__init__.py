"""Coming back to a stored run: going on with it, replaying it, and telling whether its parts are still the same."""
