import itertools

import pytest

from reflexion_gym import LLMReflector, ReflexionWrapper, Reply, ScriptedModel, TaskEnv, compare


def prompts_after(answers, notes, replan=True):
    model = ScriptedModel(notes)
    env = ReflexionWrapper(TaskEnv(["Guess."], lambda task, answer: False), LLMReflector(model, replan=replan))
    env.reset()
    for answer in answers:
        env.step(answer)
        info = env.reset()[1]
    return [call.messages[-1]["content"] for call in model.calls], info["reflections"]


@pytest.mark.parametrize(
    "answers",
    [
        ["Thought: one\nAction: go left", "go right", "Thought: two\nAction: go left"],
        ["Try:\n```python\nx = 1\n```", "```python\nx = 2\n```", "Now:\n```python\nx = 1\n```\nDone."],
    ],
)
@pytest.mark.parametrize("replan", [True, False])
def test_the_reflector_is_told_of_a_repeated_trial_only_with_the_option(answers, replan):
    prompts, _ = prompts_after(answers, ["one", "two", "three"], replan)
    assert ["repeated the actions of attempt 1" in prompt for prompt in prompts] == [False, False, replan]


def test_a_note_that_repeats_itself_is_asked_for_once_more():
    prompts, notes = prompts_after(["a", "b"], ["I will go left.", "I will go left!", "I will go up."])
    assert "repeats an earlier note" in prompts[2]
    assert notes == ["I will go left.", "I will go up."]


def test_the_arm_sees_repeats_across_a_resume(tmp_path):
    numbers = itertools.count()
    model = ScriptedModel(lambda messages: f"n{next(numbers)}" if "Write the note" in str(messages) else "same")
    for trials in (2, 3):
        env = TaskEnv(["Guess."], lambda task, answer: False)
        compare(env, model=model, arms="reflexion,replan", trials=trials, out=tmp_path)
    told = [
        "repeated the actions" in str(call.messages) for call in model.calls if "Write the note" in str(call.messages)
    ]
    assert told[:2] == [False, False]
    assert sorted(told[2:]) == [False, True]  # The arms play in a random order.


def test_the_same_last_words_after_other_tool_calls_are_no_repeat():
    env, repeats = ReflexionWrapper(TaskEnv(["Fix it."], lambda task, answer: False), None), []
    for file in "aba":
        env.reset()
        env.step(Reply("done", trace=f"Tool call: edit({file})"))
        repeats.append(env.attempt.repeats)
    assert repeats == [None, None, 1]
