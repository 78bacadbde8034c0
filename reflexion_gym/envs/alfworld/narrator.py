"""Compiles a grammar into functions that write commands and replies, exactly as TextWorld would."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from reflexion_gym.envs.alfworld.grammar import Grammar
from reflexion_gym.envs.alfworld.pddl import FIXED, SIGNATURES, Fact, FactSets, UnsupportedError


class Scene(NamedTuple):
    facts: FactSets
    names: Mapping[str, str]
    task: str


Variables = tuple[tuple[str, str], ...]
"""The name and type of each bound variable. At run time, their values are a tuple in the same order."""
Writer = Callable[[Scene, Fact], str]
Query = Callable[[FactSets, Fact], list[Fact]]

_PLAIN = r'[^;|"<>\[\]#{}\t]+'
_SYMBOL = re.compile(
    rf"(?P<plain>{_PLAIN})|#(?P<rule>[^#]+)#|\{{(?P<value>[^|{{}}]+)\}}"
    r"|\[\{(?P<item>[^|{}]+?)\s*\|\s*(?P<given>[^|{}]+)\}\]"
)
_ATOM = re.compile(r"\s*(\w+)\(([\w\s:,]*)\)\s*")
_TERM = re.compile(r"\s*(?:'(?P<quoted>[^'\\]*)'|(?P<variable>\w+)(?:\.(?P<field>\w+)(?: or \w+\.id)?)?)\s*(?:\+|$)")
_FIELDS = {"indefinite": "a", "definite": "the"}


@dataclass(frozen=True)
class Narrator:
    intro: Writer
    commands: dict[str, Writer]
    replies: dict[str, Writer]


@lru_cache(maxsize=8)
def compile_grammar(grammar: Grammar, actions: tuple[tuple[str, Variables], ...]) -> Narrator:
    """Everything that the game can reach is compiled now, so that a refusal never comes in mid-play."""
    # Commands are written once per game, so they may not depend on anything that changes.
    commands, replies = _Compiler(grammar, FIXED), _Compiler(grammar, SIGNATURES)
    origin = dict(actions)["gotolocation"][1][0]
    if re.search(rf"#|\b{origin}\b", grammar.templates["gotolocation"]):
        raise UnsupportedError("its command for walking may depend on where the walk starts")
    return Narrator(
        replies.text("#intro#", ()),
        {action: commands.text(grammar.templates[action], scope) for action, scope in actions},
        {action: replies.text(grammar.feedback[action], scope) for action, scope in actions},
    )


def plain_text(text: str) -> str:
    """`text` as TextWorld shows it, which it does whole only if it has none of the grammar's own signs."""
    if not re.fullmatch(_PLAIN, text):
        raise UnsupportedError(f"the text {text!r} has signs that belong to the grammar")
    return text.lstrip().replace("\\n", "\n")


