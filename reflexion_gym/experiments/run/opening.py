"""Opens a run's folder and its workers, for `compare` and `learn` alike."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion_gym.core.errors import ReflexionGymError
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.options import Options, listed
from reflexion_gym.experiments.report.live import LiveTrials
from reflexion_gym.experiments.run import cluster
from reflexion_gym.experiments.run.budget import Budget, BudgetSpentError
from reflexion_gym.experiments.run.calls.ledger import StoreLedger
from reflexion_gym.experiments.run.calls.models import Models
from reflexion_gym.experiments.run.calls.reuse import open_reuse, run_folders
from reflexion_gym.experiments.run.first_errors import BrokenAgentError, FirstErrors
from reflexion_gym.experiments.run.identity import going_on
from reflexion_gym.experiments.run.identity.fingerprint import Fingerprint
from reflexion_gym.experiments.run.identity.same_run import Planned
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.workers import StartWorker, Workers, local_worker
from reflexion_gym.experiments.store.folder import open_folder
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.store import Store


@dataclass
class Run:
    plan: Plan
    store: Store
    ledger: StoreLedger
    options: Options
    fingerprint: Fingerprint

    @contextlib.contextmanager
    def playing(self, on_end: Callable[[Job], object], tick: Callable[[], object]) -> Iterator[Workers]:
        """`on_end` is told of each job, and `tick` is called twice a second. A spent budget ends the block quietly."""
        store, ledger, quiet = self.store, self.ledger, self.options.quiet
        if not quiet and (held := store.count_trials()):
            say(f"resuming {store.folder}, which holds {held:,} trials of {self.plan.settings.model}.")
        errors = FirstErrors(ledger, self.plan.settings)
        ledger.on_record += [errors.saw, LiveTrials(self.plan.settings)] if self.options.show_trials else [errors.saw]
        once = functools.cache(self.note_varying)  # So that even a run which is killed knows its counters.
        ledger.on_end += [errors.ended, on_end, lambda job: once()]
        try:
            with self._workers() as start_worker:
                yield Workers(ledger, start_worker, tick)
        except BudgetSpentError as stop:
            if not quiet:
                say(str(stop))
        except BrokenAgentError:
            store.forget_trials()
            store.change(stopped_for_errors=True)
            raise
        finally:
            self.note_varying()

    def note_varying(self) -> None:
        with contextlib.suppress(ReflexionGymError):  # On a full disk, the first error says more.
            self.ledger.note_code(self.fingerprint.varying())

    @contextlib.contextmanager
    def _workers(self) -> Iterator[StartWorker]:
        if self.options.ray is None:
            yield functools.partial(local_worker, self.plan, self.ledger)
        else:
            with cluster.connect(self.options.ray, self.plan, self.ledger) as hosts:
                yield hosts.start_worker


@contextlib.contextmanager
def open_run(planned: Planned, models: Models, options: Options) -> Iterator[Run]:
    budget = None if options.budget is None else Budget(options.budget, models.prices)
    reused = run_folders(Path(each).expanduser() for each in listed(options.reuse))
    folder, others = (Path(options.out), []) if options.out else going_on.find_folder(planned, options)
    with open_folder(folder) as store:
        # A run that never got a reply has nothing to protect: let a mistyped model name be corrected.
        if store.has_work():
            plan = going_on.resumed(planned, store, options)
        else:
            plan = going_on.begun(planned, [*reused, *others])
            if others and not options.quiet:
                say(f"beginning {folder}, which reuses replies from {others[0]} and any other run on this env there.")
        kept = [each for each in map(Path, plan.settings.reused) if each.is_dir()]
        reused = list(dict.fromkeys(each.resolve() for each in [*reused, *others, *kept] if not each.samefile(folder)))
        plan = replace(plan, settings=replace(plan.settings, reused=list(map(str, reused))))
        store.configure(plan.settings, planned.task_hashes)
        if planned.unshown and not options.quiet:
            say(
                f"fields of the data that the agent is not shown: {', '.join(planned.unshown):.300}. To show one, give "
                'the env columns={"passage": NAME}.'
            )
        with open_reuse(plan.settings, reused) as reuse:
            yield Run(plan, store, StoreLedger(store, models, budget, reuse), options, planned.fingerprint)
