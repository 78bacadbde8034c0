import random

import gymnasium as gym
import pytest

from reflexion_gym import Completion, compare, replay
from reflexion_gym.core.spaces import UnicodeText
from reflexion_gym.methods.lats import Lats


class Lock(gym.Env):
    """Opens on the right three letters."""

    observation_space = action_space = UnicodeText()
    opened = 0

    def reset(self, *, seed=None, options=None):
        self._typed = ""
        return f"Lock {seed}", {}

    def step(self, action):
        self._typed += action
        Lock.opened += len(self._typed) == 3
        return f"Typed {self._typed}.", float(self._typed == "cab"), len(self._typed) == 3, False, {}


class Guesser:
    """It types at random, but knows a good start when it sees one."""

    settings = {}  # noqa: RUF012

    def complete(self, messages, seed, **sampling):
        prompt = messages[-1]["content"]
        if "You rate" in prompt:
            typed = prompt.rpartition("Typed ")[2].partition(".")[0]
            return Completion(f"Only 1 of 10 is lost. Rating: {9 if 'cab'.startswith(typed) else 0}/10", 1, 1)
        return Completion("Try otherwise." if "Write the note" in prompt else random.Random(seed).choice("abc"), 1, 1)


def typist(model):
    return lambda observation, info: model.complete([{"role": "user", "content": observation}]).text


def play(out, method, **options):
    arms = {"retry": "retry", "lats": method}
    return compare(Lock(), model=Guesser(), agent=typist, arms=arms, out=out, **{"quiet": True, **options})


def test_values_lead_the_search_and_it_replays(tmp_path):
    summary = play(tmp_path, "lats", tasks=10, trials=6)
    lats, retry = (summary["arms"][arm]["solved_by_trial"][-1] for arm in ("lats", "retry"))
    assert lats >= retry + 3 and not summary["errors"]
    assert all(summary["arms"]["lats"]["cost"]["by_role"][role]["calls"] for role in ("valuer", "reflector"))
    assert replay(tmp_path, env=Lock(), agent=typist, quiet=True)["arms"] == summary["arms"]


@pytest.mark.parametrize("oracle", [True, False])
def test_every_finished_attempt_is_a_trial(tmp_path, oracle):
    def never(attempt):
        return False

    never.oracle, Lock.opened = oracle, 0
    summary = play(tmp_path, Lats(max_calls=500), tasks=1, trials=7, evaluator=never)
    assert Lock.opened == 7 + 6 and not summary["arms"]["lats"]["guesses_ahead"]


@pytest.mark.parametrize("cap", [1, 2, 5, 9, 14, 30])
def test_it_keeps_to_its_cap_on_calls(tmp_path, cap):
    summary = play(tmp_path, Lats(max_calls=cap), tasks=1, trials=50, evaluator=lambda attempt: False)
    assert cap - 2 <= summary["arms"]["lats"]["cost"]["calls"] - 3 <= cap


def test_the_printed_example_is_a_finished_attempt(tmp_path, capsys):
    play(tmp_path, "lats", tasks=1, trials=2, evaluator=lambda attempt: False, quiet=False)
    assert capsys.readouterr().out.partition("Trial 2 (")[2].count("Typed") == 3
