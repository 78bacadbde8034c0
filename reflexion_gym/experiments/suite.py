"""`suite`: plays a grid of comparisons under one budget, and writes their table."""

import contextlib
import warnings
from pathlib import Path
from typing import Any

from reflexion_gym.core.cache import replacing
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.terminal import say, show
from reflexion_gym.experiments.compare import compare, plan_comparison
from reflexion_gym.experiments.grid import Cell, Grid
from reflexion_gym.experiments.options import CompareOptions, listed
from reflexion_gym.experiments.report.side_by_side import table
from reflexion_gym.experiments.run.budget import Budget, counted_usage
from reflexion_gym.experiments.run.identity.going_on import find_folder, stored_runs
from reflexion_gym.experiments.run.identity.same_run import Planned, folder_name
from reflexion_gym.experiments.store.folder import locked
from reflexion_gym.experiments.store.store import FILE, Store

_TABLES = {"markdown": "table.md", "latex": "table.tex", "csv": "table.csv"}


def play_suite(grid: Grid, out: Path) -> bool:
    """Returns whether every comparison is finished."""
    if out.is_file() or (out / FILE).exists():
        raise InputError(f"{out} already holds something that is not a suite. Give another --out.")
    folders = _folders(grid, out)
    with locked(out):
        try:
            finished = [_play(grid, number, folder) for number, folder in enumerate(folders)]
        except BaseException:
            with contextlib.suppress(OSError, ReflexionGymError):
                _write_tables(folders, out)
            raise
        _write_tables(folders, out)
    return all(finished)


def _play(grid: Grid, number: int, folder: Path) -> bool:
    cell, out = grid.cells[number], folder.parent
    others = sorted(each.parent for each in out.glob(f"*/{FILE}") if each.parent != folder)
    left = None if grid.budget is None else _left_by(others, Budget(grid.budget, {}))
    if left is not None and Budget(left, {}).limit <= 0 and not folder.exists():
        say(f"{folder.name} is not played, since the budget of {grid.budget} is spent. Give a larger --budget.")
        return False
    share = f", with the {left} that the others leave of {grid.budget}" if left else ""
    say(f"comparison {number + 1} of {len(grid.cells)}: {folder.name}{share}")
    reuse = [*listed(cell.options.get("reuse", ())), *(each.folder for each in stored_runs(others))]
    options: dict[str, Any] = {**cell.options, "reuse": reuse, "budget": left, "out": folder}
    summary = compare(cell.env, **options)
    return not (summary["errors"] or summary["unfinished"])


def _folders(grid: Grid, out: Path) -> list[Path]:
    """One for each cell. Two cells might both go on with one stored run, as when only their timeouts differ."""
    by_name: dict[Path, Path] = {}
    for cell in grid.cells:
        planned, options = _checked(cell, grid.budget)
        if (name := folder_name(out / cell.name, planned.plan.settings)) in by_name:
            raise InputError(
                f'Two entries would be the same run, {name.name}. Remove one, or give each a name = "...".'
            )
        by_name[name] = find_folder(planned, options, out / cell.name, taken=by_name.values())[0]
    return list(by_name.values())


def _checked(cell: Cell, budget: str | None) -> tuple[Planned, CompareOptions]:
    """A mistake in the last entry should not wait until the others are paid for."""
    try:
        planned, models, _ = plan_comparison(options := CompareOptions(cell.env, **cell.options))
        if budget is not None:
            Budget(budget, models.prices)
    except (InputError, TypeError, AttributeError) as error:  # A TOML file may hold a value of any type.
        raise InputError(f"In {cell.name}: {error}") from error
    return planned, options


def _left_by(others: list[Path], budget: Budget) -> str:
    """All that the suite's other folders have not spent, even those that its file no longer lists."""
    for other in others:
        with Store(other) as store:
            if store.has_work():
                budget.charge(counted_usage(store), store.settings().prices)
    return budget.left()


def _write_tables(folders: list[Path], out: Path) -> None:
    played = [each for each in folders if (each / "summary.json").exists()]
    if not played:
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Each comparison has printed its own.
        texts = {name: table(played, format) for format, name in _TABLES.items()}
    for name, text in texts.items():
        with replacing(out / name) as partial:
            partial.write_text(text, "utf-8")
    show(f"\n{texts['table.md']}\nTables: {', '.join(str(out / name) for name in texts)}")