@dataclass(frozen=True)
class _Compiler:
    grammar: Grammar
    signatures: Mapping[str, tuple[str, ...]]

    def text(self, text: str, scope: Variables) -> Writer:
        parts = list(self._parts(text.lstrip(), scope))
        if len(parts) == 1 and not isinstance(parts[0], str | int):
            return parts[0]
        return lambda scene, values: "".join(
            [
                part if type(part) is str else scene.names[values[part]] if type(part) is int else part(scene, values)  # type: ignore[operator]
                for part in parts
            ]
        )

    def _parts(self, text: str, scope: Variables) -> Iterator[str | int | Writer]:
        """Fixed text, the place of a variable whose name goes there, or a function."""
        end = 0
        while symbol := _SYMBOL.match(text, end):
            end = symbol.end()
            if symbol["plain"]:
                yield symbol["plain"].replace("\\n", "\n")
            elif symbol["rule"]:
                yield self._rule(symbol["rule"], scope)
            elif symbol["value"]:
                yield from _terms(symbol["value"], scope)
            else:
                yield self._listing(symbol["item"], symbol["given"], scope)
        if end < len(text):
            raise UnsupportedError(f"its grammar has the unknown form {text[end:][:30]!r}")

    def _rule(self, name: str, scope: Variables) -> Writer:
        if name == "task":
            return lambda scene, values: scene.task
        *options, (last_condition, last_text) = self.grammar.rules[name]
        if last_condition:
            raise UnsupportedError(f"its grammar's rule {name} may have no text")
        otherwise = self.text(last_text, scope)
        choices = [(self._query(condition, scope)[0], self.text(text, scope)) for condition, text in options]

        def write(scene: Scene, values: Fact) -> str:
            for holds, writer in choices:
                if holds(scene.facts, values):
                    return writer(scene, values)
            return otherwise(scene, values)

        return write if choices else otherwise

    def _listing(self, item: str, given: str, scope: Variables) -> Writer:
        query, inner = self._query(given, scope)
        write_item = self.text(item if item.startswith("#") else f"{{{item}}}", inner)
        empty, comma, last_comma = (
            self._rule(f"list_{name}", scope) for name in ("empty", "separator", "last_separator")
        )

        def write(scene: Scene, values: Fact) -> str:
            items = [write_item(scene, found) for found in query(scene.facts, values)]
            if len(items) < 2:
                return items[0] if items else empty(scene, values)
            return comma(scene, values).join(items[:-1]) + last_comma(scene, values) + items[-1]

        return write

    def _query(self, condition: str, scope: Variables) -> tuple[Query, Variables]:
        """Finds each way to extend the bound values so that `condition` holds, in the order of their ids."""
        steps = []
        for text in condition.split("&") if condition else ():
            atom = _ATOM.fullmatch(text)
            variables = [tuple(each.split(":")) for each in "".join(atom[2].split()).split(",")] if atom else []
            if not atom or tuple(each[-1] for each in variables) != self.signatures.get(atom[1]):
                raise UnsupportedError(f"its grammar has the unknown condition {text.strip()!r}")
            places = [scope.index(each) if each in scope else None for each in variables]
            scope = (*scope, *((name, kind) for name, kind in variables if (name, kind) not in scope))
            if len(dict(scope)) < len(scope):
                raise UnsupportedError(f"its grammar uses one name for two things in {condition!r}")
            steps.append(_step(atom[1], places))

        def query(facts: FactSets, values: Fact) -> list[Fact]:
            found = [values]
            for step in steps:
                found = [extended for each in found for extended in step(facts, each)]
            return found

        return steps[0] if len(steps) == 1 else query, scope


def _step(predicate: str, places: list[int | None]) -> Query:
    """One atom of a condition. As in TextWorld, a new variable never takes a value that another has."""
    if len(places) == 1 and (only := places[0]) is not None:
        return lambda facts, values: [values] if (values[only],) in facts[predicate] else []
    if all(place is None for place in places):
        return lambda facts, values: [
            values + fact for fact in sorted(facts[predicate]) if len({*values, *fact}) == len({*values}) + len(fact)
        ]
    first, second = places
    if first is not None and second is not None:
        return lambda facts, values: [values] if (values[first], values[second]) in facts[predicate] else []
    known, wanted, place = (0, 1, first) if first is not None else (1, 0, second or 0)

    def step(facts: FactSets, values: Fact) -> list[Fact]:
        value = values[place]
        matches = sorted([fact[wanted] for fact in facts[predicate] if fact[known] == value])
        return [(*values, match) for match in matches if match not in values]

    return step


def _terms(expression: str, scope: Variables) -> Iterator[str | int]:
    """The pieces of `o.indefinite + ' ' + o.name`."""
    places = {name: place for place, (name, _) in enumerate(scope)}
    end = 0
    while end < len(expression):
        term = _TERM.match(expression, end)
        if term and term["quoted"] is not None:
            yield term["quoted"]
        elif term and term["variable"] in places and term["field"] in (None, "name", *_FIELDS):
            yield _FIELDS.get(term["field"], places[term["variable"]])
        else:
            raise UnsupportedError(f"its grammar has the unknown expression {expression!r}")
        end = term.end()
