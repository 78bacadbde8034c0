"""Finds the folder that a command means, and says what the run keeps from before. A folder keeps one run for good."""

import itertools
import json
import shlex
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.experiments.options import Options, command_line, listed
from reflexion_gym.experiments.run.identity import same_run
from reflexion_gym.experiments.run.identity.fingerprint import changed_parts, with_varying
from reflexion_gym.experiments.run.identity.same_run import Changes, Planned
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.store.settings import RULES, Settings
from reflexion_gym.experiments.store.store import Store, holds_a_store


def stored_runs(folders: Iterable[Path]) -> Iterator[Store]:
    """Those that have got a reply. One that cannot be opened is passed over, as nobody has asked for it."""
    for folder in filter(holds_a_store, folders):
        with suppress(ReflexionGymError), Store(folder) as store:
            if store.has_work():
                yield store


def find_folder(
    planned: Planned, options: Options, stem: Path | None = None, taken: Container[Path] = ()
) -> tuple[Path, list[Path]]:
    """That of the same run, or else a new one. And the others whose path begins with `stem`, which it may reuse."""
    settings = planned.plan.settings
    others, found, stem = [], None, stem or same_run.default_stem(settings)
    for store in stored_runs(same_run.folders_like(stem, settings)):
        if found is None and store.folder not in taken and _can_go_on(planned, store, options):
            found = store.folder
        else:
            others.append(store.folder)
    names = (same_run.folder_name(stem, settings, number) for number in itertools.count(1))
    return found or next(itertools.filterfalse(_holds_work, names)), others


def _holds_work(folder: Path) -> bool:
    try:
        with Store(folder) as store:
            return store.has_work()
    except ReflexionGymError:
        return holds_a_store(folder)


def _can_go_on(planned: Planned, store: Store, options: Options) -> bool:
    found = same_run.differences(planned, store, folder_is_given=False, probing=not options.allow_code_change)
    return not (found.settings or (found.code and not options.allow_code_change) or _would_mix_rules(planned, store))


def _would_mix_rules(planned: Planned, store: Store) -> bool:
    if not same_run.is_scored_otherwise(planned, store):
        return False
    stored = store.settings()
    settings, finished = _with_its_arms(planned.plan, stored).settings, store.finished_arms(stored.trials)
    if settings.trials != stored.trials or settings.equal_budget != stored.equal_budget:
        return True
    if settings.learner:
        return settings.task_ids != stored.task_ids or not (store.folder / "playbook.toml").exists()
    return not all((job, arm) in finished for job in settings.jobs for arm in settings.arms)


def begun(planned: Planned, reused: Iterable[Path]) -> Plan:
    """A new run. If it is one that it reuses over again, it keeps what going on with that one would have kept."""
    plan = planned.plan
    for store in stored_runs(reused):
        stored = store.settings()
        plan = replace(plan, settings=replace(plan.settings, code=with_varying(plan.settings.code, stored.code)))
        found = same_run.differences(planned, store, folder_is_given=True, probing=False)
        if found.code or found.settings.keys() - {"streams"}:
            continue
        if same_run.is_scored_otherwise(planned, store):
            plan = _with_its_arms(plan, stored)
            prompts = plan.settings.built_in_prompts | stored.built_in_prompts
            plan = replace(plan, settings=replace(plan.settings, built_in_prompts=prompts))
        extended = {*plan.settings.extended, *stored.extended, *_changed_since_summary(store.folder, plan.settings)}
        stops = plan.settings.stop_when_decided or stored.stop_when_decided
        plan = replace(plan, settings=replace(plan.settings, extended=sorted(extended), stop_when_decided=stops))
    return plan


def resumed(planned: Planned, store: Store, options: Options) -> Plan:
    """Raises unless the stored run is the one that is asked for."""
    # A default folder has just been probed.
    found = same_run.differences(planned, store, folder_is_given=True, probing=options.out is not None)
    if found.settings or (found.code and not options.allow_code_change):
        raise _refusal(store.folder, found, options)
    if _would_mix_rules(planned, store):
        raise InputError(
            f"{store.folder} was scored by an earlier release, which read some replies otherwise, and no run mixes two "
            f"sets of rules. To finish it on the replies that it has paid for, {_how_to_reuse(store.folder, options)}"
        )
    stored = store.settings()
    plan = _with_its_arms(planned.plan, stored)
    settings, has_recalled = plan.settings, same_run.has_recalled(store, stored)
    is_partial = not any(name.endswith(": (definition)") for name in stored.code)
    code = planned.fingerprint.to_match(stored.code)
    is_edited = bool(changed_parts(stored.code, code))
    if not (is_edited or is_partial):  # Only an added arm is new. What else is loaded counts once an attempt has run.
        known = {name.partition(": ")[0] for name in stored.code}
        code = {name: each for name, each in code.items() if ": " in name and name.partition(": ")[0] not in known}
    carried = replace(
        settings,
        built_in_prompts=settings.built_in_prompts | stored.built_in_prompts,
        code=with_varying({**stored.code, **code}, stored.code),
        code_changed=sorted({*stored.code_changed, *found.code}),
        unchecked=sorted({*stored.unchecked, *(plan.parts.users_own if is_partial else ())}),
        recall=stored.recall if has_recalled else settings.recall,
        recalled=stored.recalled if has_recalled else {},
        endpoints=sorted({*stored.endpoints, *settings.endpoints}),
        sandboxes=sorted({*stored.sandboxes, *settings.sandboxes}),
        versions=[each for each in stored.versions if each not in settings.versions] + settings.versions,
        began_in_format=stored.began_in_format,
        rules=stored.rules if same_run.is_scored_otherwise(planned, store) else RULES,
        default_arms=stored.default_arms,
        stop_when_decided=stored.stop_when_decided or settings.stop_when_decided,
        grader=settings.grader or stored.grader,
        playbooks=stored.playbooks | settings.playbooks,
        prices=stored.prices | settings.prices,
        extended=sorted({*stored.extended, *_changed_since_summary(store.folder, settings)}),
        reused=stored.reused,
        stopped_for_errors=stored.stopped_for_errors and not is_edited,
    )
    return replace(plan, settings=carried)


def _with_its_arms(plan: Plan, stored: Settings) -> Plan:
    """A stored run gains no arm, and its arms show nothing more, just because that has become a default."""
    known = {*stored.default_arms, *stored.arms}
    plan = replace(plan, settings=replace(plan.settings, inject=stored.inject))
    return (
        plan.without([arm for arm in plan.settings.default_arms if arm not in known]) if plan.has_default_arms else plan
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


def _refusal(folder: Path, found: Changes, options: Options) -> InputError:
    reuse = f"To play the new one, and pay only for requests that differ, {_how_to_reuse(folder, options)}"
    if found.settings:
        return InputError(f"{folder} holds a run with other settings: {'; '.join(found.settings.values())}. {reuse}")
    changes = " and the ".join(f"{part} ({what})" if what else part for part, what in sorted(found.code.items()))
    return InputError(
        f"{folder} holds trials from before a change to the {changes}. If that cannot affect them, add "
        f"--allow-code-change. {reuse}"
    )


def _how_to_reuse(folder: Path, options: Options) -> str:
    new = next(each for number in itertools.count(2) if not (each := Path(f"{folder}-{number}")).exists())
    command = command_line(replace(options, out=new, reuse=[*listed(options.reuse), folder]))
    return f"run: {command}" if command else f"give --out {shlex.quote(str(new))} --reuse {shlex.quote(str(folder))}"
