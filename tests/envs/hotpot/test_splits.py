import gzip
import json

import gymnasium as gym
import pytest

from reflexion_gym import InputError
from reflexion_gym.envs.hotpot import splits
from reflexion_gym.envs.hotpot.practice import practice_questions
from reflexion_gym.envs.hotpot.questions import read_questions
from reflexion_gym.experiments.store.encoding import digest
from tests.hub import Hub, parquet

ROW = {"_id": "a", "question": "Q?", "answer": "1.50", "context": [["T", ["One.", " Two."]]]}
MAKE = """
import gymnasium as gym, reflexion_gym
for split in {}:
    env = gym.make("ReflexionHotpot-v0", split=split).unwrapped
    print(env.split, len(env.task_ids), env.reset(options={{"task_id": env.task_ids[0]}})[0][:25])
"""


def test_both_layouts_give_the_papers_questions(data):
    questions = read_questions(data / "hotpotqa/paper100.json")
    assert questions == read_questions(data / "hotpotqa/paper100.hf.jsonl")
    assert list(questions) == splits.PAPER_IDS


def test_splits_come_through_datasets_and_then_from_the_cache(data, tmp_path):
    real = [json.loads(line) for line in (data / "hotpotqa/paper100.hf.jsonl").read_text("utf-8").splitlines()]
    filler = {**real[0], "question": "Filler?", "context": {"title": ["T"], "sentences": [["One."]]}}
    rows = [{**filler, "id": f"filler{number}"} for number in range(7_305)] + real[::-1]
    files = {"distractor/validation-00000-of-00001.parquet": parquet(rows), "distractor/train-0.parquet": b"unread"}
    with Hub(splits.REPO, splits.REVISION, files) as hub:
        shown = hub.python(MAKE.format([None, "validation"]), tmp_path)
    assert shown.splitlines() == ["paper100 100 Question: VIVA Media AG c", "validation 7405 Question: Filler?"]
    cached = gym.make("ReflexionHotpot-v0", split="paper100").unwrapped
    assert {each: cached.content(each) for each in cached.task_ids} == read_questions(data / "hotpotqa/paper100.json")


def test_an_incomplete_download_is_not_used(tmp_path):
    row = {"id": "a", "question": "Q?", "answer": "A", "context": {"title": ["T"], "sentences": [["One."]]}}
    hub = Hub(splits.REPO, splits.REVISION, {"distractor/validation-0.parquet": parquet([row])})
    with hub, pytest.raises(AssertionError, match=r"gave 1 validation questions instead of 7,405.*practice"):
        hub.python(MAKE.format([None]), tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps([ROW], indent=2).encode("utf-8-sig")),
        ("a.json", b"\r\n" + json.dumps(ROW).encode() + b"\r\n\r\n"),
        ("a.JSONL.GZ", gzip.compress(json.dumps(ROW).encode(), mtime=0)),
        ("a.json", json.dumps({key.upper(): value for key, value in ROW.items()}).encode()),
        ("a.json", json.dumps(ROW).replace('"1.50"', "1.50").encode()),
        ("a.parquet", parquet([{**ROW, "context": {"title": ["T"], "sentences": [["One.", " Two."]]}}])),
    ],
    ids=["indented", "blank lines", "gzip", "upper case", "number", "parquet"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    question = read_questions(tmp_path / name)["a"]
    assert (question.text, question.answers[0], question.pages[0].text) == ("Q?", "1.50", "One. Two.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps([ROW, {**ROW, "_id": "b", "answer": " "}]), "row 2, field 'answer': empty"),
        (json.dumps([ROW, ROW]), "row 2, field '_id': 'a' is also at"),
        (json.dumps([{"_id": "a", "answer": "A"}]), "row 1, field 'question': missing"),
        (json.dumps([{**ROW, "context": [["T"]]}]), "row 1, field 'context': expected"),
        (json.dumps([ROW, 5]), "row 2: expected an object"),
        (json.dumps([ROW], indent=1)[:-30], "not valid JSON"),
        ("", "No task"),
    ],
)
def test_a_malformed_file_names_file_row_and_field(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        gym.make("ReflexionHotpot-v0", data=tmp_path / "bad.json")
    assert "bad.json" in str(error.value)


def test_practice_questions_are_fixed_and_answerable_from_their_pages():
    questions = practice_questions()
    assert digest(questions) == "8e338d3656e5be79c0bb582237088324"
    for question in questions.values():
        assert len({page.title for page in question.pages}) == 10
        assert question.answers[0] in ("yes", "no") or any(question.answers[0] in page.text for page in question.pages)
    assert {"yes", "no"} <= {question.answers[0] for question in questions.values()}
