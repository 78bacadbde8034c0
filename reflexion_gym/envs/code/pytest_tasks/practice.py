"""A few tasks of our own, to try the env with no data."""

from functools import cache
from textwrap import dedent

from reflexion_gym.envs.code.pytest_tasks.task import PytestTask

_TASKS = {
    "durations": (
        "`seconds(text)` reads a duration such as `1h30m` or `45s`, and returns it in seconds. The units are `h`, `m` "
        "and `s`. Each may appear once, in that order, after a whole number. Any other text raises `ValueError`.",
        "def seconds(text):\n    ...\n",
        """
        import pytest
        from durations import seconds

        def test_one_unit():
            assert (seconds("45s"), seconds("2m"), seconds("3h")) == (45, 120, 10800)

        def test_several_units():
            assert (seconds("1h30m"), seconds("1h0m5s")) == (5400, 3605)

        @pytest.mark.parametrize("text", ["", "10", "5s1m", "1m1m", "1.5h", "2d"])
        def test_any_other_text_is_refused(text):
            with pytest.raises(ValueError):
                seconds(text)
        """,
    ),
    "history": (
        "A `History` holds an editor's text in its attribute `text`, which starts empty. `write(more)` appends to it. "
        "`undo()` takes back the last write, and `redo()` makes the last undone write again. Each does nothing if "
        "there is no such write. After a new write, nothing can be redone.",
        "class History:\n    def write(self, more):\n        ...\n\n    def undo(self):\n        ...\n\n"
        "    def redo(self):\n        ...\n",
        """
        from history import History

        def played(*steps):
            history = History()
            for step in steps:
                {"<": history.undo, ">": history.redo}.get(step, lambda: history.write(step))()
            return history.text

        def test_writes_add_up():
            assert (played(), played("ab", "c")) == ("", "abc")

        def test_undo_and_redo_go_write_by_write():
            assert (played("a", "bc", "<"), played("a", "bc", "<", "<", ">")) == ("a", "a")

        def test_with_nothing_to_undo_or_redo_nothing_happens():
            assert played("<", "a", ">") == "a"

        def test_a_write_ends_what_could_be_redone():
            assert played("a", "<", "b", ">") == "b"
        """,
    ),
    "pages": (
        "`ranges(pages)` writes page numbers as an index does: in order, each once, and joined by `, `. Three or more "
        "pages in a row become a range, as in `1, 4-6, 9`.",
        "def ranges(pages):\n    ...\n",
        """
        from pages import ranges

        def test_a_run_becomes_a_range():
            assert ranges([2, 7, 8, 9, 10, 15]) == "2, 7-10, 15"

        def test_two_in_a_row_stay_apart():
            assert ranges([3, 4]) == "3, 4"

        def test_order_and_repeats_do_not_matter():
            assert ranges([12, 10, 11, 10, 2]) == "2, 10-12"

        def test_no_pages():
            assert ranges([]) == ""
        """,
    ),
    "bills": (
        "`split(cents, shares)` divides a bill in proportion to a list of shares, and returns whole cents that add up "
        "to it. Each person first gets their part rounded down. The cents that are left go, one each, to those whose "
        "parts lost the most, and on a tie to the earlier person.",
        "def split(cents, shares):\n    ...\n",
        """
        from bills import split

        def test_an_even_split():
            assert split(900, [1, 2]) == [300, 600]

        def test_a_tie_goes_to_the_earlier_person():
            assert split(101, [1, 1, 1]) == [34, 34, 33]

        def test_the_largest_loss_comes_first():
            assert split(10, [4, 2, 1]) == [6, 3, 1]

        def test_no_share_pays_nothing():
            assert split(5, [0, 1, 1]) == [0, 3, 2]
        """,
    ),
    "settings": (
        "`load(path)` reads a file of `key = value` lines into a dict of strings. Spaces around keys and values do not "
        "count. Empty lines, and lines that start with `#`, are ignored. A value may hold any character. Of a "
        "repeated key, the last counts. A file that does not exist gives an empty dict.",
        "def load(path):\n    ...\n",
        """
        import pytest
        from settings import load

        @pytest.fixture
        def loaded(tmp_path):
            def load_text(text):
                (tmp_path / "app.conf").write_text(text)
                return load(tmp_path / "app.conf")
            return load_text

        def test_comments_and_empty_lines_are_ignored(loaded):
            assert loaded("# a = 1\\n\\n b =  2 \\n") == {"b": "2"}

        def test_a_value_may_hold_any_character(loaded):
            assert loaded("link = /?a=1#top") == {"link": "/?a=1#top"}

        def test_the_last_of_a_key_counts(loaded):
            assert loaded("a=1\\na=2") == {"a": "2"}

        def test_a_missing_file(tmp_path):
            assert load(tmp_path / "none.conf") == {}
        """,
    ),
}


@cache
def tasks() -> dict[str, PytestTask]:
    return {task.id: task for task in (_task(name, *parts) for name, parts in _TASKS.items())}


def _task(name: str, instructions: str, stub: str, tests: str) -> PytestTask:
    path = f"test_{name}.py"
    return PytestTask(f"practice/{name}", instructions, f"{name}.py", stub, (path,), ((path, dedent(tests).encode()),))
