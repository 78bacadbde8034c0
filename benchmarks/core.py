"""What `import reflexion_gym` adds to `import gymnasium`, and what a HotPotQA step costs.

python benchmarks/core.py [HOTPOTQA_FILE]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import gymnasium as gym

import reflexion_gym  # noqa: F401

IMPORT = "import gymnasium, time; t = time.perf_counter(); import reflexion_gym; print(time.perf_counter() - t)"


def import_ms() -> float:
    with tempfile.TemporaryDirectory() as folder:  # An installed package has its bytecode.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        times = [float(subprocess.check_output([sys.executable, "-c", IMPORT], env=environment)) for _ in range(10)]
    return statistics.median(times[1:]) * 1e3


def step_us(env: gym.Env) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    for task_id in env.unwrapped.task_ids * 20:
        env.reset(options={"task_id": task_id})
        title = env.unwrapped.content(task_id).pages[4].title
        for name, action in {
            "Search, a miss": f"Search[history of {title}]",
            "Search, a hit": f"Search[{title.lower()}]",
            "Lookup": "Lookup[born]",
            "Finish": "Finish[the United Kingdom]",
        }.items():
            start = time.perf_counter()
            env.step(f"Thought: I should work out the next part of the question.\nAction: {action}")
            times.setdefault(name, []).append(time.perf_counter() - start)
    return {name: statistics.mean(each) * 1e6 for name, each in times.items()}


if __name__ == "__main__":
    print(f"import: {import_ms():.1f} ms")
    source = {"data": sys.argv[1]} if len(sys.argv) > 1 else {"split": "practice"}
    for name, mean in step_us(gym.make("ReflexionHotpot-v0", **source)).items():
        print(f"{name}: {mean:.0f} µs")
