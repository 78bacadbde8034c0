"""Before a run goes on: do the user's parts still behave as they did on the work that is stored?"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from reflexion_gym.core import spending
from reflexion_gym.core.errors import ReflexionGymError
from reflexion_gym.core.protocols import Env
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.resume.rehearsal import Mismatch, Rehearsal, evaluator_pays
from reflexion_gym.experiments.store.records import History, Job
from reflexion_gym.experiments.store.store import Store

AGENT_TRIALS = 3
"""An agent's tools may have side effects, so it plays few."""
JOBS = 100
SECONDS = 5
"""After this long, no further job is checked."""


@dataclass
class Findings:
    changed: dict[str, str] = field(default_factory=dict)
    """For each part, how it showed."""
    unchecked: set[str] = field(default_factory=set)
    """The parts that need the network or a model of their own, or that do not behave the same twice."""


def check_behaviour(plan: Plan, store: Store, source_hashes: Mapping[str, str], *, quiet: bool) -> Findings:
    """`source_hashes` are the stored ones."""
    own, findings = plan.parts.users_own, Findings()
    sample = dict(_sample(plan, store)) if own else {}
    if not sample:
        return findings
    if plan.parts.agent_has_own_model:
        findings.unchecked.add("agent")
    if any(map(evaluator_pays, sample.values())) and not plan.settings.part_settings.get("evaluator"):
        findings.unchecked.add("evaluator")
    with_agent = [] if "agent" in findings.unchecked else _agent_trials(sample)
    jobs = dict.fromkeys([*(job for job, _ in with_agent), *(sample if own != ["agent"] else ())])
    if not quiet:
        tools = f" Your agent plays {len(with_agent)} trials, so its tools may run." if "agent" in own else ""
        say(
            f"checking on up to {len(jobs)} stored tasks, at no cost, that nothing has changed in the "
            f"{', the '.join(own)}.{tools} --allow-code-change skips this."
        )
    with plan.parts.make_env() as env:
        deadline = time.monotonic() + SECONDS
        for job in jobs:
            trials = {key for each, key in with_agent if each == job and "agent" not in findings.unchecked}
            if findings.changed or (not trials and time.monotonic() > deadline):
                break
            _check_job(Rehearsal(plan, job, sample[job], with_agent=trials, exact=True), env, findings)
    for part in findings.unchecked & source_hashes.keys() & plan.settings.source_hashes.keys():
        if source_hashes[part] != plan.settings.source_hashes[part]:
            findings.changed[part] = f"the {part} was edited, and its behaviour cannot be checked"
    return findings


def _check_job(rehearsal: Rehearsal, env: Env, findings: Findings) -> None:
    own = rehearsal.plan.parts.users_own
    agent_plays = bool(rehearsal.with_agent) and "agent" in own
    try:
        if rehearsal.stored.is_of_an_older_reading:
            # Where our own parts now read a reply otherwise, that must not be taken for a change to the user's.
            stood_in = replace(rehearsal, with_agent=())
            if "env" not in own and (misread := _mismatch(stood_in, env)) and misread.part not in own:
                return
            rehearsal = rehearsal if agent_plays else stood_in
        if (mismatch := _mismatch(rehearsal, env)) is None:
            return
        # A built-in part has not changed, so what it was given has. If that is built in too, we have been upgraded.
        blamed = next((part for part in (mismatch.part, "env") if part in own), None)
        if blamed is None or blamed in findings.unchecked:
            return
        if (again := _mismatch(rehearsal, env)) and again.seen == mismatch.seen:
            findings.changed[blamed] = f"at {mismatch}"
            return
        unchecked = [blamed]
    except spending.Forbidden:
        unchecked = ["agent"] if agent_plays else [part for part in own if part != "agent"]
    except ReflexionGymError:
        raise
    except Exception as error:
        how = f"task {rehearsal.job.task_id} now raises {type(error).__name__}: {error}"
        findings.changed["agent" if agent_plays else own[0]] = how
        return
    findings.unchecked.update(unchecked)
    if unchecked == ["agent"]:
        _check_job(replace(rehearsal, with_agent=()), env, findings)


def _mismatch(rehearsal: Rehearsal, env: Env) -> Mismatch | None:
    try:
        rehearsal.play(env)
    except Mismatch as mismatch:
        return mismatch
    return None


def _sample(plan: Plan, store: Store) -> Iterator[tuple[Job, History]]:
    """Jobs with a failure and with none, in turn, so that a stricter score shows as soon as a laxer one."""
    planned, crashed = set(plan.settings.task_ids), store.errors()
    by_outcome: dict[bool, list[tuple[Job, History]]] = {False: [], True: []}
    for job in store.played_jobs(JOBS):
        if job.task_id in planned and job not in crashed:
            history = store.history(job, replies=True)
            by_outcome[all(each.solved for each in history.trials.values())].append((job, history))
    return filter(None, chain.from_iterable(zip_longest(*by_outcome.values())))


def _agent_trials(sample: dict[Job, History]) -> list[tuple[Job, tuple[str, int]]]:
    """One that was shown a lesson, if there is one, and the first of other tasks."""
    trials = [(job, key, trial) for job, history in sample.items() for key, trial in history.trials.items()]
    taught = [(job, key) for job, key, trial in trials if trial.lesson]
    firsts = [(job, key) for job, key, trial in trials if trial.number == 1 and not trial.lesson]
    return [*taught[:1], *firsts][:AGENT_TRIALS]
