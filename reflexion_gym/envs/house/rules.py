"""The kinds of rule, and how a house chooses among them.

A rule governs one slot: a field, the start or end of the line, the separator, or the order of the fields. A house has
at most one rule for each slot, so its rules cannot conflict.
"""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from reflexion_gym.envs.house.parcels import FIELDS, SAMPLE, YEARS, Parcel

SLOTS = (*FIELDS, "start", "end", "separator", "order")
SEPARATORS = {";": "semicolons", "|": "vertical bars", "+": "plus signs", "&": "ampersands"}
_BRACKETS = {"()": "parentheses", "[]": "square brackets", "{}": "curly braces", "<>": "angle brackets"}
_MONTHS = "January February March April May June July August September October November December"


@dataclass(frozen=True)
class Condition:
    holds: Callable[[Parcel], bool]
    text: str
    opposite: str


@dataclass(frozen=True)
class Rule:
    slot: str
    text: str
    """What to do, with no fact of any task."""
    value: Callable[[Parcel], str]
    """What belongs in the slot. For `order`, that is the names of the fields, with spaces between."""
    condition: Condition | None = None
    about_case: bool = False

    def binds(self, parcel: Parcel) -> bool:
        return self.condition is None or self.condition.holds(parcel)

    def reason(self, parcel: Parcel, known: Iterable["Rule"] = ()) -> str:
        """Its example also obeys the `known` rules, or it would teach the reader to give them up."""
        if self.condition is None:
            # A small model follows an example far more often than it follows the words alone.
            return f"{self.text[0].upper()}{self.text[1:]}. For example: {example([*known, self])}"
        if self.binds(parcel):
            return f"When {self.condition.text}, {self.text}."
        return f"When {self.condition.opposite}, copy the {self.slot} as it is given."


def slots_of(parcel: Parcel, rules: Iterable[Rule]) -> dict[str, str]:
    """What belongs in each slot of the parcel's record."""
    usual = {field: parcel.plain(field) for field in FIELDS}
    usual |= {"start": "", "end": "", "separator": ",", "order": " ".join(FIELDS)}
    return usual | {rule.slot: rule.value(parcel) for rule in rules if rule.binds(parcel)}


def example(rules: Iterable[Rule]) -> str:
    """The record of the sample parcel under these rules alone."""
    slots = slots_of(SAMPLE, rules)
    fields = f"{slots['separator']} ".join(slots[field] for field in slots["order"].split())
    return f"{slots['start']} {fields} {slots['end']}".strip()


def _fixed(slot: str, text: str, value: str) -> Rule:
    return Rule(slot, text, lambda parcel: value)


def _around(field: str, text: str, before: str = "", after: str = "") -> Rule:
    return Rule(field, text, lambda parcel: before + parcel.plain(field) + after)


def _changed(field: str, text: str, change: Callable[[str], str]) -> Rule:
    return Rule(field, text, lambda parcel: change(parcel.plain(field)))


def _cased(field: str, case: str, change: Callable[[str], str]) -> Rule:
    return replace(_changed(field, f"write the {field} in {case}", change), about_case=True)


def _weight(text: str, template: str, factor: int = 1) -> Rule:
    return Rule("weight", f"write the weight {text}", lambda parcel: template.format(parcel.weight * factor))


def _date(pattern: str) -> Rule:
    codes = pattern.replace("YYYY", "%Y").replace("MM", "%m").replace("DD", "%d")
    return Rule("date", f"write the date as {pattern}", lambda parcel: parcel.date.strftime(codes))


def _with_month_name(parcel: Parcel) -> str:
    return f"{parcel.date.day} {_MONTHS.split()[parcel.date.month - 1]} {parcel.date.year}"


def _moved(field: str, place: int) -> Rule:
    order = [each for each in FIELDS if each != field]
    order.insert(place, field)
    return _fixed("order", f"put the fields in the order {', '.join(order)}", " ".join(order))


