"""`--grader`: once the run is over, a model says which of the wrong answers are right in meaning."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from reflexion_gym.core import prompts
from reflexion_gym.core.declarations import right_answers
from reflexion_gym.core.protocols import Env
from reflexion_gym.evaluators.meaning import is_right_in_meaning
from reflexion_gym.experiments.analysis.results import read_results
from reflexion_gym.experiments.run.job import Worker
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.recorder import Recorder, StoreRecorder
from reflexion_gym.experiments.run.recording import Calls, RecordedModel
from reflexion_gym.experiments.run.runner import Runner
from reflexion_gym.experiments.store.records import GRADER, Job, Kept, grader_arm
from reflexion_gym.experiments.store.store import Store


def grade(plan: Plan, recorder: StoreRecorder, *, quiet: bool) -> None:
    @contextmanager
    def start_worker() -> Iterator[Worker]:
        with plan.parts.make_env() as env:
            yield partial(_grade_task, plan, env, recorder.store)

    jobs = [Job(task_id, plan.settings.seed) for task_id in read_results(recorder.store).scores]
    Runner(recorder, start_worker, quiet=quiet).run(jobs)


def _grade_task(plan: Plan, env: Env, store: Store, job: Job, recorder: Recorder) -> None:
    """Each answer is graded once, whichever arms and seeds gave it, and the grader is not told which did."""
    settings, key = plan.settings, right_answers(env, job.task_id)
    assert settings.grader and key
    histories = [store.history(Job(job.task_id, seed)) for seed in settings.seeds]
    trials = [trial for history in histories for arm in settings.arms for trial in history.of(arm)]
    answers = sorted({trial.answer for trial in trials if trial.answer and not trial.solved})
    calls = Calls(recorder, job, recorder.history(job), grader_arm(settings.grader), 1)
    model = RecordedModel(settings.grader, GRADER, calls, {}, temperature=0)
    with prompts.pinned(settings.built_in_prompts):
        grades = {each: is_right_in_meaning(model, key, each, plan.parts.sources.prompts) for each in answers}
    recorder.save(job, Kept(calls.arm, 1, grades, spent=False, repeatable=False))
