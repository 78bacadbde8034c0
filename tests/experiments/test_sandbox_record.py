import pytest

from reflexion_gym import ScriptedModel, compare
from reflexion_gym.experiments.report.footnotes import footnotes
from reflexion_gym.sandbox import policy

pytestmark = pytest.mark.usefixtures("sandbox")


def play(out, tasks, env="ReflexionMBPP-v0"):
    model = ScriptedModel(lambda messages: "return 0")
    summary = compare(env, split="practice", model=model, evaluator="reward", trials=1, tasks=tasks, out=out)
    return summary["sandboxes"], any("sandbox was off" in note for note in footnotes(summary))


def test_a_run_remembers_that_part_of_it_was_played_with_the_sandbox_off(tmp_path, monkeypatch):
    assert play(tmp_path, 1) == ([policy.mechanisms()], False)
    with monkeypatch.context() as patch:
        patch.setenv(policy.OPT_OUT, "off")
        assert play(tmp_path, 2) == (sorted([policy.mechanisms(), "off"]), True)
    assert play(tmp_path, 3) == (sorted([policy.mechanisms(), "off"]), True)


def test_an_env_that_runs_no_code_has_no_sandbox_to_turn_off(tmp_path, monkeypatch):
    monkeypatch.setenv(policy.OPT_OUT, "off")
    assert play(tmp_path, 1, "ReflexionHouseRules-v0") == ([], False)
