import re

import pytest

from reflexion_gym import ScriptedModel, Verdict
from tests.methods.guessing import prompts, run


def test_placebo_shows_one_new_empty_note_a_trial_until_a_pass(tmp_path):
    model, again = (ScriptedModel(["a", "b", "right"]) for _ in range(2))
    arm = run(tmp_path / "one", ["placebo"], model, trials=4)["arms"]["placebo"]
    assert (arm["solved_by_trial"], arm["cost"]["calls"]) == ([0, 0, 1, 1], 3)
    assert [re.findall(r"Note (\d) was filed", each) for each in prompts(model)] == [[], ["2"], ["3"]]
    run(tmp_path / "other", ["placebo"], again, trials=4)
    assert prompts(again) == prompts(model)


def test_best_of_n_keeps_the_evaluators_favourite_and_stops_at_a_full_score(tmp_path):
    verdicts = {"a": Verdict(False, 0.2), "right": Verdict(True, 0.6), "b": Verdict(False, 0.9), "c": Verdict(True, 1)}
    model = ScriptedModel(list(verdicts))
    summary = run(tmp_path, ["best-of-n"], model, trials=5, evaluator=lambda attempt: verdicts[attempt.answer])
    assert summary["arms"]["best-of-n"]["solved_by_trial"] == [0, 1, 1, 0, 0]
    assert prompts(model) == ["Riddle 0"] * 4


def test_best_of_n_takes_a_pass_with_no_score_for_full_marks(tmp_path):
    summary = run(tmp_path, ["best-of-n"], ["right"] * 5, trials=5, evaluator=lambda attempt: Verdict(True))
    assert summary["arms"]["best-of-n"]["cost"]["calls"] == 1


@pytest.mark.parametrize(
    ("replies", "solved"),
    [
        (["a1", "right", "right", "a1"], [0, 0, 1, 0]),
        (["right", "Paris", "paris.", "b"], [1, 1, 0, 0]),
        (["", "", "right", ""], [0, 0, 1, 1]),
    ],
)
def test_vote_takes_the_commonest_answer_and_ignores_the_oracle(tmp_path, replies, solved):
    arm = run(tmp_path, ["vote"], replies, trials=4)["arms"]["vote"]
    assert (arm["solved_by_trial"], arm["cost"]["calls"], arm["judged"]) == (solved, 4, False)


def test_self_refine_scores_the_last_version_though_an_earlier_one_was_right(tmp_path):
    model = ScriptedModel(["right", "Too short. Verdict: FAIL", "b", "Verdict: PASS"])
    arm = run(tmp_path, ["self-refine"], model, trials=4)["arms"]["self-refine"]
    assert arm["solved_by_trial"] == [1, 0, 0, 0]
    assert [arm["cost"]["by_role"][role]["calls"] for role in ("actor", "critic")] == [2, 2]
    assert "I answered: right\nMy review of that: Too short." in prompts(model)[2]
