"""The tables of outcomes and lessons, playbooks as files, and folders that someone else made."""

import csv
import json
import sqlite3
from contextlib import closing, suppress

import pytest

from reflexion_gym import InputError, Playbook, ReflexionGymError, ScriptedModel, TaskEnv, compare, export, report
from reflexion_gym.core.completion import Completion
from reflexion_gym.core.playbook import Lesson
from tests.experiments.quiz import learner, quiz


def table(folder, name):
    (file,) = (each for each in export(folder, format="jsonl") if each.stem == name)
    return [json.loads(line) for line in file.read_text().splitlines()]


def play(folder, **options):
    return compare(quiz(), model=ScriptedModel(learner), agent="direct", out=folder, quiet=True, **options)


@pytest.mark.parametrize("options", [{"repeats": 2}, {"equal_budget": True}])
def test_the_outcomes_add_up_to_the_summary(tmp_path, options):
    summary = play(tmp_path, trials=3, arms="retry,reflexion", **options)
    rows, seeds = table(tmp_path, "outcomes"), len(summary["seeds"])
    assert len(rows) == len({(row["task_id"], row["seed"], row["arm"], row["trial"]) for row in rows}) == 24 * seeds
    for name, arm in summary["arms"].items():
        own = [row for row in rows if row["arm"] == name]
        solved = [sum(row["solved"] for row in own if row["trial"] == trial) / seeds for trial in (1, 2, 3)]
        assert solved == arm["solved_by_trial"] and sum(row["tokens"] for row in own) == arm["cost"]["tokens"]
    fixed = [row for row in rows if (row["task_id"], row["seed"], row["arm"]) == ("1", 0, "reflexion")]
    assert [(row["played"], row["solved"], row["failure"], row["tokens"] > 0) for row in fixed] == [
        (True, False, "wrong answer", True),
        (True, True, "", True),
        (False, True, "", False),
    ]


def test_an_outcome_has_the_type_of_its_game_and_a_table_of_no_lessons_has_its_header(tmp_path):
    options = {"split": "practice", "tasks": 1, "trials": 1, "env_args": {"task_types": "look_at_obj_in_light"}}
    compare("ReflexionAlfworld-v0", model=ScriptedModel(lambda messages: "look"), out=tmp_path, quiet=True, **options)
    files = {each.stem: each.read_text("utf-8-sig").splitlines() for each in export(tmp_path, format="csv")}
    assert {row["about_task_type"] for row in csv.DictReader(files["outcomes"])} == {"look_at_obj_in_light"}
    assert files["lessons"] == ["task_id,seed,arm,source,after_trial,lesson,read,solved,readers"]


def test_an_estimated_cost_shifts_no_column(tmp_path):
    model = ScriptedModel(lambda messages: Completion("right", 5, 1, estimated="Task 2" in messages[-1]["content"]))
    compare(quiz(), model=model, agent="direct", arms="retry", trials=1, out=tmp_path, quiet=True)
    rows = csv.DictReader(export(tmp_path, format="csv")[0].read_text("utf-8-sig").splitlines())
    assert {row["task_id"]: (row["finished"], row["diff"], row["estimated_calls"]) for row in rows} == {
        task: ("True", "", "1" if task == "2" else "0") for task in "0123"
    }


