"""What could make a verdict wrong. Each warning says what to do next, and a clean run has none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from reflexion_gym.core.episode import CONTEXT_LIMIT, FILTERED, OUTPUT_LIMIT, UNREADABLE
from reflexion_gym.experiments.analysis.costs import arm_cost, cost_unit
from reflexion_gym.experiments.analysis.differences import Difference, Pair
from reflexion_gym.experiments.analysis.results import Results

_REMEDIES = {
    OUTPUT_LIMIT: "raise the limit, as with --model-arg max_tokens=4000",
    CONTEXT_LIMIT: "use a model with a longer context",
    FILTERED: "reword the prompts, or change the provider's content filter",
}


@dataclass(frozen=True)
class Caution:
    code: str
    text: str
    voids: tuple[Pair, ...] = ()
    """The comparisons that it makes invalid."""


def cautions(results: Results, found: Mapping[Pair, Difference]) -> list[Caution]:
    """`found` is about one measure."""
    of_the_verdict = (_control_repeats, _no_treatment, _unequal_budget, _errors_could_flip, _repeated_looks)
    of_the_run = (_rewordings, _ceiling, _unmetered, _unreadable, _mixed_readings)
    checks = (*of_the_verdict, *of_the_run) if results.scores else ()
    return [each for check in checks for each in check(results, found)]


def with_invalid(results: Results, found: Mapping[Pair, Difference], *, retried: bool) -> dict[Pair, Difference]:
    """Before anything is `retried`, it does not matter whether retries repeat themselves, or how many there were."""
    of_retries = ("control-repeats", "unequal-budget")
    counting = (each for each in cautions(results, found) if retried or each.code not in of_retries)
    void = {pair for caution in counting for pair in caution.voids}
    return {pair: replace(each, conclusion="invalid") if pair in void else each for pair, each in found.items()}


def nothing_was_answered(results: Results) -> bool:
    """In most attempts, the model never got to answer."""
    return sum(results.attempts[failure] for failure in _REMEDIES) > results.attempts.total() / 2


def _control_repeats(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    placebo = results.settings.arm_that_plays("placebo") or ""
    beat_placebo = {arm for (arm, base), each in found.items() if base == placebo and each.conclusion == "better"}
    for baseline in dict.fromkeys(base for _, base in found):
        conduct = results.conduct[baseline]
        if conduct.repeats <= 0.9 * conduct.plain_retries:
            continue
        if conduct.retried_on[False]:
            cause = "the run did not set their temperature"
            fix = "Point your agent's client at model.base_url and model.api_key"
        elif "temperature" in conduct.refused:
            cause, fix = "the endpoint did not take their temperature", "Use a model that takes one"
        elif results.settings.sampling["retry_temperature"] == 0:
            cause, fix = "their temperature was 0", "Start a run with a --retry-temperature above 0"
        else:
            continue
        otherwise = "Only an arm that beats placebo counts." if placebo else "Or add the arm placebo, and beat that."
        yield Caution(
            "control-repeats",
            f"{conduct.repeats:,} of the {conduct.plain_retries:,} retries of {baseline} only repeated trial 1, and "
            f"{cause}. Against such a control, any change to the prompt wins by luck. {fix}. {otherwise}",
            tuple(pair for pair in found if pair[1] == baseline and pair[0] not in beat_placebo),
        )


def _no_treatment(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    for arm, conduct in results.conduct.items():
        if arm in results.settings.playbooks and not results.settings.playbooks[arm]["text"]:
            text = f"The playbook of {arm} is empty, so that arm only retries. Learn it again, with a larger budget."
            yield Caution("no-treatment", text, tuple(pair for pair in found if arm in pair))
        if conduct.empty_notes > conduct.notes / 2:
            yield Caution(
                "no-treatment",
                f"{conduct.empty_notes:,} of the {conduct.notes:,} notes that {arm} asked for came back empty, cut off "
                "or filtered, so it was hardly tested. See the replies with `reflexion-gym export`, and start a run "
                "with a higher max_tokens or another --reflector-model.",
                tuple(pair for pair in found if arm in pair),
            )
    lost = {failure: results.attempts[failure] for failure in _REMEDIES}
    if nothing_was_answered(results):
        mostly = max(lost, key=lost.__getitem__)
        yield Caution(
            "no-treatment",
            f"In {sum(lost.values()):,} of the {results.attempts.total():,} attempts the model never got to answer "
            f"({mostly}), so no arm was tested. In a new run, {_REMEDIES[mostly]}.",
            tuple(found),
        )


def _unequal_budget(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    settings = results.settings
    if not settings.equal_budget or not (retry := settings.arm_that_plays("retry")):
        return
    arms = {arm: {"cost": arm_cost(results, arm)} for arm in settings.arms}
    unit = cost_unit(arms)
    is_behind = unit is None or any(each["cost"][unit] > arms[retry]["cost"][unit] for each in arms.values())
    if is_behind and any(score.usage and not score.passed for score in results.latest(retry, settings.trials)):
        yield Caution(
            "unequal-budget",
            f"The run ended before {retry} had spent what the dearest arm did, so the budgets are not equal. Run the "
            "same command again, with a larger --budget if that ended it, or leave out --equal-budget.",
            tuple(pair for pair in found if retry in pair),
        )


def _errors_could_flip(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    if results.errors and (pairs := [" against ".join(pair) for pair, each in found.items() if each.could_flip]):
        yield Caution(
            "errors-could-flip",
            f"{len(results.errors):,} of the tasks raised an error and are not scored. Had they all gone one way, the "
            f"conclusion for {' and '.join(pairs)} would be another. Fix the error, and run the same command again.",
        )


def _repeated_looks(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    if changed := results.settings.extended:
        rest = " or ".join(name for name in changed if name != "tasks")
        yield Caution(
            "repeated-looks",
            f"The run's {' and '.join(changed)} were changed after its result had been seen. So p-values and intervals "
            "are from the anytime-valid test, which allows for added tasks"
            + (f" but not for other {rest}. To publish, confirm it" if rest else ". For a narrower interval, play it")
            + " in a new run with another --seed and its size fixed beforehand.",
        )


def _rewordings(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    for arm in dict.fromkeys(arm for arm, _ in found):
        if (conduct := results.conduct[arm]).reworded > conduct.fixed / 3:
            fix = "Go by the comparison by meaning" if results.settings.grader else "Run again with --grader MODEL"
            yield Caution(
                "rewordings",
                f"In {conduct.reworded:,} of the {conduct.fixed:,} tasks that {arm} fixed, the first answer overlaps "
                f"the right one. It may only have reworded right answers until exact match took them. {fix}.",
            )


def _ceiling(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    shares = [[score.solved for score in results.latest(arm, 1)] for arm in results.settings.arms]
    if (share := min(sum(each) / len(each) for each in shares)) > 0.9:
        yield Caution(
            "ceiling",
            f"Trial 1 already solves {share:.0%}, which leaves little to gain. Use harder tasks or a weaker model.",
        )


def _unmetered(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    if roles := sorted({each.role for each in results.paid if None in (each.input_tokens, each.output_tokens)}):
        yield Caution(
            "unmetered",
            f"What the {' and the '.join(roles)} spent is unknown, so the arms cannot be compared by cost. Call the "
            "model that the run hands out, or its base_url, and use an endpoint that counts tokens.",
        )


def _unreadable(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    if (lost := results.attempts[UNREADABLE]) > results.attempts.total() / 10:
        yield Caution(
            "unreadable",
            f"{lost:,} of the {results.attempts.total():,} attempts were lost to replies that the env could not read. "
            "A method may then gain just by teaching the format. Look at the transcripts, and show the format in "
            "the agent's prompt.",
        )


def _mixed_readings(results: Results, found: Mapping[Pair, Difference]) -> Iterator[Caution]:
    if len({reading for conduct in results.conduct.values() for reading in conduct.readings}) > 1:
        yield Caution(
            "mixed-readings",
            "Some trials were played by an older version of reflexion-gym, which read fewer kinds of reply. They keep "
            "their results, so a right answer may have failed there and passed later. To publish, give another --out.",
        )
