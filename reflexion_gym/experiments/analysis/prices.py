"""What tokens cost."""

import contextlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.experiments.store.records import Usage
from reflexion_gym.models import LocalModel, Model, OpenAIModel

Price = Sequence[float]
"""Dollars for a million input tokens, and for a million output tokens."""


def price_of(model: Model, given: str | Price | None) -> Price | None:
    """The given price, or else the list price, if one is known."""
    if given is not None:
        with contextlib.suppress(TypeError, ValueError):
            price = [float(each) for each in (given.split(",") if isinstance(given, str) else given)]
            if len(price) == 2 and all(0 <= each < math.inf for each in price):
                return price
        raise InputError(f"A price is IN,OUT in dollars per million tokens, such as 0.4,1.6. Got {given!r}.")
    if isinstance(model, LocalModel):
        return [0.0, 0.0]
    return _listed(model.name) if isinstance(model, OpenAIModel) else None


def _listed(name: str) -> Price | None:
    import genai_prices

    # Asked for a short call, since some models cost more above a long context.
    usage = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
    sellers: list[dict[str, Any]] = [{"provider_api_url": os.environ.get("OPENAI_BASE_URL")}, {}]
    for seller in sellers:
        with contextlib.suppress(LookupError):
            found = genai_prices.calc_price(usage, name, **seller)
            return [float(found.input_price * 1000), float(found.output_price * 1000)]
    return None


def tokens(usage: Iterable[Usage]) -> float:
    """NaN if a count is unknown, so that no sum can take it for 0."""
    return sum(_known(each.input_tokens) + _known(each.output_tokens) for each in usage)


def dollars(usage: Iterable[Usage], prices: Mapping[str, Price | None]) -> float:
    """NaN if a count or a price is unknown."""
    total = 0.0
    for role, read, written in usage:
        per_input, per_output = prices.get(role, prices["actor"]) or (math.nan, math.nan)
        total += (_known(read) * per_input + _known(written) * per_output) / 1e6
    return total


def _known(count: int | None) -> float:
    return math.nan if count is None else count
