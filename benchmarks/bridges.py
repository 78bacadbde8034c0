"""ALFWorld steps a second through each bridge, beside the official engine, on the same games and commands.

python benchmarks/bridges.py SPLIT_FOLDER [GAMES]

These are wall times, of steps alone. Inspect's are of its whole evaluation with an agent that asks no model.
"""

import json
import subprocess
import sys
import tempfile
import time

import gymnasium as gym
import inspect_ai
import textworld
from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
from openenv.core import GenericEnvClient
from textworld.envs import PddlEnv

from reflexion_gym.integrations.inspect import env_task
from reflexion_gym.integrations.trl import grpo_arguments

ENV, folder, count = "ReflexionAlfworld-v0", sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 12
env = gym.make(ENV, data=folder, disable_env_checker=True).unwrapped
plans = {}
for task_id in env.task_ids[:: len(env.task_ids) // count][:count]:
    env.reset(options={"task_id": task_id})
    plans[task_id] = env.expert_commands()
steps = sum(map(len, plans.values()))


def speed(reset, step, rounds=20):
    seconds = 0.0
    for task_id in list(plans) * rounds:
        reset(task_id)
        start = time.perf_counter()
        for command in plans[task_id]:
            step(command)
        seconds += time.perf_counter() - start
    return rounds * steps / seconds


def through_the_server():
    command = [sys.executable, "-m", "reflexion_gym", "serve", ENV, "--data", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with GenericEnvClient(base_url=server.stdout.readline().split()[-1]).sync() as client:
                return speed(lambda task_id: client.reset(task_id=task_id), lambda text: client.step({"text": text}))
        finally:
            server.terminate()


def through_inspect():
    def expert(model):
        played = []
        return lambda observation, info: (played.append(1), plans[info["task_id"]][len(played) - 1])[1]

    task = env_task(ENV, "retry", data=folder, env_args={"task_ids": list(plans)}, agent=expert, trials=1)
    with tempfile.TemporaryDirectory() as logs:
        start = time.perf_counter()
        (log,) = inspect_ai.eval(task, model="mockllm/model", epochs=5, log_dir=logs, display="none")
    assert log.results.scores[0].metrics["mean"].value == 1
    return 5 * steps / (time.perf_counter() - start)


def load_official(task_id):
    official.load(json.loads(env.tasks.get(task_id).source.read_bytes()))
    official.reset()


official = AlfredDemangler(PddlEnv(textworld.EnvInfos(won=True, admissible_commands=True)), shuffle=False)
for_trl = grpo_arguments(ENV, data=folder)["environment_factory"]()
speeds = {
    "The official engine, in process": speed(load_official, official.step, 1),
    "Ours, in process": speed(lambda task_id: env.reset(options={"task_id": task_id}), env.step),
    "TRL's environment": speed(for_trl.reset, for_trl.act),
    "The OpenEnv server and its client": through_the_server(),
    "Inspect": through_inspect(),
}
for name, each in speeds.items():
    print(f"{name}: {each:,.1f} steps a second, {each / next(iter(speeds.values())):,.0f} times the official engine")
