"""A run never shows an old part's result as a new one's."""

import contextlib
import functools
import importlib
import json
import random
import shutil
import signal
import socket
import sys
import tempfile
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
    LLMReflector,
    ReActAgent,
    Reflexion,
    ReflexionGymError,
    ReflexionWrapper,
    ScriptedModel,
    SlidingWindow,
    TaskEnv,
    compare,
    replay,
)
from reflexion_gym.core import prompts
from reflexion_gym.envs.house.env import HouseRulesEnv
from reflexion_gym.experiments.run.identity.definitions import hashes_of
from tests.experiments.quiz import asking, learner, quiz, say, tasks

PROJECT = {
    "helpers_of_mine.py": """
        def ask(task): return f"Please: {task}"
        def same(answer, gold): return answer == gold
        def hint(): return "LESSON"
    """,
    "lazy_of_mine.py": "RARE = 'Task 7'",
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
                import lazy_of_mine
                observation = observation.replace(lazy_of_mine.RARE, 'Task 0')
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
    def run(out="run", **changes):
        for name in ("helpers_of_mine", "lazy_of_mine", "project_of_mine"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        parts = {"agent": "project_of_mine:agent", "arms": "retry,hints=project_of_mine:hints"}
        run.model = ScriptedModel(learner)
        return compare("project_of_mine:env", **parts, model=run.model, trials=3, out=out, **changes)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in PROJECT.items():
        Path(name).write_text(textwrap.dedent(text))
    return run


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


EDITS = [
    ("helpers_of_mine.py", "Please", "Kindly", "module helpers_of_mine"),
    ("prompt.txt", "brief", "long", "agent"),
    ("project_of_mine.py", "dry", "warm", "module project_of_mine"),
    ("lazy_of_mine.py", "Task 7", "Task 8", "module lazy_of_mine"),
    ("helpers_of_mine.py", "answer == gold", "answer == gold.upper()", "env"),
    ("helpers_of_mine.py", "LESSON", "ANOTHER", "method of hints"),
]


@pytest.mark.parametrize(("file", "old", "new", "part"), EDITS)
def test_an_edit_is_refused_by_name_in_a_folder_that_was_given(project, file, old, new, part):
    before = project()
    edit(file, old, new)
    with pytest.raises(InputError, match=f"a change to .*the {part}.*--allow-code-change.*--reuse run"):
        project()
    after = project(allow_code_change=True)
    assert part in after["code_changed"] and after["arms"] == before["arms"]


@pytest.mark.parametrize(("file", "old", "new", "part"), EDITS)
def test_an_edit_gives_the_new_result_and_pays_only_for_what_differs(project, file, old, new, part):
    def requests():
        return {repr(call) for call in project.model.calls}

    project(out=None)
    before = requests()
    edit(file, old, new)
    after, paid = project(out=None), requests()
    assert after["arms"] == project(out="fresh")["arms"]
    assert paid == requests() - before
    assert (project(out=None), requests(), len(list(Path("runs").iterdir()))) == (after, set(), 2)


def test_a_value_that_is_set_in_a_module_from_outside_counts(project):
    project()
    sys.modules["project_of_mine"].style["tone"] = "warm"
    with pytest.raises(InputError, match=r"style\.tone"):
        compare("project_of_mine:env", agent="project_of_mine:agent", model=project.model, arms="retry", out="run")


def test_a_models_private_attribute_counts(tmp_path):
    class Tuned:
        def __init__(self, checkpoint):
            self._checkpoint = checkpoint

        def complete(self, messages, **sampling):
            return Completion(self._checkpoint, 1, 1)

    compare(quiz, model=Tuned("wrong"), out=tmp_path / "a")
    assert compare(quiz, model=Tuned("right"), out=tmp_path / "b", reuse=tmp_path / "a")["spent"]["calls"] == 4


def test_going_on_plays_one_attempt_up_to_its_first_request(project):
    before = project()
    assert project(budget="1Mtokens", workers=3)["arms"] == before["arms"]
    assert (len(sys.modules["project_of_mine"].acted), project.model.calls) == (1, [])


def test_a_file_that_is_edited_under_its_loaded_module_counts_from_its_reload(project):
    before, parts = project(), {"agent": "project_of_mine:agent", "arms": "retry,hints=project_of_mine:hints"}
    edit("lazy_of_mine.py", "Task 7", "Task 8")
    assert (
        compare("project_of_mine:env", **parts, model=ScriptedModel([]), trials=3, out="run")["arms"] == before["arms"]
    )
    with pytest.raises(InputError, match="module lazy_of_mine"):
        project()


NOTEBOOK = """
import argparse, functools, re, tempfile, numpy
from langgraph.graph import START, StateGraph
from reflexion_gym import TaskEnv, compare

LIMITS, calls, scratch, unrelated = {"pass": 3, "scored": 0}, [], tempfile.mkdtemp(dir="."), 1

ARGS, WEIGHTS, matches = argparse.Namespace(extra=0), numpy.zeros(2), re.compile("b").match
CONFIG = {"stop_token": "a", "api_key": "a"}

@functools.cache
def bonus():
    return 0  # cached

def score(task, answer):
    LIMITS["scored"] += 1
    print(bonus(), ARGS, WEIGHTS, matches(answer), CONFIG)
    return bool(scratch) and len(answer) > LIMITS["pass"]

def node(state):
    return {"text": state["text"] + "!"}

graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile()

class Agent:
    def __init__(self, ending):
        self._ending = ending

    def __call__(self, model):
        return lambda text, info: calls.append(text) or graph.invoke({"text": text})["text"] + self._ending

def run(budget=None):
    return compare(TaskEnv(["a", "bb", "ccc"], score), agent=Agent("?"), model=model, budget=budget, out="run")
"""


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ('dir="."), 1', 'dir="."), 2', None),
        ("def score", "# Another comment.\ndef score", None),
        ('"pass": 3', '"pass": 2', "env .*LIMITS.pass"),
        ("> LIMITS", ">= LIMITS", "env .score"),
        ('+ "!"', '+ "!!"', "agent .*node"),
        ("return 0  # cached", "return 1  # cached", "env .*bonus"),
        ("extra=0", "extra=1", "env .*extra"),
        ("zeros(2)", "ones(2)", "env .*WEIGHTS"),
        ('compile("b")', 'compile("c")', "env .*matches"),
        ('"stop_token": "a"', '"stop_token": "b"', "env .*stop_token"),
        ('"api_key": "a"', '"api_key": "b"', None),
        ('Agent("?")', 'Agent("")', "agent ._ending"),
    ],
)
def test_of_a_notebook_only_the_parts_and_what_they_refer_to_count(tmp_path, monkeypatch, old, new, change):
    def started(source):
        exec(source, cells := {"__name__": "notebook", "model": ScriptedModel(learner)})
        return cells["run"]

    monkeypatch.chdir(tmp_path)
    run = started(NOTEBOOK)
    before = run()
    assert run()["arms"] == before["arms"]
    assert old in NOTEBOOK
    with pytest.raises(InputError, match=f"a change to the {change}") if change else contextlib.nullcontext():
        assert started(NOTEBOOK.replace(old, new))()["arms"] == before["arms"]


