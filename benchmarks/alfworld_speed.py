"""The fast ALFWorld engine beside the official one, on the same games and commands, and its memory over many resets.

python benchmarks/alfworld_speed.py SPLIT_FOLDER [GAMES]

Ours is timed through the whole env, and the official one bare, in this process, with its planner already loaded.
"""

import json
import resource
import sys
import time

import gymnasium as gym
import textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
from textworld.envs import PddlEnv

import reflexion_gym  # noqa: F401

folder, count = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 12
env = gym.make("ReflexionAlfworld-v0", data=folder, disable_env_checker=True)
all_ids = env.unwrapped.task_ids
ids = all_ids[:: len(all_ids) // count][:count]
plans = {}
for task_id in ids:
    env.reset(options={"task_id": task_id})
    plans[task_id] = env.unwrapped.expert_commands()


def seconds(load, step, rounds):
    """The mean CPU time of a load with its reset, and of a step. Every load is of another game than the last."""
    loading = stepping = 0.0
    for task_id in ids * rounds:
        start = time.process_time()
        load(task_id)
        middle = time.process_time()
        for command in plans[task_id]:
            step(command)
        loading, stepping = loading + middle - start, stepping + time.process_time() - middle
    return loading / rounds / len(ids), stepping / rounds / sum(map(len, plans.values()))


ours = seconds(lambda task_id: env.reset(options={"task_id": task_id}), env.step, 20)
for resets in range(1, 10_001):
    env.reset(seed=resets)
    if resets in (1_000, 10_000):
        print(f"peak memory after {resets:,} resets: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")

official = AlfredDemangler(PddlEnv(textworld.EnvInfos(won=True, admissible_commands=True)), shuffle=False)


def load_official(task_id):
    official.load(json.loads(env.unwrapped.tasks.get(task_id).source.read_bytes()))
    official.reset()


theirs = seconds(load_official, official.step, 1)
for name, fast, slow in zip(["load and reset", "step"], ours, theirs, strict=True):
    print(f"{name}: {fast * 1e6:,.0f} µs against {slow * 1e3:,.0f} ms, {slow / fast:,.0f}x")
