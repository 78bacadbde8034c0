"""A summary as tables, for the terminal and the report alike. A table's first row is its header."""

from reflexion_gym.experiments.analysis.pairs import PAPER_ARMS
from reflexion_gym.experiments.analysis.paper import FIRST_ATTEMPT, experiment_of
from reflexion_gym.experiments.analysis.verdict import Summary, is_no_test, points
from reflexion_gym.experiments.report.findings import score_gap

Table = list[list[str]]

FAILURES_TITLE = "Failed by trial"
CONFUSION_TITLE = "Evaluator against the truth"


def tables(summary: Summary) -> list[Table]:
    if not any(arm["tasks"] for arm in summary["arms"].values()):
        return []
    curves = (_curves, _by_meaning, _mean_scores, _paper, _failures, _repeats, _confusion)
    made = (make(summary) for make in (*curves, _differences, _by_stream, _score_differences, _costs))
    return [table for table in made if len(table) > 1]


def amount(value: float | None, *, money: bool = False) -> str:
    if value is None:
        return "unknown"
    if money:
        return f"{value:.2g}" if value < 0.1 else f"{value:,.2f}"
    return f"{value:,.1f}".removesuffix(".0")


def _trials(summary: Summary) -> list[str]:
    return [str(trial + 1) for trial in range(summary["trials"])]


def _curves(summary: Summary) -> Table:
    guessed = any("pass_at_1" not in arm for arm in summary["arms"].values())
    rows = [["Solved by trial", *_trials(summary), "tasks", "solved" if guessed else "pass@1", "95% interval"]]
    for name, arm in summary["arms"].items():
        low, high = arm["interval_by_trial"][-1]
        counts = map(amount, [*arm["solved_by_trial"], arm["tasks"]])
        rows.append([name, *counts, f"{arm['solved_share']:.1%}", f"{low:.1%} to {high:.1%}"])
    return rows


def _by_meaning(summary: Summary) -> Table:
    arms = summary["by_meaning"]["arms"] if "by_meaning" in summary else {}
    return [["Right in meaning by trial", *_trials(summary)]] + [
        [name, *map(amount, arm["solved_by_trial"])] for name, arm in arms.items()
    ]


def _mean_scores(summary: Summary) -> Table:
    rows = [["Mean score by trial", *_trials(summary), "95% interval"]]
    for name, arm in summary["arms"].items() if summary["graded"] else ():
        low, high = arm["score_interval_by_trial"][-1]
        rows.append([name, *(f"{each:.3f}" for each in arm["mean_score_by_trial"]), f"{low:.3f} to {high:.3f}"])
    return rows


def _paper(summary: Summary) -> Table:
    if (experiment := experiment_of(summary)) is None:
        return []
    ours = {arm["method"]: arm["solved_share"] for arm in summary["arms"].values()}
    for arm in summary["arms"].values():
        if arm["method"] in PAPER_ARMS and arm["method"] != "recall":  # That one has a trial 1 of its own.
            ours[FIRST_ATTEMPT] = arm["solved_by_trial"][0] / arm["tasks"]
    return [["Beside the paper", f"ours, {summary['model']}", f"the paper's, {experiment.model}"]] + [
        [name, f"{ours[name]:.1%}", f"{theirs:.1f}%"] for name, theirs in experiment.solved.items() if name in ours
    ]


def _failures(summary: Summary) -> Table:
    return [[FAILURES_TITLE, *_trials(summary)]] + [
        [f"{name}: {failure}", *(amount(counts.get(failure, 0)) for counts in arm["failures_by_trial"])]
        for name, arm in summary["arms"].items()
        for failure in sorted(set().union(*arm["failures_by_trial"]))
    ]


def _repeats(summary: Summary) -> Table:
    return [["Repeated a failure", "retries", "same answer", "same actions"]] + [
        [name, *map(amount, arm["repeats"].values())]
        for name, arm in summary["arms"].items()
        if arm["repeats"]["retries"]
    ]


def _confusion(summary: Summary) -> Table:
    return [[CONFUSION_TITLE, "TP", "FN", "FP", "TN"]] + [
        [name, *map(amount, arm["confusion"].values())] for name, arm in summary["arms"].items() if arm["confusion"]
    ]


def _differences(summary: Summary) -> Table:
    return [["At the final trial", "difference", "better", "worse", "p (Holm)", "conclusion"]] + [
        [
            f"{each['arm']} - {each['baseline']}",
            points(each),
            *map(amount, (each["better"], each["worse"])),
            "" if is_no_test(summary) else f"{each['p_holm']:.2g}",
            each["conclusion"],
        ]
        for each in summary["comparisons"]
    ]


def _by_stream(summary: Summary) -> Table:
    count = len(summary["streams"])
    return [["Points by stream", *(str(number + 1) for number in range(count))]] + [
        [f"{each['arm']} - {each['baseline']}", *(f"{100 * value:+.0f}" for value in each["by_stream"])]
        for each in summary["comparisons"]
        if count and len(each.get("by_stream", ())) == count
    ]


def _score_differences(summary: Summary) -> Table:
    return [["Mean score at the final trial", "difference", "p (Holm)"]] + [
        [f"{c['arm']} - {c['baseline']}", score_gap(c), f"{c['score_p_holm']:.2g}"]
        for c in summary["comparisons"]
        if summary["graded"]
    ]


def _costs(summary: Summary) -> Table:
    equal = summary["at_equal_cost"]
    rows = [["Cost", "tokens", "of the method", "of evaluation", "dollars", "solved at equal cost"]]
    for name, arm in summary["arms"].items():
        cost = arm["cost"]
        own = [each["tokens"] for role, each in cost["by_role"].items() if role not in ("actor", "evaluator")]
        counts = [cost["tokens"], None if None in own else sum(own), cost["by_role"]["evaluator"]["tokens"]]
        share = f"{equal['solved'][name]:.1%}" if equal else "unknown"
        rows.append([name, *map(amount, counts), amount(cost["dollars"], money=True), share])
    return rows