def test_a_finished_run_is_not_scored_again_and_waits_for_no_slow_tool(tmp_path, monkeypatch):
    monkeypatch.setattr("reflexion_gym.experiments.run.probe._SECONDS", 0.2)
    monkeypatch.setattr("reflexion_gym.experiments.run.bench._LAST_WAIT", 0)
    scored, ready = [], threading.Event()

    def agent(model):
        return lambda observation, info: ready.wait() and say(model, observation)

    env = TaskEnv(tasks(3), lambda task, answer: scored.append(task) is None)
    ready.set()
    before = compare(env, agent=agent, model=ScriptedModel(learner), out=tmp_path)
    ready.clear()
    assert compare(env, agent=agent, model=ScriptedModel([]), out=tmp_path) == before
    ready.set()
    assert len(scored) == 3


def test_other_prompts_for_a_reflector_are_another_run_and_no_replay(tmp_path):
    def arms(wording):
        (folder := tmp_path / wording).mkdir(exist_ok=True)
        (folder / "reflect.txt").write_text(f"Write the note, {wording}. $task")
        return {"mine": Reflexion(LLMReflector(ScriptedModel(learner), prompts=folder))}

    options = {"env": quiz, "agent": asking, "model": ScriptedModel(learner), "out": tmp_path / "run"}
    summary = compare(**options, arms=arms("briefly"))
    assert replay(tmp_path / "run", env=quiz, agent=asking, arms=arms("briefly")) == summary
    with pytest.raises(InputError, match="a change to the method of mine"):
        compare(**options, arms=arms("kindly"))
    with pytest.raises(ReflexionGymError, match="the reflector sent a prompt that the run did not"):
        replay(tmp_path / "run", env=quiz, agent=asking, arms=arms("kindly"))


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
    assert (summary["code_changed"], replay(tmp_path, env=quiz, agent=arguments["agent"])) == ([], summary)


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
        assert compare(envs[0], model=Custom("wrong"))["arms"]["retry"]["solved_share"] == 0
        assert len(list(Path("runs").iterdir())) == 4
    assert [model.calls for model in models] == [0, 0, 0]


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
    assert summary["arms"]["retry"]["cost"]["by_role"]["evaluator"]["calls"] > 0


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


