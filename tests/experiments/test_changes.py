"""A run never shows an old part's result as a new one's."""

import importlib
import json
import queue
import random
import signal
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import openai
import pytest

from reflexion_gym import (
    Completion,
    InputError,
    LLMJudge,
    ReActAgent,
    Reflexion,
    ReflexionWrapper,
    ScriptedModel,
    SlidingWindow,
    TaskEnv,
    compare,
    replay,
)
from reflexion_gym.core import prompts
from tests.experiments.quiz import learner, outcome, quiz

PROJECT = {
    "helpers_of_mine.py": """
        def ask(task): return f"Please: {task}"
        def same(answer, gold): return answer == gold
        def hint(): return "LESSON"
    """,
    "prompt.txt": "Be brief.",
    "project_of_mine.py": """
        import pathlib, helpers_of_mine
        from reflexion_gym import TaskEnv
        style = {"tone": "dry"}
        acted = []

        def env():
            return TaskEnv([f"Task {n}" for n in range(9)], lambda task, answer: helpers_of_mine.same(answer, "right"))

        def agent(model):
            def act(observation, info):
                acted.append(observation)
                text = f"{pathlib.Path('prompt.txt').read_text()} {style} {helpers_of_mine.ask(observation)}"
                return model.complete([{"role": "user", "content": text}]).text
            return act

        def hints(task):
            yield (attempt := task.attempt())
            while not attempt.verdict.passed:
                yield (attempt := task.attempt([helpers_of_mine.hint()]))
    """,
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    def run(**changes):
        for name in ("helpers_of_mine", "project_of_mine"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        parts = {"agent": "project_of_mine:agent", "arms": "retry,hints=project_of_mine:hints"}
        return compare("project_of_mine:env", **parts, model=ScriptedModel(learner), trials=3, out="run", **changes)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in PROJECT.items():
        Path(name).write_text(textwrap.dedent(text))
    return run


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "part"),
    [
        ("helpers_of_mine.py", "Please", "Kindly", "agent"),
        ("prompt.txt", "brief", "long", "agent"),
        ("project_of_mine.py", "dry", "warm", "agent"),
        ("project_of_mine.py", "]).text", "]).text.upper()", "agent"),
        ("helpers_of_mine.py", "answer == gold", "True", "env"),
        ("helpers_of_mine.py", "answer == gold", "answer == gold.upper()", "env"),
        ("helpers_of_mine.py", "LESSON", "ANOTHER", "method of hints"),
    ],
)
def test_a_change_of_behaviour_is_refused_wherever_it_comes_from(project, file, old, new, part):
    before = project()
    edit(file, old, new)
    with pytest.raises(InputError, match=f"a change to the {part} "):
        project()
    after = project(allow_code_change=True)
    assert (after["code_changed"], outcome(after)) == ([part], outcome(before))


def test_an_edit_that_changes_no_behaviour_is_no_change(project, capsys):
    before = project()
    edit("helpers_of_mine.py", 'f"Please: {task}"', '"Please: " + task')
    assert project() == before
    assert len(sys.modules["project_of_mine"].acted) == 3
    assert "Your agent plays 3 trials, so its tools may run" in capsys.readouterr().err


def test_the_check_can_be_skipped_and_the_result_says_so(project, capsys):
    project()
    assert project(allow_code_change=True)["code_changed"] == ["agent", "env", "method of hints"]
    assert not sys.modules["project_of_mine"].acted
    assert "may have used other code" in capsys.readouterr().out


class Custom:
    def __init__(self, reply, api_key="sk-first"):
        self.reply, self.api_key, self.calls = reply, api_key, 0

    def complete(self, messages, **sampling):
        self.calls += 1
        return Completion(self.reply, 1, 1)


class Declared(Custom):
    @property
    def settings(self):
        return {"right": self.reply == "right"}


@pytest.mark.parametrize("kind", [Custom, Declared])
def test_a_model_is_known_by_its_settings_but_not_by_its_counters_or_keys(tmp_path, kind):
    model = kind("wrong")
    before = compare(quiz, model=model, out=tmp_path)
    assert compare(quiz, model=model, out=tmp_path) == before
    assert compare(quiz, model=kind("wrong", "sk-second"), out=tmp_path) == before
    with pytest.raises(InputError, match="a change to the model"):
        compare(quiz, model=kind("right"), out=tmp_path)
    assert b"sk-first" not in (tmp_path / "run.sqlite").read_bytes()


