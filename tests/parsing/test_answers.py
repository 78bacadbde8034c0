import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_gym.parsing.answers import wiki_action_in as parse


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("Thought: Search[a] failed.\nAction: Finish[b]", ("finish", "b", False)),
        ("Thought: I could Finish[a] now.\nSearch[b]", ("search", "b", False)),
        ("**Action 2:** `search[ b ]`", ("search", "b", False)),
        ("```\nLookup[a [b] c]\n```\nThat should do.", ("lookup", "a [b] c", False)),
        ("<think>Action: Finish[a]</think>Finish[b]", ("finish", "b", False)),
        ("I will Search[a] and then Lookup[b].", ("search", "a", True)),
        ("Search[Action: The Movie]", ("search", "Action: The Movie", False)),
        ("Thought: Finish[a]?\nAction: Compare[a]", None),
        ("Finish[cut of", None),
        ("Research[a]", None),
        pytest.param("Search[" * 100_000, None, id="unclosed"),
    ],
)
def test_actions_are_found_as_models_write_them(text, action):
    assert parse(text) == action


@given(st.sampled_from(["Search", "Lookup", "Finish"]), st.text(st.characters(exclude_characters="[]")))
def test_any_argument_comes_back_whole(verb, argument):
    assert parse(f"Thought: next.\nAction: {verb}[{argument}]") == (verb.lower(), argument.strip(), False)
