import json
import pickle

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from reflexion_gym import InputError, TaskEnv

ROWS = [{"ID": "a", "Answer": "Ulm", "Question": "Where, then?"}, {"ID": "b", "Answer": "7", "Question": "How many?"}]
FRAME = pd.DataFrame(ROWS)
WRITERS = {
    "t.csv": lambda path: path.write_text("My tasks\n\n" + FRAME.to_csv(sep=";", index=False) + ";;\n"),
    "t.json": lambda path: path.write_text(json.dumps(ROWS)),
    "t.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.parquet": FRAME.to_parquet,
    "t.xlsx": lambda path: FRAME.assign(Answer=[" Ulm\xa0", 7]).to_excel(path, index=False),
}


def exact(task, answer):
    return answer == task["answer"]


@pytest.mark.parametrize("prompt", [None, "question", lambda task: task["Question"]])
@pytest.mark.parametrize("source", [*WRITERS, FRAME, FRAME.set_index("ID"), pa.Table.from_pylist(ROWS)])
def test_every_source_gives_the_same_tasks(source, prompt, tmp_path):
    if isinstance(source, str):
        WRITERS[source](source := tmp_path / source)
    env = pickle.loads(pickle.dumps(TaskEnv(source, exact, prompt=prompt)))
    assert env.task_ids == ["a", "b"]
    for row in ROWS:
        first = env.reset(options={"task_id": row["ID"]})
        assert first[0] == row["Question"] and row["Answer"] not in repr(first)
        assert env.step(row["Answer"])[1] == 1


def test_json_and_frames_keep_their_types(tmp_path):
    rows = [{"task": "q", "n": 1.5, "cases": [[1], [2, 3]]}, {"task": "r", "n": None, "cases": []}]
    (tmp_path / "t.json").write_text(json.dumps(rows))
    pd.DataFrame(rows).to_parquet(tmp_path / "t.parquet")
    for source in (tmp_path / "t.json", pd.read_parquet(tmp_path / "t.parquet")):
        assert [TaskEnv(source).content(each) for each in "01"] == rows


@pytest.mark.parametrize("prompt", [None, "text", lambda task: task["text"]])
def test_no_other_column_stands_in_for_a_missing_prompt(prompt, tmp_path):
    frame = pd.DataFrame({"output": ["4"], "input": ["2 + 2?"]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    for source in (frame, tmp_path / "t.csv"):
        with pytest.raises(InputError, match="prompt"):
            TaskEnv(source, exact, prompt=prompt)


@pytest.mark.parametrize(
    ("source", "prompt", "message"),
    [
        ("What is 2 + 2? " * 99, None, "There is no file"),
        (pd.DataFrame({"task": ["a", None], "n": [1, 2]}), None, r"tasks\[1\] has no text"),
        (pd.DataFrame([["a", "b"]], columns=["task", "task"]), None, "Two columns"),
        (FRAME, lambda task: None, "no text from prompt"),
        (FRAME, 3, "prompt must be"),
    ],
    ids=range(5),
)
def test_bad_sources_are_named(source, prompt, message):
    with pytest.raises(InputError, match=message):
        TaskEnv(source, exact, prompt=prompt)


def test_a_cell_that_cannot_be_read_is_an_error_only_when_it_is_used(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    book.active.append(["Price?", "#DIV/0!"])
    book.save(tmp_path / "t.xlsx")
    env = TaskEnv(tmp_path / "t.xlsx", exact)
    env.reset()
    with pytest.raises(InputError, match="row 2, field 'answer'"):
        env.step("1")


def test_another_prompt_is_other_data():
    assert TaskEnv(FRAME, prompt="Question").content("a") != TaskEnv(FRAME, prompt="ID").content("a")