_WORDS = ("name", "item", "city")
KINDS: dict[str, list[Rule]] = {
    "opening code": [
        _fixed("start", f"begin the line with the code {code}", code) for code in ("ZX", "QP", "KV", "RJ", "WB", "HN")
    ],
    "closing word": [
        _fixed("end", f"end the line with the word {word}", word) for word in ("OVER", "SEALED", "FILED", "STAMPED")
    ],
    "closing sign": [_fixed("end", f"end the line with the sign {sign}", sign) for sign in "!$%"],
    "separator": [
        _fixed("separator", f"separate the fields with {name} ({sign})", sign) for sign, name in SEPARATORS.items()
    ],
    "first field": [_moved(field, 0) for field in FIELDS[1:]],
    "last field": [_moved(field, len(FIELDS)) for field in FIELDS[:-1]],
    "upper case": [_cased(field, "all capital letters", str.upper) for field in _WORDS],
    "lower case": [_cased(field, "lowercase", str.lower) for field in ("name", "city")],
    "brackets": [
        _around(field, f"put the {field} in {name}", pair[0], pair[1])
        for field in FIELDS
        for pair, name in _BRACKETS.items()
    ],
    "sign": [_around(field, f"put {sign} directly before the {field}", sign) for field in _WORDS for sign in "#@"],
    "label": [
        _around(field, f"put {label}= directly before the {field}", f"{label}=")
        for field, labels in {"name": "by from", "item": "goods load", "city": "to dest", "date": "on day"}.items()
        for label in labels.split()
    ],
    "title": [_around("name", f"put the title {title} before the name", f"{title} ") for title in ("Captain", "Agent")],
    "place": [_around("city", f"put the word {word} after the city", after=f" {word}") for word in ("Depot", "Hub")],
    "packing": [
        _around("item", f'put the words "{word} of" before the item', f"{word} of ") for word in ("box", "crate")
    ],
    "singular": [_changed("item", "write the item in the singular", lambda item: item.removesuffix("s"))],
    "short city": [_changed("city", "shorten the city to its first three letters", lambda city: city[:3])],
    "grams": [_weight("in grams, with the unit g", "{} g", 1000)],
    "unit word": [_weight(f"with the unit {unit}", "{} " + unit) for unit in ("kilos", "kilograms")],
    "bare number": [_weight("as a number alone", "{}")],
    "decimals": [_weight("with one decimal place", "{:.1f} kg"), _weight("with two decimal places", "{:.2f} kg")],
    "date order": [_date(pattern) for pattern in ("DD/MM/YYYY", "MM/DD/YYYY", "DD.MM.YYYY", "DD-MM-YYYY")],
    "date punctuation": [_date(pattern) for pattern in ("YYYY/MM/DD", "YYYY.MM.DD", "YYYYMMDD")],
    "short date": [_date(pattern) for pattern in ("YYYY-MM", "MM/YYYY")],
    "month name": [Rule("date", "write the date in the style of 1 May 1999", _with_month_name)],
}


def _heavier_than(limit: int) -> Condition:
    return Condition(
        lambda parcel: parcel.weight > limit, f"the weight is over {limit} kg", f"the weight is {limit} kg or less"
    )


def _sent_in(year: int, other: int) -> Condition:
    return Condition(lambda parcel: parcel.date.year == year, f"the year is {year}", f"the year is {other}")


_CONDITIONS = (_heavier_than(15), _heavier_than(20), _heavier_than(25), _sent_in(*YEARS), _sent_in(*YEARS[::-1]))
_CONDITIONAL = 3
"""Every third rule binds only some records, if it is about a field."""


@lru_cache(maxsize=64)
def rules_of(house: int) -> tuple[Rule, ...]:
    """One for each slot. An env hides the first few, so a harder setting of a house adds to an easier one."""
    dice = random.Random(f"house {house}")
    rules: list[Rule] = []
    while free := set(SLOTS) - {rule.slot for rule in rules}:
        fields = free & set(FIELDS) if (len(rules) + 1) % _CONDITIONAL == 0 else set()
        kinds = ([rule for rule in kind if rule.slot in (fields or free)] for kind in KINDS.values())
        rule = dice.choice(dice.choice([kind for kind in kinds if kind]))
        rules.append(replace(rule, condition=dice.choice(_CONDITIONS)) if fields else rule)
    return tuple(rules)
