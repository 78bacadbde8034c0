"""Plays a comparison.

`comparison` makes a `plan` and hands its jobs to the `runner`'s threads. A `job` runs each arm's method, a `trial`
plays one attempt of it, and every model call and result goes through the `recorder` into the store.
"""
