"""An attempt owns its state, its models and its deadline."""

import asyncio
import json
import random
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext

import gymnasium as gym
import openai
import pytest

from reflexion_gym import (
    Completion,
    Driver,
    InputError,
    LLMReflector,
    ModelError,
    Reflexion,
    ScriptedModel,
    TaskEnv,
    compare,
    replay,
)
from reflexion_gym.core.spaces import UnicodeText
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.store import Store
from tests.endpoint import error
from tests.experiments.quiz import asking, learner, quiz, say, tasks


@pytest.fixture
def run(tmp_path):
    def run(env=None, **options):
        usual = {"model": ScriptedModel(learner), "agent": asking, "trials": 2, "out": tmp_path / "run", "quiet": True}
        return compare(env or quiz(), **usual | options)

    return run


def trials(folder, task="0"):
    with Store(folder / "run") as store:
        return store.journal(Job(task, 0)).trials


def failures(summary, arm="retry"):
    return summary["arms"][arm]["failures_by_trial"]


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("is_async", [False, True])
def test_setup_is_entered_once_for_each_attempt_and_left_after_its_verdict(run, is_async, timeout):
    events = []

    @contextmanager
    def plain(task):
        events.append("open")
        with closing(sqlite3.connect(":memory:", check_same_thread=not is_async)) as database:
            try:
                yield database
            finally:
                events.append("close")

    @asynccontextmanager
    async def awaited(task):
        with plain(task) as database:
            yield database

    def agent(model):
        return lambda observation, info: str(info["state"].execute("CREATE TABLE made (x)") and "made")

    def score(task, answer, state):
        return not state.execute("SELECT * FROM made")

    def evaluator(attempt):
        return events.append("verdict") is not None

    env = TaskEnv(tasks(2), score, setup=awaited if is_async else plain)
    summary = run(env, agent=agent, evaluator=evaluator, task_timeout=timeout)
    assert events == ["open", "verdict", "close"] * 8
    assert failures(summary) == [{"wrong answer": 2}] * 2


@pytest.mark.parametrize("culprit", ["agent", "score", "model"])
def test_setup_is_left_whatever_happens(run, culprit):
    open_states = []

    @contextmanager
    def setup(task):
        open_states.append(task)
        yield
        open_states.remove(task)

    def fail(name):
        if name == culprit:
            raise ModelError("down") if name == "model" else KeyError(name)

    env = TaskEnv(tasks(1), lambda task, answer, state: fail("score") or False, setup=setup)
    model = ScriptedModel(lambda messages: fail("model") or "a")
    with pytest.raises(ModelError) if culprit == "model" else nullcontext():
        run(env, model=model, agent=lambda model: lambda text, info: fail("agent") or say(model, text))
    assert not open_states


def test_state_that_leaks_favours_no_arm(tmp_path):
    """Whichever arm retries last inherits two writes, and wins."""
    writes = Counter()

    def agent(model):
        def act(observation, info):
            writes[info["task_id"]] += 1
            return "right" if say(model, observation) and writes[info["task_id"]] == 4 else "wrong"

        return act

    summary = compare(quiz(90), model=ScriptedModel(learner), agent=agent, trials=2, out=tmp_path, quiet=True)
    won = [arm["solved_by_trial"][1] for arm in summary["arms"].values()]
    assert sum(won) == 90 and min(won) >= 20
    assert "better" not in {each["conclusion"] for each in summary["comparisons"]}


def test_the_distinct_first_attempts_come_first_and_each_as_often(run):
    order = {}

    def agent(model):
        return lambda text, info: str(order.setdefault(info["task_id"], []).append((info["trial"], "Hint" in text)))

    def primed(task):
        yield task.attempt(["Hint"])
        yield task.attempt(["Hint"])

    run(quiz(120), agent=agent, arms=["retry", "history", "placebo", primed])
    assert all([trial for trial, _ in each] == [1, 1, 2, 2, 2, 2] for each in order.values())
    assert 45 <= sum(each[0][1] for each in order.values()) <= 75


def test_an_agent_that_raises_has_failed_and_the_reflector_reads_why(run):
    def agent(model):
        def act(observation, info):
            if "Task 1" in observation and "LESSON" not in observation:
                raise RecursionError("out of steps")
            return say(model, observation)

        return act

    summary = run(quiz(2), model=(model := ScriptedModel(learner)), agent=agent)
    assert (summary["errors"], failures(summary)) == ({}, [{"error": 1}] * 2)
    assert summary["arms"]["reflexion"]["solved_by_trial"] == [1, 2]
    assert "RecursionError: out of steps" in str(model.calls)


