"""A run folder: one process at a time, and one set of settings for good."""

import importlib.metadata
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from reflexion_gym.core.errors import InputError
from reflexion_gym.experiments.store.records import Settings, digest
from reflexion_gym.experiments.store.store import FILE, Store

# These say how much of a run to play and how to report it, or are checked apart. Any other changes what a trial is.
_FREE = ("endpoints", "arms", "trials", "task_ids", "seeds", "prices", "data", "data_hash", "code", "built_in_prompts")
_PACKAGES = ("reflexion-gym", "gymnasium", "openai", "numpy", "scipy")


def default_folder(settings: Settings) -> Path:
    """Named after the settings, so that the same command finds its run again."""
    name = "".join(letter if letter.isalnum() else "-" for letter in settings["env"])
    fixed = {key: value for key, value in settings.items() if key not in (*_FREE, "recall")}  # That belongs to an arm.
    if isinstance(settings["data"], str):
        fixed["split"] = settings["data"]  # The whole path, however it was typed.
    return Path("runs", f"{name}-{digest(fixed)[:8]}")


@contextmanager
def open_run(
    folder: Path, settings: Settings, task_hashes: Mapping[str, str], allow_code_change: bool
) -> Iterator[Store]:
    """Start a run in `folder`, or go on with the one that is there."""
    if folder.is_file() or ((folder / "summary.json").exists() and not (folder / FILE).exists()):
        raise InputError(f"{folder} already holds something that is not a run. Give another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another process is running in {folder}. Wait for it, or give another --out.") from None
    try:
        with Store(folder, create=True) as store:
            stored = store.settings()
            edited = set(stored.get("code_changed", []))
            # A run that never got a reply has nothing to protect: let a mistyped model name be corrected.
            if not store.has_arm("recall"):  # Until it has been played, it may take another memory.
                stored.pop("recall", None)
            if store.has_work():
                _check_same(folder, stored, settings, store.task_hashes(played=True), task_hashes)
                # After a crash, an edit is most likely its repair.
                edited |= _edited(folder, stored, settings, allow_code_change or bool(store.errors()))
            versions = {"python": platform.python_version()} | {p: importlib.metadata.version(p) for p in _PACKAGES}
            seen = [each for each in stored.get("versions", []) if each != versions]
            endpoints = {*settings["endpoints"], *stored.get("endpoints", []) * store.has_work()}
            history = {"code_changed": sorted(edited), "versions": [*seen, versions], "endpoints": sorted(endpoints)}
            store.configure({**settings, **history}, task_hashes)
            yield store
    finally:
        lock.release()


def _check_same(
    folder: Path,
    stored: Settings,
    settings: Settings,
    stored_hashes: Mapping[str, str],
    task_hashes: Mapping[str, str],
) -> None:
    shared = [task for task in task_hashes if task in stored_hashes]
    # A data file may move: its tasks' hashes say whether it is the same.
    free = (*_FREE, "split") if shared and settings["data"] is not None else _FREE
    differences = [
        _difference(name, stored.get(name), value)
        for name, value in settings.items()
        if name not in free and name != "named_split" and stored.get(name, value) != value
    ]
    if changed := [task for task in shared if stored_hashes[task] != task_hashes[task]]:
        differences.append(f"the data of {len(changed)} of its tasks has changed, such as {changed[0]}")
    if differences:
        raise InputError(
            f"{folder} holds a run with other settings: {'; '.join(differences)}. Change back, or give another --out."
        )


def _difference(name: str, old: Any, new: Any) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        return "; ".join(_difference(f"{name}.{key}", old.get(key), new.get(key)) for key in keys)
    return f"{name} was {json.dumps(old):.100} and is now {json.dumps(new):.100}"


def _edited(folder: Path, stored: Settings, settings: Settings, allowed: bool) -> set[str]:
    old, new = stored.get("code", {}), settings["code"]
    edited = {part for part in old if old[part] != new[part]} if old.get("python") == new["python"] else set()
    if stored.get("built_in_prompts", {}).items() - settings["built_in_prompts"].items():
        edited.add("built-in prompts")
    if edited and not allowed:
        raise InputError(
            f"{folder} holds trials from before a change to the {' and the '.join(sorted(edited))}. "
            "Give another --out, or --allow-code-change to keep those trials."
        )
    return edited
