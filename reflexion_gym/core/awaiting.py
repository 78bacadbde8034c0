"""Lets our plain, blocking code call a user's function that may be async."""

from collections.abc import Awaitable
from typing import TypeVar, cast

T = TypeVar("T")


def resolve(value: T | Awaitable[T]) -> T:
    """`value`, or what it gives when it is awaited."""
    if not isinstance(value, Awaitable):
        return value
    from reflexion_gym.core.loops import wait_for

    return cast(T, wait_for(value))
