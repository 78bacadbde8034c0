import io
import json
from importlib.util import find_spec

import pytest

from reflexion_gym.cli import main
from reflexion_gym.envs import ENTRY_POINTS
from reflexion_gym.envs.hotpot.practice import practice_questions
from tests.endpoint import error, in_turn

COMPARE = ["compare", "ReflexionHotpot-v0", "--split", "practice", "--tasks", "3", "--trials", "2"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_compare_prints_the_curves_and_stores_no_key(endpoint, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    endpoint.respond = lambda body: "\x1b]0;title\x07 Finish[no idea]"
    assert main([*COMPARE, "--model", "any", "--model-arg", "top_p=0.5"]) == 0
    shown = capsys.readouterr().out
    assert "reflexion        0  0      3" in shown
    assert "\x1b" not in shown
    assert {request.body["top_p"] for request in endpoint.requests} == {0.5}
    assert not any(b"sk-very" in path.read_bytes() for path in tmp_path.glob("runs/**/*") if path.is_file())


@pytest.mark.parametrize(
    ("failure", "message"),
    [(error(401, "Bad key"), "OPENAI_API_KEY"), (error(429, "Quota", type="insufficient_quota"), "out of credit")],
)
def test_a_model_failure_stops_with_one_line_and_keeps_what_was_finished(endpoint, tmp_path, capsys, failure, message):
    endpoint.respond = in_turn(*["Finish[x]"] * 5, failure)
    assert main([*COMPARE, "--model", "any", "--workers", "1", "--out", "run"]) == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith("reflexion-gym: error: ")
    assert message in last_line
    assert json.loads((tmp_path / "run/summary.json").read_text())["arms"]["retry"]["tasks"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "ReflexionHotPot-v1"], "Did you mean 'ReflexionHotpot-v0'"),
        (["compare", "ReflexionHotpot-v0", "--data", "absent.json", "--model", "any"], "absent.json"),
        (["play", "ReflexionHotpot-v0", "--split", "practice", "--task-id", "practice/600"], "Did you mean"),
        (["download", "ReflexionHotpot-v0", "--split", "valid"], "Did you mean 'validation'"),
    ],
)
def test_bad_input_is_status_2_and_one_line(capsys, arguments, message):
    assert main(arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_own_env_and_agent_are_found_in_the_current_folder(tmp_path):
    (tmp_path / "mine_for_cli.py").write_text(
        "from reflexion_gym import TaskEnv\n"
        "def env(size): return TaskEnv(['say hi'] * size, lambda task, answer: answer == 'hi')\n"
        "def agent(model): return lambda observation, info: 'hi'\n"
    )
    arguments = ["mine_for_cli:env", "--agent", "mine_for_cli:agent", "--env-arg", "size=2", "--model", "any"]
    assert main(["compare", *arguments, "--out", "run"]) == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["arms"]["retry"]["solved_by_trial"] == [2] * 5


def test_list_names_every_env(capsys):
    assert main(["list"]) == 0
    assert set(ENTRY_POINTS) <= set(capsys.readouterr().out.splitlines())


def test_play_reads_actions_from_the_terminal(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"hello\nFinish[{practice_questions()['practice/0'].answers[0]}]\n"))
    assert main(["play", "ReflexionHotpot-v0", "--split", "practice", "--task-id", "practice/0"]) == 0
    shown = capsys.readouterr().out
    assert "Invalid action" in shown
    assert shown.endswith("Solved. Reward: 1\n")


@pytest.mark.real_model
def test_the_whole_loop_runs_on_a_real_model(need, tmp_path):
    need(find_spec("xllamacpp"), "needs the extra 'local'")
    arguments = ["--model", "local:HuggingFaceTB/SmolLM2-135M-Instruct", "--model-arg", "max_tokens=128"]
    arguments += ["--model-arg", 'stop=["."]']  # This model rambles, and a lesson that is cut off is not used.
    assert main([*COMPARE, *arguments, "--tasks", "1", "--env-arg", "max_steps=2", "--out", "run"]) == 0
    [transcript] = (path.read_text("utf-8") for path in (tmp_path / "run/transcripts").iterdir())
    assert "Trial 2 (retry)" in transcript
    assert "Your notes from earlier attempts:\n- " in transcript
