import copy
import json
import pickle
from collections import OrderedDict
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pyarrow
import pytest

from reflexion_gym import InputError, Reply, TaskEnv, Verdict


def test_only_the_text_of_a_task_is_shown():
    env = TaskEnv([{"id": 7, "question": "Capital?", "answer": "Ulm"}], lambda task, a: a == task["answer"])
    first = env.reset()
    wrong = env.step("Bonn")
    env.reset()
    right = env.step("Ulm")
    assert (first[0], env.task_ids) == ("Capital?", ["7"])
    assert "Ulm" not in repr((first, wrong))
    assert (wrong[:3], right[:3]) == ((wrong[0], 0.0, True), (wrong[0], 1.0, True))


@pytest.mark.parametrize(("score", "reward"), [(0.9, 0.0), (1, 1.0), (np.True_, 1.0), (np.float32(0), 0.0)])
def test_only_a_full_score_is_a_success(score, reward):
    env = TaskEnv(["q"], lambda task, answer: score)
    env.reset()
    _, got, _, _, info = env.step("a")
    assert (got, info["success"], info["score"]) == (reward, bool(reward), score)


@pytest.mark.parametrize(
    ("given", "passed", "score", "reason"),
    [
        (np.float32(0.7), True, 0.7, ""),
        (0.69, False, 0.69, ""),
        (Verdict(True), True, 1, ""),
        (Verdict(False, 0.9, "Too rude."), False, 0.9, "Too rude."),
    ],
)
def test_a_number_passes_at_the_mark_and_a_verdict_speaks_for_itself(given, passed, score, reason):
    async def scorer(task, answer):
        return given

    env = TaskEnv(["q"], scorer, pass_at=0.7)
    env.reset()
    info = env.step("a")[-1]
    assert (info["success"], info["score"], info["reason"]) == (passed, pytest.approx(score), reason)


@pytest.mark.parametrize("pass_at", [0, 80, "0.5", None, float("nan")])
def test_a_senseless_pass_mark_is_refused(pass_at):
    with pytest.raises(InputError, match="pass_at"):
        TaskEnv(["q"], pass_at=pass_at)


@pytest.mark.parametrize("score", [None, "yes", 7, float("nan"), Verdict(True, 7), Verdict("no")])
def test_a_senseless_score_is_an_error(score):
    env = TaskEnv(["q"], lambda task, answer: score)
    env.reset()
    with pytest.raises(InputError, match="from 0 to 1"):
        env.step("a")


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ({"2+2?": "4"}, "must be a list"),
        ([], "No task"),
        (["a", {"answer": "4"}], r"tasks\[1\] has no text"),
        ([{"id": 1, "task": "a"}, {"id": "1", "task": "b"}], "repeats the id"),
    ],
)
def test_bad_tasks_are_named(tasks, message):
    with pytest.raises(InputError, match=message):
        TaskEnv(tasks, lambda task, answer: True)


def test_a_reply_keeps_its_trace_when_copied():
    reply = Reply("42", ["called a", "called b"])
    for each in (copy.deepcopy(reply), pickle.loads(pickle.dumps(reply))):
        assert (each, each.trace) == ("42", "called a\ncalled b")


def test_any_unicode_survives_shared_memory():
    texts = ["😀 東京 \x00 \ud800 end", "é" * 1_000_000]
    envs = gym.vector.AsyncVectorEnv([lambda text=text: TaskEnv([text], lambda t, a: True) for text in texts])
    try:
        first, _ = envs.reset()
        second, *_ = envs.step(("a", "b"))
    finally:
        envs.close()
    assert (first, second) == (tuple(texts), ("Answer received.",) * 2)


@pytest.mark.parametrize("source", ["list", "subclass", "file", "frame"])
def test_what_an_attempt_changes_in_its_task_does_not_reach_the_next(source, tmp_path):
    row = {"question": "Add pears.", "cart": ["figs"]}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(row))
    tasks = {
        "list": [row],
        "subclass": [OrderedDict(row)],
        "file": tmp_path / "tasks.jsonl",
        "frame": pyarrow.Table.from_pylist([row]),
    }[source]

    def score(task, answer, cart):
        cart.append(answer)
        return "pears" in task.pop("cart")

    env = TaskEnv(tasks, score, setup=lambda task: nullcontext(task["cart"]))
    for answer, reward in (("pears", 1.0), ("nothing", 0.0)):
        assert env.reset()[1]["state"] == ["figs"]
        assert env.step(answer)[1] == reward


def test_a_seed_gives_the_same_draws_whether_or_not_the_task_is_named():
    env = TaskEnv(["a"], lambda task, answer: True)
    for _ in range(2):
        env.reset(seed=7, options={"task_id": env.task_ids[0]})
        assert env.np_random_seed == 7
        assert env.np_random.random() == gym.utils.seeding.np_random(7)[0].random()
