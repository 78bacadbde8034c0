"""What stands under the tables: how the run was played, and what that means for its numbers."""

from collections.abc import Iterator

from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.paper import experiment_of
from reflexion_gym.experiments.analysis.verdict import Summary
from reflexion_gym.experiments.report.tables import amount

_PRICED = {
    "reported": ", as the provider reported them",
    "seller's list": ", call by call at list prices{}",
    "maker's list": ", if this endpoint asks the maker's list prices{}",
}


def caveats(summary: Summary) -> Iterator[tuple[str, str]]:
    """The footnotes that must go wherever the numbers do, each with a short name."""
    if len(summary["endpoints"]) > 1:
        yield "endpoint-changed", f"The endpoint changed during the run: {', '.join(summary['endpoints'])}."
    if "off" in summary["sandboxes"]:
        text = "The sandbox was off for some or all of this run, so solutions could have read the tests and answers."
        yield "sandbox-off", text
    if parts := ", the ".join(summary["code_changed"]):
        text = f"Edited during the run, or not checked, so earlier trials may have used other code: the {parts}."
        yield "code-changed", text


def footnotes(summary: Summary) -> Iterator[str]:
    if (experiment := experiment_of(summary)) and experiment.caveat:
        yield f"About the paper's run: {experiment.caveat}"
    if summary["scored_by_evaluator"]:
        asked = any(arm["cost"]["by_role"]["evaluator"]["tokens"] for arm in summary["arms"].values())
        judge = summary["evaluator_model"] or f"the agent's own model, {summary['model']}"
        evaluator = f"the evaluator ({judge})" if asked else "the evaluator"
        yield (
            f"Nothing checked {evaluator}. It both guided the retries and scored the final answers, "
            "so a gain shows that answers came to please it. Read some of them."
        )
    if summary["score_source"] == "solved":
        yield "Some scores or rewards lie outside 0 to 1, so only solved or not is compared."
    if "recall" in summary:
        own = " Tasks could recall their own lessons, which may give answers away."
        yield (
            f"In the arm recall, {summary['tasks_that_recalled']:,} of the tasks read some of the "
            f"{summary['recall']['lessons']:,} stored lessons. What it cost to learn and embed those is not counted."
            + (own if summary["recall"].get("own") else "")
        )
    yield from (text for _, text in caveats(summary))
    yield from _sampling(summary)
    if summary.get("unchecked"):
        yield (
            f"The run went on without a check for changes to the {', the '.join(summary['unchecked'])}, "
            "since that would have needed the network or a model of its own, or does not come out the same twice."
        )
    if summary["oracle"] and (blind := [name for name, arm in summary["arms"].items() if not arm["judged"]]):
        yield f"The oracle told the other arms when to stop, which is a great help, but not {', '.join(blind)}."
    for name, arm in summary["arms"].items():
        if arm["guesses_ahead"]:
            yield f"The arm {name} makes several guesses in a round, so only its last trial is fair to compare."
        if (arm["most_trials"] or 0) > summary["trials"]:
            yield f"For an equal budget, the last trial of {name} stands for more, up to trial {arm['most_trials']}."
    if summary["stopped_early"]:
        yield (
            f"The run stopped when it was decided, short of its {len(summary['task_ids']):,} tasks. "
            "A difference at such a stop tends to look larger than it is, but the interval allows for that."
        )
    if summary["comparisons"] and summary["test"] == "anytime-valid":
        yield "The p-values, and the intervals of differences, are anytime-valid: they hold wherever a run stops."
    if summary["agent_error"]:
        yield f"An attempt in which the agent raised has failed. The first such was in {summary['agent_error']}"
    if errors := summary["errors"]:
        task, error = next(iter(errors.items()))
        yield f"Not scored, because of an error: {len(errors)} of the tasks, such as {task} ({error})."
    if summary["unfinished"]:
        yield (
            f"Not scored: {len(summary['unfinished'])} of the tasks, from the first unfinished one on. "
            "Easy tasks finish first, so those that have finished beyond it wait for the others."
        )
    spent = summary["spent"]
    price = summary["prices"]["actor"]
    if any(each != price for each in summary["prices"].values()):
        price = None  # One model's rates would not explain the sum.
    rates = f" (${price[0]:g} in and ${price[1]:g} out per million)" if price and any(price) else ""
    rates = _PRICED.get(summary["price_sources"]["actor"], "{}").format(rates)
    yield (
        f"The whole run: {spent['calls']:,} calls, tokens {amount(spent['tokens'])}, "
        f"dollars {amount(spent['dollars'], money=True)}{rates}."
    )
    if summary.get("reuses"):
        yield "That leaves out any replies that it took from other runs. The arms are charged for those too."
    if estimated := spent.get("estimated_calls"):
        yield (
            f"These costs are an estimate: {counted(estimated, 'call')} came with no count of tokens, "
            "or had a try that was lost."
        )


def _sampling(summary: Summary) -> Iterator[str]:
    refused = [name for name in summary["refused"] if name != "stop"]  # We cut the reply there ourselves.
    if "temperature" in refused:
        yield "The endpoint takes no temperature, so every attempt, the first included, was sampled at its default."
    if "seed" in refused:
        yield "The endpoint takes no seed, so the arms did not share their random draws. That favours none of them."
    if others := [name for name in refused if name not in ("temperature", "seed")]:
        yield f"The endpoint refused {', '.join(others)}, so calls went without."
