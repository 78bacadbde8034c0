"""Opens one attempt, with its env state, its models and its deadline. Then plays it, records it and closes it."""

import concurrent.futures
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from numbers import Real

from reflexion_gym.core import declarations
from reflexion_gym.core.clock import Clock, TimeUp, result_in_time, run_in_time
from reflexion_gym.core.credentials import hide
from reflexion_gym.core.episode import Episode, Request, solved
from reflexion_gym.core.failing import CONTEXT_LIMIT, ERROR, FILTERED, OUTPUT_LIMIT, TIMEOUT, UNREADABLE
from reflexion_gym.core.protocols import Env
from reflexion_gym.core.records import Attempt, score_of
from reflexion_gym.core.terminal import say
from reflexion_gym.experiments.run.attempt.actor import Actor
from reflexion_gym.experiments.run.attempt.evaluator import AttemptEvaluator
from reflexion_gym.experiments.run.attempt.evidence import evidence
from reflexion_gym.experiments.run.bench import Bench
from reflexion_gym.experiments.run.calls.handle import Handles
from reflexion_gym.experiments.run.calls.log import CallLog
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.tasks import reset_again
from reflexion_gym.experiments.store.encoding import as_stored
from reflexion_gym.experiments.store.records import FINAL_JUDGE, Trial, unseen

_LONGEST_CORRECTION = 4000
_TO_CLEAN_UP, _TO_NOTICE = 10.0, 0.2
"""The seconds that an agent gets after its timeout, if we have cancelled or stopped it, and if we cannot."""
_NOT_ABOUT_THE_TASK = ("task_id", "success", "instructions", "unreadable", "prompt_style", "state", "score", "f1")


