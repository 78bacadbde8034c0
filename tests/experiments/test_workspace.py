"""Whole runs of command-line agents. The real ones are named by variables, as in REFLEXION_GYM_TEST_CODEX=PATH."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import psutil
import pytest

from reflexion_gym import InputError, ScriptedModel, compare, learn
from reflexion_gym.agents import CommandAgent
from reflexion_gym.cli import main
from reflexion_gym.core import markdown
from reflexion_gym.experiments.store.records import Job
from reflexion_gym.experiments.store.store import Store
from tests.endpoint import HANG, reply
from tests.three_protocols import Provider, Use
from tests.workspaces import HELLO, PROGRAM, bubblewrap, install, write  # noqa: F401

ENV = "ReflexionWorkspace-v0"
ADVICE = "# Rules\n\n- Always write the word hello to out.txt."
PRESETS = {
    "mini-swe-agent": (
        "MINI",
        "bash",
        "command",
        Use("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}),
    ),
    "codex": ("CODEX", "exec_command", "cmd", "Done."),
    "claude-code": ("CLAUDE", "Bash", "command", "Done."),
}


def tasks(folder, count):
    for number in range(count):
        write(folder / f"task{number}", {**HELLO, "instruction.md": f"Write hello to out.txt. This is task{number}."})
    return folder


@pytest.mark.parametrize("preset", PRESETS)
def test_a_real_agent_plays_is_killed_and_goes_on(preset, endpoint, need, tmp_path):
    variable, tool, argument, last_reply = PRESETS[preset]
    program = os.environ.get(name := f"REFLEXION_GYM_TEST_{variable}")
    if not program and preset != "mini-swe-agent":
        pytest.skip(f"needs {name}")
    need(program, f"needs {name}")
    asked, stuck = [], threading.Event()

    def decide(body):
        asked.append("task0" if "task0" in json.dumps(body) else "task1")
        if len(asked) == 4:
            stuck.set()
            return HANG
        is_done = "step-42" in json.dumps(body)
        return last_reply if is_done else Use(tool, {argument: "echo hello > out.txt; echo step-$((6 * 7))"})

    provider = Provider(endpoint, decide)
    command = [sys.executable, "-m", "reflexion_gym", "compare", ENV, "--model", "some-model"]
    command += ["--data", tasks(tmp_path / "tasks", 2), "--agent", preset, "--agent-arg", f"program={program}"]
    command += ["--arms", "retry", "--trials", "1", "--workers", "1", "--out", tmp_path / "run"]
    with subprocess.Popen(command) as run:
        try:
            while not stuck.wait(0.1):
                assert run.poll() is None
            started = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.kill()
    assert started
    assert not psutil.wait_procs(started, timeout=120)[1]

    subprocess.run(command, check=True)
    assert asked.count(asked[0]) == 2  # The finished attempt was not played again.
    summary = summary_of(tmp_path / "run")
    assert summary["arms"]["retry"]["solved_by_trial"] == [2]
    assert summary["spent"]["tokens"] == provider.tokens


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text("utf-8"))


def obedient(body):
    """A model that reads any AGENTS.md, and solves the task only if that or a note says how."""
    said = body["messages"][-1]["content"]
    if len(body["messages"]) > 1 or "Action: submit" in said:
        return "ADD: Always write the word hello to out.txt."
    if "Always write" in said:
        return "echo hello > out.txt"
    return "cat AGENTS.md" if said.startswith("[") else "done"


def test_the_manuals_command_takes_an_agents_md_to_a_verdict(endpoint, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/workspaces.md").read_text("utf-8")
    [command] = re.findall(r"```console\nreflexion-gym (.*)", page)
    monkeypatch.chdir(write(tmp_path, {"AGENTS.md": ADVICE}))
    monkeypatch.setenv("PATH", str(install(tmp_path / "bin/codex").parent), prepend=os.pathsep)
    # It must not reach the controls.
    write(tasks(tmp_path / "tasks", 7), {"task0/environment/AGENTS.md": ADVICE})
    endpoint.respond = obedient
    assert main([*shlex.split(command), "--out", "run"]) == 0
    summary = summary_of(tmp_path / "run")
    solved = {name: arm["solved_by_trial"] for name, arm in summary["arms"].items()}
    assert solved == {"retry": [0], "playbook": [7], "playbook-placebo": [0]}
    assert "playbook did better than retry" in summary["verdict"]
    assert "playbook did better than playbook-placebo" in summary["verdict"]
    assert "reached the model in 7 of 7 attempts" in capsys.readouterr().out
    assert not any("Always" in each.body["messages"][0]["content"] for each in endpoint.requests if "exec" in str(each))
    assert main(["replay", "run"]) != 0
    assert "cannot be replayed" in capsys.readouterr().err


@pytest.fixture
def run(endpoint, tmp_path):
    endpoint.respond = obedient
    agent = CommandAgent(f"{install(tmp_path / 'my-agent')} {{task}}", instructions_file="AGENTS.md")
    return partial(compare, ENV, data=tasks(tmp_path / "tasks", 2), agent=agent, model="mine", out=tmp_path / "run")


def test_a_retry_reads_its_lesson_and_its_diff_is_kept(run, tmp_path):
    arms = run(trials=2, arms="retry,reflexion")["arms"]
    assert (arms["retry"]["solved_by_trial"], arms["reflexion"]["solved_by_trial"]) == ([0, 0], [0, 2])
    with Store(tmp_path / "run") as store:
        assert store.journal(Job("task0", 0)).trials["reflexion", 2].diff.endswith("b/out.txt\n@@ -0,0 +1 @@\n+hello\n")


def test_a_silent_programs_own_bash_calls_reach_the_reflector(run, endpoint, tmp_path):
    (tmp_path / "my-agent").write_text(PROGRAM.replace('command == "done"', "True"))
    Provider(endpoint, lambda body: "A lesson." if "submit" in str(body) else Use("bash", {"command": "my-command"}))
    run(tasks=1, trials=2, arms="reflexion")
    assert any("my-command" in str(each.body) for each in endpoint.requests)


def test_the_default_agent_plays_a_practice_task(tmp_path):
    model = ScriptedModel(["Thought: Easy.\nAction: ```sh\necho hello > greeting.txt\n```", "Action: submit"])
    summary = compare(
        ENV, env_args={"task_ids": ["practice/greeting"]}, model=model, trials=1, arms="retry", out=tmp_path
    )
    assert summary["arms"]["retry"]["solved_by_trial"] == [1]


def test_a_file_that_is_never_opened_is_counted_as_that(run, endpoint, tmp_path):
    endpoint.respond = lambda body: "done"
    arms = run(playbook=write(tmp_path, {"AGENTS.md": ADVICE}) / "AGENTS.md")["arms"]
    assert arms["playbook"]["notes_sent"] == {"attempts": 2, "sent": 0}


def test_a_broken_task_is_refused_before_anything_is_paid_for(run, endpoint, tmp_path):
    write(tmp_path, {"tasks/task1/solution/solve.sh": "true"})
    with pytest.raises(InputError, match="task1: its reference solution fails"):
        run()
    assert not endpoint.requests


def test_a_budget_ends_a_program_that_would_go_on(run, endpoint):
    endpoint.respond = lambda body: reply("true", usage=(100, 100))
    summary = run(budget="5000tokens", model_args={"max_tokens": 100}, workers=1)
    assert 0 < summary["spent"]["tokens"] == 200 * len(endpoint.requests) <= 5000
    assert (summary["unfinished"], summary["arms"]["retry"]["tasks"]) == (["task0", "task1"], 0)


def test_a_timeout_kills_the_program_and_fails_the_attempt(run, endpoint):
    endpoint.respond = lambda body: "sleep 600"
    assert run(task_timeout=0.5, trials=1, arms="retry")["arms"]["retry"]["failures_by_trial"] == [{"timeout": 2}]
    assert "bwrap" not in [each.name() for each in psutil.Process().children()]


def test_an_edited_program_does_not_go_on_in_the_same_run(run, tmp_path):
    again = partial(run, agent="command", agent_args={"run": f"{tmp_path / 'my-agent'} {{task}}"}, trials=1)
    again()
    (tmp_path / "my-agent").write_text(PROGRAM + "# edited")
    with pytest.raises(InputError, match="agent"):
        again()


def test_what_is_learned_on_workspace_tasks_is_exported_as_a_skill(run, tmp_path):
    playbook = learn(ENV, **run.keywords)
    assert main(["export", str(tmp_path / "run"), "--format", "skill"]) == 0
    [file] = (tmp_path / "run").rglob("SKILL.md")
    assert markdown.name_of_skill(text := markdown.read(file).text) == file.parent.name
    assert text.endswith(str(playbook))
    assert str(playbook) == "- Always write the word hello to out.txt."
