"""A user's problem files and data files, and the cache of their cases."""

import subprocess
import sys

import pytest

from reflexion_gym import InputError, ReflexionGymError
from reflexion_gym.core import cache

FILE = '''\
STATEMENT = """Double it."""
EXAMPLES = [(2,)]

def solve(n: int) -> int:
    return 2 * n

def cases(rng):
    yield (rng.randint(5, 99),)
'''


@pytest.fixture
def write(tmp_path):
    def written(text=FILE, name="twice_it.py"):
        (tmp_path / "own").mkdir(exist_ok=True)
        (path := tmp_path / "own" / name).write_bytes(text.encode())
        return path

    return written


def test_one_file_or_a_folder_serves_both_languages(make, verdict, write):
    path = write("\ufeff" + FILE.replace("\n", "\r\n"))
    write("not a problem", "_notes.py")
    prompt, info = make("rust", data=path.parent).reset()
    assert prompt == "// Double it.\nfn twice_it(n: i32) -> i32 {\n"
    assert (info["task_id"], info["visible_tests"]) == ("twice-it", ["assert_eq!(twice_it(2), 4);"])
    assert [verdict(make(data=path), body) for body in ("return n + n", "return 4")] == ["Accepted", "Wrong Answer"]
    assert [verdict(make("rust", data=path), body) for body in ("n + n", "4")] == ["Accepted", "Wrong Answer"]


@pytest.mark.parametrize(("language", "body"), [("python", "return words"), ("rust", "words")])
def test_any_value_of_the_types_survives_the_way_there_and_back(make, verdict, write, language, body):
    path = write(r'''
from reflexion_gym.envs.code.leetcode.inputs import I64
STATEMENT = 'Return """words""" as in C:\\Users\\'
EXAMPLES = [(True, [], [["é"]])]
def solve(flag: bool, big: list[I64], words: list[list[str]]) -> list[list[str]]:
    return words
def cases(rng):
    yield False, [-(2**63), 2**63 - 1], [[], ["", '"],[\\', "\n\t\r\b\f\0\x01\x7f\x85\u2028", "東京😀"], []]
    yield True, [0], []
''')
    assert verdict(make(language, data=path), body) == "Accepted"


def test_cases_are_built_once_and_again_when_the_file_changes(make, verdict, write, tmp_path):
    log = tmp_path / "builds"
    logging = f"{FILE}    with open({str(log)!r}, 'a') as file: file.write('.')\n"
    before = make(data=write(logging))
    assert [verdict(before, "return 2 * n") for _ in range(2)] == ["Accepted"] * 2
    assert log.read_text() == "."
    after = make(data=write(logging.replace("2 * n", "2 * n + (n > 2)")))
    assert (verdict(after, "return 2 * n"), verdict(before, "return 2 * n")) == ("Wrong Answer", "Accepted")
    assert log.read_text() == ".."
    assert before.unwrapped.content("twice-it") != after.unwrapped.content("twice-it")


def test_a_later_process_sees_an_edit_to_what_the_file_imports(write, sandbox, tmp_path):
    path = write("import rule\n" + FILE.replace("2 * n", "2 * n + rule.EXTRA * (n > 2)"))
    play = (
        "import sys, gymnasium; env = gymnasium.make('reflexion_gym:ReflexionLeetcodeHard-v0', data=sys.argv[1]); "
        "env.reset(); print(env.step('return 2 * n')[4]['verdict'])"
    )
    for extra, expected in ((0, "Accepted"), (1, "Wrong Answer")):
        (tmp_path / "rule.py").write_text(f"EXTRA = {extra}")
        assert subprocess.check_output([sys.executable, "-Bc", play, path], cwd=tmp_path, text=True).strip() == expected


@pytest.mark.parametrize("kept", [0, 20])
def test_a_damaged_cache_is_an_error(make, verdict, kept):
    env = make(split="practice", task_ids=["practice/fair-shares"])
    verdict(env, "return 4")
    [path] = cache.home().glob("leetcode/v1-*.gz")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ReflexionGymError, match="damaged"):
        verdict(env, "return 4")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("STATEMENT", "TEXT", "no STATEMENT"),
        ("EXAMPLES", "SAMPLES", "no EXAMPLES"),
        ("def solve", "def answer", "no function `solve`"),
        ("def cases", "def inputs", "no function `cases`"),
        ("n: int", "n", "annotate `n`"),
        ("-> int", "-> float", "annotate the result"),
        ("[(2,)]", "[2]", r"example 1 is 2\. Give the arguments as a tuple, \(n,\)"),
        ("[(2,)]", "[(2,)", "loading it raised SyntaxError"),
        ("2 * n", "n // (n == 2)", "line 5: case 1 raised ZeroDivisionError"),
        ("2 * n", "n ** 30", "the result of case 1 .* An int has 32 bits"),
        ("rng.randint(5, 99)", "'5'", "`n` in case 1 is '5', which does not fit int"),
        ("yield (rng.randint(5, 99),)", "return []", "yields nothing"),
        ("def cases", "def valid(n): return n < 5\ndef cases", "case 1, .* is not `valid`"),
        ("def cases", "def check(n, expected, answer): return False\ndef cases", "`check` refuses"),
        ("def cases", "def check(n, expected, answer): return 1 / answer\ndef cases", "`check` of the answer 0 raised"),
    ],
)
def test_a_mistake_in_a_file_is_an_error_and_not_a_verdict(make, verdict, write, old, new, message):
    with pytest.raises(InputError, match=rf"twice_it\.py.*{message}"):
        verdict(make(data=write(FILE.replace(old, new))), "return 0")


def test_names_that_cannot_work_are_errors(make, verdict, write, tmp_path):
    with pytest.raises(InputError, match="Rust signature of twice_it"):
        verdict(make("rust", data=write(FILE.replace("n: int", "loop: int").replace("* n", "* loop"))), "4")
    with pytest.raises(InputError, match="Rename the file"):
        make(data=write(name="2 times.py"))
    with pytest.raises(InputError, match="both have the id 'twice-it'"):
        make(data=write(name="twice-it.py").parent)
    with pytest.raises(InputError, match="holds no problem file"):
        make(data=tmp_path)


def test_examples_are_repaired_or_dropped(make, own_rows):
    asserts = [
        "(1, 2) == rue",
        "(3, 3) == false",
        "(3, 6) == True",
        "(1) == True",
        "(0, 1) == True",
        "(x, 1) == 1",
        "(",
    ]
    _, info = make(data=own_rows(visible_tests=[f"assert isReachable{each}" for each in asserts])).reset()
    assert info["visible_tests"] == ["assert isReachable(1, 2) == True", "assert isReachable(3, 3) == False"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task_id": "check-if-point-reachable"}, "Did you mean 'check-if-point-is-reachable'"),
        ({"prompt": "Can it be reached?"}, "field 'prompt'"),
        ({"visible_tests": "assert 1"}, "field 'visible_tests'"),
    ],
)
def test_a_bad_row_is_named(make, own_rows, changes, message):
    with pytest.raises(InputError, match=f"row 1.*{message}"):
        make(data=own_rows(**changes))


@pytest.mark.parametrize("arguments", [{"language": "Rust"}, {"judge": "leetkode"}])
def test_a_misspelt_argument_gets_a_near_match(make, arguments):
    with pytest.raises(InputError, match="Did you mean"):
        make(split="practice", **arguments)
