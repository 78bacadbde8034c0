"""From what a model wrote to what it answered: thinking removed, and cut at the stop string."""

from collections.abc import Sequence

from reflexion_gym.parsing.thinking import after_native_thinking


def without_thinking(text: str) -> tuple[str, bool]:
    """The answer in `text`, and whether there was thinking in front of it."""
    answer = after_native_thinking(text)
    return answer, answer != text


def cut_at_stop(text: str, stop: str | Sequence[str] | None) -> str:
    """`text` up to the earliest of the stop strings."""
    stops = [stop] if isinstance(stop, str) else stop or []
    return text[: min((text.index(s) for s in stops if s and s in text), default=len(text))]
