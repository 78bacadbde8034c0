"""As `GRPOTrainer` uses it. `wrappers/train_with_trl.py` runs the real trainer, which is too heavy for here."""

import inspect

import gymnasium as gym
import pytest

from reflexion_gym import InputError, TaskEnv
from reflexion_gym.integrations.trl import grpo_arguments

CALL = {"role": "assistant", "content": "", "tool_calls": [{}]}


def group(arguments, size):
    environments = [arguments["environment_factory"]() for _ in range(size)]
    return environments, [each.reset(**arguments["train_dataset"][0]) for each in environments]


def test_a_group_gets_one_task_and_each_rollout_its_own_reward():
    arguments = grpo_arguments("ReflexionAlfworld-v0", split="practice", tasks=2)
    (winner, loser), texts = group(arguments, 2)
    env = gym.make("ReflexionAlfworld-v0", split="practice").unwrapped
    task, info = env.reset(options={"task_id": arguments["train_dataset"][0]["task_id"]})
    assert texts == [f"{info['instructions']}\n\n{task}"] * 2
    for command in env.expert_commands():
        winner.act(command)
        loser.act("look")
    assert winner.act("look") == "The task is over."
    assert arguments["reward_funcs"](completions=[[CALL]] * 2, environments=[winner, loser], prompts=[]) == [1, 0]
    winner.reset(**arguments["train_dataset"][1])
    assert arguments["reward_funcs"](completions=[[CALL]], environments=[winner]) == [0]
    assert [name for name, _ in inspect.getmembers(winner, inspect.ismethod) if name[0] != "_"] == ["act", "reset"]


def test_a_plain_reply_is_played_but_is_no_second_guess():
    arguments = grpo_arguments(TaskEnv(["Say it."], lambda task, answer: {"good": 0.75}.get(answer, 0.25)))
    (silent, guessed), _ = group(arguments, 2)
    guessed.act("bad")
    replies = [[{"role": "assistant", "content": "good"}]] * 2
    assert arguments["reward_funcs"](completions=replies, environments=[silent, guessed]) == [0.75, 0.25]


def test_an_env_that_raises_stops_the_training():
    arguments = grpo_arguments(TaskEnv(["Say it."], lambda task, answer: {}["the answer is 7"]))
    (environment,), _ = group(arguments, 1)
    assert "7" not in environment.act("what?")
    with pytest.raises(KeyError):
        arguments["reward_funcs"](completions=[[CALL]], environments=[environment])
    with pytest.raises(InputError, match="no reward to give"):
        grpo_arguments(TaskEnv(["Say it."]))
