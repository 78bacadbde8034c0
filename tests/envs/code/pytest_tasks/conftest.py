from textwrap import dedent

import pytest

PLAIN = {
    "instructions.md": "Write `double`.",
    "double.py": "def double(number):\n    ...\n",
    "test_double.py": "from double import double\n\ndef test_two():\n    assert double(2) == 4  # HIDDEN\n",
}


@pytest.fixture
def folder(tmp_path):
    """Writes a task, as changes to a plain one, and returns the folder of tasks. `None` leaves a file out."""

    def write(changes=(), name="one"):
        for path, text in (PLAIN | dict(changes)).items():
            if text is not None:
                file = tmp_path / "tasks" / name / path
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return tmp_path / "tasks"

    return write
