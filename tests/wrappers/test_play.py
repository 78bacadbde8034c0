"""`ReflexionWrapper.play`, with agents of both kinds, and the state that an attempt owns."""

import asyncio
import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import gymnasium as gym
import pytest

from reflexion_gym import InputError, ModelError, ReflexionWrapper, Reply, StuckHeuristic, TaskEnv
from reflexion_gym.core.driver import OVER, Driver
from reflexion_gym.core.episode import Episode, Request, start_of
from reflexion_gym.core.failing import CutShort
from reflexion_gym.core.notes import Notes
from reflexion_gym.core.spaces import UnicodeText
from tests.setups import Shop


class Counter(gym.Env):
    """It is won by "win", breaks on "break", and notices two steps at once."""

    observation_space = action_space = UnicodeText()

    def reset(self, *, seed=None, options=None):
        self.actions, self.busy = [], threading.Lock()
        return "Count.", {}

    def step(self, action):
        assert self.busy.acquire(blocking=False)
        time.sleep(0.001)
        self.actions.append(action)
        self.busy.release()
        if action == "break":
            raise KeyError("the hidden answer")
        return str(len(self.actions)), float(action == "win"), action == "win", False, {}


def started(env, reflector=None, **arguments):
    env = ReflexionWrapper(env, reflector, **arguments)
    env.reset(seed=0)
    return env


def calls(*actions, then=lambda: None):
    def run(observation, info):
        run.results = [info["tools"][0](action) for action in actions]
        return then()

    return Driver(run)


def raising(error):
    def raise_it(*arguments):
        raise error

    return raise_it


def test_a_driver_wins_a_game_by_its_tool_and_cannot_play_on():
    env = started(gym.make("ReflexionAlfworld-v0", split="practice"))
    commands = env.unwrapped.expert_commands()
    info = env.play(driver := calls(*commands, "look", then=lambda: "Done."))
    assert (info["success"], info["will_retry"], [each for each, _ in env.attempt.steps]) == (True, False, commands)
    assert driver.run.results[-2:] == [f"{env.attempt.steps[-1][1]}\n\n{OVER}", OVER]


def test_a_driver_that_stops_early_gave_up_and_is_retried_with_a_lesson():
    env = started(gym.make("ReflexionAlfworld-v0", split="practice"), lambda attempt: attempt.verdict.feedback)
    assert env.play(calls("look", then=lambda: "No mug here."))["will_retry"]
    assert len(env.attempt.steps) == 1
    assert env.reset()[1]["reflections"] == [
        "gave up: the agent stopped before the task was finished. It said: No mug here."
    ]


@pytest.mark.parametrize(("said", "steps"), [(Reply("7", "counted"), 1), ("", 0), (None, 0)])
def test_a_drivers_text_is_the_final_answer(said, steps):
    env = started(TaskEnv(["Name a prime."], lambda task, answer: answer == "7"))
    assert env.play(calls(then=lambda: said))["success"] == bool(steps) == len(env.attempt.steps)
    assert ("counted" in env.attempt.history) == bool(steps)


def test_an_env_that_declares_nothing_gets_the_text_only_in_place_of_all_calls():
    assert not started(Counter()).play(calls(then=lambda: "win"))["will_retry"]
    assert started(Counter()).play(calls("a", then=lambda: "win"))["will_retry"]


def test_an_env_declares_its_tools_and_its_final_action():
    def add(number: int) -> str:
        """Adds it."""
        return f"add {number}"

    def run(observation, info):
        [tool] = info["tools"]
        assert (tool.__name__, tool.__doc__, inspect.signature(tool)) == ("add", "Adds it.", inspect.signature(add))
        return tool(number=2) and "WIN"

    bare = Counter()
    bare.action_tools, bare.final_action = [add], str.lower
    assert not started(bare).play(Driver(run))["will_retry"]
    assert bare.actions == ["add 2", "win"]


@pytest.mark.parametrize(
    ("limit", "evaluator", "feedback"), [(2, None, "ran out"), (9, StuckHeuristic(max_actions=1), "inefficient")]
)
def test_step_limits_and_stuck_heuristics_end_a_drivers_attempt(limit, evaluator, feedback):
    env = started(gym.wrappers.TimeLimit(Counter(), limit), evaluator=evaluator)
    env.play(calls("a", "b", "win"))
    assert env.unwrapped.actions == ["a", "b"] and feedback in env.attempt.verdict.feedback


def test_calls_from_many_threads_take_turns_and_none_gets_through_later():
    kept = []

    def run(observation, info):
        kept.extend(info["tools"])
        with ThreadPoolExecutor(8) as pool:
            assert sorted(map(int, pool.map(kept[0], "abcdefgh" * 3))) == list(range(1, 25))

    env = started(Counter())
    env.play(Driver(run))
    assert [observation for _, observation in env.attempt.steps] == [str(number) for number in range(1, 25)]
    env.reset()
    assert (kept[0]("win"), env.unwrapped.actions) == (OVER, [])