@pytest.mark.parametrize(
    "other", ["retry", Reflexion(memory=SlidingWindow(1)), Reflexion(lambda attempt: "B", SlidingWindow(5))]
)
def test_an_arm_cannot_take_another_method(tmp_path, other):
    arguments = {"env": quiz, "model": ScriptedModel(learner), "out": tmp_path}
    compare(**arguments, arms={"mine": Reflexion(lambda attempt: "A", SlidingWindow(5))})
    with pytest.raises(InputError, match="a change to the method of mine"):
        compare(**arguments, arms={"mine": other})


def test_a_run_keeps_its_prompts_when_ours_change(tmp_path, monkeypatch):
    arguments = {"env": quiz, "agent": lambda model: ReActAgent(model), "out": tmp_path}
    compare(**arguments, model=ScriptedModel(learner), trials=2)
    monkeypatch.setitem(prompts.built_in(), "react.txt", "NEW WORDING")
    model = ScriptedModel(learner)
    summary = compare(**arguments, model=model, trials=3)
    assert model.calls and "NEW WORDING" not in str(model.calls)
    assert (summary["code_changed"], replay(tmp_path, agent=arguments["agent"])) == ([], summary)


def test_unrelated_envs_and_models_get_default_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    envs = [
        quiz(),
        TaskEnv(["Other"], lambda task, answer: True),
        TaskEnv([{"id": "a", "task": "b"}], lambda t, a: True),
    ]
    for _ in range(2):
        models = [Custom("right") for _ in envs]
        counts = [compare(env, model=m)["arms"]["retry"]["tasks"] for env, m in zip(envs, models, strict=True)]
        assert counts == [4, 1, 1]
        assert compare(envs[0], model=Custom("wrong"))["arms"]["retry"]["pass_at_1"] == 0
        assert len(list(Path("runs").iterdir())) == 4
    assert [model.calls for model in models] == [0, 0, 0]


def test_a_default_folder_keeps_the_name_that_the_first_release_gave_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compare("ReflexionHotpotCoT-v0", split="practice", model=ScriptedModel(learner), tasks=1, trials=1)
    assert [path.name for path in Path("runs").iterdir()] == ["ReflexionHotpotCoT-v0-c03e2767"]


def test_an_env_that_is_already_made_keeps_its_defaults(tmp_path, sandbox):
    env = gym.make("ReflexionHumanEval-v0", split="practice")
    summary = compare(env, model=ScriptedModel(learner), tasks=1, out=tmp_path)
    names = ("agent", "evaluator", "oracle", "memory", "trials")
    assert [summary[name] for name in names] == ["code", "self-tests", False, 1, 10]


def wrapped():
    return gym.wrappers.RecordEpisodeStatistics(ReflexionWrapper(quiz(), None))


@pytest.mark.parametrize("env", [wrapped, wrapped()])
def test_an_env_inside_the_wrapper_is_refused(tmp_path, env):
    with pytest.raises(InputError, match="inside a ReflexionWrapper"):
        compare(env, model=ScriptedModel([]), out=tmp_path)


def test_an_evaluator_keeps_its_own_defaults(tmp_path):
    made = []

    class Judge:
        def __init__(self, model="my-judge", seed=7, prompts="mine"):
            made.append((model, seed, prompts))

        def __call__(self, attempt):
            return True

    def open_minded(model=None, seed=None):
        made.append((model.name, seed))
        return lambda attempt: True

    def plain(attempt, model="my-judge"):
        return made.append(model) is None

    for number, (evaluator, expected) in enumerate(
        [(Judge, ("my-judge", 7, "mine")), (open_minded, ("scripted", 3)), (plain, "my-judge")]
    ):
        made.clear()
        compare(quiz(1), model=ScriptedModel(learner), evaluator=evaluator, seed=3, out=tmp_path / str(number))
        assert set(made) == {expected}
    summary = compare(quiz(1), model=ScriptedModel(learner), evaluator=LLMJudge, trials=1, out=tmp_path / "ours")
    assert summary["arms"]["retry"]["cost"]["by_role"]["evaluator"]["calls"] == 1


@pytest.fixture
def ask_own(endpoint):
    """Calls a client of the user's own, whose connection stays open, and swallows whatever goes wrong."""

    def ask():
        try:
            return client.chat.completions.create(model="own", messages=[{"role": "user", "content": "Hm?"}]).id
        except BaseException:
            return None

    with openai.OpenAI(api_key="none") as client:
        yield ask


