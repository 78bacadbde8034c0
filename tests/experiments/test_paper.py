import json
import runpy
from pathlib import Path

import pytest

from reflexion_gym import ScriptedModel, compare, report
from reflexion_gym.envs.hotpot.questions import read_questions
from reflexion_gym.envs.hotpot.splits import CATALOG
from reflexion_gym.experiments.analysis.paper import EXPERIMENTS, experiment_of
from reflexion_gym.experiments.run.loading import env_class

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "paper.py"


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_preset_runs_with_one_command_and_has_the_papers_settings(name, rustc, endpoint, monkeypatch, tmp_path):
    preset = EXPERIMENTS[name]
    catalog = env_class(preset.env).catalog
    assert preset.split == catalog.default
    monkeypatch.setitem(catalog.splits, preset.split, catalog.splits["practice"])
    monkeypatch.setenv("REFLEXION_GYM_CONTACT", "me@example.org")  # The model never searches, so nothing is sent.
    options = ["--model", "any", "--out", str(tmp_path), "--tasks", "1", "--trials", "2"]
    monkeypatch.setattr("sys.argv", ["paper.py", name, *options])
    monkeypatch.setattr("reflexion_gym.experiments.report.figures.draw", lambda summary, folder: [])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(SCRIPT))
    assert "Beside the paper" not in (tmp_path / "report.html").read_text("utf-8")
    whole = json.loads((tmp_path / "summary.json").read_text()) | {
        "trials": preset.trials,
        "task_ids": [0] * preset.tasks,
    }
    assert experiment_of(whole).solved.items() >= preset.solved.items()


def test_the_papers_figures_stand_only_beside_its_own_settings(data, monkeypatch, tmp_path):
    monkeypatch.setitem(CATALOG.splits, "paper100", lambda: read_questions(data / "hotpotqa/paper100.json"))
    model = ScriptedModel(lambda messages: "Finish[yes]")
    summary = compare(
        "ReflexionHotpotCoT-v0", env_args={"context": "gold"}, model=model, arms="reflexion", out=tmp_path
    )
    page = report(tmp_path).read_text("utf-8")
    assert "the paper&#39;s, GPT-3.5" in page and ">72.0%</td>" in page
    for change in [
        {"env_args": {"context": "distractor"}},
        {"env": "ReflexionHotpot-v0", "env_args": {}},
        {"evaluator": "judge"},
        {"agent": "mine:agent"},
        {"split": "validation"},
        {"trials": 3},
        {"memory": 1},
        {"unfinished": ["one"]},
        {"prompts": {"cot.txt": "Mine."}},
    ]:
        assert experiment_of(summary | change) is None, change