def test_an_attempt_that_is_cut_short_waits_for_the_step_under_way():
    bare, inside, threads = Counter(), threading.Event(), []
    step = bare.step
    bare.step = lambda action: (inside.set(), time.sleep(0.05), step(action))[-1]

    def run(observation, info):
        threads.append(threading.Thread(target=lambda: [info["tools"][0]("a") for _ in range(1000)]))
        threads[0].start()
        inside.wait()
        raise CutShort("timeout: too slow.")

    episode = Episode(bare, None, start_of(*bare.reset()), Notes())
    episode.play(lambda: Driver(run), Request(), 1)
    played = len(bare.actions)
    threads[0].join()
    assert (played, episode.stopped_for) == (len(bare.actions), "timeout: too slow.")
    assert len(episode.attempt.steps) == played > 0


def test_a_step_that_hangs_is_left_behind_and_changes_nothing(monkeypatch):
    monkeypatch.setattr("reflexion_gym.core.driver._WAIT_FOR_A_TURN", 0.01)
    bare, inside, release, threads = Counter(), threading.Event(), threading.Event(), []
    step = bare.step
    bare.step = lambda action: (inside.set(), release.wait(), step(action))[-1]

    def run(observation, info):
        threads.append(threading.Thread(target=info["tools"][0], args=["win"]))
        threads[0].start()
        inside.wait()
        raise CutShort("timeout: too slow.")

    episode = Episode(bare, None, start_of(*bare.reset()), Notes())
    episode.play(lambda: Driver(run), Request(), 1)
    ended, was_stepping = episode.attempt, episode.is_stepping
    release.set()
    threads[0].join()
    assert (was_stepping, episode.is_stepping, episode.attempt is ended, ended.steps) == (True, False, True, ())


def test_another_thread_can_cut_an_attempt_short():
    def run(observation, info):
        with ThreadPoolExecutor() as pool:
            pool.submit(episode.cut_short, "timeout: too slow.")
        assert info["tools"][0]("win") == OVER

    episode = Episode(bare := Counter(), None, start_of(*bare.reset()), Notes())
    episode.play(lambda: Driver(run), Request(), 1)
    assert (bare.actions, episode.attempt.verdict.feedback) == ([], "timeout: too slow.")


@pytest.mark.parametrize("in_thread", [False, True])
def test_async_code_may_call_a_tool_whose_score_is_async(in_thread):
    async def score(task, answer):
        await asyncio.sleep(0)
        return answer == "7"

    async def run(observation, info):
        [act] = info["tools"]
        await asyncio.to_thread(act, "7") if in_thread else act("7")

    assert started(TaskEnv(["Name a prime."], score)).play(Driver(run))["success"]


@pytest.mark.parametrize("then", [lambda: "win", raising(CutShort("timeout: late.")), raising(ValueError())])
def test_a_fault_of_the_env_is_raised_whatever_the_driver_does_next(then):
    env, driver = started(Counter()), calls("break", "win", then=then)
    with pytest.raises(KeyError, match="hidden answer"):
        env.play(driver)
    assert (driver.run.results, env.unwrapped.actions) == ([OVER, OVER], ["break"])


@pytest.mark.parametrize("where", ["should_stop", "verdict"])
def test_a_fault_of_the_evaluator_is_no_failure_of_the_driver(where):
    evaluator = raising(OSError("judge down"))
    evaluator.should_stop = evaluator if where == "should_stop" else None

    def run(observation, info):
        for action in ("a", "win"):
            with suppress(Exception):
                info["tools"][0](action)

    with pytest.raises(OSError, match="judge down"):
        started(Counter(), evaluator=evaluator).play(Driver(run))


def test_a_win_stands_if_the_framework_stumbles_afterwards():
    assert not started(Counter()).play(calls("win", then=raising(RuntimeError("too many turns"))))["will_retry"]


def test_a_method_can_replay_a_prefix_and_pause_a_driver():
    episode = Episode(bare := Counter(), None, start_of(*bare.reset()), Notes())
    episode.play(lambda: calls("b", "c", "d", then=lambda: "win"), Request(prefix=("a",), max_steps=2), 1)
    assert (bare.actions, episode.attempt.finished) == (["a", "b", "c"], False)


def test_an_ordinary_agent_plays_step_by_step_and_may_be_async():
    async def agent(observation, info):
        return "win" if observation == "2" else "a"

    env = started(Counter())
    assert env.play(agent) == {"reflections": [], "trial": 1, "will_retry": False}
    assert env.unwrapped.actions == ["a", "a", "win"]
    with pytest.raises(gym.error.ResetNeeded):
        env.play(agent)


