"""What the record of a run says against its comparisons. Each warning names the next step, and a clean run has none."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from reflexion_gym.core.failing import CONTEXT_LIMIT, FILTERED, OUTPUT_LIMIT, UNREADABLE
from reflexion_gym.core.text import counted
from reflexion_gym.experiments.analysis.costs import arm_cost, cost_unit
from reflexion_gym.experiments.analysis.differences import Difference, Pair
from reflexion_gym.experiments.analysis.pairs import RAW_CONTROLS, shows_notes
from reflexion_gym.experiments.analysis.results import Results

Found = Mapping[Pair, Difference]
"""By one measure."""

_REMEDIES = {
    OUTPUT_LIMIT: "raise the limit, as with --model-arg max_tokens=4000",
    CONTEXT_LIMIT: "use a model with a longer context",
    FILTERED: "reword the prompts, or change the provider's content filter",
}


@dataclass(frozen=True)
class Caution:
    code: str
    text: str
    reason: str = ""
    """For the verdict, after "since"."""
    pairs: Collection[Pair] = ()
    """The comparisons that it makes invalid."""
    arms: Collection[str] = ()
    """The arms whose scores are not to be trusted, whatever they are compared with."""
    of_retries: bool = False
    """It does not bear on trial 1."""

    def voids(self, pair: Pair) -> bool:
        return pair in self.pairs or any(arm in self.arms for arm in pair)


def cautions(results: Results, found: Found) -> list[Caution]:
    of_validity = (_answer_in_feedback, _shared_memory, _no_treatment, _control_repeats)
    of_fairness = (_control_overflows, _unequal_budget)
    of_the_run = (_repeated_looks, _rewordings, _unmetered, _unreadable)
    checks = (*of_validity, *of_fairness, *of_the_run) if results.played else ()
    return [each for check in checks for each in check(results, found)]


def _answer_in_feedback(results: Results, found: Found) -> Iterator[Caution]:
    settings = results.settings
    blind = [*settings.playbooks, *(name for name, arm in settings.arms.items() if arm.method == "placebo")]
    readers = [arm for arm in settings.arms if shows_notes(results, arm) and arm not in blind]
    tasks = results.giveaways.beyond_chance(judged=True) if readers else []
    if tasks and not results.giveaways.beyond_chance(judged=False):
        readers = [arm for arm in readers if settings.arms[arm].judged]
    if readers and tasks:
        yield Caution(
            "answer-in-feedback",
            f"On {counted(len(tasks), 'task')}, such as {tasks[0]}, the feedback held the right answer, so a retry "
            "only had to copy it. Have the score function or the evaluator say what is wrong, and not what is right.",
            "the known answer is in the feedback",
            arms=readers,
            of_retries=True,
        )


def _shared_memory(results: Results, found: Found) -> Iterator[Caution]:
    unit, fix = "task", "To test a memory across tasks, write the method with @online, and play it with --streams 8."
    if results.settings.streams:
        unit, fix = "stream", "Keep the memory in a local variable of the method, so that each stream has its own."
    for arm, count in results.borrowed.items():
        yield Caution(
            "shared-memory",
            f"In {counted(count, unit)}, {arm} showed notes that came from another {unit}. The test takes {unit}s to "
            f"be independent, and would count one lucky lesson many times. {fix}",
            f"notes passed from one {unit} to another" + " (that takes a test across streams)" * (unit == "task"),
            arms=[arm],
        )


def _nothing_answered(results: Results) -> Iterator[Caution]:
    lost = {failure: results.attempts[failure] for failure in _REMEDIES}
    if sum(lost.values()) > results.attempts.total() / 2:
        mostly = max(lost, key=lost.__getitem__)
        yield Caution(
            "no-treatment",
            f"In {sum(lost.values()):,} of the {results.attempts.total():,} attempts the model never got to answer "
            f"({mostly}), so no arm was tested. In a new run, {_REMEDIES[mostly]}.",
            "the model mostly never got to answer",
            arms=results.settings.arms,
        )


def _no_treatment(results: Results, found: Found) -> Iterator[Caution]:
    if unanswered := list(_nothing_answered(results)):  # It is the cause of whatever else would be found.
        yield from unanswered
        return
    playbooks = results.settings.playbooks
    compared = {arm: conduct for arm, conduct in results.conduct.items() if any(arm in pair for pair in found)}

    def untested(arms: Collection[str], reason: str, text: str) -> Caution:
        return Caution("no-treatment", text, reason, [pair for pair in found if any(arm in arms for arm in pair)])

    for arm, conduct in compared.items():
        if arm in playbooks and not playbooks[arm]["text"]:
            text = f"The playbook of {arm} is empty, so that arm only retries. Learn it again, with a larger budget."
            yield untested([arm], "the playbook is empty", text)
        if conduct.empty_notes > conduct.notes / 2:
            yield untested(
                [arm],
                "most notes were empty",
                f"{conduct.empty_notes:,} of the {conduct.notes:,} notes that {arm} asked for came back empty, cut off "
                "or filtered, so it was hardly tested. See the replies with `reflexion-gym export`, and start a run "
                "with a higher max_tokens or another --reflector-model.",
            )
    unread = {
        arm: sent
        for arm, conduct in compared.items()
        if (sent := conduct.notes_sent)[False] > sent[True]
        # An agent may open a playbook only when it sees a need, and a placebo never.
        if arm not in playbooks or not (sent[True] or "placebo_for" in playbooks[arm])
    }
    if unread:
        missed, total = sum(each[False] for each in unread.values()), sum(each.total() for each in unread.values())
        yield untested(
            unread,
            "no request held the notes" if missed == total else "few requests held the notes",
            f"In {missed:,} of the {total:,} attempts with notes in {' and '.join(unread)}, no request to the model "
            "held them. They stand in front of the first observation: have the agent put that in its prompt.",
        )
    if idle := [pair for pair in found if not compared[pair[0]].own_attempts and pair[0] not in playbooks]:
        yield from _idle(results, idle)


def _idle(results: Results, pairs: Collection[Pair]) -> Iterator[Caution]:
    """Of the pairs whose arm played nothing but the shared trial 1."""
    harder = "harder tasks, a weaker model or a stricter evaluator"
    online = [pair for pair in pairs if results.settings.arms[pair[0]].online]
    others = [pair for pair in pairs if pair not in online]
    if online:
        yield Caution(
            "no-treatment",
            f"No task was shown a note in {_arms_of(online)}, so there was nothing to test. If a model should have "
            f"written some, see its replies with `reflexion-gym export`. If no task failed, use {harder}.",
            "its memory stayed empty",
            online,
        )
    if others:
        text = f"No retry was played in {_arms_of(others)}, so there was nothing to test. Use {harder}."
        yield Caution("no-treatment", text, "no retry was played", others)


def _arms_of(pairs: Collection[Pair]) -> str:
    return " and ".join(dict.fromkeys(arm for arm, _ in pairs))


def _control_repeats(results: Results, found: Found) -> Iterator[Caution]:
    placebo = results.settings.arm_that_plays("placebo") or ""
    beat_placebo = {arm for (arm, base), each in found.items() if base == placebo and each.conclusion == "better"}
    for baseline in dict.fromkeys(base for _, base in found):
        if not (conduct := results.conduct[baseline]).only_repeats:
            continue
        if conduct.retried_on[False]:
            cause = "the run did not set their temperature"
            fix = "Point your agent's client at model.base_url and model.api_key"
        elif "temperature" in conduct.refused:
            cause, fix = "the endpoint did not take their temperature", "Use a model that takes one"
        elif results.settings.sampling["retry_temperature"] == 0:
            cause, fix = "their temperature was 0", "Start a run with a --retry-temperature above 0"
        else:
            continue  # A confident model repeats itself at any temperature. The verdict says that it did.
        otherwise = "Only an arm that beats placebo counts." if placebo else "Or add the arm placebo, and beat that."
        yield Caution(
            "control-repeats",
            f"{conduct.repeats:,} of the {conduct.plain_retries:,} retries in the arm {baseline} only repeated "
            f"trial 1, and {cause}. Against such a control, any change to the prompt wins by luck. {fix}. {otherwise}",
            f"plain retries only repeated trial 1, and {cause}",
            [pair for pair in found if pair[1] == baseline and pair[0] not in beat_placebo],
            of_retries=True,
        )


def _control_overflows(results: Results, found: Found) -> Iterator[Caution]:
    for arm, base in found:
        ours, theirs = results.conduct[arm].overflows, results.conduct[base].overflows
        if results.settings.arms[base].method in RAW_CONTROLS and theirs > ours:
            yield Caution(
                "control-overflows",
                f"{base} outgrew the model's context in {counted(theirs, 'attempt')}, and {arm} in {ours:,}. So {arm} "
                f"could win just by being shorter. In a new run, {_REMEDIES[CONTEXT_LIMIT]}.",
                f"{base} overflowed the context more often",
                [(arm, base)],
            )


def _unequal_budget(results: Results, found: Found) -> Iterator[Caution]:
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
            f"{retry} has not had its equal budget",
            [pair for pair in found if retry in pair],
            of_retries=True,
        )


def _repeated_looks(results: Results, found: Found) -> Iterator[Caution]:
    if changed := results.settings.extended:
        rest = " or ".join(name for name in changed if name != "tasks")
        yield Caution(
            "repeated-looks",
            f"The run's {' and '.join(changed)} were changed after its result had been seen. So p-values and intervals "
            "are from the anytime-valid test, which allows for added tasks"
            + (f" but not for other {rest}. To publish, confirm it" if rest else ". For a narrower interval, play it")
            + " in a new run with another --seed and its size fixed beforehand.",
        )


def _rewordings(results: Results, found: Found) -> Iterator[Caution]:
    for arm in dict.fromkeys(arm for arm, _ in found if not results.settings.grader):
        conduct = results.conduct[arm]
        if conduct.reworded > conduct.fixed / 3 and results.settings.arms[arm].method not in RAW_CONTROLS:
            yield Caution(
                "rewordings",
                f"In {conduct.reworded:,} of the {conduct.fixed:,} tasks that {arm} fixed, the first answer overlaps "
                "the right one. It may only have reworded right answers until exact match took them. Run the same "
                "command with --grader MODEL, which then decides.",
            )


def _unmetered(results: Results, found: Found) -> Iterator[Caution]:
    if roles := sorted({each.role for each in results.paid if None in (each.input_tokens, each.output_tokens)}):
        yield Caution(
            "unmetered",
            f"What the {' and the '.join(roles)} spent is unknown, so the arms cannot be compared by cost. Call the "
            "model that the run hands out, or its base_url, and use an endpoint that counts tokens.",
        )


def _unreadable(results: Results, found: Found) -> Iterator[Caution]:
    if (lost := results.attempts[UNREADABLE]) > results.attempts.total() / 10:
        yield Caution(
            "unreadable",
            f"{lost:,} of the {results.attempts.total():,} attempts were lost to replies that the env could not read. "
            "A method may then gain just by teaching the format. Look at the transcripts, and show the format in "
            "the agent's prompt.",
        )
