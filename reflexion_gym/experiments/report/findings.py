"""The sentences that stand under the verdict, which is about the share of tasks solved."""

from collections.abc import Iterator, Mapping
from typing import Any

from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.costs import cost_unit
from reflexion_gym.experiments.analysis.verdict import claim, headlines, points

_SCORE_CLAIMS = {
    "better": "{arm} scored higher than {baseline}",
    "worse": "{arm} scored lower than {baseline}",
    "equivalent": "{arm} is within 0.05 of {baseline}",
    "undecided": "these tasks do not tell {arm} from {baseline}",
}


def findings(summary: Mapping[str, Any]) -> Iterator[str]:
    for each in summary["comparisons"] if summary["graded"] else ():
        if wording := _SCORE_CLAIMS.get(each["score_conclusion"]):
            yield f"By mean score, {wording.format_map(each)}: {score_gap(each)}, p = {each['score_p_holm']:.2g}."
    for each in summary.get("comparisons_at_trial_1", ()) if summary["trials"] > 1 else ():
        yield f"At trial 1, which needs no evaluator, {claim(each)}: {points(each)}, p = {each['p_holm']:.2g}."
    for arm in summary["playbooks"] if summary["comparisons"] else ():
        yield f"Learning the playbook of {arm} took {_price(summary['playbooks'][arm]['cost'])}.{_repaid(summary, arm)}"
    if meaning := summary.get("by_meaning"):
        for each in headlines({**summary, "comparisons": meaning["comparisons"]}):
            numbers = f"{points(each)}, p = {each['p_holm']:.2g}"
            yield f"By meaning, as {summary['grader']} grades it, {claim(each)}: {numbers}."
        if meaning["ungraded"]:
            yield f"{meaning['ungraded']:,} of the final answers have no grade: it was not asked for, or not readable."
    for each in headlines(summary)[:1]:
        if each["tasks_needed"] and not each["could_flip"]:
            alone, extended = each["tasks_needed"], each["tasks_needed_to_extend"]
            where = f" in a new run, or {extended:,} if you extend this one," if alone != extended else ""
            yield f"About {alone:,} tasks in all{where} would give an 80% chance to tell."


def _price(cost: Mapping[str, float]) -> str:
    if "tokens" not in cost:
        return "an unknown amount"
    return f"{cost['tokens']:,.0f} tokens" + (f" (${cost['dollars']:,.4f})" if cost.get("dollars") else "")


def _repaid(summary: Mapping[str, Any], name: str) -> str:
    if (tasks := summary["playbooks"][name]["repaid_after"]) is not None:
        return f" At what it saved here against retry, that is repaid after {counted(tasks, 'task')}."
    arms, unit = summary["arms"], cost_unit(summary["arms"])
    retry = next((each for each in arms.values() if each["method"] == "retry"), None)
    if not retry or not unit:
        return ""
    if (ratio := arms[name]["cost"][unit] / retry["cost"][unit]) >= 1:
        return f" No saving repays that: the arm used {ratio:.2f} times the {unit} of retry."
    solves_fewer = arms[name]["pass_at_1"] < retry["pass_at_1"]
    return " No saving repays that: it solved fewer tasks than retry." if solves_fewer else ""


def score_gap(comparison: Mapping[str, Any]) -> str:
    low, high = comparison["score_interval"]
    return f"{comparison['score_difference']:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
