import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_gym import InputError, Playbook
from reflexion_gym.core.playbook import bounded
from reflexion_gym.parsing.lists import directives_in, items_in

VERBS = ("ADD", "AGREE", "EDIT", "REMOVE", "HELPFUL")


@given(st.lists(st.text(st.characters(), max_size=30), max_size=25))
def test_any_lessons_come_back_from_their_file(tmp_path_factory, texts):
    playbook, file = Playbook(bounded(texts), "mine"), tmp_path_factory.getbasetemp() / "playbook.toml"
    file.write_bytes(playbook.to_toml().encode())
    assert Playbook.load(file) == playbook and len(str(playbook).split("\n")) == max(len(playbook.lessons), 1)


def test_a_file_as_a_person_saves_it(tmp_path):
    text = 'format = 1\r\n\r\n[[lessons]]\r\ntext = """Say café,\r\n  twice."""\r\n[[lessons]]\r\ntext = ""\r\n'
    (tmp_path / "playbook.toml").write_bytes(text.encode("utf-8-sig"))
    assert str(Playbook.load(tmp_path)) == "- Say café, twice."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "upgrade reflexion-gym"),
        ("", "lacks `format = 1`"),
        ("format = 1\n[[lessons]]\ntext = no quotes", "line 3"),
        ("format = 1\n[[lessons]]\ntxt = 'a'", "Did you mean 'text'"),
        ("format = 1\n[[lesson]]\ntext = 'a'", "Did you mean 'lessons'"),
        ("format = 1\nlessons = ['a']", "lesson 1 is not written as"),
        ("format = 1\n[cost]\ntokens = 'many'", "tokens cannot be"),
        (f"format = 1\n[[lessons]]\ntext = '{'a' * 401}'", "over 400 characters"),
        ("format = 1\n#" + "a" * 9_000_000, "over 8,000,000 bytes"),
        ("format = 1\nlessons = " + "[" * 5000 + "]" * 5000, "Cannot read"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "playbook.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Playbook.load(tmp_path)


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("ADD: Say 3.5 kg.", ("ADD", (), "Say 3.5 kg.")),
        ("ADD: 3.5 kg is the limit.", ("ADD", (), "3.5 kg is the limit.")),
        ("ADD: 12:30 is how to write it.", ("ADD", (), "12:30 is how to write it.")),
        ("- **ADD 4:** Be brief.", ("ADD", (4,), "Be brief.")),
        ("2. Add: Be brief.", ("ADD", (), "Be brief.")),
        ("AGREE 2", ("AGREE", (2,), "")),
        ("Remove rule 12: it is wrong", ("REMOVE", (12,), "it is wrong")),
        ("EDIT #1: Use 2 spaces.", ("EDIT", (1,), "Use 2 spaces.")),
        ("HELPFUL: 1, 3 and 4", ("HELPFUL", (1, 3, 4), "")),
        ("HELPFUL: none", ("HELPFUL", (), "none")),
        ("Add the weight to the line.", None),
        ("ADDITIONALLY, no.", None),
    ],
)
def test_commands_are_read_as_models_write_them(line, command):
    assert directives_in(f"<think>ADD: no</think>Sure.\n{line}", VERBS) == [command] * bool(command)


def test_a_list_is_read_without_its_prose_and_headings():
    assert items_in("Advice:\n1. **Dates:**\n   - Use **ISO**.\n* Square with x**2.\nGood luck!") == [
        "Use ISO.",
        "Square with x**2.",
    ]


@given(st.lists(st.sampled_from([*VERBS, " ", ":", "\n", "1", "11", ", ", "- ", "**", "rule", "a"]), max_size=60))
def test_any_reply_is_read_into_parts_of_itself(pieces):
    reply = "".join(pieces)
    for text in [each.text for each in directives_in(reply, VERBS)] + items_in(reply):
        assert text.replace("*", "") in reply.replace("*", "") and "\n" not in text
