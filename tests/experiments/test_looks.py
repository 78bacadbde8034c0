"""Seeded simulations of looking often, stopping early and leaving tasks out, on made-up results."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

from reflexion_gym.experiments.analysis import sequential, statistics
from reflexion_gym.experiments.analysis.differences import Difference, differences, tasks_needed
from reflexion_gym.experiments.analysis.results import Results

PAIR = "arm", "baseline"


def draw(dice, tasks, won, lost):
    return dice.choice([1.0, -1.0, 0.0], tasks, p=[won, lost, 1 - won - lost])


def concluded(by_task, *, extended=(), crashed=(), unfinished=()):
    ids = list(range(len(by_task)))
    settings = SimpleNamespace(task_ids=ids, seeds=[0], stop_when_decided=False, extended=extended)
    scores = {
        task: [{"arm": [by_task[task] > 0], "baseline": [by_task[task] < 0]}]
        for task in set(ids).difference(crashed, unfinished)
    }
    results = Results(settings, scores, dict.fromkeys(crashed, ""), sorted(unfinished), [], {}, Counter())
    return differences(results, [PAIR], float, graded=False)[PAIR].conclusion


def test_for_pass_or_fail_it_is_the_beta_mixture():
    expected = special.beta(3, 3) / (2**35 * special.beta(3 + 30, 3 + 5))
    assert sequential.p_value(np.array([-1.0] * 5 + [0] * 40 + [1] * 30)) == pytest.approx(expected)


def test_equal_arms_are_rarely_called_different_wherever_a_run_stops():
    dice = np.random.default_rng(0)
    for values in ([1, -1, 0, 0, 0, 0], [0.9, -0.3, -0.3, -0.3]):  # The second is graded, and skewed.
        # The peak of the wealth stands for every look.
        peaks = [sequential._log_wealth(dice.choice(values, 1000), 0.0).max() for _ in range(300)]
        assert np.mean(np.array(peaks) > np.log(20)) <= 0.05


def test_adding_tasks_until_p_is_small_stays_near_five_percent():
    dice, fooled, naive = np.random.default_rng(1), 0, 0
    for _ in range(400):
        by_task = draw(dice, 600, 0.15, 0.15)
        looks = [
            statistics.paired_p(*(by_task[:end, None] == side for side in (1, -1))) for end in range(100, 601, 100)
        ]
        naive += min(looks) < 0.05
        fooled += looks[0] < 0.05 or sequential._log_wealth(by_task, 0.0)[100:].max() > np.log(20)
    assert fooled / 400 <= 0.06 < 0.09 < naive / 400


@pytest.mark.parametrize("extended", [(), ("tasks",)])
def test_a_true_gain_of_fifteen_points_is_still_found(extended):
    dice = np.random.default_rng(2)
    found = [concluded(draw(dice, 200, 0.2, 0.05), extended=extended) == "better" for _ in range(150)]
    assert np.mean(found) > 0.9


def test_the_interval_covers_at_every_look_at_once():
    dice = np.random.default_rng(3)
    intervals = np.array([sequential.interval(draw(dice, 150, 0.25, 0.1)) for _ in range(150)])
    assert np.mean((intervals[:, 0] <= 0.15) & (intervals[:, 1] >= 0.15)) >= 0.95
    assert np.median(np.diff(intervals)) < 0.3


def test_crashes_that_hide_the_lost_tasks_make_no_winner():
    dice = np.random.default_rng(4)
    runs = [draw(dice, 100, 0.2, 0.2) for _ in range(100)]
    assert all(concluded(each[each >= 0]) == "better" for each in runs)
    assert np.mean([concluded(each, crashed=np.flatnonzero(each < 0)) == "better" for each in runs]) <= 0.05


def test_wins_that_finish_first_make_no_winner():
    dice = np.random.default_rng(5)
    runs = [draw(dice, 100, 0.2, 0.2) for _ in range(60)]
    assert np.mean([concluded(each, unfinished=np.flatnonzero(each < 0)) == "better" for each in runs]) <= 0.05


@pytest.mark.parametrize("in_sequence", [False, True])
@pytest.mark.parametrize(("won", "lost"), [(0.2, 0.1), (0.1, 0.0), (0.5, 0.2)])
def test_the_tasks_needed_give_about_the_promised_power(won, lost, in_sequence):
    seen = [1] * round(10 * won) + [-1] * round(10 * lost) + [0] * round(10 * (1 - won - lost))
    tasks = tasks_needed(Difference(won - lost, (-1, 1), 1, by_task=tuple(seen)), 1, in_sequence=in_sequence)
    dice, found = np.random.default_rng(6), 0
    for _ in range(200):
        each = draw(dice, tasks, won, lost)
        p = sequential.p_value(each) if in_sequence else statistics.paired_p(each[:, None] > 0, each[:, None] < 0)
        found += p < 0.05
    assert 0.74 <= found / 200 <= (0.92 if lost else 0.99)  # With no task lost, it errs on the safe side.
