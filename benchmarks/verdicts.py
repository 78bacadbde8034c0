"""How often the verdict is right, in seeded simulations of made-up results: `python benchmarks/verdicts.py [RUNS]`.

The outcomes go through the code that `compare` and `table` conclude with. No model is called.
"""

import sys

import numpy as np

from reflexion_gym.experiments.analysis import statistics
from reflexion_gym.experiments.analysis.differences import Difference, Measurement, Sample, conclude, in_order
from reflexion_gym.experiments.analysis.pairs import chains_of
from reflexion_gym.experiments.analysis.power import tasks_needed

MAIN, CONTROL = ("reflexion", "retry"), ("reflexion", "history")
PAIRS = [MAIN, CONTROL, ("history", "retry")]
ARMS = ("retry", "history", "reflexion")


def concluded(runs, pairs=PAIRS, **design):
    """For each of `runs`, which are printed together: the conclusion of each pair. A run has each arm's outcomes."""
    chains = chains_of(pairs, ["history"])
    measurements = [
        Measurement(
            {pair: Sample(*(run[arm].astype(float)[:, None] for arm in pair), **design) for pair in pairs}, chains
        )
        for run in runs
    ]
    return [
        {pair: each.conclusion for pair, each in in_order(found, chains).items()} for found in conclude(measurements)
    ]


def is_alarm(found, pairs=PAIRS):
    return any(run[pair] in ("better", "worse") for run in found for pair in pairs)


def equal(dice, tasks=200, gains=(0, 0, 0)):
    """Tasks differ in how easy they are, so the arms' results go together, as real ones do."""
    ease = dice.beta(0.8, 1.2, tasks)
    return {arm: dice.random(tasks) < ease + gain * (1 - ease) for arm, gain in zip(ARMS, gains, strict=True)}


def leaking(dice, tasks=200):
    """Each attempt leaves state that helps the next arm on that task. The arms play in a random order."""
    ease, places = dice.beta(0.8, 1.2, tasks), dice.permuted(np.tile(np.arange(3), (tasks, 1)), axis=1)
    return {arm: dice.random(tasks) < ease + 0.25 * place for arm, place in zip(ARMS, places.T, strict=True)}


def crashing(dice, tasks=200):
    """An agent's error fails its attempt. A fault of the env leaves no result, and hits tasks that Reflexion loses."""
    run = {arm: solved & (dice.random(tasks) > 0.2) for arm, solved in equal(dice, tasks).items()}
    lost = (run["retry"] > run["reflexion"]) & (dice.random(tasks) < 0.5)
    return {arm: np.where(lost, np.nan, solved) for arm, solved in run.items()}


def gaining(dice, tasks=200):
    """Against each control, Reflexion wins 20% of the tasks and loses 5%."""
    solved = dice.random(tasks) < 0.65
    flips = {arm: dice.random(tasks) < np.where(solved, 0.2 / 0.65, 0.05 / 0.35) for arm in ARMS[:2]}
    return {"reflexion": solved, **{arm: solved ^ flip for arm, flip in flips.items()}}


def in_streams(dice, luck, gain=0.0, count=8, length=50):
    """The baseline solves half the tasks, and a memory changes a third of the results.

    It shifts each task's chance by 15 points either way, and has luck of its own that stays with its stream.
    """
    shape, is_late = (count, length), np.arange(length) >= 10
    solved = dice.random(shape) < 0.5

    def with_memory(gain):
        lasting = {
            "drifting": dice.choice([-0.005, 0.005], shape).cumsum(axis=1),
            "lasting": dice.choice([-0.1, 0.1], (count, 1)) * is_late,
            "poison": dice.choice([-0.27, 0.03], (count, 1), p=[0.1, 0.9]) * is_late,
        }
        shift = gain + lasting[luck] + dice.choice([-0.15, 0.15], shape)
        return (solved ^ (dice.random(shape) < 1 / 3 + np.where(solved, -shift, shift))).ravel()

    return {"retry": solved.ravel(), "history": with_memory(0), "reflexion": with_memory(gain)}


