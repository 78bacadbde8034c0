"""What every registered env promises."""

import copy
import inspect
import pickle
import re

import gymnasium as gym
import pytest
from gymnasium.envs.registration import load_env_creator
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_gym import InputError, ReflexionWrapper
from reflexion_gym.core.errors import SandboxError
from reflexion_gym.envs import ENTRY_POINTS
from reflexion_gym.envs.code.env import CodeEnv
from reflexion_gym.sandbox.bubblewrap import confinement

pytestmark = pytest.mark.filterwarnings("ignore:.*(unwrapped version|pending retry)")


def has_bubblewrap():
    try:
        return bool(confinement.version())
    except SandboxError:
        return False


@pytest.fixture(params=ENTRY_POINTS)
def env_id(request):
    if "Workspace" in request.param:
        request.getfixturevalue("need")(has_bubblewrap(), "needs bubblewrap")
    elif not any(name in request.param for name in ("Hotpot", "Questions", "Alfworld")):
        request.getfixturevalue("rustc" if "Rust" in request.param else "sandbox")
    return request.param


@pytest.fixture
def env(env_id):
    with gym.make(env_id, split="practice") as made:
        yield made


def test_check_env_passes_bare_and_wrapped(env):
    check_env(env.unwrapped)
    check_env(ReflexionWrapper(env, lambda attempt: "a lesson"))


@pytest.mark.parametrize("entry_point", ENTRY_POINTS.values())
def test_its_docstring_has_the_standard_sections_and_names_its_own_arguments(entry_point):
    made = load_env_creator(entry_point)
    text = inspect.getdoc(CodeEnv if issubclass(made, CodeEnv) else made)
    sections = ["Actions", "Observations", "Reward", "End of episode", "Arguments"]
    assert re.findall(r"(?m)^(\w[\w ]*):$", text) == sections
    shared = {"data", "task_ids", "max_steps", "render_mode"}
    assert set(inspect.signature(made).parameters) - shared <= set(re.findall(r"(?m)^    (\w+): ", text))


def test_tasks_are_chosen_by_id_or_seed(env):
    ids = env.unwrapped.task_ids
    assert all(task_id.startswith("practice/") for task_id in ids)
    assert env.reset(options={"task_id": ids[3]})[1]["task_id"] == ids[3]
    assert env.reset(seed=4) == env.reset(seed=4)
    assert len({env.reset(seed=seed)[1]["task_id"] for seed in range(10)}) > 1


def test_task_ids_narrow_the_split(env_id, env):
    wanted = env.unwrapped.task_ids[2:4]
    narrow = gym.make(env_id, split="practice", task_ids=wanted)
    assert {narrow.reset(seed=seed)[1]["task_id"] for seed in range(12)} == set(wanted)


def test_unknown_names_get_near_matches(env_id, env):
    with pytest.raises(InputError, match="Did you mean 'practice'"):
        gym.make(env_id, split="practise")
    task_id = env.unwrapped.task_ids[0]
    with pytest.raises(InputError, match="Did you mean") as error:
        env.reset(options={"task_id": task_id + "x"})
    assert repr(task_id) in str(error.value)
    with pytest.raises(InputError, match="'task_id'"):
        env.reset(options={"taskid": task_id})


def test_any_string_is_played_and_info_keeps_its_shape(env):
    def shape(info):
        return {key: type(value) for key, value in info.items()}

    @settings(max_examples=8)
    @given(st.text(st.characters()))
    def play(action):
        _, first = env.reset(seed=0)
        observation, reward, _, _, info = env.step(action + "\ud800\x00")
        assert type(observation) is str
        assert (reward, info["success"]) == (0.0, False)
        assert shape(info) == shape(first)

    play()


def test_an_oversized_action_is_refused(env):
    env.reset(seed=0)
    observation, *_, info = env.step("[" * 1_000_001)
    assert "at most 1,000,000 characters" in observation
    assert (info["unreadable"], env.reset(seed=0)[1]["unreadable"]) == (1, 0)


def test_an_episode_ends_at_its_limit_and_takes_no_more_steps(env):
    env.reset(seed=0)
    limit = env.unwrapped.max_steps
    ends = [env.step("hmm")[2:4] for _ in range(limit)]
    assert ends == [(False, False)] * (limit - 1) + [(True, False) if limit == 1 else (False, True)]
    with pytest.raises(gym.error.ResetNeeded):
        env.step("hmm")


def test_a_running_env_can_be_copied(env):
    env.reset(seed=1)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    assert [each.step("hmm") for each in copies] == [env.step("hmm")] * 2


def test_rendering_shows_the_episode_with_control_codes_as_text(env_id, capsys):
    for mode in ("ansi", "human"):
        env = gym.make(env_id, split="practice", render_mode=mode)
        task, _ = env.reset(seed=0)
        env.step("\x1b[2Jhello")
        shown = env.render() or capsys.readouterr().out
        assert task in shown
        assert "> \\x1b[2Jhello" in shown


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_envs_give_the_same_text(env_id, env, mode):
    envs = gym.make_vec(env_id, 2, vectorization_mode=mode, split="practice")
    try:
        first, _ = envs.reset(seed=[5, 6])
        second, *_ = envs.step(("Search[Gömbös 東京]",) * 2)
    finally:
        envs.close()
    for position, seed in enumerate([5, 6]):
        assert first[position] == env.reset(seed=seed)[0]
        assert second[position] == env.step("Search[Gömbös 東京]")[0]
