import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from reflexion_gym import Reflexion, ScriptedModel, SlidingWindow, TaskEnv, compare
from reflexion_gym.cli import main
from reflexion_gym.experiments.analysis.paper import EXPERIMENTS
from reflexion_gym.experiments.grid import read_grid
from tests.endpoint import reply
from tests.experiments.quiz import learner, quiz

USUAL = {"arms": "retry,reflexion", "trials": 2, "price": "1,2"}
ODD = "=[a_b] 100% & $5 {x} #1 ~^\\end{tabular} <b>|é 模型 😀\nnext"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(out, respond=learner, env=None, name="scripted", **options):
    model = ScriptedModel(respond)
    model.name = name
    return compare(env or quiz(12), model=model, out=out, quiet=True, **{**USUAL, **options})


def table(capsys, *arguments):
    assert main(["table", *arguments]) == 0
    return capsys.readouterr().out


def rows(capsys, *arguments):
    return list(csv.DictReader(io.StringIO(table(capsys, *arguments, "--format", "csv"))))


def test_a_table_has_each_arms_numbers_in_percent(capsys):
    summary = run("one")
    run("two", name=ODD, evaluator=lambda attempt: False)
    retry, reflexion, blind, _ = rows(capsys, "one", "two")
    (comparison,) = summary["comparisons"]
    assert (retry["solved"], retry["difference"], retry["oracle"], blind["oracle"]) == ("8.3", "", "yes", "no")
    assert [float(reflexion[name]) for name in ("difference", "difference_low", "difference_high")] == pytest.approx(
        [100 * each for each in (comparison["difference"], *comparison["interval"])], abs=0.05
    )
    assert int(reflexion["tokens"]) == summary["arms"]["reflexion"]["cost"]["tokens"] and blind["model"] == f"'{ODD}"
    lines = table(capsys, "one", "two").splitlines()
    assert len(lines) == 6 and len({line.replace("\\|", "").count("|") for line in lines}) == 1
    assert "| 91.7 (64.6 to 98.5) | retry | +83.3 (" in lines[3] and "<b>" not in lines[4]


