"""Begins a run, or goes on with the one that its folder holds. A folder keeps one experiment for good."""

import importlib.metadata
import json
import platform
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.run.plan import DEFAULT_MAX_STEPS, Plan
from reflexion_gym.experiments.run.resume import identity
from reflexion_gym.experiments.run.resume.checking import Findings, check_behaviour
from reflexion_gym.experiments.run.resume.folder import FIXED, other_playbooks
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import Store

_PACKAGES = ("reflexion-gym", "gymnasium", "openai", "numpy", "scipy")


def begin_or_resume(
    store: Store, plan: Plan, task_hashes: Mapping[str, str], *, allow_code_change: bool, quiet: bool
) -> Plan:
    """Stores the settings, and returns the plan with whatever the run has to keep from before."""
    versions = {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in _PACKAGES}
    plan = replace(plan, settings=replace(plan.settings, versions=[versions]))
    # A run that never got a reply has nothing to protect: let a mistyped model name be corrected.
    if store.has_work():
        stored = store.settings()
        _check_same(store, stored, plan.settings, task_hashes)
        if not quiet and store.has_older_reading():
            say("an older version read this run's replies. Its trials keep their results, and new ones are read anew.")
        changed = identity.differences(stored.part_settings, plan.settings.part_settings)
        plan = replace(plan, settings=_carried_over(store, stored, plan.settings))
        if allow_code_change:
            findings = Findings(dict.fromkeys([*changed, *stored.suspected] or plan.parts.users_own, ""))
        else:
            findings = Findings(changed) if changed else check_behaviour(plan, store, stored.source_hashes, quiet=quiet)
            # After a crash, a change of behaviour is most likely its repair.
            if changed or (findings.changed and not store.errors()):
                store.configure(replace(stored, suspected=sorted(findings.changed)))
                raise _changed(store.folder, findings.changed)
        settings = replace(
            plan.settings,
            code_changed=sorted({*stored.code_changed, *findings.changed}),
            unchecked=sorted({*stored.unchecked, *findings.unchecked}),
        )
        plan = replace(plan, settings=settings)
    store.configure(plan.settings, task_hashes)
    return plan


def _carried_over(store: Store, stored: Settings, settings: Settings) -> Settings:
    has_recalled = _has_recalled(store, stored)
    return replace(
        settings,
        built_in_prompts=settings.built_in_prompts | stored.built_in_prompts,
        part_settings=identity.merged(stored.part_settings, settings.part_settings),
        recall=stored.recall if has_recalled else settings.recall,
        recalled=stored.recalled if has_recalled else {},
        endpoints=sorted({*stored.endpoints, *settings.endpoints}),
        sandboxes=sorted({*stored.sandboxes, *settings.sandboxes}),
        versions=[each for each in stored.versions if each not in settings.versions] + settings.versions,
        began_in_format=stored.began_in_format,
        max_steps=stored.max_steps,
        stop_when_decided=stored.stop_when_decided or settings.stop_when_decided,
        grader=settings.grader or stored.grader,
        playbooks=stored.playbooks | settings.playbooks,
        prices=stored.prices | settings.prices,
        extended=sorted({*stored.extended, *_changed_since_summary(store.folder, settings)}),
    )


def _changed_since_summary(folder: Path, settings: Settings) -> list[str]:
    """Whoever has seen a result and then plays more, or less, has had another try at a low p-value."""
    try:
        seen = json.loads((folder / "summary.json").read_bytes())
    except FileNotFoundError:
        return []
    except ValueError:
        return ["tasks"]  # There was one, and we cannot tell of what.
    changes = {
        "tasks": seen["task_ids"] != settings.task_ids,
        "trials": (seen["trials"], seen.get("equal_budget", False)) != (settings.trials, settings.equal_budget),
        "seeds": seen["seeds"] != settings.seeds,
        "arms": seen["arms"].keys() != settings.arms.keys(),
    }
    return [name for name in changes if changes[name] and any(arm["tasks"] for arm in seen["arms"].values())]


def _has_recalled(store: Store, stored: Settings) -> bool:
    """Until then, the run may take another memory."""
    return stored.recall is not None and store.has_arm(stored.arm_that_plays("recall") or "recall")


def _check_same(store: Store, stored: Settings, settings: Settings, task_hashes: Mapping[str, str]) -> None:
    stored_hashes = store.task_hashes(played=True)
    shared = [task for task in task_hashes if task in stored_hashes]
    names = {*FIXED, "inject", "evaluator_model", "scored_by_evaluator", "learner"} - {"named_split"}
    if shared and settings.data is not None:
        names.remove("split")  # A data file may move: its tasks' hashes say whether it is the same.
    if stored.began_in_format > 1 or settings.max_steps != DEFAULT_MAX_STEPS:  # Format 1 had no default limit.
        names.add("max_steps")
    if settings.recall is not None and _has_recalled(store, stored):
        names.add("recall")
    pairs = ((name, getattr(stored, name), getattr(settings, name)) for name in sorted(names))
    differences = [_difference(name, old, new) for name, old, new in pairs if old != new]
    differences += [f"the playbook of the arm {arm} is another" for arm in other_playbooks(stored, settings)]
    if changed := [task for task in shared if stored_hashes[task] != task_hashes[task]]:
        misread = " (or an older version misread it)" if store.has_older_reading() else ""
        differences.append(f"the data of {len(changed)} of its tasks has changed{misread}, such as {changed[0]}")
    if differences:
        raise InputError(
            f"{store.folder} holds a run with other settings: {'; '.join(differences)}. "
            "Change back, or give another --out."
        )


def _difference(name: str, old: Any, new: Any) -> str:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in {**old, **new} if old.get(key) != new.get(key)]
        return "; ".join(_difference(f"{name}.{key}", old.get(key), new.get(key)) for key in keys)
    return f"{name} was {json.dumps(old):.100} and is now {json.dumps(new):.100}"


def _changed(folder: Path, changes: Mapping[str, str]) -> InputError:
    return InputError(
        f"{folder} holds trials from before a change to the {' and the '.join(sorted(changes))} "
        f"({'; '.join(changes.values())}). Give another --out, or --allow-code-change to keep those trials, as when "
        "only a date or a random choice differs."
    )
