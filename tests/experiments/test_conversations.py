"""Logged conversations, as each library and service saves them."""

import gzip
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_gym import InputError, Playbook, ScriptedModel, TaskEnv, compare, replay
from reflexion_gym.cli import main
from reflexion_gym.core.chat import turns_in
from reflexion_gym.core.playbook import gist
from reflexion_gym.experiments.learning.conversations import read_conversations
from reflexion_gym.experiments.store.encoding import digest

ASK, RULES, ARGUMENTS, FOUND, SAID = "Where is my order?", "Be brief.", {"order": 7}, "In Köln", "It is lost."
CALL = {"id": "1", "type": "function", "function": {"name": "track", "arguments": json.dumps(ARGUMENTS)}}
OPENAI = [
    {"role": "system", "content": RULES},
    {"role": "user", "content": ASK},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": FOUND},
    {"role": "assistant", "content": SAID, "tool_calls": None, "refusal": None},
]
ROWS = {
    "chat completions": {"messages": OPENAI},
    "a text column": {"Messages": json.dumps(OPENAI)},
    "a proxy": {"request": {"messages": OPENAI[:-1]}, "response": {"choices": [{"message": OPENAI[-1]}]}},
    "the reply apart": {"messages": OPENAI[:-1], "response": SAID},
    "the reply twice": {"messages": OPENAI, "output": SAID},
    "responses": {
        "instructions": RULES,
        "input": ASK,
        "output": [
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "1", **CALL["function"]},
            {"type": "function_call_output", "call_id": "1", "output": FOUND},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]},
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": RULES}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": ASK}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "tool_use", "id": "1", "name": "track", "input": ARGUMENTS},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": FOUND}]}]},
            {"role": "assistant", "content": SAID},
        ],
    },
    "gemini": {
        "system": RULES,
        "contents": [
            {"role": "user", "parts": [{"text": ASK}]},
            {"role": "model", "parts": [{"functionCall": {"name": "track", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": FOUND}}]},
            {"role": "model", "parts": [{"text": SAID}]},
        ],
    },
    "gemini behind a proxy": {
        "request": {
            "systemInstruction": {"parts": [{"text": RULES}]},
            "contents": [
                {"role": "user", "parts": [{"text": ASK}]},
                {"role": "model", "parts": [{"functionCall": {"name": "track", "args": ARGUMENTS}}]},
                {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": FOUND}}]},
            ],
        },
        "response": {"candidates": [{"content": {"role": "model", "parts": [{"text": SAID}]}}]},
    },
    "bedrock": {
        "system": [{"text": RULES}],
        "messages": [
            {"role": "user", "content": [{"text": ASK}]},
            {"role": "assistant", "content": [{"toolUse": {"name": "track", "input": ARGUMENTS}}]},
            {"role": "user", "content": [{"toolResult": {"content": [{"text": FOUND}]}}]},
        ],
        "response": {"output": {"message": {"role": "assistant", "content": [{"text": SAID}]}}},
    },
    **{
        f"ai sdk {version}": {
            "system_prompt": RULES,
            "messages": [
                {"role": "user", "parts": [{"type": "text", "text": ASK}]},
                {"role": "assistant", "parts": [{"type": "step-start"}, tool, {"type": "text", "text": SAID}]},
            ],
        }
        for version, tool in {
            4: {"type": "tool-invocation", "toolInvocation": {"toolName": "track", "args": ARGUMENTS, "result": FOUND}},
            5: {"type": "tool-track", "state": "output-available", "input": ARGUMENTS, "output": FOUND},
        }.items()
    },
    "sharegpt": {
        "system": RULES,
        "conversations": [
            {"from": "human", "value": ASK},
            {"from": "function_call", "value": 'track({"order": 7})'},
            {"from": "observation", "value": FOUND},
            {"from": "gpt", "value": SAID},
        ],
    },
}


@pytest.fixture
def read(tmp_path):
    def read(*rows):
        (path := tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return read_conversations(path)

    return read


def talk(*texts, passed=False, **more):
    messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(texts)]
    return {"messages": messages, "passed": passed, **more}


def check(conversations):
    ((attempt,),) = (task.attempts for task in conversations.tasks.values())
    assert (attempt.task, attempt.instructions, attempt.answer) == (ASK, RULES, SAID)
    assert attempt.steps[0] == ('Tool call: track({"order": 7})', f"Tool result: {FOUND}")
    assert (attempt.passed, attempt.verdict.feedback) == (False, "It was not lost.")


@pytest.mark.parametrize("form", ROWS)
def test_every_form_gives_the_same_attempt(read, form):
    check(read({**ROWS[form], "passed": False, "feedback": "It was not lost."}))


def test_so_does_each_way_in_which_langchain_saves_messages(read):
    from langchain_core.load import dumpd
    from langchain_core.messages import convert_to_messages, messages_to_dict

    messages = convert_to_messages([{**each, "content": each["content"] or ""} for each in OPENAI])
    for saved in (messages_to_dict(messages), dumpd(messages), [each.model_dump() for each in messages]):
        check(read({"messages": saved, "success": "FALSE", "feedback": "It was not lost."}))


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx", "log.parquet", "log.json", "log.jsonl.gz", "wrapped.json"])
def test_so_does_every_kind_of_file(tmp_path, name):
    rows = [{"messages": OPENAI, "passed": False, "feedback": "It was not lost."}, talk("Hi", "Hi!", passed=None)]
    frame, path = pd.DataFrame(rows), tmp_path / name
    {
        "log.csv": frame.to_csv,
        "log.xlsx": frame.to_excel,
        "log.parquet": frame.to_parquet,
        "log.json": lambda path: frame.to_json(path, orient="records", indent=2),
        "log.jsonl.gz": lambda path: path.write_bytes(gzip.compress("\r\n\r\n".join(map(json.dumps, rows)).encode())),
        "wrapped.json": lambda path: path.write_text(json.dumps({"count": 2, "conversations": rows})),
    }[name](path)
    check(read_conversations(path))


def test_it_says_how_many_it_used_and_why_not_the_others(read):
    found = read(
        talk(ASK, "Right.", passed=1),
        talk(ASK, "Wrong.", passed="no"),
        talk(ASK, "Wrong."),
        talk(ASK, "Right too.", passed=True),
        talk("Other", "Fine.", passed=None),
        talk("Other"),
        {"messages": [], "passed": True},
        talk("Hi", "Hello?", "Cancel it.", "No.", "Why?"),
    )
    assert {task_id: [each.answer for each in task.attempts] for task_id, task in found.tasks.items()} == {
        "log.jsonl row 1": ["Wrong.", "Right."],
        "log.jsonl row 8": ["No."],
    }
    assert found.tasks["log.jsonl row 8"].attempts[0].steps == (("Hello?", "User: Cancel it."), ("No.", "User: Why?"))
    assert found.summary() == (
        "Used 3 of 8 conversations in log.jsonl: 1 passed and 2 failed. Left out: 2 that repeat a failure or a success "
        "at the same request (first at row 3); 1 with no verdict in the field 'passed' (first at row 5); 1 with no "
        "reply from the assistant (first at row 6); 1 with no message from the user in the field 'messages' (first at "
        "row 7)."
    )
    assert found.summary(["log.jsonl row 8"]).startswith("Used 1 of 8")
    assert "2 that the learner did not get to" in found.summary(["log.jsonl row 8"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([{"messages": OPENAI, "score": 1}], "1 row with no verdict in the field 'passed'"),
        ([talk(ASK, SAID, passed=1), talk(ASK, SAID, passed=5)], "row 2, field 'passed': expected true or false"),
        ([{"messages": "User: Hi", "passed": True}], "row 1, field 'messages': expected a list"),
        ([{"messages": [*OPENAI, {"role": "critic"}], "passed": True}], "Message 6 has the role 'critic'"),
    ],
)
def test_what_cannot_be_read_is_named(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(*rows)


def test_a_request_is_an_overlap_and_a_shared_opening_is_none(read):
    long_opening, question = "Good morning, I need some help.", "What is the capital of Peru?"
    found = read(
        talk("Hi", "Hello.", "Please cancel order 17.", "Done.", "Yes"),
        talk("Hi", "Hello."),
        talk(long_opening, "With what?", "My parcel is late again.", "Sorry."),
        talk(long_opening, "With what?", "My bill is far too high.", "Sorry."),
        talk(question, "Cusco.", "That is wrong.", "Lima."),
        talk(question, "Quito.", "Are you sure?", "Lima."),
        talk("2 + 2?", "5"),
    )
    known = set().union(*(task.fingerprints for task in found.tasks.values()))
    texts = ["Hi", "Yes", long_opening, "please cancel order 17", question, "2 + 2?"]
    assert [digest(gist(text))[:16] in known for text in texts] == [False] * 3 + [True] * 3


def test_no_secret_reaches_the_learner(read):
    row = talk("I am ada@example.org, and my password is hunter2.", "I sent hunter2.\ud800", feedback="Leaked hunter2")
    ((attempt,),) = (task.attempts for task in read(row).tasks.values())
    assert (attempt.answer, attempt.verdict.feedback) == ("I sent [secret].?", "Leaked [secret]")
    assert attempt.task == "I am [secret], and my password is [secret]."


def test_learn_from_a_log_and_compare_on_other_requests(read, endpoint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [
        {"messages": OPENAI, "passed": False, "feedback": "It was not lost. Tell ada@example.org."},
        talk("Hi", "Hello?", "Please cancel order 17.", "Done.", passed=True),
        talk("Unrated", "Fine.", passed=None),
    ]
    read(*rows)
    endpoint.respond = lambda body: "ADD: Trust the tracker."
    command = ["learn", "--from", "log.jsonl", "--model", "any", "--out", "learned"]
    assert main(command) == main(command) == 0
    assert "Used 2 of 3 conversations in log.jsonl" in capsys.readouterr().out
    failure, success = (each.body["messages"][-1]["content"] for each in endpoint.requests)
    assert all(each in failure for each in (RULES, ASK, 'track({"order": 7})', FOUND, "It was not lost."))
    assert "Please cancel order 17." in success
    assert not any(b"ada@" in path.read_bytes() for path in (tmp_path / "learned").rglob("*") if path.is_file())
    assert str(Playbook.load("learned")) == replay("learned")["playbook"] == "- Trust the tracker."

    def measure(task, out):
        env, model = TaskEnv([task], lambda task, answer: True), ScriptedModel(lambda messages: "Yes.")
        return compare(env, model=model, playbook="learned", trials=1, out=out, quiet=True)

    assert measure("Hi", "opening")["arms"]["playbook"]["solved_by_trial"] == [1]
    with pytest.raises(InputError, match="learned on 1 of these tasks"):
        measure("please cancel order 17", "overlap")

    read(*rows, talk("A new request", "Wrong."))
    assert main(command[:-2]) == 0
    assert "Used 3 of 4 conversations" in capsys.readouterr().out


WORDS = st.sampled_from(
    [
        "role",
        "content",
        "type",
        "text",
        "user",
        "assistant",
        "tool",
        "tool_use",
        "tool_result",
        "function_call",
        "function",
        "tool_calls",
        "parts",
        "name",
        "data",
        "functionCall",
        "functionResponse",
        "output",
    ]
)
JSON = st.recursive(
    st.none() | st.integers(0, 1) | WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner)
)


@given(st.dictionaries(WORDS, JSON, max_size=3), WORDS)
def test_any_message_is_read_or_refused(fields, role):
    try:
        assert all(isinstance(each.text, str) for each in turns_in([{**fields, "role": role}]))
    except InputError as error:
        assert str(error).startswith("Message 1 ")
