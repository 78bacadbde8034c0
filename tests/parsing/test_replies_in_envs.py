"""Replies as models write them, played in the envs. The rows of `action_replies.jsonl` are model-labelled."""

import json
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_gym import CoTAgent, ReActAgent, ScriptedModel
from reflexion_gym.envs.house.checking import record_in
from reflexion_gym.parsing.answers import answer_in, read_answer, wiki_action_in
from reflexion_gym.parsing.commands import command_in, read_command
from reflexion_gym.parsing.fences import code_blocks

ROWS = [json.loads(line) for line in Path(__file__).with_name("action_replies.jsonl").read_text("utf-8").splitlines()]
QUESTION = {"question": "Where?", "answer": "Paris", "context": "Paris is a city."}


def make(name, task):
    own = {"split": "practice", "task_ids": task} if isinstance(task, str) else {"data": [task]}
    return gym.make(f"Reflexion{name}-v0", **own)


def play(env, action):
    env.reset(seed=0)
    observation, _, terminated, _, info = env.step(action)
    return observation, terminated, info["success"], info["unreadable"]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['kind']}-{row['env']}")
def test_a_reply_is_read_by_the_env_and_through_its_agent(row):
    env = make(row["env"], row["task"])
    agent = (CoTAgent if row["env"] == "HotpotCoT" else ReActAgent)(ScriptedModel([row["reply"]]))
    for action in (row["reply"], agent(*env.reset(seed=0))):
        if "same_as" in row["expect"]:
            assert play(env, action) == play(env, row["expect"]["same_as"])
        else:
            assert play(env, action)[2:] == (row["expect"]["success"], 0)


# "@" stands for what is meant, and "~" for what is only considered.
ACTION_FORMS = [
    *[
        "Act: @",
        "ACT 2: @",
        "Next action: @",
        "**Act:** @",
        "**Action**: **@**",
        "### Action\n@",
        "Action:\n```\n@\n```",
    ],
    *[
        "<action>@</action>",
        "<Action>\n@\n</Action>\nThat should do.",
        "<action>@",
        "\\boxed{@}",
        "$\\boxed{\\text{@}}$",
    ],
    *['{"thought": "Not ~.", "action": "@"}', '```json\n{"Action": "@"}\n```', "{'action': '@'}", "**@**"],
]
ANSWER_FORMS = [
    *[
        "<answer>@</answer>",
        "<answer>\n**@**\n</answer>",
        "<answer>\\boxed{@}</answer>",
        "\\[\n\\boxed{\\textbf{@}}\n\\]",
    ],
    *["Answer: @", "**Final Answer:** @", "## Final answer\n\n@", '{"reasoning": "Finish[~]?", "answer": "@"}'],
    *["Action: Finish[@]", "Finish[\\boxed{@}]", '{"action": "Final Answer", "action_input": "@"}'],
    *["I had \\boxed{~}, which is wrong. It is \\boxed{@}.", "\\boxed{~}\nNo.\nFinal answer: @"],
    *["\\boxed{@}\n\n**Answer:** It turns out to be @ after all.", "Action: Finish\nAction Input: @"],
]
BEFORE = [
    *["", "Thought: I wonder.\n", "**Reasoning**\nIt is near.\n\n", "Think: It may be ~.\r\n"],
    *[
        "<think>\nAction: ~\n<answer>~</answer></think>",
        "<reasoning>\\boxed{~}</reasoning>\n",
        "<action>~</action></think>\n",
    ],
]
AFTER = ["", "\n", "\n<think>Or rather\nAction: ~"]
WORDS = st.lists(st.sampled_from(["Ravel", "water", "1874", "Gömbös", "O'Neil", "1.5"]), min_size=1, max_size=3).map(
    " ".join
)


def replies(forms):
    return st.tuples(*map(st.sampled_from, (BEFORE, forms, AFTER))).map("".join)


@pytest.mark.parametrize("before", BEFORE)
def test_every_form_gives_what_was_meant_and_never_what_was_only_thought(before):
    for reply in (before + form + after for form in ACTION_FORMS for after in AFTER):
        command = reply.replace("~", "open safe 2").replace("@", "go to desk 1")
        assert read_command(command) == ("go to desk 1", True), command
        call = reply.replace("~", "Finish[no]").replace("@", "Search[A b]")
        assert wiki_action_in(call)[:2] == ("search", "A b"), call


