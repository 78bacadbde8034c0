"""Opens a run folder: one process at a time, and one experiment for good."""

import importlib.metadata
import itertools
import json
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from reflexion_gym.core.errors import InputError
from reflexion_gym.core.protocols import Model
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.run.parts import EnvDefaults, Parts, Sources, load_parts
from reflexion_gym.experiments.run.plan import DEFAULT_MAX_STEPS, Plan
from reflexion_gym.experiments.run.recorder import Models
from reflexion_gym.experiments.run.resume import identity
from reflexion_gym.experiments.run.resume.checking import Findings, check_behaviour
from reflexion_gym.experiments.store.records import digest
from reflexion_gym.experiments.store.settings import Settings
from reflexion_gym.experiments.store.store import FILE, Store
from reflexion_gym.models.local import FIRST_DEFAULT, LocalModel

# These say what a trial is. The others say how much of a run to play and how to report it, or are checked apart.
# Default folders are named after them, so their order stays, and a new one goes elsewhere.
_FIXED = (
    *("env", "env_args", "named_split", "model", "reflector_model", "sampling", "agent", "agent_args"),
    *("evaluator", "evaluator_args", "memory", "prompts", "seed", "split", "oracle"),
)
_PACKAGES = ("reflexion-gym", "gymnasium", "openai", "numpy", "scipy")


class Found(NamedTuple):
    plan: Plan
    models: Models
    task_hashes: dict[str, str]
    folder: Path


def find(
    make_plan: Callable[[Parts, Models], tuple[Plan, dict[str, str]]],
    sources: Sources,
    models: Models,
    out: str | os.PathLike[str] | None,
) -> Found:
    """The run that a command means. One that began under other defaults goes on under those."""

    def found(parts: Parts, models: Models) -> Found:
        plan, hashes = make_plan(parts, models)
        return Found(plan, models, hashes, Path(out or default_folder(plan.settings, hashes)))

    parts = load_parts(sources)
    # In format 1, `local` was another model, and an env's defaults were known only by its id.
    with suppress(InputError):  # A command that makes no sense under those began no run.
        first_parts = load_parts(sources, EnvDefaults()) if "env" in parts.users_own else parts
        first_models = replace(
            models, actor=_as_first_released(models.actor), reflector=_as_first_released(models.reflector)
        )
        if first_parts.defaults != parts.defaults or first_models != models:
            earlier = found(first_parts, first_models)
            stored = stored_settings(earlier.folder)
            if stored and stored.began_in_format == 1 and stored.model == earlier.plan.settings.model:
                return earlier
    return found(parts, models)


def _as_first_released(model: Model) -> Model:
    if isinstance(model, LocalModel) and model.is_default:
        return LocalModel(FIRST_DEFAULT, context=model.context, slots=model.slots)
    return model


def default_folder(settings: Settings, task_hashes: Mapping[str, str]) -> Path:
    """Named after the settings, so that the same command finds its run again.

    Objects such as two `TaskEnv`s have the same name. So a folder that holds another's run is passed over.
    """
    name = "".join(letter if letter.isalnum() else "-" for letter in settings.env)
    fixed = {key: getattr(settings, key) for key in _FIXED}
    if settings.evaluator_model is not None:
        fixed["evaluator_model"] = settings.evaluator_model
    if settings.learner is not None:
        fixed["learner"] = settings.learner, settings.learned_from
    if settings.max_steps not in (None, DEFAULT_MAX_STEPS):
        fixed["max_steps"] = settings.max_steps
    if isinstance(settings.data, str):
        fixed["split"] = settings.data  # The whole path, however it was typed.
    stem = f"{name}-{digest(fixed)[:8]}"
    folders = (Path("runs", f"{stem}-{number}" if number > 1 else stem) for number in itertools.count(1))
    return next(folder for folder in folders if not _holds_another_run(folder, settings, task_hashes))


def _holds_another_run(folder: Path, settings: Settings, task_hashes: Mapping[str, str]) -> bool:
    if (stored := stored_settings(folder)) is None:
        return False
    with Store(folder) as store:
        hashes = store.task_hashes(played=True)
    if "env" in settings.part_settings:
        shared = hashes.keys() & task_hashes.keys()
        if not shared or any(hashes[task] != task_hashes[task] for task in shared):
            return True
    return bool(
        identity.differences(stored.part_settings, settings.part_settings) or _other_playbooks(stored, settings)
    )


def _other_playbooks(stored: Settings, settings: Settings) -> list[str]:
    old, new = stored.playbooks, settings.playbooks
    return [arm for arm in new if arm in old and old[arm]["text"] != new[arm]["text"]]


def stored_settings(folder: Path) -> Settings | None:
    """Those of the run in `folder`, if there is one that has got a reply."""
    if not (folder / FILE).is_file() or not (folder / FILE).stat().st_size:
        return None
    with Store(folder) as store:
        return store.settings() if store.has_work() else None


@contextmanager
def open_folder(folder: Path) -> Iterator[Store]:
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
            yield store
    finally:
        lock.release()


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
    names = {*_FIXED, "inject", "evaluator_model", "scored_by_evaluator", "learner"} - {"named_split"}
    if shared and settings.data is not None:
        names.remove("split")  # A data file may move: its tasks' hashes say whether it is the same.
    if stored.began_in_format > 1 or settings.max_steps != DEFAULT_MAX_STEPS:  # Format 1 had no default limit.
        names.add("max_steps")
    if settings.recall is not None and _has_recalled(store, stored):
        names.add("recall")
    pairs = ((name, getattr(stored, name), getattr(settings, name)) for name in sorted(names))
    differences = [_difference(name, old, new) for name, old, new in pairs if old != new]
    differences += [f"the playbook of the arm {arm} is another" for arm in _other_playbooks(stored, settings)]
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
