"""Before a run goes on: do the user's parts still behave as they did on the work that is stored?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from reflexion_gym.core import spending
from reflexion_gym.core.errors import ReflexionGymError
from reflexion_gym.core.protocols import Env
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.rehearsal import Mismatch, Rehearsal, evaluator_pays
from reflexion_gym.experiments.store.records import History, Job
from reflexion_gym.experiments.store.store import Store

AGENT_TRIALS = 3
"""An agent's tools may have side effects, so it plays few."""
SCORED_TRIALS = 60
_CANDIDATES = 200


@dataclass
class Findings:
    changed: dict[str, str] = field(default_factory=dict)
    """For each part, how it showed."""
    unchecked: set[str] = field(default_factory=set)
    """The parts that need the network or a model of their own."""


def check_behaviour(plan: Plan, store: Store, *, quiet: bool) -> Findings:
    own, findings = plan.parts.users_own, Findings()
    sample = dict(_sample(plan, store)) if own else {}
    if not sample:
        return findings
    with_agent = _agent_trials(sample) if not plan.parts.agent_has_own_model else []
    if plan.parts.agent_has_own_model:
        findings.unchecked.add("agent")
    if not quiet:
        tools = f" Your agent plays {len(with_agent)} of them, so its tools may run." * ("agent" in own)
        say(
            f"checking on {sum(len(each.trials) for each in sample.values())} stored trials, at no cost, that nothing "
            f"has changed in the {', the '.join(own)}.{tools} --allow-code-change skips this."
        )
    with plan.parts.make_env() as env:
        for job, history in sample.items():
            trials = {key for each, key in with_agent if each == job and "agent" not in findings.unchecked}
            if evaluator_pays(history) and plan.settings.parts.get("evaluator") == {}:
                findings.unchecked.add("evaluator")
            if trials or own != ["agent"]:
                _check_job(Rehearsal(plan, job, history, trials, not evaluator_pays(history), True), env, findings)
            if findings.changed:
                break
    return findings


def _check_job(rehearsal: Rehearsal, env: Env, findings: Findings) -> None:
    own = rehearsal.plan.parts.users_own
    try:
        rehearsal.play(env)
    except spending.Forbidden:
        if rehearsal.with_agent and "agent" in own:
            findings.unchecked.add("agent")
            rehearsal.with_agent = ()
            _check_job(rehearsal, env, findings)
        else:
            findings.unchecked.update(part for part in own if part != "agent")
    except Mismatch as mismatch:
        # A built-in part has not changed, so what it was given has. If that is built in too, we have been upgraded.
        if blamed := next((part for part in (mismatch.part, "env") if part in own), None):
            findings.changed[blamed] = f"at {mismatch}"
    except ReflexionGymError:
        raise
    except Exception as error:
        blamed = "agent" if rehearsal.with_agent and "agent" in own else own[0]
        findings.changed[blamed] = f"task {rehearsal.job.task_id} now raises {type(error).__name__}: {error}"


def _sample(plan: Plan, store: Store) -> Iterator[tuple[Job, History]]:
    """Jobs with a failure and with none, in turn, so that a stricter score shows as well as a laxer one."""
    planned, crashed = set(plan.settings.task_ids), store.errors()
    by_start: dict[bool, list[Job]] = {False: [], True: []}
    for job in store.played_jobs(_CANDIDATES):
        if job.task_id in planned and job not in crashed:
            by_start[all(each.solved for each in store.history(job).trials.values())].append(job)
    count = 0
    for chosen in chain.from_iterable(zip_longest(*by_start.values())):
        if chosen and count < SCORED_TRIALS:
            history = store.history(chosen, replies=True)
            count += len(history.trials)
            yield chosen, history


def _agent_trials(sample: dict[Job, History]) -> list[tuple[Job, tuple[str, int]]]:
    """One that was shown a lesson, if there is one, and the first of other tasks."""
    trials = [(job, key, trial) for job, history in sample.items() for key, trial in history.trials.items()]
    taught = [(job, key) for job, key, trial in trials if trial.lesson]
    firsts = [(job, key) for job, key, trial in trials if trial.number == 1 and not trial.lesson]
    return [*taught[:1], *firsts][:AGENT_TRIALS]
