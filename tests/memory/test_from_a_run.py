"""What `--learn` stores."""

from reflexion_gym import ScriptedModel, SQLMemory, compare
from tests.experiments.quiz import quiz


def model(messages):
    if "Write the note" in messages[-1]["content"]:
        return "Do not answer Maria Schneider, 88231907. Log in with tr0ub4dor first."
    return "Maria Schneider, 88231907, password: tr0ub4dor"


def test_only_lessons_are_stored_and_what_their_attempts_saw_is_hidden(tmp_path, capsys):
    options = {"agent": "direct", "trials": 2, "out": tmp_path / "run", "learn": tmp_path / "lessons.sqlite"}
    compare(
        quiz(1), model=ScriptedModel(model), arms="history,placebo,self-refine,reflexion", show_trials=True, **options
    )
    (lesson,) = SQLMemory(options["learn"]).lessons("default")
    assert lesson.text == "Do not answer Maria Schneider, 88231907. Log in with [secret] first."
    assert (lesson.findings, lesson.next_passed) == (("88231907", "maria schneider"), False)
    printed = capsys.readouterr().out
    assert (printed.count("    lesson: "), printed.count("    note: ")) == (1, 2)
    assert "Example: task 0 in the arm reflexion" in printed
