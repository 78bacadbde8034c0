"""The one definition of "the same run", and the name of a run's folder."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_gym.core.failing import TIMEOUT
from reflexion_gym.experiments.options import CompareOptions, LearnOptions, declared
from reflexion_gym.experiments.run.identity.code import MODULE
from reflexion_gym.experiments.run.identity.fingerprint import Fingerprint, changed_parts
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.probe import first_request_has_changed
from reflexion_gym.experiments.store.encoding import as_stored, digest
from reflexion_gym.experiments.store.settings import RULES, Settings
from reflexion_gym.experiments.store.store import Store

_OF_THE_ENV = ("memory", "inject", "oracle", "scored_by_evaluator")
"""No option sets these."""
_FIXED = sorted(
    {each.setting for options in (CompareOptions, LearnOptions) for each in declared(options) if each.setting}
    | {*_OF_THE_ENV}
)
"""The settings that say what a trial is. The others say how much of a run to play, and how to report it."""


@dataclass(frozen=True)
class Planned:
    """A run as it is asked for now."""

    plan: Plan
    task_hashes: Mapping[str, str]
    fingerprint: Fingerprint
    has_our_readers: bool
    """One of our envs or evaluators reads its replies, so their scores may change with a release."""
    unshown: Sequence[str] = ()
    """The fields of its data that the env leaves out."""


@dataclass(frozen=True)
class Changes:
    settings: dict[str, str]
    code: dict[str, str]
    """By part or module."""


def differences(planned: Planned, store: Store, *, folder_is_given: bool, probing: bool = True) -> Changes:
    """Between the run that is asked for and a stored one. If its folder is given, the data may have moved."""
    stored = store.settings()
    settings = _of_settings(planned, store, stored, folder_is_given)
    changed = changed_parts(stored.code, planned.fingerprint.to_match(stored.code))
    if "model" in changed:  # The roles that share it have changed with it.
        changed = {
            part: what for part, what in changed.items() if not (part.endswith(" model") and what == changed["model"])
        }
    if not store.count_trials():  # It holds only replies, which answer the same requests to the same models.
        changed = {
            part: what for part, what in changed.items() if part.endswith("model") and not part.startswith(MODULE)
        }
    code = {part: ", ".join(filter(None, what[:3])) for part, what in changed.items()}
    if probing and not settings and not code and first_request_has_changed(planned.plan, store):
        code["agent"] = "its first request on a stored task is another, as when a prompt's file or the date has changed"
    return Changes(settings, code)


def _of_settings(planned: Planned, store: Store, stored: Settings, folder_is_given: bool) -> dict[str, str]:
    settings, hashes, played = planned.plan.settings, planned.task_hashes, store.task_hashes(played=True)
    shared = [task for task in hashes if task in played]
    names = set(_FIXED)
    if isinstance(settings.data, str) and (shared if folder_is_given else settings.data == stored.data):
        names.remove("split")  # Its tasks' hashes say whether it is the same file.
    if _timeout_made_no_difference(store, stored, settings):
        names.remove("task_timeout")
    if "env" not in planned.plan.parts.users_own:
        names.remove("inject")  # Only a release changes it, and the run keeps its own.
    if settings.streams:
        names.add("trials")
    if settings.recall is not None and has_recalled(store, stored):
        names.add("recall")
    pairs = ((name, getattr(stored, name), as_stored(getattr(settings, name))) for name in sorted(names))
    found = {name: _difference(name, old, new) for name, old, new in pairs if old != new}
    for arm in settings.playbooks.keys() & stored.playbooks.keys():
        if any(stored.playbooks[arm].get(name) != settings.playbooks[arm].get(name) for name in ("text", "files")):
            found[f"playbook {arm}"] = f"the playbook of the arm {arm} is another"
    if changed := [task for task in shared if played[task] != hashes[task]]:
        found["data"] = f"the data of {len(changed)} of its tasks has changed, such as {changed[0]}"
    if not folder_is_given and not shared and not set(hashes) & set(stored.task_ids):
        found["tasks"] = "it has other tasks"
    return found


def _timeout_made_no_difference(store: Store, stored: Settings, settings: Settings) -> bool:
    """No attempt has run out of time, and none would have. Before format 3, one that did was not stored."""
    old, new = stored.task_timeout, settings.task_timeout
    is_no_lower = new is None or (old is not None and new >= old) or (old is None and stored.began_in_format < 3)
    return old == new or (is_no_lower and (TIMEOUT,) not in store.trial_values("failure"))


def has_recalled(store: Store, stored: Settings) -> bool:
    """Until then, the run may take another memory."""
    return stored.recall is not None and store.has_arm(stored.arm_that_plays("recall") or "recall")


def is_scored_otherwise(planned: Planned, store: Store) -> bool:
    """Whether this release might give its stored trials other scores."""
    stored = store.settings()
    if stored.rules == RULES or not store.count_trials():
        return False
    return (
        planned.has_our_readers or stored.scored_by_evaluator or (None, "") in store.trial_values("success", "failure")
    )


def default_stem(settings: Settings) -> Path:
    """How the folder's path begins where the user gives none."""
    return Path("runs", "".join(letter if letter.isalnum() else "-" for letter in settings.env))


def folders_like(stem: Path, settings: Settings) -> list[Path]:
    """Those named after `settings` come first, and then the latest. A suite's may have six digits."""
    name = re.compile(re.escape(stem.name) + r"-[0-9a-f]{6,8}(-\d+)?")
    found = [each for each in stem.parent.glob("*") if name.fullmatch(each.name)]
    own = folder_name(stem, settings).name
    return sorted(found, key=lambda each: (each.name.startswith(own), each.stat().st_mtime_ns), reverse=True)


def folder_name(stem: Path, settings: Settings, number: int = 1) -> Path:
    name = f"{stem.name}-{digest([getattr(settings, name) for name in (*_FIXED, 'data')])[:8]}"
    return stem.with_name(f"{name}-{number}" if number > 1 else name)


def _difference(name: str, old: Any, new: Any) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        return "; ".join(_difference(f"{name}.{key}", old.get(key), new.get(key)) for key in keys)
    return f"{name} was {json.dumps(old):.100} and is now {json.dumps(new):.100}"
