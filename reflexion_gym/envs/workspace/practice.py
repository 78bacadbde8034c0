"""The `practice` split: small tasks of our own, which need only a shell and Python."""

import shlex
from functools import cache

from reflexion_gym.envs.workspace.task import CHECK, SOLVE, WorkspaceTask, script
from reflexion_gym.sandbox.bubblewrap.confinement import File

# Each test is a shell command, and its name reaches the feedback through a JUnit report.
_CHECK = """\
status=0
check() {{
  if (eval "$2"); then failure=; else failure='<failure type="AssertionError"/>' status=1; echo "FAILED $1: $2"; fi
  cases+="<testcase name='$1'>$failure</testcase>"
}}
{checks}
echo "<testsuite>$cases</testsuite>" >/logs/verifier/junit.xml
exit $status
"""


def _task(name: str, instruction: str, files: dict[str, str], solution: str, **tests: str) -> WorkspaceTask:
    checks = "\n".join(f"check {test} {shlex.quote(command)}" for test, command in tests.items())
    return WorkspaceTask(
        f"practice/{name}",
        instruction,
        {path: File(text.encode()) for path, text in files.items()},
        {CHECK: script(_CHECK.format(checks=checks))},
        {SOLVE: script(solution)},
        check_seconds=60,
    )


def _python(module: str, condition: str) -> str:
    """It must print, so that a module which exits at once does not pass."""
    return f'[ "$(python -S -c {shlex.quote(f"from {module} import *; print({condition})")})" = True ]'


@cache
def tasks() -> dict[str, WorkspaceTask]:
    made = [
        _task(
            "greeting",
            "Create a file named greeting.txt that holds the word hello.",
            {},
            "echo hello > greeting.txt",
            file_exists="[ -f greeting.txt ]",
            holds_the_word='[ "$(cat greeting.txt)" = hello ]',
        ),
        _task(
            "rename",
            "Rename the file draft.txt to final.txt.",
            {"draft.txt": "The ferry leaves at nine.\n"},
            "mv draft.txt final.txt",
            old_name_is_gone="[ ! -e draft.txt ]",
            text_is_kept='[ "$(cat final.txt)" = "The ferry leaves at nine." ]',
        ),
        _task(
            "count-errors",
            "Write to count.txt how many entries in service.log have the level ERROR. Write the number alone.",
            {
                "service.log": "09:00 INFO started\n09:02 ERROR disk is full\n09:03 INFO cleared the last ERROR\n"
                "09:07 WARN slow reply\n09:09 ERROR no reply\n09:11 ERROR no reply\n"
            },
            "grep -c '^[0-9:]* ERROR' service.log > count.txt",
            file_exists="[ -f count.txt ]",
            counts_by_level='[ "$(cat count.txt)" = 3 ]',
        ),
        _task(
            "tidy",
            "Delete every file whose name ends in .tmp, in this folder and below it. Keep all other files.",
            dict.fromkeys(("a.tmp", "notes.txt", "old/b c.tmp", "old/tmp.txt", "old/.d.tmp"), "text\n"),
            "find . -name '*.tmp' -delete",
            top_folder="[ ! -e a.tmp ]",
            below_it="[ -z \"$(find old -name '*.tmp')\" ]",
            others_are_kept="[ -f notes.txt ] && [ -f old/tmp.txt ]",
        ),
        _task(
            "median",
            "median() in stats.py gives wrong results for some lists, and changes the list that it is given. Fix both.",
            {"stats.py": "def median(values):\n    values.sort()\n    return values[len(values) // 2]\n"},
            "echo 'from statistics import median' > stats.py",
            odd_length=_python("stats", "median([9, 1, 4]) == 4"),
            even_length=_python("stats", "median([9, 1, 4, 2]) == 3"),
            list_is_unchanged=_python("stats", "(median(v := [3, 1, 2]), v) == (2, [3, 1, 2])"),
        ),
        _task(
            "totals",
            "orders.csv lists orders. Write totals.txt with a line `NAME TOTAL` for each customer, sorted by name. "
            "A total is the sum of that customer's amounts, without the orders that were cancelled.",
            {
                "orders.csv": 'customer,item,amount,status\nOda,"nails, long",4,sent\nBen,rope,7,sent\n'
                "Oda,tar,5,cancelled\nBen,oars,20,sent\nOda,sail,30,sent\n"
            },
            "printf 'Ben 27\\nOda 34\\n' > totals.txt",
            one_line_each_in_order='[ "$(cut -d" " -f1 totals.txt | xargs)" = "Ben Oda" ]',
            plain_orders='grep -qx "Ben 27" totals.txt',
            quoted_and_cancelled_orders='grep -qx "Oda 34" totals.txt',
        ),
    ]
    return {task.id: task for task in made}