def streams(dice, luck, gain=0.0):
    return concluded([in_streams(dice, luck, gain)], streams=np.repeat(np.arange(8), 50))


def power_of_tasks_needed(dice, runs, won, lost, seen, *, in_sequence):
    """The number that is promised after `seen` tasks, and the share of runs of that size that are decided."""
    by_task = (1.0,) * won + (-1.0,) * lost + (0.0,) * (seen - won - lost)
    tasks = tasks_needed(Difference((won - lost) / seen, (-1, 1), 1, by_task), in_sequence=in_sequence)
    drawn = (dice.choice(by_task, tasks) for _ in range(runs))
    found = (concluded([{"reflexion": each > 0, "retry": each < 0}], [MAIN], in_sequence=in_sequence) for each in drawn)
    return tasks, np.mean([each[0][MAIN] != "undecided" for each in found])


def covers_rare_gains(dice, tasks=20, gain=0.9):
    """One task in ten gains much, and the others hardly move."""
    baseline = dice.uniform(0, 0.1, (tasks, 1))
    arm = dice.uniform(0, 0.1, (tasks, 1)) + gain * (dice.random((tasks, 1)) < 0.1)
    (low, high), (lowest, highest) = statistics.score_difference_interval(arm, baseline), statistics.mean_interval(arm)
    return low <= gain / 10 <= high, lowest <= 0.05 + gain / 10 <= highest


def both(found):
    return found[0][MAIN] == found[0][CONTROL] == "better"


ALARMS = {
    "equal arms": lambda dice: is_alarm(concluded([equal(dice)])),
    "equal arms, with leaked state": lambda dice: is_alarm(concluded([leaking(dice)])),
    "equal arms, with crashes": lambda dice: is_alarm(concluded([crashing(dice)])),
    "reflexion equal to history, both above retry": lambda dice: is_alarm(
        concluded([equal(dice, gains=(0, 0.3, 0.3))]), [CONTROL]
    ),
    "five runs of equal arms in one table": lambda dice: is_alarm(concluded([equal(dice) for _ in range(5)])),
    "8 streams of 50, drifting luck": lambda dice: is_alarm(streams(dice, "drifting")),
    "8 streams of 50, lasting luck": lambda dice: is_alarm(streams(dice, "lasting")),
    "8 streams of 50, a rare harmful lesson": lambda dice: is_alarm(streams(dice, "poison")),
}
GAINS = {
    "15 points over both controls, 200 tasks": lambda dice: both(concluded([gaining(dice)])),
    "the same, by the anytime-valid test": lambda dice: both(concluded([gaining(dice)], in_sequence=True)),
    "10 points over retry, 8 streams of 50": lambda dice: streams(dice, "drifting", 0.1)[0][MAIN] == "better",
}
SEEN = [(1, 0, 80), (2, 0, 20), (2, 1, 10), (5, 2, 10), (8, 4, 100), (3, 3, 30)]
"""Tasks won, lost and played so far."""


def share(simulate, runs):
    dice = np.random.default_rng(0)
    return np.mean([simulate(dice) for _ in range(runs)], axis=0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    for title, cases in (("Any pair called different", ALARMS), ("Gain found", GAINS)):
        for name, simulate in cases.items():
            print(f"{title}: {name}: {share(simulate, runs):.1%}", flush=True)
    difference, mean = share(covers_rare_gains, runs)
    print(
        f"Intervals that cover, with rare large gains on 20 tasks: {difference:.1%} of differences, {mean:.1%} of means"
    )
    for seen in SEEN:
        for in_sequence in (False, True):
            dice, fewer = np.random.default_rng(1), runs // (4 if in_sequence else 1)
            tasks, power = power_of_tasks_needed(dice, fewer, *seen, in_sequence=in_sequence)
            test = "anytime-valid" if in_sequence else "one look"
            print(f"Won, lost, played {seen}, {test}: {tasks} tasks needed, {power:.1%} decided", flush=True)
