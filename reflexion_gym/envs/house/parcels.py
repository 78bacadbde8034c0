"""The tasks. They are the same in every house, and no two splits share a name, an item or a city."""

import random
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from pathlib import Path

from reflexion_gym.core.errors import InputError
from reflexion_gym.envs.tasks import Catalog

FIELDS = ("name", "item", "weight", "city", "date")
YEARS = (2031, 2032)

_WORDS = {
    "test": (
        "Anna Boris Clara David Elena Felix Grace Hugo Irene Jonas Karen Leon",
        "lamps books chairs drums hats maps nails pens ropes tents cups belts",
        "Oslo Lima Cairo Dublin Madrid Tokyo Berlin Quito Seoul Vienna Nairobi Prague",
    ),
    "train": (
        "Maria Nina Omar Paula Rosa Simon Tara Victor Wendy Yusuf Zara Adam",
        "bags bells bowls cards clocks coats forks kites mugs rugs socks tiles",
        "Paris Rome Lisbon Athens Delhi Hanoi Boston Dakar Riga Sydney Toronto Warsaw",
    ),
    "practice": (
        "Bella Carlos Diana Emil Fiona Henry Ivan Julia",
        "boots candles desks flags gloves jars plates spoons",
        "London Munich Naples Porto Tunis Zurich Havana Denver",
    ),
}
_SIZES = {"test": 300, "train": 1000, "practice": 20}


@dataclass(frozen=True)
class Parcel:
    name: str
    item: str
    weight: int
    """In kilograms."""
    city: str
    date: date

    def __str__(self) -> str:
        return f"{self.name} sends {self.item} weighing {self.weight} kg to {self.city} on {self.date}."

    def plain(self, field: str) -> str:
        """The field as it is written where no rule says otherwise."""
        return f"{self.weight} kg" if field == "weight" else str(getattr(self, field))


SAMPLE = Parcel("Sam", "pots", 3, "Bern", date(2030, 1, 31))
"""The parcel in every example. It shares no word and no date with a task."""


@cache
def _generate(split: str) -> dict[str, Parcel]:
    dice = random.Random(f"parcels {split}")
    names, items, cities = (words.split() for words in _WORDS[split])
    parcels: dict[Parcel, None] = {}
    while len(parcels) < _SIZES[split]:
        # A day after the 12th cannot be taken for a month, so a date is right in one format only.
        day = date(dice.choice(YEARS), dice.randint(1, 12), dice.randint(13, 28))
        parcels[Parcel(dice.choice(names), dice.choice(items), dice.randint(2, 40), dice.choice(cities), day)] = None
    return {f"{split}/{number}": parcel for number, parcel in enumerate(parcels)}


def _refuse(path: Path) -> dict[str, Parcel]:
    raise InputError(f"This env generates its tasks, so it cannot read {path}. Choose a split: {', '.join(_SIZES)}.")


CATALOG = Catalog({split: partial(_generate, split) for split in _SIZES}, _refuse)
