import json
import os

import gymnasium as gym
import pytest


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """One for the whole run: each of xdist's workers has its own folder inside the run's."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "leetcode"


@pytest.fixture
def kept_cases(shared_home, monkeypatch):
    """The tests that use this share one cache, so that each problem's cases are built once."""
    monkeypatch.setenv("REFLEXION_GYM_HOME", str(shared_home))


@pytest.fixture
def make(request):
    def made(language="python", **arguments):
        request.getfixturevalue("rustc" if language == "rust" else "sandbox")
        return gym.make("ReflexionLeetcodeHard-v0", language=language, disable_env_checker=True, **arguments)

    return made


@pytest.fixture
def verdict():
    def judged(env, solution, task_id=None):
        env.reset(options={"task_id": task_id})
        observation, reward, _, _, info = env.step(solution)
        assert observation == "Solution submitted."
        assert reward == info["success"] == (info["verdict"] == "Accepted")
        return info["verdict"]

    return judged


@pytest.fixture
def own_rows(tmp_path):
    """A file in the publisher's layout, for one of its problems, with a statement of ours."""

    def written(language="python", **changes):
        prompt = {
            "python": 'def isReachable(x: int, y: int) -> bool:\n    """Can it be reached?"""\n',
            "rust": "// Can it be reached?\nfn is_reachable(x: i32, y: i32) -> bool {\n",
        }[language]
        path = tmp_path / f"{language}.jsonl"
        path.write_text(json.dumps({"task_id": "check-if-point-is-reachable", "prompt": prompt, **changes}))
        return path

    return written
