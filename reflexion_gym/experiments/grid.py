"""A suite's file: a grid of envs and models, each cell of which is one comparison."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError, unknown
from reflexion_gym.core.toml import read_toml
from reflexion_gym.experiments.analysis.paper import EXPERIMENTS
from reflexion_gym.experiments.options import CompareOptions, declared

PRESETS = ("paper", *EXPERIMENTS)
_OPTIONS = sorted({each.name for each in declared(CompareOptions)} - {"model", "out", "budget", "quiet", "dry_run"})
_PATHS = {"data", "prompts"}
_MOST_CELLS = 1000
_LARGEST_FILE = 1_000_000


@dataclass(frozen=True)
class Cell:
    name: str
    """How the name of its folder begins."""
    env: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Grid:
    cells: list[Cell]
    budget: str | None


def read_grid(source: str, overrides: Mapping[str, Any]) -> Grid:
    """From a TOML file or a preset's name. `overrides` win over what it says."""
    path = Path(source).expanduser()
    content = _preset(source) if source in PRESETS and not path.is_file() else _read(path)
    _check_names(content, ["format", "envs", "models", "budget", *_OPTIONS], "setting")
    if content.pop("format", 1) != 1:
        raise InputError(f"{source} has a format that this version does not read. Upgrade reflexion-gym.")
    overrides = dict(overrides)
    content |= {name: overrides.pop(name) for name in ("models", "budget") if name in overrides}
    envs, models, budget = content.pop("envs", []), content.pop("models", ["local"]), content.pop("budget", None)
    envs, models = _entries(envs, "env"), _entries(models, "model")
    if not 0 < len(envs) * len(models) <= _MOST_CELLS:
        raise InputError(
            f'A suite needs 1 to {_MOST_CELLS:,} pairs of env and model, as from envs = ["ReflexionMBPP-v0"].'
        )
    cells = [_cell(_merged(content, env, model), overrides, path.parent) for env in envs for model in models]
    return Grid(cells, budget)


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. {unknown('preset', str(path), PRESETS)}")
    return read_toml(path, "suite", _LARGEST_FILE)


def _preset(name: str) -> dict[str, Any]:
    fields = ("env", "split", "evaluator", "trials", "arms", "env_args")
    chosen = EXPERIMENTS if name == "paper" else [name]
    return {
        "envs": [{"name": each, **{field: getattr(EXPERIMENTS[each], field) for field in fields}} for each in chosen]
    }


def _entries(listed: object, kind: str) -> list[dict[str, Any]]:
    entries: list[Any] = [
        {kind: each} if isinstance(each, str) else each for each in (listed if isinstance(listed, list) else [listed])
    ]
    for entry in entries:
        if not isinstance(entry, dict) or not isinstance(entry.get(kind), str):
            raise InputError(f'Each of {kind}s is a name, or a table with {kind} = "...", not {entry!r:.80}.')
        _check_names(entry, [kind, "name", *_OPTIONS], f"setting of a suite's {kind}")
    return entries


def _check_names(entry: Mapping[str, Any], known: list[str], kind: str) -> None:
    for name in entry.keys() - set(known):
        raise unknown(kind, name, known)


def _merged(shared: Mapping[str, Any], env: Mapping[str, Any], model: Mapping[str, Any]) -> dict[str, Any]:
    names = [
        re.sub(r"[^\w.]+", "-", str(each.get("name", each[kind])))[:50]
        for kind, each in (("env", env), ("model", model))
    ]
    merged: dict[str, Any] = {}
    for name, value in [*shared.items(), *env.items(), *model.items()]:
        adds = name.endswith("_args") and isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = merged[name] | value if adds else value
    return merged | {"name": "--".join(names)}


def _cell(options: dict[str, Any], overrides: Mapping[str, Any], beside: Path) -> Cell:
    """Paths in the file are relative to the file."""
    for name in _PATHS & options.keys():
        options[name] = str(beside / Path(str(options[name])).expanduser())
    options |= overrides
    if "data" in overrides:
        options.pop("split", None)
    return Cell(options.pop("name").strip("."), options.pop("env"), options)
