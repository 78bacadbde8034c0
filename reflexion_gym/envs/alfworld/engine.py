"""The fast engine: the rules of `rules.pddl`, written out in Python."""

import copy
from dataclasses import dataclass
from typing import Any

from reflexion_gym.envs.alfworld.domain import recognise
from reflexion_gym.envs.alfworld.grammar import read_grammar
from reflexion_gym.envs.alfworld.narrator import Scene, compile_grammar, plain_text
from reflexion_gym.envs.alfworld.pddl import CHANGING, Fact, UnsupportedError
from reflexion_gym.envs.alfworld.problem import PddlProblem

NOTHING = "Nothing happens."

Move = tuple[str, Fact]
"""An action and its arguments."""

# For each way of treating an object: what it must be, what it becomes, and what it stops being.
TREATMENTS = {
    "cleanobject": ("cleanable", "isclean", None),
    "heatobject": ("heatable", "ishot", "iscool"),
    "coolobject": ("coolable", "iscool", "ishot"),
}


@dataclass(frozen=True)
class GameText:
    """The three parts of a `game.tw-pddl`."""

    pddl_domain: str
    grammar: str
    pddl_problem: str


class Game:
    """All of a game that does not change in play. Its caches only ever gain equal values, so threads can share it."""

    def __init__(self, text: GameText) -> None:
        self.text = text
        try:
            domain = recognise(text.pddl_domain)
            grammar, task = read_grammar(text.grammar)
            self.narrator = compile_grammar(grammar, domain.parameters)
            self.problem = PddlProblem(text.pddl_problem)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UnsupportedError(f"it is not laid out as an ALFWorld game is ({error!r})") from error
        facts = self.problem.facts
        self.start = Scene(facts, self.problem.names, plain_text(task))
        self.tools = domain.tools
        self.kind = {fact[0]: fact[1] for fact in facts["objecttype"] | facts["receptacletype"]}
        self.location = {fact[0]: fact[1] for fact in sorted(facts["receptacleatlocation"])}
        self.receptacles: dict[str, list[str]] = {}
        for receptacle, place in self.location.items():
            self.receptacles.setdefault(place, []).append(receptacle)
        self._commands: dict[Move, str] = {}
        self._walks: dict[str, str] = {}
        self._always: dict[str, dict[str, Move]] = {}

    def command(self, move: Move) -> str:
        try:
            return self._commands[move]
        except KeyError:
            return self._commands.setdefault(move, self.narrator.commands[move[0]](self.start, move[1]))

    def always_possible(self, here: str) -> dict[str, Move]:
        """The commands that need nothing but being at a location."""
        if here not in self._always:
            agent = self.problem.agent
            moves: list[Move] = [("look", (agent, here)), ("inventory", (agent,))]
            moves += [("help", (agent,))] if "help" in self.tools else []
            moves += [("examinereceptacle", (agent, each)) for each in self.receptacles.get(here, ())]
            commands = {self.command(move): move for move in moves}
            for receptacle, there in self.location.items():
                if there != here:
                    move = "gotolocation", (agent, here, there, receptacle)
                    if receptacle not in self._walks:
                        self._walks[receptacle] = self.command(move)
                    commands[self._walks[receptacle]] = move
            self._always[here] = commands
        return self._always[here]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, (self.text,)


