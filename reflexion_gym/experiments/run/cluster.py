"""Plays jobs on a Ray cluster.

Envs, agents and evaluators run there. What they want of the `Recorder` comes back to this process as the result of a
remote call, so keys, the budget and the store stay here, no folder is shared, and a killed worker loses no reply.
"""

import contextlib
import itertools
import queue
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from reflexion_gym.core import extras
from reflexion_gym.core.declarations import sandboxes
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.experiments.run.job import Worker, play_job
from reflexion_gym.experiments.run.plan import Plan
from reflexion_gym.experiments.run.recorder import Recorder, Stopped
from reflexion_gym.experiments.run.tasks import task_hash
from reflexion_gym.experiments.store.records import Call, Job

_DEATHS_PER_JOB = 3
_HUNG = 64
"""A job that has timed out keeps one of its actor's threads."""


class _RemoteWorker:
    """On a node: a thread that plays jobs, and whose recorder is at the other end of `exchange`."""

    def __init__(self, plan: Plan) -> None:
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._turn = threading.Lock()
        threading.Thread(target=self._work, args=(plan,), daemon=True).start()

    def exchange(self, message: object) -> Any:
        self._inbox.put(message)
        return self._outbox.get()

    def ask(self, job: Job, call: Call, on_event: object) -> Any:
        """A stream is not relayed piece by piece. The agent gets it whole once it has ended."""
        return self._relay("ask", job, call, None)

    def __getattr__(self, method: str) -> Any:
        return partial(self._relay, method)

    def _relay(self, method: str, *arguments: object) -> Any:
        with self._turn:
            self._outbox.put((method, arguments))
            answer = self._inbox.get()
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def _work(self, plan: Plan) -> None:
        env = None
        while True:
            job, expected = self._inbox.get()
            try:
                env = env or plan.parts.make_env()
                if "off" in sandboxes(env) and "off" not in plan.settings.sandboxes:
                    raise InputError("The sandbox is off on a Ray node. Set REFLEXION_GYM_SANDBOX alike everywhere.")
                if task_hash(env, job.task_id) != expected:
                    raise InputError(f"Task {job.task_id} differs on a Ray node. Give every node the same data.")
                self._outbox.put((None, play_job(plan, env, job, cast(Recorder, self))))
            except BaseException as error:
                self._outbox.put((None, _portable(error)))


class _Host:
    """A Ray actor: one process with several workers."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._workers: dict[int, _RemoteWorker] = {}

    def exchange(self, worker: int, message: object) -> Any:
        if worker not in self._workers:
            self._workers[worker] = _RemoteWorker(self._plan)
        return self._workers[worker].exchange(message)


def _portable(error: BaseException) -> BaseException:
    """Someone else's exception may not survive pickling."""
    return error if isinstance(error, ReflexionGymError | Stopped) else RuntimeError(f"{type(error).__name__}: {error}")


class Hosts:
    """One actor for each free CPU, shared by the runner's threads."""

    def __init__(self, ray: Any, plan: Plan, hashes: Mapping[str, str], workers: int) -> None:
        self._ray, self._hashes = ray, hashes
        actor = ray.remote(num_cpus=1, max_concurrency=workers + _HUNG, scheduling_strategy="SPREAD")(_Host)
        self._start = partial(actor.remote, plan)
        self._workers, self._idle = itertools.count(), list[int]()
        self._lock = threading.Lock()
        try:
            self._hosts = [
                self._start() for _ in range(min(workers, int(ray.available_resources().get("CPU", 0))) or 1)
            ]
            ray.get(self._hosts[0].__ray_ready__.remote())
        except (TypeError, ray.exceptions.RayError) as error:
            raise InputError(
                f"The job cannot be sent to Ray ({str(error).strip().splitlines()[-1]}). Install reflexion-gym and "
                "your code's packages on every node, and make clients and locks inside your functions."
            ) from error

    @contextlib.contextmanager
    def start_worker(self) -> Iterator[Worker]:
        """A learner starts workers for each few tasks. Every new one would leave a thread and an env on its node."""
        with self._lock:
            worker = self._idle.pop() if self._idle else next(self._workers)
        yield partial(self._play, worker)
        self._idle.append(worker)  # Not after an exception, which may have left it in the middle of a job.

    def close(self) -> None:
        for host in self._hosts:
            self._ray.kill(host)

    def _play(self, worker: int, job: Job, recorder: Recorder) -> str | None:
        place = worker % len(self._hosts)
        for _ in range(_DEATHS_PER_JOB):
            host = self._hosts[place]
            try:
                return self._converse(host, worker, job, recorder)
            except self._ray.exceptions.RayActorError:
                with self._lock:
                    if self._hosts[place] is host:
                        self._ray.kill(host)
                        self._hosts[place] = self._start()
        return f"Its Ray worker died {_DEATHS_PER_JOB} times."

    def _converse(self, host: Any, worker: int, job: Job, recorder: Recorder) -> str | None:
        message: object = job, self._hashes[job.task_id]
        while True:
            method, content = self._ray.get(host.exchange.remote(worker, message))
            if method is None:
                if isinstance(content, BaseException):
                    raise content
                return cast("str | None", content)
            try:
                message = getattr(recorder, method)(*content)
            except BaseException as error:
                message = _portable(error)


@contextlib.contextmanager
def connect(address: str, plan: Plan, hashes: Mapping[str, str], workers: int) -> Iterator[Hosts]:
    extras.require("ray", "ray")
    import ray.cloudpickle

    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(address, logging_level="ERROR", include_dashboard=False)
            except (OSError, ValueError) as error:
                raise ReflexionGymError(f"Cannot join a Ray cluster at {address!r}: {error}") from error
            stack.callback(ray.shutdown)
        for module in _own_modules():
            ray.cloudpickle.register_pickle_by_value(module)
            stack.callback(ray.cloudpickle.unregister_pickle_by_value, module)
        yield stack.enter_context(contextlib.closing(Hosts(ray, plan, hashes, workers)))


def _own_modules() -> list[Any]:
    """The modules in the current folder travel with the job, since the nodes do not have them."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return [
        sys.modules[name]
        for name, file in files.items()
        if isinstance(file, str)
        and name.partition(".")[0] not in ("reflexion_gym", "__main__", "__mp_main__")
        and Path(file).is_relative_to(Path.cwd() / name.partition(".")[0]) | (Path(file).parent == Path.cwd())
    ]
