"""Online methods: a memory belongs to one stream, and the result does not depend on how the run was played."""

import random

import pytest

from reflexion_gym import InputError, ModelError, ScriptedModel, compare, online, replay
from tests.experiments.quiz import asking, outcome, quiz, say


@online
def notebook(stream):
    lessons, writer = [], None
    for task in stream:
        attempt = task.attempt(notes=lessons[-2:])
        yield attempt
        writer = writer or task.model("writer")
        lessons.append(say(writer, f"Lesson on {task.text}"))


def reply(messages):
    prompt = messages[-1]["content"]
    return prompt if prompt.startswith("Lesson on") else random.Random(prompt).choice(["right", "wrong"])


def run(out, method=notebook, model=None, **options):
    options = {"arms": {"retry": "retry", "mine": method}, "agent": asking, "quiet": True, **options}
    return compare(quiz(26), model=model or ScriptedModel(reply), out=out, **options)


def test_each_stream_has_a_memory_of_its_own_and_learning_is_charged(tmp_path):
    summary = run(tmp_path, model=(model := ScriptedModel(reply)))
    assert (summary["trials"], list(map(len, summary["streams"]))) == (1, [3] * 8)
    assert summary["arms"]["mine"]["cost"]["by_role"]["writer"]["calls"] == 24
    prompts = [call.messages[-1]["content"] for call in model.calls]
    for first, second, third in summary["streams"]:
        (shown,) = (each for each in prompts if each.endswith(f"\nTask {third}"))
        assert shown.startswith("Your notes from earlier tasks:\n")
        assert [line for line in shown.splitlines() if "Lesson on" in line] == [
            f"- Lesson on Task {n}" for n in (first, second)
        ]
    assert len(summary["comparisons"][0]["by_stream"]) == 8


@pytest.mark.parametrize("reshuffle", [False, True])
def test_the_result_is_the_same_at_any_worker_count_and_after_any_stop(tmp_path, reshuffle):
    options = {"streams": 6, "reshuffle": reshuffle, "tasks": 12}
    whole, dice, stops = run(tmp_path / "whole", **options), random.Random(0), 0
    while True:
        limit = dice.randint(3, whole["spent"]["calls"] // 2)
        model = ScriptedModel(lambda messages: ModelError("down") if len(model.calls) > limit else reply(messages))  # noqa: B023
        try:
            summary = run(tmp_path / "run", model=model, workers=dice.randint(1, 8), **options)
            break
        except ModelError:
            stops += 1
    assert stops and outcome(summary) == outcome(whole)
    assert outcome(
        replay(tmp_path / "run", env=quiz(26), agent=asking, arms={"mine": notebook}, quiet=True)
    ) == outcome(whole)
    assert run(tmp_path / "again", model=ScriptedModel([]), reuse=tmp_path / "run", **options)["arms"] == whole["arms"]


def peeking(stream):
    for task in list(stream):
        yield task.attempt()


def twice(stream):
    for task in stream:
        yield (attempt := task.attempt())
        yield attempt


def quitting(stream):
    yield next(stream).attempt()


def guessing(stream):
    for task in stream:
        yield max(task.attempt(), task.attempt(["Again."]), key=lambda each: each.passed)


def going_back(stream):
    yield (first := next(stream)).attempt()
    yield next(stream) and first.attempt()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (peeking, "cannot look ahead"),
        (twice, "yielded a second"),
        (quitting, "ended early"),
        (guessing, "more judged attempts"),
        (going_back, "has moved on"),
    ],
)
def test_an_online_method_keeps_to_the_rules(tmp_path, method, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, online(method))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"streams": 14}, "too few"), ({"stop_when_decided": True}, "fixed beforehand"), ({"repeats": 2}, "--repeats")],
)
def test_what_streams_cannot_do_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, **options)


def test_a_run_of_streams_is_not_extended(tmp_path):
    run(tmp_path, streams=6)
    with pytest.raises(InputError, match="other settings: streams"):
        run(tmp_path, streams=8)