def test_an_agent_that_always_raises_stops_the_run_and_is_played_again(run, tmp_path):
    def agent(model):
        return lambda observation, info: (tmp_path / "needed").read_text() and say(model, observation)

    with pytest.raises(InputError, match=r"(?s)first 5 tasks.*Traceback.*FileNotFoundError"):
        run(quiz(50), agent=agent, model=(model := ScriptedModel(learner)))
    assert len(model.calls) == 5
    (tmp_path / "needed").write_text("there")
    assert "error" not in failures(run(quiz(50), agent=agent))[0]


@pytest.mark.parametrize("through", ["a tool", "an own client"])
def test_what_is_not_the_agents_fault_is_no_failure(run, endpoint, through):
    def score(task, answer):
        raise KeyError("the score's own bug")

    def drive(observation, info):
        if through == "a tool":
            return info["tools"][0]("right")
        return openai.OpenAI(api_key="own", max_retries=0).chat.completions.create(model="m", messages=[])

    endpoint.respond = lambda body: error(503, "down")
    summary = run(TaskEnv(tasks(1), score), agent=lambda model: Driver(drive))
    assert list(summary["errors"]) == ["0"] and summary["arms"]["retry"]["tasks"] == 0


def test_a_thread_that_is_late_loses_its_model_and_is_not_broken_into(run, tmp_path):
    release, done, steps, left = threading.Event(), threading.Event(), [], []

    @contextmanager
    def setup(task):
        yield
        left.append(task)

    def agent(model):
        def act(observation, info):
            if "Task 1" not in observation:
                return say(model, observation)
            try:
                release.wait(60)
                say(model, "too late")
            finally:
                steps.extend(range(10))
                done.set()

        return act

    env = TaskEnv(tasks(2), lambda task, answer, state: answer == "right", setup=setup)
    summary = run(env, model=(model := ScriptedModel(learner)), agent=agent, arms="retry", trials=1, task_timeout=1)
    assert failures(summary) == [{"timeout": 1}] and sorted(left) == tasks(2)
    release.set()
    assert done.wait(60) and len(steps) == 10 and "too late" not in str(model.calls)
    assert replay(tmp_path / "run", env=env, agent=agent, quiet=True)["arms"] == summary["arms"]


def test_a_coroutine_that_is_late_is_cancelled_and_cleans_up(run):
    events = []

    def agent(model):
        async def act(observation, info):
            try:
                await asyncio.sleep(600)
            finally:
                await asyncio.sleep(0.05)
                events.append("cleaned up")

        return act

    summary = run(quiz(1), agent=agent, arms="retry", trials=1, task_timeout=0.2)
    assert (failures(summary), events) == ([{"timeout": 1}], ["cleaned up"])


class Slow:
    settings = {}  # noqa: RUF012

    def __init__(self, seconds):
        self.seconds, self.calls, self.at_once = seconds, [], 0

    def complete(self, messages, **sampling):
        self.at_once += 1
        self.calls.append(self.at_once)
        time.sleep(self.seconds)
        self.at_once -= 1
        return Completion("right", 50, 50)


def test_a_late_call_holds_its_slot_and_its_budget_and_is_stored(run):
    options = {"arms": "retry", "model_args": {"max_tokens": 50}, "budget": "1000tokens", "task_timeout": 0.1}
    summary = run(quiz(40), model=(model := Slow(0.25)), workers=4, **options)
    assert max(model.calls) <= 4
    assert 1000 <= summary["spent"]["tokens"] == 100 * len(model.calls) <= 1100
    assert {name for each in failures(summary) for name in each} <= {"timeout"}


def test_the_clock_stops_for_a_rate_limit_and_for_the_score(run, endpoint, tmp_path):
    def score(task, answer):
        return time.sleep(1.2) or True

    endpoint.respond = lambda body: "right"
    run(quiz(1), model="any", trials=1, out=tmp_path / "warm")  # The first call imports the SDK.
    replies = iter([error(429, "slow down", headers={"Retry-After": "1.2"}), "right"])
    endpoint.respond = lambda body: next(replies)
    summary = run(TaskEnv(tasks(1), score), model="any", trials=1, task_timeout=1)
    assert summary["arms"]["retry"]["solved_by_trial"] == [1]


