"""Finds the record in a reply, and the rules that it breaks."""

import re
from collections.abc import Sequence

from reflexion_gym.envs.house.parcels import FIELDS, Parcel
from reflexion_gym.envs.house.rules import SEPARATORS, Rule, slots_of
from reflexion_gym.parsing.actions import is_thought, split_at_label
from reflexion_gym.parsing.marks import chosen, marks_in

_SIGNS = "," + "".join(SEPARATORS)
_SEPARATOR = re.compile(f"[{re.escape(_SIGNS)}]")
_THOUSANDS = re.compile(r"(?<=\d),(?=000(?!\d))")
_LABEL = re.compile(r"\A(?:\w{1,12} )?(?:record|answer)\**:", re.IGNORECASE)
_WRAPPING = " \t\"'`*“”‘’"


def record_in(reply: str) -> str:
    """The first line with a digit, as every record has, less its label and quotes. Later lines get no chance."""
    text = split_at_label(reply)[1]
    text = chosen(text, marks) if (marks := marks_in(text)) else text
    lines = [line for line in text.strip().splitlines() if not is_thought(line)] or [""]
    line = next((each for each in lines if re.search(r"\d", each) and not each.rstrip().endswith(":")), lines[0])
    return _LABEL.sub("", line.strip(_WRAPPING).removeprefix("- ")).lstrip(_WRAPPING).rstrip(_WRAPPING + ".")


def reasons_against(record: str, parcel: Parcel, rules: Sequence[Rule]) -> list[str]:
    """Those of the hidden rules that it breaks, or else one about the stated format. It is right if there are none."""
    wanted = slots_of(parcel, rules)
    order, cased = wanted["order"].split(), {rule.slot for rule in rules if rule.about_case}

    line = _THOUSANDS.sub("", _squeezed(record))
    kept = {"start": line.startswith(wanted["start"]), "end": line.endswith(wanted["end"])}
    # A model may set a mark off like a field, or with a colon or a dash. The rules leave that open.
    if wanted["start"] and kept["start"]:
        line = line.removeprefix(wanted["start"]).lstrip(_SIGNS + ":-")
    if wanted["end"] and kept["end"]:
        line = line.removesuffix(wanted["end"]).rstrip(_SIGNS + ".-")
    line = line.removesuffix(wanted["separator"])
    kept["separator"] = set(_SEPARATOR.findall(line)) == {wanted["separator"]}
    cells = _SEPARATOR.split(line)
    places = {field: _place(wanted[field], cells, match_case=field in cased) for field in FIELDS}
    kept |= {field: place is not None for field, place in places.items()}
    found = [place for field in order if (place := places[field]) is not None]
    kept["order"] = found == sorted(found)

    # The few fields that were found may be in the usual order too, which shows no knowledge of a rule about it.
    usual = found == [place for place in places.values() if place is not None]
    known = [rule for rule in rules if kept[rule.slot] and not (rule.slot == "order" and usual)]
    if hidden := [rule.reason(parcel, known) for rule in rules if not kept[rule.slot]]:
        return hidden
    if not kept["separator"]:
        return ["Separate the fields with commas."]
    if len(cells) != len(FIELDS) or not kept["order"]:
        return [f"Write exactly five fields, in the order {', '.join(order)}."]
    unit = {"weight": ", with its unit"}
    return [f"Copy the {field} as it is given{unit.get(field, '')}." for field in FIELDS if not kept[field]][:1]


def _place(value: str, cells: Sequence[str], *, match_case: bool) -> int | None:
    fold = str if match_case else str.casefold
    return next((place for place, cell in enumerate(cells) if fold(cell) == fold(_squeezed(value))), None)


def _squeezed(text: str) -> str:
    return "".join(text.split())
