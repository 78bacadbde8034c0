"""`ReflexionAlfworld-v0`."""

import warnings
from collections.abc import Iterable
from typing import Any

from reflexion_gym.core.errors import InputError, ReflexionGymError, unknown
from reflexion_gym.envs.alfworld import guide, practice
from reflexion_gym.envs.alfworld.engine import NOTHING, Game, GameText, Play
from reflexion_gym.envs.alfworld.expert import winning_commands
from reflexion_gym.envs.alfworld.games import CATALOG, GameFile
from reflexion_gym.envs.alfworld.grammar import read_grammar, with_task
from reflexion_gym.envs.alfworld.official import OfficialPlay
from reflexion_gym.envs.alfworld.pddl import UnsupportedError
from reflexion_gym.envs.base import Outcome, TextEnv
from reflexion_gym.envs.tasks import DataPath
from reflexion_gym.parsing.actions import is_thought
from reflexion_gym.parsing.commands import read_command

_ENGINES = ("fast", "official")


class AlfworldEnv(TextEnv[GameFile]):
    """Do a household task in one of ALFWorld's text games.

    Actions:
        The game's commands, or `think: ...`, which is answered `OK.` and changes nothing.

    Observations:
        The official engine's text. `info` adds `admissible_commands`, `task_type` and `examples`.

    Reward:
        1.0 when the task is done.

    End of episode:
        Terminated by a win, and only by a win; truncated after `max_steps`.

    Arguments:
        split: `valid_unseen` (the default), `valid_seen`, `train` or `practice`.
        data: A split's folder, or one game.
        task_types: Keeps only games of these types.
        engine: `fast`, our own, or `official`, which needs the extra `alfworld`.
    """

    catalog = CATALOG
    scored_by = "games won"
    metadata = {  # noqa: RUF012
        **TextEnv.metadata,
        "defaults": {"evaluator": "heuristic", "trials": 12},
        "terminates_only_on_success": True,
    }

    def __init__(
        self,
        *,
        split: str | None = None,
        data: DataPath | None = None,
        task_ids: Iterable[str] | None = None,
        task_types: str | Iterable[str] | None = None,
        engine: str = "fast",
        max_steps: int = 50,
        render_mode: str | None = None,
    ) -> None:
        if engine not in _ENGINES:
            raise unknown("engine", engine, _ENGINES)
        self._official = OfficialPlay() if engine == "official" else None
        super().__init__(self.catalog.load(split, data), task_ids, max_steps, render_mode)
        if task_types is not None:
            wanted = [each.strip() for each in (task_types.split(",") if isinstance(task_types, str) else task_types)]
            for name in set(wanted) - practice.TASK_TYPES.keys():
                raise unknown("task type", name, practice.TASK_TYPES)
            self.tasks = self.tasks.only(i for i in self.tasks.ids if self.tasks.get(i).task_type in wanted)
        self._file: GameFile | None = None
        self._warned = False

    def content(self, task_id: str) -> object:
        return self.tasks.get(task_id).read()

    def expert_commands(self) -> list[str]:
        """Commands that win from the present state. They use what a player cannot see."""
        if self._file is None:
            raise InputError("No game has been started. Call reset() first.")
        play = Play(self._fast_game(self._file, self._text))
        for command in self._commands:
            play.step(command)
        commands = [] if play.won else winning_commands(play)
        if commands is None:
            raise InputError("The expert sees no way to win from here, as when the object in hand fits nowhere.")
        return commands

    def close(self) -> None:
        super().close()
        if self._official is not None:
            self._official.close()

    def _begin(self, task: GameFile) -> str:
        if task != self._file:
            self._load(task)
        self._commands: tuple[str, ...] = ()
        self._play: Play | OfficialPlay
        if self._official is None:
            self._play = Play(self._game)
            return self._play.intro()
        self._play = self._official
        try:
            return self._official.start(self._text)
        except ReflexionGymError as error:
            raise InputError(f"Cannot load {task.source}. {error} Check that it is a whole ALFWorld game.") from error

    def _load(self, task: GameFile) -> None:
        self._file, self._text = None, task.read()
        if self._official is None:
            self._game = self._fast_game(task, self._text)
        try:
            grammar, _ = read_grammar(self._text.grammar)
        except (UnsupportedError, ValueError, LookupError, AttributeError) as error:
            raise InputError(f"{task.source} is not an ALFWorld game ({error}). Give a game.tw-pddl.") from error
        self._put_syntax = grammar.syntax("putobject")
        self.instructions = guide.instructions(grammar, self.max_steps)
        try:
            self._examples = guide.examples(self._text.pddl_domain, with_task(self._text.grammar, ""), task.task_type)
        except UnsupportedError:
            self._examples = guide.own_examples(grammar, task.task_type)  # Only the official engine gets here.
        self._file = task

    @staticmethod
    def _fast_game(task: GameFile, text: GameText) -> Game:
        try:
            return Game(text)
        except UnsupportedError as error:
            raise InputError(f"The fast engine cannot play {task.source}: {error}. Try engine='official'.") from error

    def _act(self, action: str) -> Outcome:
        command, found = read_command(action)
        if is_thought(command):
            return Outcome("OK.")
        observation = self._play.step(command)
        self._commands += (command,)
        if observation == NOTHING and not self._warned:
            self._warn_of_other_grammar(command)
        return Outcome(observation, self._play.won, self._play.won, unreadable=observation == NOTHING and not found)

    def _warn_of_other_grammar(self, command: str) -> None:
        verb = command.partition(" ")[0]
        if verb in ("put", "move") and not self._put_syntax.startswith(verb):
            self._warned = True
            warnings.warn(
                f"The agent wrote '{verb} ...', which does nothing in this game: its grammar has '{self._put_syntax}'. "
                "ALFWorld has two grammars, so take the commands in your prompt from info['instructions'].",
                stacklevel=2,
            )

    def _details(self) -> dict[str, Any]:
        assert self._file is not None
        return {
            "prompt_style": "household",
            "admissible_commands": list(self._play.admissible),
            "task_type": self._file.task_type,
            "examples": self._examples,
        }