def test_async_agents_call_side_by_side_and_a_blocking_call_is_refused(run, tmp_path):
    together = threading.Barrier(4, timeout=60)

    def agent(model):
        async def act(observation, info):
            return (await model.acomplete([{"role": "user", "content": observation}])).text

        return act

    def blocking(model):
        async def act(observation, info):
            return say(model, observation)

        return act

    model = ScriptedModel(lambda messages: together.wait() * "" + "right")
    assert run(model=model, agent=agent, workers=4)["arms"]["retry"]["solved_by_trial"] == [4, 4]
    with pytest.raises(InputError, match=r"await model\.acomplete"):
        run(agent=blocking, out=tmp_path / "blocking")


def test_a_role_keeps_its_own_model_and_sampling_and_is_charged(run, endpoint, tmp_path):
    def agent(model):
        customer = model.role("customer", model="other", temperature=1.3)
        client = openai.OpenAI(base_url=customer.base_url, api_key=customer.api_key)

        def act(observation, info):
            asked = client.chat.completions.create(model="x", messages=[{"role": "user", "content": "Hello"}])
            say(model, asked.choices[0].message.content)
            return say(customer, "Is that all?")

        return act

    endpoint.respond = lambda body: "I want a refund." if body["model"] == "other" else "No refunds."
    summary = run(quiz(1), model="any", agent=agent, arms="reflexion", model_args={"max_tokens": 9}, price="1,1")
    theirs = [each.body for each in endpoint.requests if each.body["model"] == "other"]
    assert [(each["temperature"], "seed" in each, "max_tokens" in each) for each in theirs] == [(1.3, False, False)] * 4
    cost = summary["arms"]["reflexion"]["cost"]["by_role"]
    assert (cost["customer"]["calls"], cost["customer"]["dollars"]) == (4, None) and cost["actor"]["dollars"]
    assert "customer: I want a refund.\nAgent: No refunds." in trials(tmp_path)["first", 1].steps[0][0].trace


@pytest.mark.parametrize("reflector", [lambda: "teacher", lambda: LLMReflector("teacher")])
def test_a_model_that_an_arm_names_is_recorded(run, endpoint, tmp_path, reflector):
    endpoint.respond = lambda body: learner(body["messages"])
    arms = {"usual": "reflexion", "taught": Reflexion(reflector=reflector())}
    summary = run(quiz(2), model="any", arms=arms, budget="1Mtokens")
    assert [each.body["model"] for each in endpoint.requests].count("teacher") == 1
    assert summary["arms"]["taught"]["cost"]["tokens"] == summary["arms"]["usual"]["cost"]["tokens"] > 0
    assert replay(tmp_path / "run", env=quiz(2), agent=asking, arms=arms, quiet=True)["arms"] == summary["arms"]
    assert len(endpoint.requests) == summary["spent"]["calls"]


def test_our_model_class_in_an_agents_own_thread_makes_the_cost_unknown(run):
    def agent(model):
        def act(observation, info):
            with ThreadPoolExecutor() as pool:
                pool.submit(say, ScriptedModel(["a"]), "Help?").result()
            return say(model, observation)

        return act

    assert run(agent=agent)["spent"]["tokens"] is None


def test_an_evaluator_that_reads_a_free_service_has_a_known_cost(run, endpoint):
    def evaluator(attempt):
        return bool(openai.OpenAI(api_key="none").chat.completions.create(model="free", messages=[]))

    summary = run(evaluator=evaluator, budget="1Mtokens")
    assert summary["spent"]["tokens"] > 0 and not summary["unfinished"]


def test_a_judge_that_passes_by_luck_gains_nothing_from_more_trials(run):
    dice = random.Random(1)
    summary = run(TaskEnv(tasks(200)), evaluator=lambda attempt: dice.random() < 0.3, arms="retry", trials=5)
    assert all(42 <= solved <= 78 for solved in summary["arms"]["retry"]["solved_by_trial"])


def test_half_a_surrogate_pair_in_a_note_reaches_no_agent(run):
    def noting(task):
        yield task.attempt(["Half: \ud83d"])

    def agent(model):
        return lambda observation, info: observation.encode().decode() and "right"

    assert run(agent=agent, arms=[noting], trials=1)["arms"]["noting"]["solved_by_trial"] == [4]


class Scratch(gym.Env):
    observation_space = action_space = UnicodeText()

    def content(self, seed):
        return f"Task {seed}"

    def reset(self, *, seed=None, options=None):
        return f"Task {seed}, in the folder {random.SystemRandom().random()}", {}

    def step(self, action):
        return "Done.", 1.0, True, False, {}