class Play:
    """One game in progress."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self._adopt(game.start)
        [(_, self.here)] = self.facts["atlocation"]
        self.held: str | None = None
        self.won = False
        self._find_moves()

    def intro(self) -> str:
        return self.game.narrator.intro(self.game.start, ())

    def step(self, command: str) -> str:
        move = self.moves.get(command)
        if move is not None and self._apply(*move):
            self._find_moves()
        self.won = self._is_won()
        return NOTHING if move is None else self.game.narrator.replies[move[0]](self._scene, move[1])

    def can_reach_into(self, receptacle: str) -> bool:
        return (receptacle,) not in self.facts["openable"] or (receptacle,) in self.facts["opened"]

    def fits(self, thing: str, receptacle: str) -> bool:
        return (self.game.kind.get(receptacle), self.game.kind.get(thing)) in self.facts["cancontain"]

    def _find_moves(self) -> None:
        game, facts, here, held = self.game, self.facts, self.here, self.held
        agent = game.problem.agent
        moves: list[Move] = []
        for receptacle in game.receptacles.get(here, ()):
            reachable = self.can_reach_into(receptacle)
            if (receptacle,) in facts["openable"]:
                moves.append(("closeobject" if reachable else "openobject", (agent, here, receptacle)))
            for thing in [thing for thing, holder in facts["inreceptacle"] if holder == receptacle]:
                if reachable and held is None and (thing,) in facts["pickupable"]:
                    moves.append(("pickupobject", (agent, here, thing, receptacle)))
                if (thing,) in facts["toggleable"]:
                    moves.append(("toggleobject", (agent, here, thing, receptacle)))
            if held is not None:
                if reachable and self.fits(held, receptacle):
                    moves.append(("putobject", (agent, here, held, receptacle, game.kind[held], game.kind[receptacle])))
                for action, (quality, _, _) in TREATMENTS.items():
                    if game.kind.get(receptacle) in game.tools[action] and (held,) in facts[quality]:
                        moves.append((action, (agent, here, receptacle, held)))
        if held is not None:
            moves.append(("examineobject", (agent, held)))
            if game.kind.get(held) in game.tools["sliceobject"]:
                moves += [
                    ("sliceobject", (agent, here, thing, held))
                    for (thing,) in facts["sliceable"]
                    if (thing, here) in facts["objectatlocation"]
                ]
        self.moves = game.always_possible(here) | {game.command(move): move for move in moves}
        self.admissible = sorted(self.moves)

    def _apply(self, action: str, arguments: Fact) -> bool:
        """Whether the action can have changed what is possible next."""
        facts = self.facts
        if action == "gotolocation":
            agent, _, self.here, _ = arguments
            facts["atlocation"] = {(agent, self.here)}
        elif action in ("openobject", "closeobject"):
            facts["opened"] ^= {arguments[2:]}
        elif action == "pickupobject":
            agent, here, self.held, receptacle = arguments
            facts["holds"], facts["holdsany"] = {(agent, self.held)}, {(agent,)}
            facts["inreceptacle"].discard((self.held, receptacle))
            facts["not_inreceptacle"].add((self.held, receptacle))
            facts["objectatlocation"].discard((self.held, here))
        elif action == "putobject":
            _, here, thing, receptacle, _, _ = arguments
            self.held, facts["holds"], facts["holdsany"] = None, set(), set()
            facts["inreceptacle"].add((thing, receptacle))
            facts["not_inreceptacle"].discard((thing, receptacle))
            facts["objectatlocation"].add((thing, here))
        else:
            if action in TREATMENTS:
                _, gained, lost = TREATMENTS[action]
                facts[gained].add(arguments[3:])
                if lost:
                    facts[lost].discard(arguments[3:])
            elif action in ("toggleobject", "sliceobject"):
                facts["istoggled" if action == "toggleobject" else "issliced"].add(arguments[2:3])
            return False
        return True

    def _is_won(self) -> bool:
        facts = self.facts
        for way in self.game.problem.ways_to_win:
            for predicate, arguments in way:
                if arguments not in facts[predicate]:
                    break
            else:
                return True
        return False

    def _adopt(self, scene: Scene) -> None:
        self.facts = scene.facts | {predicate: scene.facts[predicate].copy() for predicate in CHANGING}
        self._scene = scene._replace(facts=self.facts)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Play":
        twin = copy.copy(self)  # `moves` and `admissible` are replaced, never changed.
        twin._adopt(self._scene)
        return twin