def test_each_lesson_has_its_readers_and_a_placebo_is_none(tmp_path):
    written = iter(range(100))

    def model(messages):
        return f"LESSON {next(written)}" if (reply := learner(messages)) == "LESSON" else reply

    options = {"arms": "retry,placebo,reflexion", "playbook": Playbook((Lesson("Be brief."), Lesson("Be kind.")))}
    compare(quiz(), model=ScriptedModel(model), agent="direct", trials=3, out=tmp_path, quiet=True, **options)
    rows = table(tmp_path, "lessons")
    reflections = [row for row in rows if row["source"] == "reflection"]
    assert {row["arm"] for row in reflections} == {"reflexion"}
    assert sorted((row["task_id"], row["after_trial"], row["read"], row["solved"]) for row in reflections) == [
        ("1", 1, 1, 1),
        ("2", 1, 1, 1),
        ("3", 1, 2, 0),
        ("3", 2, 1, 0),
    ]
    twice = next(row for row in reflections if row["read"] == 2)
    assert twice["readers"] == [{"task_id": "3", "trial": trial, "solved": False} for trial in (2, 3)]
    assert [(row["source"], row["lesson"], row["task_id"], row["read"], row["solved"]) for row in rows[4:]] == [
        ("playbook", text, None, 10, 1) for text in ("Be brief.", "Be kind.")
    ]


def test_a_playbook_is_written_for_a_coding_agent(tmp_path):
    folder = tmp_path / "My Lessons"
    folder.mkdir()
    with pytest.raises(InputError, match="holds no playbook"):
        export(folder, format="skill")
    (folder / "playbook.toml").write_text(Playbook((Lesson("Run the tests."),)).to_toml())
    (plain,), (skill,) = export(folder, format="agents-md"), export(folder, format="skill")
    assert (plain, skill) == (folder / "export/AGENTS.md", folder / "export/my-lessons/SKILL.md")
    assert "- Run the tests." in plain.read_text() and skill.read_text().startswith('---\nname: "my-lessons"')
    skill.parent.rename(tmp_path / "mine")
    skill.parent.symlink_to(tmp_path / "mine")
    with pytest.raises(InputError, match="is a link"):
        export(folder, format="skill")


def test_nothing_is_written_through_a_link_in_the_folder(tmp_path):
    folder, mine = tmp_path / "sent", tmp_path / "mine"
    play(folder, trials=1, arms="retry")
    before = set(folder.rglob("*"))
    report(folder), export(folder)
    written = [each for each in set(folder.rglob("*")) - before if each.is_file()]
    assert {"report.html", "curves.png", "cost.svg", "outcomes.csv"} <= {each.name for each in written}
    mine.mkdir()
    (mine / "file").write_text("mine")
    for each in written:
        each.unlink()
        each.symlink_to(mine / "file")
        each.with_name(f"{each.name}.partial").symlink_to(mine / "new")
    report(folder), export(folder)
    assert not any(each.is_symlink() for each in folder.rglob("*"))
    (folder / "export").rename(tmp_path / "old")
    (folder / "export").symlink_to(mine)
    with pytest.raises(InputError, match="export is a link"):
        export(folder)
    assert [each.read_text() for each in mine.iterdir()] == ["mine"]


def test_no_stored_name_is_imported_or_becomes_a_path(tmp_path, monkeypatch):
    folder, outside = tmp_path / "inbox" / "sent", "../../../outside"
    env = TaskEnv([{"id": outside, "task": "Task 0"}], lambda task, answer: True)
    compare(env, model=ScriptedModel(learner), agent="direct", arms="retry", trials=1, out=folder, quiet=True)
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    stored = {"env": "planted:env", "agent": "planted:agent", "split": outside, "prompts": {outside: "text"}}
    with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
        db.executemany("REPLACE INTO settings VALUES (?, ?)", [(name, json.dumps(it)) for name, it in stored.items()])
    (tmp_path / "mine").write_text("mine")

    def around():
        return {each for each in tmp_path.rglob("*") if folder not in each.parents}

    before = around()
    assert "planted:env" in report(folder).read_text()
    export(folder), export(folder, format="sft")
    for suffix in "-wal", "-shm", "-journal":
        (link := folder / f"run.sqlite{suffix}").unlink(missing_ok=True)
        link.symlink_to(tmp_path / "mine")
        with suppress(ReflexionGymError):
            export(folder, format="jsonl")
        link.unlink(missing_ok=True)
    assert around() == before and (tmp_path / "mine").read_text() == "mine"
