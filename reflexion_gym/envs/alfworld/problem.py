"""A game's PDDL problem: what is in the room, what each thing is called, and the goal."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from reflexion_gym.envs.alfworld.pddl import (
    CHANGING,
    FIXED,
    SIGNATURES,
    Fact,
    FactSets,
    UnsupportedError,
    expressions,
    normalised,
    typed,
)

Literal = tuple[str, Fact]

_COST = re.compile(r"\(\s*=\s*\([^()]*\)\s*\d+\s*\)")
# The official domain declares these, and neither its rules nor our grammars' conditions read them.
_UNREAD = {"moveable", "full", "checked", "ison", "examined", "wasinreceptacle", "isreceptacleobjectfull"}


class PddlProblem:
    def __init__(self, text: str) -> None:
        head, _, rest = normalised(text).partition("(:init")
        init, _, tail = rest.partition("(:goal")
        self._types = typed(head.partition("(:objects")[2].partition(")")[0].split())
        self.facts = _facts(_COST.sub("", init) if "=" in init else init)
        self.names = _names(self._checked_entities())
        [(self.agent, _)] = self.facts["atlocation"]
        self._variables: dict[str, str] = {}
        self._literals: list[Literal] = []
        [[[_, goal], *others]] = expressions(f"((:goal {tail}")
        if any(other[0] != ":metric" for other in others):
            raise UnsupportedError("its problem has an unknown section")
        self._read_goal(goal, {})
        self.ways_to_win = self._ground_goal()

    def _ground_goal(self) -> list[tuple[Literal, ...]]:
        """The goal with its variables filled in every possible way, less the facts that never change."""
        bindings: list[dict[str, str]] = [{}]
        for predicate, arguments in self._literals:
            if predicate in FIXED:
                constants = [(place, name) for place, name in enumerate(arguments) if name not in self._variables]
                facts = [f for f in sorted(self.facts[predicate]) if all(f[p] == name for p, name in constants)]
                bindings = [
                    binding | dict(zip(arguments, fact, strict=True))
                    for binding in bindings
                    for fact in facts
                    if all(binding.get(name, value) == value for name, value in zip(arguments, fact, strict=True))
                ]
        free = [name for name in self._variables if bindings and name not in bindings[0]]
        choices = [[each for each, kind in self._types.items() if kind == self._variables[name]] for name in free]
        ways = []
        for binding, values in itertools.product(bindings, itertools.product(*choices)):
            full = binding | dict(zip(free, values, strict=True))
            ground = [(p, tuple(full.get(name, name) for name in arguments)) for p, arguments in self._literals]
            if all(fact[0] != fact[1] for predicate, fact in ground if predicate == "!="):
                ways.append(tuple(literal for literal in ground if literal[0] in CHANGING))
        return ways

    def _read_goal(self, node: list[Any], scope: dict[str, str]) -> None:
        head, *rest = node
        if head == "and":
            for child in rest:
                self._read_goal(child, scope)
        elif head == "exists":
            for name, kind in typed(rest[0]).items():
                scope = scope | {name: f"{name} {len(self._variables)}"}  # Two parts of a goal may reuse a name.
                self._variables[scope[name]] = kind
            self._read_goal(rest[1], scope)
        elif head == "not" and rest[0][0] == "=":
            self._literals.append(("!=", tuple(scope.get(name, name) for name in rest[0][1:])))
        else:
            arguments = tuple(scope.get(name, name) for name in rest) if head in SIGNATURES else ()
            kinds = tuple(self._variables.get(name) or self._types.get(name) for name in arguments)
            if kinds != SIGNATURES.get(head):
                raise UnsupportedError(f"its goal uses {head} in an unknown way")
            self._literals.append((head, arguments))

    def _checked_entities(self) -> set[str]:
        """All that appear in a fact. Only those are numbered."""
        declared: dict[str, set[str]] = {}
        for name, kind in self._types.items():
            declared.setdefault(kind, set()).add(name)
        entities: set[str] = set()
        for predicate, facts in self.facts.items():
            columns = [set(column) for column in zip(*facts, strict=True)]
            entities.update(*columns)
            if facts and predicate not in _UNREAD:
                kinds = SIGNATURES.get(predicate, ())
                if len(kinds) != len(columns) or any(
                    not column <= declared.get(kind, set()) for column, kind in zip(columns, kinds, strict=True)
                ):
                    raise UnsupportedError(f"its problem uses {predicate} in an unknown way")
        for predicate in ("objecttype", "receptacletype", "receptacleatlocation"):
            if len({fact[0] for fact in self.facts[predicate]}) != len(self.facts[predicate]):
                raise UnsupportedError(f"something in it has more than one {predicate}")
        if self.facts["holds"] or self.facts["holdsany"] or len(declared.get("agent", ())) != 1:
            raise UnsupportedError("it does not start with one agent whose hands are empty")
        return entities


def _facts(init: str) -> FactSets:
    facts: FactSets = {predicate: set() for predicate in SIGNATURES}
    if init.count("(") + 1 != init.count(")") or "(not" in init:
        raise UnsupportedError("its initial state is more than a list of facts")
    for words in map(str.split, init.replace("(", " ").split(")")):
        if words:
            try:
                facts[words[0]].add(tuple(words[1:]))
            except KeyError:
                facts[words[0]] = {tuple(words[1:])}
    return facts


def _names(entities: Iterable[str]) -> dict[str, str]:
    """Things of one kind are numbered downwards over their sorted ids, which look like `mug_bar_<position>`."""
    names = {}
    counts: Counter[str] = Counter()
    for entity in sorted(entities, reverse=True):
        kind, has_position, _ = entity.partition("_bar_")
        if has_position:
            kind += "basin" if "basin" in entity else ""
            counts[kind] += 1
            names[entity] = f"{kind} {counts[kind]}"
        else:
            names[entity] = f"{entity} "
    return names