class LiveAttempt:
    """`start` is the task as it was first read. `earlier` are this arm's attempts so far."""

    def __init__(
        self,
        plan: Plan,
        start: Attempt,
        request: Request,
        log: CallLog,
        *,
        judged: bool,
        earlier: Sequence[Trial] = (),
    ) -> None:
        self._plan, self._start, self._request, self._log = plan, start, request, log
        self._judged, self._earlier = judged, earlier
        files = plan.settings.playbooks.get(log.arm, {}).get("files")
        self._actor = Actor(plan, log, {"playbook_files": files} if files else {})
        self._evaluator: AttemptEvaluator | None = None
        self._handles = [self._actor.model.handles]
        self._closing = threading.Lock()
        """Taken, for good, by the thread that records the attempt and leaves its state."""

    def play(self, bench: Bench) -> Trial:
        bench.interrupt = self._actor.interrupt
        try:
            trial = self._play_timed(bench) if self._plan.settings.task_timeout else bench.run(self._play)
        finally:
            bench.interrupt = lambda: None
            for handles in self._handles:
                handles.close()
            for handles in self._handles:
                handles.log.raise_faults()  # In the place of whatever a part made of it.
        assert trial
        if self._episode.is_stepping:  # A tool that the agent has left running still has the env.
            bench.leave_behind()
        # As it is stored, so that a method sees no secret, and the same whether or not the run was stopped.
        return Trial.from_json(as_stored(self._charged(trial).to_json()))

    def _play_timed(self, bench: Bench) -> Trial | None:
        playing = bench.start(self._play)
        try:
            return result_in_time(playing, self._actor.seconds_left)
        except TimeUp:
            self._episode.cut_short(self._actor.timeout)
        concurrent.futures.wait([playing], _TO_CLEAN_UP if bench.cancel() | self._actor.stop() else _TO_NOTICE)
        if not self._closing.acquire(blocking=False):
            return playing.result()
        bench.leave_behind()
        self._actor.loop.leave()
        try:
            self._actor.loop.check_timeout()
            if self._episode.attempt.verdict is None:  # A driver that has ended the episode, and then lingered.
                self._episode.judge()
            return self._record()
        finally:
            self._leave_state()

    def _leave_state(self) -> None:
        """In the place of a thread that hangs. That may hold a lock, or own a connection that only it may close."""
        try:
            run_in_time(partial(declarations.end_attempt, self._env), Clock(_TO_CLEAN_UP))
        except Exception as error:
            say(f"warning: the state of an attempt that timed out could not be left: {hide(repr(error))}")

    def _play(self, env: Env) -> Trial | None:
        self._env = env
        with ExitStack() as ending:
            try:
                self._start = reset_again(env, self._log.job, self._start)
                self._evaluator = self._make_evaluator("evaluator", self._log) if self._judged else None
                self._episode = Episode(env, self._evaluator, self._start, self._request.notes)
                self._episode.play(self._actor.make, self._request, self._log.trial)
            finally:
                if is_ours := self._closing.acquire(blocking=False):
                    ending.callback(declarations.end_attempt, env)
            return self._record() if is_ours else None

    def _make_evaluator(self, role: str, log: CallLog) -> AttemptEvaluator:
        self._handles.append(handles := Handles(self._plan.settings, log))
        return AttemptEvaluator(self._plan, handles, role)

    def _make_final_judge(self) -> AttemptEvaluator:
        return self._make_evaluator(FINAL_JUDGE, self._log.following(self._log.arm, self._log.trial))

    def _record(self) -> Trial:
        self._log.raise_faults()
        episode, env, request, job = self._episode, self._env, self._request, self._log.job
        attempt, info = episode.attempt, episode.attempt.final_info or {}
        verdict = attempt.verdict
        assert verdict
        scores = {name: float(each) for name, each in info.items() if isinstance(each, Real)}
        if self._plan.settings.scored_by_evaluator:
            if not self._plan.settings.learner:
                attempt = episode.judged_afresh(self._make_final_judge)
            scores["score"] = score_of(attempt.verdict or verdict)
        is_solved = solved(env, attempt)
        return Trial(
            self._log.arm,
            self._log.trial,
            request,
            observation=episode.opening,
            steps=attempt.steps,
            terminated=attempt.terminated,
            verdict=verdict,
            reward=attempt.reward or 0.0,
            success=attempt.success,
            lesson=request.notes.lesson,
            failure="" if is_solved else _class_of_failure(episode, self._actor.was_cut_off),
            correction="" if is_solved else hide(declarations.correction(env, job.task_id, info))[:_LONGEST_CORRECTION],
            scores=scores,
            finished=attempt.finished,
            submitted=attempt.submitted,
            evidence=evidence(env, job.task_id, request, episode.attempt, list(self._log.trace.sent)),
            about={name: each for name, each in self._start.info.items() if _is_about_the_task(name, each)},
            diff=declarations.changes(env),
            trace="\n".join(filter(None, [attempt.trace, *self._log.trace.take()])),
            first_request=self._log.first_request,
            traceback=self._actor.traceback,
        )

    def _charged(self, trial: Trial) -> Trial:
        """Once its last call has ended."""
        actor, evaluator, usage, refused = self._actor, self._evaluator, self._log.usage, self._log.refused
        if actor.has_own_model:
            usage += (unseen("actor"),)
        if evaluator:
            once = evaluator.handles.log
            charged = (used.role for each in self._earlier for used in each.usage)
            if once is not self._log and {each.role for each in once.usage}.isdisjoint(charged):
                usage, refused = usage + once.usage, refused | once.refused
            if evaluator.watch.spent:
                usage += (unseen("evaluator"),)
        on_run_model = actor.last_reply is not None and not actor.has_own_model
        return replace(trial, usage=usage, refused=tuple(sorted(refused)), on_run_model=on_run_model)


def _is_about_the_task(name: object, value: object) -> bool:
    return name not in _NOT_ABOUT_THE_TASK and isinstance(value, str | int | float) and 0 < len(str(value)) <= 100


def _class_of_failure(episode: Episode, was_cut_off: bool) -> str:
    attempt = episode.attempt
    name, colon, _ = episode.stopped_for.partition(":")
    if name in (CONTEXT_LIMIT, OUTPUT_LIMIT, FILTERED, ERROR, TIMEOUT):
        return name
    if was_cut_off and not episode.stopped_for:
        return OUTPUT_LIMIT
    # One that ended with an answer was lost to that answer, unless it is the reply that could not be read.
    unread = (attempt.final_info or {}).get("unreadable", 0)
    if isinstance(unread, int) and unread and unread >= len(attempt.steps) / (1 if attempt.terminated else 2):
        return UNREADABLE
    if episode.stopped_for:
        return name if colon and len(name) <= 30 else "stopped by the evaluator"
    return "wrong answer" if attempt.terminated else "out of steps"
