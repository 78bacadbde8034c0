"""What `compare` prints."""

from collections.abc import Sequence

from reflexion_gym.core.records import Attempt
from reflexion_gym.core.terminal import printable
from reflexion_gym.core.text import counted, without_middle
from reflexion_gym.experiments.analysis.results import Results, arm_trials
from reflexion_gym.experiments.analysis.verdict import Summary
from reflexion_gym.experiments.report import tables, terms
from reflexion_gym.experiments.report.findings import findings
from reflexion_gym.experiments.report.footnotes import footnotes
from reflexion_gym.experiments.report.lessons import LESSON, kind_of_note
from reflexion_gym.experiments.store.records import Job, Trial
from reflexion_gym.experiments.store.store import Store

_EXCERPT = 1200
_UNFINISHED = "The run is not finished. Run it again to go on from here."


def printout(store: Store, results: Results, summary: Summary) -> str:
    parts = [
        _example(store, results),
        "\n".join(_heading(summary)),
        *map(table, tables.tables(summary)),
        "\n".join(footnotes(summary)),
        "\n".join([summary["verdict"], *findings(summary)]),
        *(f"Warning ({each['code']}): {each['text']}" for each in summary["warnings"]),
        _UNFINISHED if summary["errors"] or summary["unfinished"] else "",
        "\n".join([*terms.provenance(summary), f"Summary and transcripts: {store.folder}"]),
    ]
    return printable("\n\n".join(filter(None, parts)))


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column is set to the left, and the others to the right."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for name, *cells in rows:
        padded = (str(cell).rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        lines.append("  ".join([str(name).ljust(widths[0]), *padded]))
    return "\n".join(lines)


def _heading(summary: Summary) -> list[str]:
    oracle = "an oracle: retries follow the true result" if summary["oracle"] else "not an oracle"
    if summary["scored_by_evaluator"]:
        oracle = "its verdicts are the results"
    evaluator = summary["evaluator"] + (f" on {summary['evaluator_model']}" if summary["evaluator_model"] else "")
    reflector = f", reflector {summary['reflector_model']}" if summary["reflector_model"] != summary["model"] else ""
    seeds = f", mean of {len(summary['seeds'])} seeds" if len(summary["seeds"]) > 1 else ""
    if summary["streams"]:
        seeds = f", {counted(len(summary['streams']), 'stream')}" + " of the same tasks" * summary["reshuffle"]
    return [
        f"{summary['env']}, split {summary['split']}{seeds}",
        f"Model {summary['model']}{reflector}, agent {summary['agent']}, evaluator {evaluator} ({oracle})",
        *(f"Arm {name}: {terms.variant(arm)}" for name, arm in summary["arms"].items() if terms.variant(arm)),
    ]


def _example(store: Store, results: Results) -> str:
    """The first reflection in the run's order. Choosing one that worked would flatter the method."""
    for task_id, seeds in results.scores.items():
        if any(len(scores) > 1 for scores in seeds[0].values()):
            job = Job(task_id, results.settings.seeds[0])
            for arm, (first, *retries) in arm_trials(store, results.settings, job).items():
                second = next((each for each in retries if each.finished), None)  # A search pauses some attempts.
                if second and retries[0].lesson and kind_of_note(results.settings, arm) == LESSON:
                    return (
                        f"Example: task {task_id} in the arm {arm}\n{_excerpt(first.observation)}\n\n"
                        f"{_trial(1, first)}\n\nLesson:\n{_excerpt(retries[0].lesson)}\n\n{_trial(2, second)}"
                    )
    return ""


def _trial(number: int, trial: Trial) -> str:
    return f"Trial {number} ({trial.failure or 'solved'}):\n{_excerpt(Attempt('', steps=trial.steps).history)}"


def _excerpt(text: str) -> str:
    text = without_middle(text, _EXCERPT, "\n[...]\n")
    return "\n".join(f"  | {line}" for line in text.splitlines())