@given(replies(ANSWER_FORMS), WORDS)
def test_every_form_gives_the_final_answer(reply, answer):
    reply = reply.replace("~", "Skell").replace("@", answer)
    assert read_answer(reply) == (answer, True)
    assert wiki_action_in(reply)[:2] == ("finish", answer)


@given(st.sampled_from(["<answer>@</answer>", "\\boxed{@}", '{"answer": "@"}']), st.sampled_from([" or ", "\n", ", "]))
def test_alternatives_are_one_wrong_answer(form, between):
    reply = between.join(form.replace("@", each) for each in ("Lyon", "Paris"))
    assert answer_in(reply) == wiki_action_in(reply).argument == "Lyon or Paris"
    assert answer_in(reply.replace("Lyon", "Paris")) == "Paris"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("9 * 2 = 18\n#### 18", "18"),
        ("She sells 9. Therefore, the answer is **18**.", "18"),
        ("So the final answer is $18$.", "18"),
        ("\\boxed{\\$1{,}250}", "$1,250"),
        ("\\boxed{\\dfrac{1}{2}}", "\\dfrac{1}{2}"),
        ('{"answer": 1.50}', "1.50"),
        ("It is on the Seine.\n\n**Paris**", "Paris"),
        ("Action: Paris\n\nIt is on the Seine.", "Paris"),
        ("I put it in <answer> and </answer> tags: <answer>Paris</answer>", "Paris"),
        ("Finish[Lyon] would be hasty.\n<answer>Paris</answer>", "Paris"),
        ("I doubt that the answer is Paris.", "I doubt that the answer is Paris."),
        ("**Lyon**\n**Paris**", "**Lyon**\n**Paris**"),
        ("It is \\boxed{18", ""),
        ("<answer>The answer is Paris.</answer>", "Paris"),
        ("Answer: **Paris**\n\nWhy this answer: the Seine.", "Paris"),
        ("The answer is **Paris**.\n\nIt is on the Seine.", "Paris"),
        ("The answer is Paris.\nWait, Lyon.", "The answer is Paris.\nWait, Lyon."),
        ("\\boxed{Paris}\nWait, no.\nThe answer is Rome.", "Rome"),
        ("<|begin_of_thought|>Rome<|end_of_thought|><|begin_of_solution|>Paris<|end_of_solution|>", "Paris"),
        ("Thought: Easy.\nParis", "Paris"),
        ("Thought: It could be \\boxed{Paris} or Finish[Paris], but I must check", ""),
        ('Well<thinking kind="x">Finish[Paris]</thinking >', "Well"),
    ],
)
def test_answers_in_other_dress(reply, answer):
    assert answer_in(reply) == answer
    action = CoTAgent(ScriptedModel([reply]))("Where?", {"prompt_style": "question"})
    assert answer_in(action) == answer


@pytest.mark.parametrize(
    "reply",
    [
        "<search>x</search>\n<information>made up</information>\n<answer>y</answer>",
        '<tool_call>\n{"name": "search", "arguments": {"query": "x"}}\n</tool_call>',
        '{"action": {"type": "Search", "input": "x"}}',
        'Action: search("x")',
        "Thought: It may be \\boxed{y}.\nSearch[x]",
        "Thought: It may be <answer>y</answer>.\nAction: Search[x]",
        "Search[x]\nObservation: made up\nAnswer: y",
    ],
)
def test_a_search_in_other_dress(reply):
    assert wiki_action_in(reply)[:2] == ("search", "x")


@pytest.mark.parametrize(
    "reply",
    [
        "Thought: first the desk\nthen the shelf\ngo to desk 1",
        "The lamp is on a desk.\n\nGo to desk 1.",
        "Think: The lamp first. Act: go to desk 1\nObs: made up\n> look",
        "My next action is: go to desk 1",
        '{"action": "go to", "target": "desk 1"}',
        "<action>Action: [go to desk 1]</action><|im_end|>",
        "Think: <action>look</action> is possible, but no use.\ngo to desk 1",
    ],
)
def test_a_command_in_other_dress(reply):
    assert read_command(reply) == ("go to desk 1", True)


