"""Brings a run store of an older format up to date.

Format 1 knew seven arms, each a row of flags. It stored no result of an arm, and charged a reflection to the trial that
read it. Format 2 differs from format 3 in its settings, and in fields that have defaults.
"""

import json
import re
import sqlite3
from typing import Any

from reflexion_gym.core.playbook import PLAYBOOK_TOKENS
from reflexion_gym.experiments.store.encoding import digest
from reflexion_gym.experiments.store.records import FIRST, ArmResult, Journal, Round, Trial
from reflexion_gym.experiments.store.settings import SOURCE, VARIES

TABLES_OF_FORMAT_2 = (
    "CREATE TABLE results (task TEXT, seed INTEGER, arm TEXT, record TEXT NOT NULL, PRIMARY KEY (task, seed, arm))",
    "CREATE TABLE kept (task TEXT, seed INTEGER, arm TEXT, number INTEGER, record TEXT NOT NULL,"
    " PRIMARY KEY (task, seed, arm, number))",
)


def settings_of_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """It kept the plain attributes of the user's parts, and a hash of the source of each one's own definition."""
    code = {f"{part}: {SOURCE}": value for part, value in old.pop("source_hashes", {}).items()}
    for part, attributes in old.pop("part_settings", {}).items():
        for name, value in attributes.items():
            if not isinstance(value, dict) and not re.fullmatch("[0-9a-f]{32}", str(value)):
                code[f"{part}: {name}"] = value if value == VARIES else digest(value)
    began = old.get("began_in_format", 2)
    new = {"code": code, "began_in_format": began, "rules": began, "default_arms": ["retry", "reflexion"]}
    return old | new | {"playbook_tokens": PLAYBOOK_TOKENS if old.get("learner") else None}


def upgrade_format_1(db: sqlite3.Connection) -> None:
    """All of it or nothing."""
    with db:
        db.execute("BEGIN")
        for statement in TABLES_OF_FORMAT_2:
            db.execute(statement)
        if old := {name: json.loads(value) for name, value in db.execute("SELECT * FROM settings")}:
            for job in db.execute("SELECT DISTINCT task, seed FROM trials").fetchall():
                _upgrade_job(db, job, old)
            new = {
                "arms": {name: {"method": name, "judged": arm["evaluated"]} for name, arm in old["arms"].items()},
                "built_in_prompts": _prompts_in_use(db, old["built_in_prompts"]),
                "inject": ["reflections", "last_attempt", "feedback"] if old["memory"] == 1 else ["reflections"],
                "evaluator_is_oracle": old["oracle"],
                "began_in_format": 1,
            }
            db.executemany("REPLACE INTO settings VALUES (?, ?)", [(k, json.dumps(v)) for k, v in new.items()])
            db.execute("DELETE FROM settings WHERE name = 'code'")
        db.execute("PRAGMA user_version = 2")


def _upgrade_job(db: sqlite3.Connection, job: tuple[str, int], settings: dict[str, Any]) -> None:
    journal = Journal()
    for row, text in db.execute("SELECT rowid, record FROM trials WHERE task = ? AND seed = ?", job).fetchall():
        trial = _trial(json.loads(text))
        journal.trials[trial.arm, trial.number] = trial
        db.execute("UPDATE trials SET record = ? WHERE rowid = ?", [json.dumps(trial.to_json()), row])
    for name, arm in settings["arms"].items():
        trials = journal.of(name)[: settings["trials"]]
        if not trials or (arm["recalls"] and trials[0].arm == FIRST):
            continue
        if len(trials) == settings["trials"] or (arm["evaluated"] and trials[-1].verdict.passed):
            rounds = tuple(Round(trial.number, trial.all_usage) for trial in trials)
            refused = tuple(sorted({each for trial in trials for each in trial.refused}))
            result = ArmResult(name, settings["trials"], not arm["recalls"], len(trials), rounds, refused)
            db.execute("INSERT INTO results VALUES (?,?,?,?)", [*job, name, json.dumps(result.to_json())])


def _trial(old: dict[str, Any]) -> Trial:
    del old["reflections"]
    preparation = [each for each in old["usage"] if each[0] == "reflector"]
    actor = [each for each in old["usage"] if each[0] == "actor"]
    new = {
        "request": None,
        "on_run_model": bool(actor) and ["actor", None, None] not in actor,
        "usage": old["usage"][len(preparation) :],
        "preparation": preparation,
        "lesson": old["lesson"] if preparation else None,
    }
    return Trial.from_json(old | new)


def _prompts_in_use(db: sqlite3.Connection, prompts: dict[str, str]) -> dict[str, str]:
    """Format 1 gave a user's own env one of our special prompts if it looked like ours. Such a run keeps that one."""
    for usual, special in (("cot.txt", "cot_hotpot.txt"), ("reflect.txt", "reflect_code.txt")):
        ending = json.dumps(prompts[special].strip()[-80:])[1:]
        if db.execute("SELECT 1 FROM calls WHERE instr(prompt, ?) LIMIT 1", [ending]).fetchone():
            prompts = {**prompts, usual: prompts[special]}
    return prompts