def test_content_identifies_a_task_whose_observation_changes(run):
    first = run(Scratch, tasks=3)
    assert first["arms"]["retry"]["solved_by_trial"] == [3, 3]
    assert json.dumps(run(Scratch, tasks=3, model=ScriptedModel([]))) == json.dumps(first)


class Seeded:
    settings = {}  # noqa: RUF012

    def __init__(self, fails_once=False):
        self.seeds, self.failing = [], threading.Semaphore(fails_once)

    def complete(self, messages, seed, **sampling):
        if self.failing.acquire(blocking=False):
            time.sleep(0.1)
            raise ModelError("A hiccup.")
        self.seeds.append(seed)
        return Completion(str(seed), 1, 1)


def sampling_five(model):
    async def sample(messages):
        try:
            return await model.acomplete(messages)
        except ModelError:
            return await model.acomplete(messages)

    async def act(observation, info):
        samples = await asyncio.gather(*(sample([{"role": "user", "content": observation * 999}]) for _ in range(5)))
        return (await model.acomplete([{"role": "user", "content": str([each.text for each in samples])}])).text

    return act


def test_equal_calls_side_by_side_are_each_a_sample_of_their_own_in_every_run(run, tmp_path):
    options = {"agent": sampling_five, "trials": 1, "workers": 8}
    summary = run(quiz(20), model=(first := Seeded(fails_once=True)), **options)
    assert (len(set(first.seeds)), len(first.seeds), summary["spent"]["calls"]) == (100, 120, 120)
    assert (
        run(quiz(20), model=Seeded(), reuse=tmp_path / "run", out=tmp_path / "again", **options)["spent"]["calls"] == 0
    )


def test_a_timeout_is_not_stored_if_another_attempt_has_blocked_the_loop(run):
    async def act(observation, info):
        began.append(observation)
        while len(began) < 2:
            await asyncio.sleep(0.01)
        time.sleep(2.5) if observation == "Task 0" else await asyncio.sleep(0.2)
        return "right"

    began = []
    with pytest.raises(InputError, match="blocked the event loop"):
        run(quiz(2), agent=lambda model: act, workers=2, trials=1, task_timeout=2)


def test_an_agent_that_was_stopped_for_errors_may_be_mended_in_its_folder(run):
    def agent(key):
        return lambda model: lambda observation, info: {"reply": say(model, observation)}[key]

    for key in ("typo", "another typo"):
        with pytest.raises(InputError, match="raised in every attempt"):
            run(quiz(9), agent=agent(key))
    assert run(quiz(9), agent=agent("reply"))["code_changed"] == []


def test_what_an_attempt_does_to_its_task_reaches_no_other(run):
    def agent(model):
        return lambda observation, info: str(info["state"].append("egg"))

    shop = {"score": lambda task, answer, state: len(task["cart"]) > 1, "setup": lambda task: nullcontext(task["cart"])}
    summary = run(TaskEnv([{"task": "Shop.", "cart": []}], **shop), agent=agent)
    assert [arm["solved_share"] for arm in summary["arms"].values()] == [0, 0, 0]


def test_a_driver_that_raises_after_it_has_won_has_won(run):
    def drive(observation, info):
        raise RuntimeError(info["tools"][0]("right"))

    assert run(quiz(8), agent=lambda model: Driver(drive))["arms"]["retry"]["solved_share"] == 1


def test_what_an_evaluators_role_says_reaches_no_retry_and_no_reflector(run):
    def evaluator(model):
        return lambda attempt: say(model.role("examiner"), "Examine.").endswith(attempt.answer)

    model = ScriptedModel(lambda messages: "The key is xyzzy" if messages[-1]["content"] == "Examine." else "wrong")
    summary = run(quiz(1), model=model, evaluator=evaluator)
    assert summary["arms"]["reflexion"]["cost"]["by_role"]["examiner"]["calls"] == 2
    assert "xyzzy" not in str([each.messages for each in model.calls])


def test_an_evaluators_role_does_not_hide_that_the_agent_never_asked_its_model(run):
    def evaluator(model):
        return lambda attempt: say(model.role("examiner"), "Examine.") == attempt.answer

    summary = run(quiz(1), agent=lambda model: lambda observation, info: "guess", evaluator=evaluator)
    assert summary["spent"]["tokens"] is None


def test_an_evaluator_cannot_spend_before_the_run_records_calls(run):
    def evaluator(model):
        rubric = say(model, "Write a rubric.")
        return lambda attempt: attempt.answer in rubric

    with pytest.raises(InputError, match="while it was being made"):
        run(model=(model := ScriptedModel(learner)), evaluator=evaluator)
    assert not model.calls