@pytest.mark.parametrize("form", ["<answer>@</answer>", "\\boxed{@}", '{"record": "@"}', "Act: @", "@\n<think>1, 2"])
def test_a_record_in_other_dress(form):
    record = "Sam; pots; 3 kg; Bern; 2030-01-31"
    assert record_in("<thinking>Ann, 2 kg</thinking>Thought: 5 fields.\n" + form.replace("@", record)) == record


@pytest.mark.parametrize(
    ("name", "task", "wrong"),
    [
        ("Hotpot", QUESTION, ["Finish[Lyon]", "Search[]", "Compare[a, b]", "<answer>Lyon</answer>"]),
        ("HotpotCoT", QUESTION, ["Finish[Lyon]", "Lyon", "Answer: " + "very " * 20 + "far"]),
        ("Alfworld", "practice/look_at_obj_in_light-1", ["go to moon 1", "pick up mug", "dance", "think: hm"]),
        ("HouseRules", "practice/0", ["Sam, pots, 3 kg"]),
    ],
)
def test_only_a_reply_with_no_action_is_unreadable(name, task, wrong):
    env = make(name, task)
    prose = "I am sorry, but there is not enough here for me to say what should be done."
    for reply in ["", prose, "<think>Finish[Paris]\nAction: look\nAnswer: 1", '{"thought": "Finish[Paris]']:
        assert play(env, reply)[2:] == (False, 1), reply
    for reply in wrong:
        assert play(env, reply)[2:] == (False, 0), reply


def test_unreadable_actions_add_up_over_an_episode():
    env = make("Hotpot", QUESTION)
    env.reset()
    assert [env.step(each)[4]["unreadable"] for each in ("Hm.", "Search[a]", "Hm.")] == [1, 1, 2]


@pytest.mark.parametrize("agent", [CoTAgent, ReActAgent])
@pytest.mark.parametrize(
    ("reply", "asking"),
    [
        ("6 sevens. <answer>42</answer>", "Use <answer> tags."),
        ("It is $\\boxed{42}$.", "Use \\boxed{}."),
        ('{"thought": "6 sevens", "action": "42"}', "Reply in JSON."),
        ("Thought: 6 sevens.\nFinal answer: 42", "End with 'Final answer:'."),
    ],
)
def test_an_env_that_is_not_ours_gets_the_bare_answer_unless_it_asked_for_the_form(agent, reply, asking):
    action = agent(ScriptedModel([f"<reasoning>Action: 41</reasoning>{reply}"]))("6 x 7?", {})
    assert action == "42"
    assert "Action: 41" in action.trace
    assert agent(ScriptedModel([reply]))("6 x 7?", {"instructions": asking}) == reply


def test_a_block_that_the_task_asks_for_is_not_thinking():
    reply = "<analysis>Sales rose.</analysis>"
    assert CoTAgent(ScriptedModel([f"Action: {reply}"]))("Report in <analysis> tags.", {}) == reply


PIECES = ["<think>", "</think>", "<action>", "</answer>", "\\boxed{", "}", '{"a":', '{"action":"', "Finish[", "]", "\n"]
PIECES += [
    "Action:",
    "Answer:",
    "**",
    "`",
    "'",
    '"',
    " ",
    "$",
    "1",
    "go a ",
    "the answer is ",
    "\\",
    "<answer>a</answer>",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_raises(text):
    assert "\n" not in command_in(text) + record_in(text)
    assert isinstance(answer_in(text), str)
    assert (wiki_action_in(text) or ["search"])[0] in ("search", "lookup", "finish")


@pytest.mark.parametrize(
    "form", ["[BEGIN]\n@\n[DONE]", "@\n[DONE]\n", "[BEGIN] @ [DONE]", "```python\n[BEGIN]\n@\n[DONE]\n```"]
)
def test_the_markers_of_mbpp_s_prompt_are_no_code(form):
    code = "def f(states):\n    return states[DONE]"
    assert [block.strip() for block in code_blocks(form.replace("@", code))] == [code]
