import pytest

from reflexion_gym import Attempt, InputError, StuckHeuristic

SAME, THOUGHT = ("go north", "A wall."), ("think: hmm", "OK.")


def reason(steps, **arguments):
    return (StuckHeuristic(**arguments).should_stop(Attempt("task", steps=tuple(steps))) or "").partition(":")[0]


def test_three_equal_actions_with_equal_responses_are_a_hallucination():
    assert reason([SAME] * 2) == ""
    assert reason([SAME] * 3) == reason([SAME, THOUGHT, SAME, THOUGHT, SAME]) == "hallucination"
    assert reason([SAME, SAME, ("go north", "A door.")]) == reason([SAME] * 3, repeats=4) == ""


def test_more_than_thirty_actions_are_inefficient_and_thoughts_do_not_count():
    walk = [(f"go {number}", "Fine.") for number in range(31)]
    assert reason(walk[:30] + [THOUGHT] * 5) == ""
    assert reason(walk) == reason(walk[:6], max_actions=5) == "inefficient planning"


def test_a_single_action_cannot_be_a_repeat():
    with pytest.raises(InputError, match="repeats must be a whole number of at least 2"):
        StuckHeuristic(repeats=1)


def test_a_loop_of_thoughts_is_cut_whatever_they_say():
    thoughts = [(f"Think: plan {number}", "OK.") for number in range(6)]
    assert reason(thoughts) == reason([THOUGHT] * 4, repeats=2) == "hallucination"
    assert reason(thoughts[:5]) == reason([*thoughts[:5], SAME, *thoughts[:5]]) == ""
    assert reason((f"Thought: I will Search[{number}]", f"Page {number}") for number in range(6)) == ""