def test_neither_a_replay_nor_the_check_lets_an_agent_pay(endpoint, ask_own, tmp_path, capsys):
    def agent(model):
        return lambda observation, info: ask_own() or ReActAgent(model)(observation, info)

    arguments = {"env": quiz, "model": ScriptedModel(learner), "agent": agent, "out": tmp_path}
    summary = compare(**arguments)
    assert endpoint.requests
    endpoint.requests.clear()
    assert replay(tmp_path, agent=agent) == summary
    assert "stood in" in capsys.readouterr().out
    assert compare(**arguments)["unchecked"] == ["agent"]
    assert not endpoint.requests


@pytest.mark.parametrize("part", ["env", "evaluator", "arms"])
def test_a_replay_refuses_any_other_part_that_would_pay(endpoint, ask_own, tmp_path, part):
    def method(task):
        ask_own()
        yield task.attempt()

    parts = {
        "env": lambda: TaskEnv(["Task 0"], lambda task, answer: not ask_own()),
        "evaluator": lambda attempt: not ask_own(),
        "arms": {"mine": method},
    }
    given = {"env": quiz, part: parts[part]}
    summary = compare(**given, model=ScriptedModel(learner), out=tmp_path)
    assert (summary["spent"]["tokens"] is None) == (part != "env")
    endpoint.requests.clear()
    with pytest.raises(InputError, match="risk of paying"):
        replay(tmp_path, **given)
    assert not endpoint.requests
    assert json.loads((tmp_path / "summary.json").read_text()) == summary


def test_a_change_of_score_on_a_few_of_many_tasks_is_seen(tmp_path):
    def env(easy):
        return TaskEnv([f"Task {number}" for number in range(100)], lambda task, answer: task in easy)

    compare(env(()), model=Custom("wrong"), trials=2, out=tmp_path)
    with pytest.raises(InputError, match="a change to the env"):
        compare(env(("Task 91",)), model=Custom("wrong"), trials=2, out=tmp_path)


def test_an_agent_that_cannot_be_checked_goes_on_unless_it_was_edited(tmp_path):
    def dicey(model):
        return lambda observation, info: str(random.random())

    def edited(model):
        return lambda observation, info: f"{random.random()}!"

    edited.__qualname__ = dicey.__qualname__
    arguments = {"env": quiz, "model": Custom("wrong"), "out": tmp_path}
    assert compare(**arguments, agent=dicey)["unchecked"] == []
    assert compare(**arguments, agent=dicey)["unchecked"] == ["agent"]
    with pytest.raises(InputError, match="was edited, and its behaviour cannot be checked"):
        compare(**arguments, agent=edited)


@pytest.mark.parametrize("value", [{"a"}, signal.SIGINT, SimpleNamespace(depth=2), "adapter"], ids=repr)
def test_a_model_that_gains_a_setting_is_another(tmp_path, value):
    compare(quiz, model=Custom("wrong"), out=tmp_path)
    model = Custom("wrong")
    model.extra = value
    with pytest.raises(InputError, match="a change to the model"):
        compare(quiz, model=model, out=tmp_path)


def test_the_check_holds_in_an_agents_threads_and_in_no_other(endpoint, ask_own, tmp_path):
    pool, wanted, answered = ThreadPoolExecutor(1), queue.SimpleQueue(), queue.SimpleQueue()
    bystander = threading.Thread(
        target=lambda: [answered.put(ScriptedModel(["Hi"]).complete([])) for _ in iter(wanted.get, None)]
    )

    def agent(model):
        def act(observation, info):
            wanted.put(True)
            return answered.get(timeout=10).text + str(pool.submit(ask_own).result())

        return act

    bystander.start()
    for unchecked in ([], ["agent"]):
        endpoint.requests.clear()
        assert compare(quiz, model=Custom("x"), agent=agent, trials=1, out=tmp_path)["unchecked"] == unchecked
    wanted.put(None)
    assert not endpoint.requests


def test_a_paused_attempt_is_not_solved_by_a_reward_on_the_way(tmp_path):
    class Walk(gym.Env):
        observation_space = action_space = gym.spaces.Text(9)

        def reset(self, *, seed=None, options=None):
            return "Walk.", {}

        def step(self, action):
            return "On.", 1.0, False, False, {}

    def pause(task):
        yield task.attempt(max_steps=1)

    summary = compare(Walk, model=Custom("go"), arms=[pause], tasks=1, trials=1, out=tmp_path)
    assert summary["arms"]["pause"]["solved_by_trial"] == [0]
