"""Small files that describe huge ones. They are read in a process with a cap on its memory."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

WIDE = ["question", "answer", *(f"c{n}" for n in range(50_000))]
SCRIPT = """
import json, resource, sys
from pathlib import Path
import openpyxl, psutil, pyarrow.parquet
from reflexion_gym import InputError
from reflexion_gym.envs.hotpot.sources import entries
from reflexion_gym.envs.questions.reader import QuestionReader

cap = psutil.Process().memory_info().data + 500_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
results = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        rows = list(entries(str(path))) if "corpus" in path.name else QuestionReader().read(path)
        results[path.name] = str(len(rows))
    except InputError as error:
        results[path.name] = str(error)
print(json.dumps(results))
"""


def workbook(path, change):
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    book.active.append(["Who?", "Eva"])
    change(book.active)
    book.save(path)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs Linux's cap on memory")
    folder = tmp_path_factory.mktemp("large")
    workbook(folder / "formatted.xlsx", lambda sheet: setattr(sheet["Z1048576"], "number_format", "0.00"))
    workbook(folder / "merged.xlsx", lambda sheet: sheet.merged_cells.add("C3:Z1048576"))
    workbook(folder / "wide.xlsx", lambda sheet: sheet.cell(1, 16_384, "far"))
    workbook(folder / "bomb.xlsx", lambda sheet: None)
    with zipfile.ZipFile(folder / "bomb.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/styles2.xml", b" " * 65_000_000)
    for name in ("bomb.jsonl.gz", "corpus.jsonl.gz"):
        (folder / name).write_bytes(gzip.compress(b" " * 2_000_000) * 1000)
    (folder / "wide.csv").write_text(",".join(WIDE) + "\n" + "x," * 50_001 + "x\n")
    (folder / "wide.json").write_text(json.dumps(dict.fromkeys(WIDE, "x")))
    pyarrow.parquet.write_table(pa.table({name: ["x"] for name in WIDE[:1001]}), folder / "wide.parquet")
    long = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 1_000_000])
    hidden = {"repeated": long, "listed": pa.ListArray.from_arrays([0, 1000], long)}
    for name, column in hidden.items():
        pyarrow.parquet.write_table(pa.table({"x": column}), folder / f"{name}.parquet", store_schema=False)
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pyarrow.parquet.write_table(pa.table({"x": ["x" * 100_000] * 700}), folder / "delta.parquet", **delta)
    rows = [{"question": "Who?", "answer": {"text": ["Eva"]}, "tags": ["a", "b"]}] * 2
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows[:1]), folder / "small.parquet")
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows[:1]), folder / "small_delta.parquet", **delta)
    (folder / "shared.json").write_text(json.dumps({"passage": "x" * 300_000, "questions": rows * 2000}))
    for name, depth in {"nested.json": 99, "deep.json": 500, "deeper.json": 500_000}.items():
        (folder / name).write_text(f'{{"question": "Who?", "answer": "Eva", "x": {"[" * depth}{"]" * depth}}}')
    (folder / "deep.csv").write_text(f"question,answer\nWho?,{'[' * 150}'a'{']' * 150}\n")
    done = subprocess.run([sys.executable, "-c", SCRIPT, folder], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "name", ["formatted.xlsx", "merged.xlsx", "nested.json", "small.parquet", "small_delta.parquet"]
)
def test_a_file_within_the_limits_is_read(results, name):
    assert results[name] == "1"


@pytest.mark.parametrize(
    ("names", "limit"),
    [
        (["bomb.jsonl.gz", "bomb.xlsx"], "The limit is 100 times a file's size"),
        (["repeated.parquet", "listed.parquet", "delta.parquet", "shared.json"], "The limit is 100 times"),
        (["corpus.jsonl.gz"], "the limit is 64 MB"),
        (["wide.csv", "wide.json", "wide.parquet", "wide.xlsx"], "the limit is 1,000"),
        (["deep.json", "deeper.json", "deep.csv"], "the limit is 100 levels"),
    ],
)
def test_a_file_past_a_limit_is_refused_by_it(results, names, limit):
    for name in names:
        assert name in results[name]
        assert limit in results[name]
