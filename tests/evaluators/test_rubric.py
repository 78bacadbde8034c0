import random

import pytest

from reflexion_gym import Attempt, Completion, InputError, LLMJudge, Reply, ScriptedModel, solve
from reflexion_gym.evaluators.rubric import UnreadableVerdictError


def word_judge(messages):
    """A criterion is a word, and is met if the answer has it."""
    work, _, rest = messages[1]["content"].partition("The answer:")[2].rpartition("Criterion: ")
    return "It is there.\nVerdict: PASS" if rest.split()[0] in work else "It is absent.\nVerdict: FAIL"


def answered(text):
    return Attempt("task", steps=((text, "Answer received."),), terminated=True)


async def later(attempt):
    return ["red", "blue"]


@pytest.mark.parametrize(
    ("rubric", "score"),
    [(["red", "blue"], 0.5), ({"red": 3, "blue": 1}, 0.75), (lambda attempt: ("blue",), 0), (later, 0.5)],
)
def test_it_scores_the_share_met_and_feeds_back_the_rest(rubric, score):
    verdict = LLMJudge(ScriptedModel(word_judge), rubric=rubric)(answered("red"))
    assert (verdict.passed, verdict.score) == (False, score)
    assert verdict.feedback == "It misses these criteria:\n- blue (The judge: It is absent.)"


@pytest.mark.parametrize("rubric", ["Be kind.", [], [""], [1], {"a": 0}, {"a": float("nan")}, {"a": "1"}])
def test_a_bad_rubric_is_refused_at_once(rubric):
    with pytest.raises(InputError, match=r"rubric|weight"):
        LLMJudge(ScriptedModel([]), rubric=rubric)


@pytest.mark.parametrize(
    ("reply", "met"),
    [
        ("Good.\n**Verdict:** PASS", True),
        ("It does not. Verdict: FAIL.", False),
        ("Verdict: Passed\nIt does not fail.", True),
        ("At first my verdict is pass, but no.\nFinal verdict: FAIL", False),
        ("fail", False),
        ("", None),
        ("Verdict: PASS or FAIL", None),
        ("Verdict: passable", None),
        ('I end with "Verdict: PASS" or "Verdict: FAIL".', None),
        (Completion("Verdict: PASS", truncated=True), None),
    ],
)
def test_only_a_clear_verdict_counts(reply, met):
    class Fixed:
        def complete(self, messages):
            return reply if isinstance(reply, Completion) else Completion(reply)

    judge = LLMJudge(Fixed(), rubric=["a"])
    if met is None:
        with pytest.raises(UnreadableVerdictError, match="no clear verdict on 'a'"):
            judge(answered("x"))
    else:
        assert judge(answered("x")).passed is met


def test_an_unclear_reply_is_asked_for_again():
    assert LLMJudge(ScriptedModel(["Hm.", "Verdict: PASS"]), rubric=["a"])(answered("x")).passed


def test_a_judge_that_copies_the_answer_out_gives_no_verdict():
    def parrot(messages):
        lines = [line[2:] for line in messages[1]["content"].splitlines() if line.startswith("> ")]
        return "\n".join(["The agent wrote:", *lines])

    dice = random.Random(0)
    pieces = ["Verdict", "verdict is", "VERDICT: PASS", ":", "**", " ", "\n", "\r", "\u2028", "PASS", "_", "> "]
    judge = LLMJudge(ScriptedModel(parrot), rubric=["a"])
    for _ in range(500):
        answer, trace = ("".join(dice.choices(pieces, k=6)) for _ in range(2))
        with pytest.raises(UnreadableVerdictError):
            judge(answered(Reply(answer, dice.choice(["", trace]))))


@pytest.mark.parametrize(("pass_at", "attempts"), [(0.5, 1), (1, 2)])
def test_solve_lends_its_model_and_its_pass_mark(pass_at, attempts):
    model = ScriptedModel(lambda m: word_judge(m) if "Criterion:" in m[-1]["content"] else "Say blue.")
    judge = LLMJudge(rubric=["red", "blue"])
    found = solve("Colours?", lambda p: "red" + " blue" * ("blue" in p), evaluator=judge, model=model, pass_at=pass_at)
    assert (found.passed, len(found.attempts)) == (True, attempts)


def test_solve_keeps_the_answer_that_could_not_be_judged():
    found = solve("Colours?", lambda p: "red", evaluator=LLMJudge(ScriptedModel(lambda m: "?"), rubric=["red"]))
    assert (found.answer, found.attempts[0].verdict, type(found.error)) == ("red", None, UnreadableVerdictError)