def test_the_latex_compiles(capsys, need):
    need(shutil.which("pdflatex"), "needs pdflatex")
    run("one", name=ODD)
    run("[two]", name=ODD, arms="reflexion,retry,placebo")
    text = table(capsys, "one", "[two]", "--format", "latex")
    Path("paper.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{text}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]
    assert text.count("\\\\\n") == 6


def test_two_runs_are_paired_task_by_task(capsys):
    run("weak", arms="retry")
    run("strong", lambda messages: "wrong" if "Task 0" in messages[-1]["content"] else "right", arms="retry")
    strong, weak = rows(capsys, "strong", "--against", "weak")
    assert (strong["baseline"], strong["difference"], strong["conclusion"]) == ("retry of weak", "83.3", "better")
    assert float(strong["p"]) == pytest.approx(2 * 13 / 2**12, rel=0.02) and weak["difference"] == ""


def test_runs_that_differ_in_more_than_the_model_say_so_or_are_refused(capsys):
    run("one")
    run("longer", trials=3, tasks=8, arms="retry")
    run("other", env=TaskEnv([f"Another {n}" for n in range(12)], lambda task, answer: False))
    assert main(["table", "longer", "--against", "one"]) == 0
    said = capsys.readouterr().err
    assert "longer has no arm reflexion" in said
    assert "the 8 tasks that both have" in said and "trials is 3 in longer and 2 in one" in said
    assert main(["table", "other", "--against", "one"]) == 2 and "cannot be paired" in capsys.readouterr().err


def test_a_pairing_says_how_many_tasks_it_rests_on(capsys):
    def breaks(attempt):
        return 1 / (attempt.info["task_id"] not in "0123") > 1

    run("a/run", lambda messages: "right", arms="retry", repeats=2)
    run("b/run", arms="retry", evaluator=breaks)
    assert main(["table", "a/run", "--against", "b/run"]) == 0
    out, err = capsys.readouterr()
    assert "| a/run |" in out and "| 12 | 100.0 (" in out and "| retry of b/run | 8 | +100.0 (" in out
    assert "the first 1 of their seeds" in err and "leave it open" in err


def test_retries_under_an_equal_budget_are_not_shown_as_fewer(capsys):
    run("plain")
    run("equal", equal_budget=True)
    assert [row["trials"] for row in rows(capsys, "equal", "plain")] == ["2+", "2", "2", "2"]
    assert main(["table", "equal", "--against", "plain"]) == 0 and "equal_budget is True" in capsys.readouterr().err


def test_a_run_with_no_finished_task_has_no_difference_and_is_not_free(capsys):
    run("done", price="0.001,0.001")
    run("begun", env=quiz(12), evaluator=lambda attempt: 1 / 0)
    for arguments in (["begun"], ["begun", "--against", "done"]):
        assert {row["difference"] for row in rows(capsys, *arguments)} == {""}
    assert "| \\<0.0001 |" in table(capsys, "done")


def test_runs_that_each_judged_themselves_are_no_valid_pair(capsys):
    def judging(word):
        return lambda messages: f"Verdict: {word}"

    options = {"env": TaskEnv([f"Task {number}" for number in range(12)]), "arms": "retry", "trials": 1}
    for name, word in (("strict", "FAIL"), ("lenient", "PASS")):
        run(name, judging(word), name=name, **options)
        run(f"{name}-judged", judging(word), name=name, evaluator_model=ScriptedModel(judging("PASS")), **options)
    lenient, _ = rows(capsys, "lenient", "--against", "strict")
    assert (lenient["difference"], lenient["conclusion"]) == ("100.0", "invalid")
    assert lenient["oracle"] == "judge only"
    lenient, _ = rows(capsys, "lenient-judged", "--against", "strict-judged")
    assert (lenient["difference"], lenient["conclusion"]) == ("0.0", "undecided")


def knowing(count):
    return lambda messages: "right" if int(messages[-1]["content"].split()[-1]) < count else "wrong"


def once(out, respond, env=None):
    return run(out, respond, env, arms="retry", trials=1)


def scored(score, size=12):
    return TaskEnv([f"Task {number}" for number in range(size)], score)


@pytest.mark.parametrize("lenient", [lambda task, answer: True, lambda task, answer: 1.0 if answer == "right" else 0.5])
def test_runs_that_scored_the_same_answer_differently_are_no_valid_pair(capsys, lenient):
    once("strict", knowing(2))
    once("lenient", knowing(2), scored(lenient))
    assert main(["table", "lenient", "--against", "strict", "--format", "json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)[0]["conclusion"] == "invalid" and "same answer different scores on 10 tasks" in err


def test_another_score_function_is_no_valid_pair_even_if_no_answer_shows_it(capsys):
    once("strict", lambda messages: "wrong")
    once("lenient", lambda messages: "nearly right", scored(lambda task, answer: "right" in answer))
    assert rows(capsys, "lenient", "--against", "strict")[0]["conclusion"] == "invalid"


def test_an_arm_is_named_with_what_sets_it_apart(capsys):
    arms = {"retry": "retry", "short": Reflexion(memory=SlidingWindow(1))}
    compare(quiz(3), model=ScriptedModel(learner), arms=arms, trials=2, out="ablation")
    assert "Arm short: memory 1" in capsys.readouterr().out and "| short (memory 1) |" in table(capsys, "ablation")


def test_runs_whose_mean_scores_are_far_apart_are_not_equivalent(capsys):
    for name, count in (("high", 80), ("low", 0)):
        once(name, knowing(count), scored(lambda task, answer: 0.9 if answer == "right" else 0.1, 80))
    row = rows(capsys, "high", "--against", "low")[0]
    assert (row["conclusion"], row["score_difference"], row["score_conclusion"]) == ("undecided", "80.0", "better")
    assert main(["table", "low", "--against", "high", "--fail-if", "worse"]) == 1


def test_one_correction_covers_all_that_a_table_prints(capsys):
    names = [f"run{number}" for number in range(5)]
    once("base", knowing(0))
    run(names[0], env=quiz(8))
    for name in names[1:]:
        shutil.copytree(names[0], name)
    for against, row in ([], 1), (["--against", "base"], 0):
        if against:
            once("six", knowing(6))
            for name in names:
                shutil.copy("six/run.sqlite", name)
        alone, together = rows(capsys, names[0], *against)[row], rows(capsys, *names, *against)
        assert (alone["p"], alone["conclusion"]) == ("0.031", "better")
        assert [(each["p"], each["conclusion"]) for each in together if each["p"]] == [("0.16", "undecided")] * 5
        assert not any("did better" in each["verdict"] for each in together)


def test_the_table_gives_both_answers(capsys):
    summary = run("three", arms="retry,history,reflexion")
    assert main(["table", "three"]) == 0
    out, err = capsys.readouterr()
    assert "| better | history: +83.3 (" in out and summary["verdict"] in err
    row = json.loads(table(capsys, "three", "--format", "json"))[2]
    assert (row["control_baseline"], row["control_conclusion"], row["verdict"]) == (
        "history",
        "better",
        summary["verdict"],
    )


def test_a_gate_passes_only_what_is_shown(capsys):
    for name, count in {"old": 40, "better": 60, "same": 40, "unclear": 37, "worse": 20}.items():
        once(name, knowing(count), quiz(80))
    once("invalid", knowing(40), scored(lambda task, answer: True, 80))
    once("empty", knowing(40), scored(lambda task, answer: 1 / 0, 80))
    run("broken", knowing(40), quiz(80), arms="retry", trials=1, budget="70tokens")
    passing = {"worse": ["better", "same", "unclear"], "not-as-good": ["better", "same"], "not-better": ["better"]}
    for gate, expected in passing.items():
        runs = ("better", "same", "unclear", "worse", "invalid", "empty", "broken")
        statuses = {name: main(["table", name, "--against", "old", "--fail-if", gate]) for name in runs}
        assert statuses == {name: int(name not in expected) for name in runs}
    assert "retry of worse fails --fail-if worse" in capsys.readouterr().err
    assert main(["table", "old", "--fail-if", "worse"]) == 2 and "--against" in capsys.readouterr().err


def test_a_gate_that_could_see_no_loss_is_shut(capsys):
    run("begun", knowing(12), arms="retry", trials=1, budget="8tokens")
    once("lost", knowing(0))
    assert main(["table", "lost", "--against", "begun", "--fail-if", "worse"]) == 1
    assert "begun is not finished" in capsys.readouterr().err
    for name, count in (("all", 12), ("none", 0)):
        run(name, knowing(count), arms="retry", trials=1, streams=3)
    assert main(["table", "none", "--against", "all", "--fail-if", "worse"]) == 1
    assert "too few streams" in capsys.readouterr().err


def test_a_caveat_goes_with_the_numbers(capsys):
    run("edited", tasks=2)
    run("edited", env=scored(lambda task, answer: answer.strip() == "right"), tasks=2, allow_code_change=True)
    assert {row["warnings"] for row in rows(capsys, "edited")} == {"code-changed"}


def test_an_invalid_comparison_is_marked_in_the_table(capsys):
    run("cold", retry_temperature=0)
    assert [(row["conclusion"], row["warnings"]) for row in rows(capsys, "cold")][1] == ("invalid", "control-repeats")


SUITE = """
models = ["small", {model = "large", price = "10,10"}]
arms = ["retry", "reflexion"]
trials = 2
price = "1,1"
workers = 1
envs = ["tests.experiments.quiz:quiz", {env = "ReflexionHotpotCoT-v0", data = "mine.json", trials = 1}]
"""


@pytest.fixture
def suite(endpoint):
    endpoint.respond = lambda body: reply(learner(body["messages"]), usage=(90, 10))
    Path("plans").mkdir()
    Path("plans/mine.json").write_text(json.dumps([{"question": "Who?", "answer": "Ann"}]))

    def play(*options, text=SUITE):
        Path("plans/suite.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        return main(["suite", "plans/suite.toml", "--out", "out", *options])

    return play


def test_a_suite_keeps_to_one_budget_and_resumes(suite, endpoint):
    assert suite("--budget", "1700tokens") == 1 and len(endpoint.requests) == 17
    assert " of 4 " in Path("out/table.md").read_text()
    assert suite("--budget", "1700tokens") == 1 and len(endpoint.requests) == 17
    assert suite("--budget", "$0.0063") == 1 and len(endpoint.requests) == 18
    assert suite() == 0 and len(endpoint.requests) == 2 * (13 + 1)
    written = list(csv.DictReader(Path("out/table.csv").read_text().splitlines()))
    assert [(row["env"], row["model"]) for row in written[::2]] == [
        (env, model) for env in ("quiz", "HotpotCoT (mine.json)") for model in ("small", "large")
    ]
    assert Path("out/table.tex").read_text().startswith("\\begin{tabular}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials = 2", "trails = 2", "Did you mean 'trials'"),
        ("trials = 1", 'trials = "one"', "whole number"),
        ("mine.json", "gone.json", "no file or folder"),
        ("HotpotCoT-v0", "HotpotCot-v0", "Did you mean 'ReflexionHotpotCoT-v0'"),
        ('"reflexion"]', '"reflection"]', "Did you mean 'reflexion'"),
        ('{model = "large", price = "10,10"}', '"small"', "the same run"),
        ('price = "1,1"', 'budget = "1usd"', "price is unknown"),
        ('data = "mine.json"', 'split = "pratice"', "Did you mean 'practice'"),
        ("trials = 1", "repeats = 0", "whole number"),
        ("trials = 1", 'prompts = "gone"', "no prompt files"),
        ("trials = 1", 'playbook = "gone"', "no playbook"),
        ("trials = 1", 'equal_budget = "false"', "true or false"),
        ("trials = 1", "equal_budget = true, stop_when_decided = true", "Leave out one"),
        ("workers = 1", "workers 1", "line 6"),
    ],
)
def test_a_mistake_anywhere_is_named_before_anything_is_paid(suite, endpoint, capsys, old, new, message):
    assert suite(text=SUITE.replace(old, new)) == 2
    assert message in capsys.readouterr().err and not endpoint.requests


def test_only_another_run_gets_another_folder(suite, endpoint):
    def play(text):
        assert suite(text=f'envs = ["ReflexionHotpotCoT-v0"]\nmodels = ["small"]\ntrials = 1\n{text}') == 0
        return len(list(Path("out").glob("*/run.sqlite"))), len(endpoint.requests)

    assert play('data = "mine.json"\nretry_temperature = 1\nmodel_args = {top_p = 0.5, max_tokens = 9}') == (1, 1)
    again = 'data = "./mine.json"\nretry_temperature = 1.0\nmodel_args = {max_tokens = 9, top_p = 0.5}\nenv_args = {}\n'
    assert play(again + "seed = 0\ntemperature = 0") == (1, 1)
    Path("plans/mine.json").write_text(json.dumps([{"question": "Who?", "answer": "Bea"}]))
    assert play(again) == (2, 1)
    assert play(again + "seed = 1") == (3, 2)


def test_two_files_of_one_name_are_two_runs(suite, endpoint):
    Path("plans/more").mkdir()
    Path("plans/more/mine.json").write_text(json.dumps([{"question": "Where?", "answer": "Rome"}]))
    entries = ", ".join(f'{{env = "ReflexionHotpotCoT-v0", data = "{each}mine.json"}}' for each in ("", "more/"))
    for _ in range(2):
        assert suite(text=f'envs = [{entries}]\nmodels = ["small"]\ntrials = 1') == 0
        assert len(list(Path("out").glob("*/run.sqlite"))) == len(endpoint.requests) == 2


def test_entries_that_could_go_on_in_one_folder_each_keep_their_own(suite, endpoint):
    models = '["small", {model = "small", task_timeout = 60}]'
    for _ in range(2):
        assert suite(text=f'envs = ["ReflexionHotpotCoT-v0"]\ndata = "mine.json"\ntrials = 1\nmodels = {models}') == 0
        assert len(list(Path("out").glob("*/run.sqlite"))) == 2 and len(endpoint.requests) == 1


def test_an_entry_adds_to_the_arguments_at_the_top():
    top = 'envs = ["ReflexionMBPP-v0"]\nmodel_args = {max_tokens = 9, top_p = 1}\n'
    Path("suite.toml").write_text(top + 'models = [{model = "small", model_args = {top_p = 0.5}}]')
    assert read_grid("suite.toml", {}).cells[0].options["model_args"] == {"max_tokens": 9, "top_p": 0.5}


def test_the_papers_experiments_are_suites():
    cells = read_grid("paper", {"models": ["any"]}).cells
    assert [(cell.env, cell.options["trials"]) for cell in cells] == [(e.env, e.trials) for e in EXPERIMENTS.values()]
    assert read_grid("humaneval", {"models": ["any"]}).cells[0] in cells