def test_a_replay_lets_no_agent_pay(endpoint, ask_own, tmp_path, capsys):
    def agent(model):
        return lambda observation, info: say(model, observation) + str(ask_own())

    arguments = {"env": quiz, "model": ScriptedModel(learner), "agent": agent, "out": tmp_path}
    summary = compare(**arguments)
    assert endpoint.requests
    endpoint.requests.clear()
    assert replay(tmp_path, env=quiz, agent=agent) == summary
    assert "stood in" in capsys.readouterr().out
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


def test_an_agent_that_never_asks_the_same_twice_goes_on(tmp_path):
    def dicey(model):
        return lambda observation, info: say(model, str(random.random()))

    arguments = {"env": quiz, "agent": dicey, "out": tmp_path}
    assert compare(**arguments, model=Custom("wrong")) == compare(**arguments, model=Custom("wrong"))


@pytest.mark.parametrize("value", [{"a"}, signal.SIGINT, SimpleNamespace(depth=2), "adapter"], ids=repr)
def test_a_model_that_gains_a_setting_is_another(tmp_path, value):
    compare(quiz, model=Custom("wrong"), out=tmp_path)
    model = Custom("wrong")
    model.extra = value
    with pytest.raises(InputError, match="a change to the model"):
        compare(quiz, model=model, out=tmp_path)


def test_a_replays_guard_touches_no_other_thread(endpoint, ask_own, tmp_path):
    def agent(model):
        def act(observation, info):
            answers.append(bystander.submit(ask_own).result())
            return say(model, observation)

        return act

    with ThreadPoolExecutor(1) as bystander:
        answers, before = [], (vars(socket.socket).copy(), threading.Thread.start)
        summary = compare(quiz(1), model=Custom("x"), agent=agent, trials=1, out=tmp_path)
        assert replay(tmp_path, env=quiz(1), agent=agent) == summary
    assert len(answers) == 2 and len(endpoint.requests) == 2
    assert (vars(socket.socket), threading.Thread.start) == before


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


def test_a_stored_run_shows_what_it_began_with_after_a_release_has_changed_the_default(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def play(model, tasks):
        compare("ReflexionHouseRules-v0", model=model, arms=["reflexion"], trials=2, tasks=tasks, out="run", quiet=True)
        return ["Feedback on your last attempt" in str(call) for call in model.calls]

    with monkeypatch.context() as earlier:
        earlier.setitem(HouseRulesEnv.metadata["defaults"], "inject", ("reflections",))
        assert play(ScriptedModel(says_no), 1) == [False] * 3
    assert play(ScriptedModel(says_no), 2) == [False] * 3
    shutil.rmtree("run")
    assert play(ScriptedModel(says_no), 1) == [False, False, True]


def says_no(messages):
    return "No."


def test_two_folders_that_a_user_named_differ_even_where_temporary_ones_are_kept():
    def hashes(name):
        return hashes_of(functools.partial(says_no, Path(tempfile.gettempdir(), name)))

    assert hashes("prompts_version1") != hashes("prompts_version2")
    assert hashes("tmpa1b2c3d4") == hashes("tmp4d3c2b1a")