def test_an_agent_that_raises_has_failed_and_its_keys_stay_hidden(monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "sk-0123456789")
    env = started(Counter(), lambda attempt: attempt.verdict.feedback)
    assert env.play(raising(ValueError("bad key sk-0123456789")))["will_retry"]
    assert env.reset()[1]["reflections"] == ["error: The agent raised ValueError: bad key [secret]"]
    with pytest.raises(ModelError):
        env.play(raising(ModelError("down")))


def test_an_agent_that_returns_no_text_has_failed():
    for agent in (lambda observation, info: None, calls("a", then=dict)):
        env = started(Counter())
        assert env.play(agent)["will_retry"] and "must return a str" in env.attempt.verdict.feedback


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_an_outage_of_the_agents_own_client_is_no_failure(is_wrapped):
    import openai

    error = openai.APIConnectionError(request=SimpleNamespace(headers={}))
    if is_wrapped:
        error, error.__cause__ = RuntimeError("The framework's own words."), error
    env = started(Counter())
    with pytest.raises(type(error)):
        env.play(calls("a", then=raising(error)))
    assert env.attempt.verdict is None


def test_a_trial_that_an_outage_broke_off_starts_over_with_its_lessons_and_no_new_one():
    env = started(Counter(), lambda attempt: f"Not {attempt.answer}.")
    env.play(calls("a"))
    second = env.reset()
    for agent in (calls("b", then=raising(ModelError("down"))), calls("break")):
        with pytest.raises((ModelError, KeyError)):
            env.play(agent)
        assert env.reset(options={"retry": True}) == second
    with pytest.raises(ModelError):
        env.play(raising(ModelError("down")))
    with pytest.warns(UserWarning, match="drops the unfinished attempt"):
        assert env.reset()[1]["trial"] == 1


def test_the_reflector_reads_the_trace_of_a_driver_that_gave_up():
    env = started(Counter())
    env.play(calls("a", then=lambda: Reply("No luck.", trace="manual(page=3)")))
    assert env.attempt.history.endswith("manual(page=3)")


def test_a_driver_that_only_changes_the_state_is_scored():
    env = started(TaskEnv(["Add one."], lambda task, answer, state: state == [1], setup=lambda task: nullcontext([])))
    assert env.play(Driver(lambda observation, info: info["state"].append(1)))["success"]


def test_an_outer_time_limit_warns_and_retry_takes_the_unfinished_attempt():
    env = gym.wrappers.TimeLimit(ReflexionWrapper(Counter(), lambda attempt: attempt.verdict.feedback[:7]), 1)
    env.reset()
    env.step("a")
    assert env.reset(options={"retry": True})[1] == {"reflections": ["gave up"], "trial": 2, "will_retry": False}
    env.step("a")
    with pytest.warns(UserWarning, match="drops the unfinished attempt"):
        assert env.reset()[1]["trial"] == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_setup_is_entered_once_an_attempt_and_left_after_its_verdict(is_async):
    shop, seen = Shop(is_async), []

    def evaluator(attempt):
        seen.append(attempt.info["state"]["open"])
        return False

    env = started(TaskEnv(["Sell."], lambda task, answer, state: 1 / int(answer), setup=shop), evaluator=evaluator)
    endings = [
        lambda: env.step("1"),
        lambda: env.play(calls("1")),
        lambda: env.play(raising(ValueError())),
        lambda: env.play(calls("0")),
        lambda: env.play(raising(ModelError("down"))),
        lambda: env.play(raising(KeyboardInterrupt())),
        env.close,
    ]
    for number, ending in enumerate(endings, 1):
        assert (shop.entered, shop.open) == (number, 1)
        with suppress(ZeroDivisionError, ModelError, KeyboardInterrupt):
            ending()
        assert shop.open == 0
        env.reset(options={"retry": True})
    env.close()
    assert seen == [True, True]


def test_an_evaluator_that_raised_is_asked_again_with_the_state_still_open():
    answers = iter([raising(OSError()), lambda attempt: attempt.info["state"]["open"]])
    env = started(TaskEnv(["Sell."], setup=(shop := Shop())), evaluator=lambda attempt: next(answers)(attempt))
    with pytest.raises(OSError):
        env.play(lambda observation, info: "sold")
    assert (env.reset()[1]["trial"], shop.entered, shop.open) == (1, 2, 1)


@pytest.mark.parametrize(
    ("score", "setup", "message"),
    [
        (None, 3, "must be a function"),
        (None, lambda task: iter([]), "contextmanager"),
        (lambda t, a: 1, Shop(), "state"),
    ],
)
def test_a_bad_setup_is_named(score, setup, message):
    with pytest.raises(InputError, match=message):
        TaskEnv(["Sell."], score, setup=setup).reset()
