"""What the record of a run shows: where a gain came from, and whether the comparison was a test at all."""

import contextlib
import itertools
import json
import random
import re

import pytest

from reflexion_gym import Completion, ContextOverflowError, Reflexion, ScriptedModel, TaskEnv, Verdict, compare, online
from tests.experiments.quiz import quiz
from tests.experiments.test_verdicts import Dice, codes, conclusions, teachable

ARMS = "retry,history,reflexion"
MAIN, CONTROL, CONTROLS = ("reflexion", "retry"), ("reflexion", "history"), ("history", "retry")


@pytest.fixture
def run(tmp_path):
    def play(env, model, out="run", **options):
        """`model` may be a function of the prompt."""
        chosen = model if hasattr(model, "complete") else ScriptedModel(lambda messages: model(messages[-1]["content"]))
        return compare(env, model=chosen, out=tmp_path / out, **{"arms": ARMS, "trials": 2, "quiet": True, **options})

    return play


def is_reflection(prompt):
    return "Write the note" in prompt


def questions(answers, feedback, *, key="answer", text="Question {number}"):
    def score(task, answer):
        return Verdict(answer == task[key], float(answer == task[key]), feedback.format(right=task[key], given=answer))

    rows = [{"question": text.format(number=number, right=each), key: each} for number, each in enumerate(answers)]
    return TaskEnv(rows, score)


def letters(count):
    return random.Random(0).choices(["A", "B", "C", "D"], k=count)


class Guesser:
    """It knows nothing, but gives no choice again that it reads was tried."""

    settings = {}  # noqa: RUF012

    def complete(self, messages, seed=None, **sampling):
        prompt = messages[-1]["content"]
        tried = sorted(set(re.findall(r"(?:Action:|Answer:|Not) ([ABCD])\b", prompt)))
        if is_reflection(prompt):
            return Completion(" ".join(f"Not {each}." for each in tried), 30, 10)
        return Completion(random.Random(seed).choice([each for each in "ABCD" if each not in tried]), 10, 1)


def test_ruling_out_choices_is_no_better_than_history(run):
    summary = run(questions(letters(60), "That is a wrong choice. Pick again."), Guesser(), trials=5)
    assert list(conclusions(summary).items()) == [(MAIN, "better"), (CONTROL, "equivalent"), (CONTROLS, "better")]
    first, second = summary["verdict"].split(". Against just showing the failures, ")
    assert "reflexion did better than retry" in first and "reflexion did no better than history" in second
    assert all("by your score function" in each and "times the tokens" in each for each in (first, second))
    assert not summary["warnings"]
    repeats = {name: arm["repeats"] for name, arm in summary["arms"].items()}
    assert repeats["history"]["same_answer"] == 0 < repeats["retry"]["same_answer"] < repeats["retry"]["retries"]


def test_a_lesson_that_teaches_beats_both_and_the_control_costs_no_power(run):
    three, two = run(quiz(40), Dice(teachable)), run(quiz(40), Dice(teachable), "two", arms="retry,reflexion")
    assert (conclusions(three)[MAIN], conclusions(three)[CONTROL]) == ("better", "better")
    assert three["comparisons"][0] == two["comparisons"][0]
    assert "reflexion did better than history" in three["verdict"] and "takes the arm history" in two["verdict"]


class Cached(Dice):
    """A gateway that takes a temperature, and gives the same reply to the same prompt anyway."""

    def complete(self, messages, **sampling):
        return super().complete(messages)


def test_retries_that_only_repeat_are_named_and_useless_lessons_do_not_beat_history(run):
    summary = run(quiz(40), Cached(), trials=4)
    assert conclusions(summary)[MAIN] == "better" and conclusions(summary)[CONTROL] != "better"
    assert "plain retries only repeated" in summary["verdict"] and not summary["warnings"]
    repeats = summary["arms"]["retry"]["repeats"]
    assert repeats["retries"] == repeats["same_answer"] == repeats["same_actions"] > 0


def test_history_cannot_be_beaten_before_retry_but_a_plain_loss_to_it_shows(run):
    harmed = run(quiz(30), Dice(lambda prompt: 0 if "Attempt 1" in prompt else 0.5), trials=3)
    control = harmed["comparisons"][1]
    assert control["p"] < 0.01 and (control["conclusion"], control["waits_for"]) == ("undecided", "retry")
    assert "before it beats retry" in harmed["verdict"]
    helped = run(quiz(30), Dice(lambda prompt: 1 if "Attempt 1" in prompt else 0.1), "helped")
    assert conclusions(helped) == {MAIN: "undecided", CONTROL: "worse", CONTROLS: "better"}


def copier(prompt):
    told = re.findall(r"(?:Expected|should be) ([^.]+)\.", prompt)
    if is_reflection(prompt):
        return f"Expected {told[-1]}." if told else "Think."
    return told[-1] if told else "no idea"


NUMBERS = [str(123456 + 7 * number) for number in range(12)]


@pytest.mark.parametrize(
    "env",
    [
        questions(NUMBERS, "Expected {right}."),
        questions(NUMBERS, "You said {given}, but it should be {right}.", key="gold"),
        questions(NUMBERS, "The key has {right}."),
        questions(["123456"] * 8, "Expected {right}."),
        questions(letters(24), "Expected {right}.", text="Question {number}: A, B, C or D?"),
        questions([f"Ann {each}" for each in NUMBERS], "Expected {right}.", text="{right} wrote it. Who was that?"),
    ],
    ids=["a number", "no key", "never copied", "one answer", "a letter", "in the passage"],
)
def test_an_answer_in_the_feedback_makes_the_run_invalid(run, env):
    summary = run(env, copier)
    assert set(conclusions(summary).values()) == {"invalid"} and codes(summary) == ["answer-in-feedback"]
    assert "the known answer is in the feedback" in summary["verdict"] and "points" not in summary["verdict"]


@pytest.mark.parametrize(
    ("env", "reply"),
    [
        (questions(letters(24), "Choose A, B, C or D."), "E"),
        (questions(["A"] * 18 + ["B"] * 6, "That is a mistake."), "C"),
        (questions([str(number % 3) for number in range(24)], "It failed 1 of 2 checks."), "7"),
        (questions(["right"] * 24, "That is not right."), "wrong"),
        (questions(NUMBERS, "{given} is not accepted."), " or ".join(NUMBERS)),
        (questions(NUMBERS, "Read again: is {right} or 7 larger?", text="Is {right} or 7 larger?"), "7"),
    ],
    ids=["the choices", "an article", "a count", "a word", "the agent's answer", "the question"],
)
def test_an_answer_that_turns_up_by_chance_or_in_a_quote_is_no_leak(run, env, reply):
    assert not run(env, lambda prompt: reply)["warnings"]


@pytest.mark.parametrize(
    "feedback",
    ["Expected {right:,}.", "Expected {right:.2f}, got nothing", "It weighs {right}kg", "正确答案是{right}个"],
)
def test_a_number_is_given_away_however_it_is_written(run, feedback):
    assert codes(run(questions(list(map(int, NUMBERS[:5])), feedback), copier)) == ["answer-in-feedback"]


def test_an_answer_is_found_in_a_language_without_spaces(run):
    env = questions(["北京", "上海", "广州", "深圳", "成都"], "正确答案是{right}市")
    assert codes(run(env, copier)) == ["answer-in-feedback"]


def test_an_answer_that_no_key_declares_is_found_in_the_sentences_that_solved_the_tasks(run):
    rows = [{"question": f"Question {number}", "gold": each} for number, each in enumerate(NUMBERS[:6])]
    env = TaskEnv(rows, lambda task, answer: Verdict(task["gold"] in answer, feedback=f"Expected {task['gold']}."))
    summary = run(env, lambda prompt: copier(prompt) if is_reflection(prompt) else f"I make it {copier(prompt)}, then.")
    assert codes(summary) == ["answer-in-feedback"]


def test_a_failing_example_is_no_leak(run):
    def score(task, answer):
        return Verdict(answer.endswith(f"+ {task.split()[-1]}"), feedback=f"f(0) should return {task.split()[-1]}.")

    def coder(prompt):
        return f"def f(x): return x + {prompt.split()[-1]}" if "should return" in prompt else "pass"

    env = TaskEnv([f"Write f, which adds {each}" for each in NUMBERS[:6]], score)
    summary = run(env, coder, arms="retry,history", agent=asking(lambda observation, info: observation))
    assert summary["arms"]["history"]["solved_share"] == 1 and not summary["warnings"]


def test_a_quote_that_is_cut_short_or_given_twice_is_no_leak(run):
    reply = "It may be " + " or else ".join(NUMBERS[:6])
    for name, feedback in {"cut": "Cannot read {given:.70}...", "twice": "{given} is wrong. Not {given}!"}.items():
        assert not run(questions(NUMBERS[:6], feedback), lambda prompt: reply, name)["warnings"]


@pytest.mark.parametrize(
    ("size", "feedback", "found"),
    [
        (3, "Valid are: {listed}.", []),
        (2, "Say {either}.", []),
        (2, "Expected {right}, got {given}.", ["answer-in-feedback"]),
        (2, "{given}? {right}!", ["answer-in-feedback"]),
    ],
)
def test_a_list_of_the_choices_is_no_leak(run, size, feedback, found):
    def score(task, answer):
        names = sorted(task["towns"])
        said = feedback.format(listed=", ".join(names), either=" or ".join(names), right=task["answer"], given=answer)
        return Verdict(answer == task["answer"], feedback=said)

    towns = [random.Random(n).sample([f"Township{n}{each}" for each in "abc"], size) for n in range(8)]
    rows = [{"question": "Is it " + ", or is it ".join(each), "answer": each[0], "towns": each} for each in towns]
    assert codes(run(TaskEnv(rows, score), lambda prompt: re.findall(r"Township\w+", prompt)[-1])) == found


def test_two_accidents_do_not_void_a_run(run):
    env = questions([str(100 + 120 * number) for number in range(40)], "Off by 220, in step 340.")
    assert not run(env, lambda prompt: "7", arms="retry,history")["warnings"]


def test_an_arm_that_reads_no_verdicts_is_not_told_the_answer(run):
    def blind(task):
        yield task.attempt()
        yield task.attempt(notes=["Look again."])

    blind.judged = False
    arms = {"retry": "retry", "history": "history", "blind": blind}
    found = conclusions(run(questions(NUMBERS[:5], "Expected {right}."), copier, arms=arms))
    assert found["blind", "retry"] != "invalid" == found[CONTROLS]


def asking(prompt_of):
    def make(model):
        return lambda observation, info: (
            model.complete([{"role": "user", "content": prompt_of(observation, info)}]).text
        )

    return make


def long_lessons(prompt):
    return (
        'LESSON: say "café",\nand then try the other door, since the first is locked.' * is_reflection(prompt) or "no"
    )


def test_an_agent_that_leaves_the_notes_out_tested_nothing(run):
    summary = run(quiz(80), Dice(teachable), agent=asking(lambda observation, info: f"Task {info['task_id']}"))
    assert set(conclusions(summary).values()) == {"invalid"} and codes(summary) == ["no-treatment"]
    assert "no request held the notes" in summary["verdict"]


@pytest.mark.parametrize(
    "prompt_of",
    [
        lambda observation, info: json.dumps({"task": observation}),
        lambda observation, info: " ".join(observation.upper().split()),
        lambda observation, info: re.sub(r"(\w+\W+\w+\W+\w+\W+)", r"\1\nline: ", observation),
        lambda observation, info: f"{info['task_id']} {info.get('reflections')} {info.get('history')}",
    ],
)
def test_notes_count_in_whatever_form_they_are_sent(run, prompt_of):
    summary = run(quiz(3), long_lessons, agent=asking(prompt_of))
    assert not summary["warnings"] and summary["arms"]["reflexion"]["notes_sent"] == {"attempts": 3, "sent": 3}


def test_a_playbook_counts_when_it_is_sent_as_json(run, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Lisez d'abord l'énoncé, déjà résumé.\n", "utf-8")
    agent = asking(lambda observation, info: json.dumps(observation))
    assert not run(quiz(3), long_lessons, agent=agent, arms="retry", playbook=tmp_path / "AGENTS.md")["warnings"]


def test_a_memory_that_stayed_empty_is_named(run):
    @online
    def forgetful(stream):
        for task in stream:
            yield task.attempt()

    summary = run(quiz(12), Dice(), arms={"retry": "retry", "mine": forgetful}, trials=1, streams=6)
    assert "its memory stayed empty" in summary["verdict"] and "its replies" in summary["warnings"][0]["text"]


def test_a_run_of_one_arm_gives_its_score(run):
    verdict = run(quiz(4), lambda prompt: "right" if prompt[-1] == "0" else "no", arms="retry", trials=1)["verdict"]
    assert "retry solved 25.0% of 4 tasks" in verdict and "--against" in verdict


@pytest.mark.parametrize("options", [{}, {"evaluator": lambda attempt: True}])
def test_a_run_with_no_retry_tested_nothing(run, options):
    summary = run(quiz(80), Dice(lambda prompt: 0.5 if options else 1), **options)
    assert set(conclusions(summary).values()) == {"invalid"} and "no retry was played" in summary["verdict"]


def keeping(write, show, *, at_once=True, kept=None):
    """A method whose lessons are in `kept`, or else in a list for each task."""

    def method(task):
        lessons = [] if kept is None else kept
        attempt = task.attempt(notes=show(lessons) if at_once else ())
        yield attempt
        while not attempt.passed:
            lessons.append(write(task, attempt))
            attempt = task.attempt(notes=show(lessons))
            yield attempt

    return method


def by_a_model(task, attempt):
    return task.model("writer").complete([{"role": "user", "content": f"Write the note. {attempt}"}]).text


def by_a_rule(task, attempt):
    return f"Avoid {attempt.answer}"


STYLES = {
    "all": (by_a_model, list, True),
    "the latest, on retries": (by_a_model, lambda lessons: lessons[-3:], False),
    "joined": (by_a_model, lambda lessons: ["Be careful.\n" + "\n".join(lessons)], False),
    "by a rule": (by_a_rule, lambda lessons: lessons[-2:], True),
    "by a rule, on retries": (by_a_rule, lambda lessons: ["Be careful.", *lessons], False),
}


@pytest.mark.parametrize("style", STYLES)
def test_lessons_that_outlive_their_task_are_no_valid_test(run, style):
    write, show, at_once = STYLES[style]
    arms = {
        "retry": "retry",
        "shared": keeping(write, show, at_once=at_once, kept=[]),
        "own": keeping(write, show, at_once=at_once),
    }
    summary = run(quiz(10), Dice(), arms=arms, trials=3)
    assert conclusions(summary)["shared", "retry"] == "invalid" != conclusions(summary)["own", "retry"]
    assert codes(summary) == ["shared-memory"] and "--streams" in summary["warnings"][0]["text"]
    assert "across streams" in summary["verdict"]


def rewriting(kept=None):
    """It shows only what was written for this task, from a sheet that is in `kept`, or else new for each task."""

    def method(task):
        sheet = [""] if kept is None else kept
        attempt = task.attempt()
        yield attempt
        while not attempt.passed:
            for step in ("Write the note on", "Write the note again, more briefly:"):
                asked = [{"role": "user", "content": f"{step} {sheet[0]} {task.text} {attempt.answer}"}]
                sheet[0] = task.model("writer").complete(asked).text
            attempt = task.attempt(notes=sheet)
            yield attempt

    return method


def test_a_sheet_that_is_rewritten_for_each_task_still_outlives_it(run):
    def model(prompt):
        return f"Next time I count to {random.Random(prompt).random()}" if is_reflection(prompt) else "no"

    summary = run(quiz(6), model, arms={"retry": "retry", "shared": rewriting([""]), "own": rewriting()}, trials=3)
    assert conclusions(summary)["shared", "retry"] == "invalid" != conclusions(summary)["own", "retry"]
    assert codes(summary) == ["shared-memory"]


def test_lessons_that_overlap_by_chance_were_not_read_from_each_other(run):
    def model(prompt):
        if not is_reflection(prompt):
            return "no"
        number = int(re.findall(r"Task (\d+)", prompt)[-1])
        return f"Next time I check step {number // 2}." + " And I read it twice." * (number % 2)

    assert not run(quiz(8), model, arms={"retry": "retry", "own": rewriting()})["warnings"]


class Memory:
    def __init__(self, key):
        self.key, self.lessons = key, {}

    def remember(self, attempt, reflection):
        self.lessons.setdefault(self.key(attempt), []).append(reflection)

    def recall(self, attempt):
        return self.lessons.get(self.key(attempt), [])[-3:]


def test_a_memory_is_judged_by_what_it_recalled(run):
    shared, own = Reflexion(memory=Memory(lambda attempt: 0)), Reflexion(memory=Memory(lambda attempt: attempt.task))
    found = conclusions(run(quiz(10), Dice(), arms={"retry": "retry", "shared": shared, "own": own}, trials=3))
    assert found["shared", "retry"] == "invalid" != found["own", "retry"]


def test_fixed_hints_and_the_same_lesson_twice_are_not_borrowed(run):
    hints = [f"Hint {number} of the manual" for number in range(5)]

    def looked_up(task):
        dice = random.Random(task.text)
        while True:
            yield task.attempt(notes=dice.sample(hints, 2))

    same = keeping(by_a_model, lambda lessons: [*lessons, "Be careful."])
    summary = run(quiz(12), long_lessons, arms={"retry": "retry", "looked-up": looked_up, "same": same}, trials=3)
    assert not summary["warnings"]


def test_history_shortens_what_overflowed_and_is_no_baseline_if_that_hurt_it(run):
    def short_of_room(prompt):
        if is_reflection(prompt):
            return "LESSON"
        return ContextOverflowError("no") if len(prompt) > 1500 else "right" if "LESSON" in prompt else "wrong " * 300

    summary = run(quiz(8), short_of_room, trials=4)
    assert (conclusions(summary)[MAIN], conclusions(summary)[CONTROL]) == ("better", "invalid")
    assert codes(summary) == ["control-overflows"] and "overflowed the context more often" in summary["verdict"]
    failures = summary["arms"]["history"]["failures_by_trial"]
    assert failures[1:3] == [{"context limit": 8}, {"wrong answer": 8}]


def test_history_numbers_its_attempts_reaches_as_far_as_the_memory_and_asks_no_model(run):
    model = ScriptedModel(lambda messages: "no")
    summary = run(questions(["yes"], "Not {given}."), model, arms="history", trials=6)
    prompts = [call.messages[-1]["content"] for call in model.calls]
    assert len(set(prompts)) == len(prompts) == summary["spent"]["calls"] == 6
    assert re.findall(r"Attempt (\d):\n(\w+): no", prompts[-1]) == [("3", "Answer"), ("4", "Answer"), ("5", "Action")]
    assert prompts[-1].count("Feedback: Not no.") == 3


def test_the_verdict_says_when_nothing_was_solved(run):
    summary = run(quiz(10), Dice(lambda prompt: 0))
    assert "nothing was solved" in summary["verdict"] and "too few" not in summary["verdict"]
    assert summary["comparisons"][0]["tasks_needed"] is None


def test_the_verdict_stays_short_with_many_arms(run):
    mine = {f"mine{number}": keeping(by_a_model, list) for number in range(6)}
    arms = {name: name for name in ARMS.split(",")} | mine
    verdict = run(quiz(20), Dice(lambda prompt: "LESSON" in prompt), arms=arms)["verdict"]
    assert len(verdict) < 600 and verdict.endswith("mine0, mine1, mine2 and 3 more beat the controls.")


@pytest.mark.parametrize(("helps", "claim"), [("LESSON", "did better than"), ("Your notes", "did no better than")])
def test_a_markdown_playbook_is_set_against_text_of_its_length(run, tmp_path, helps, claim):
    (tmp_path / "AGENTS.md").write_text("# Advice\n\nLESSON: read the whole task first.\n")
    summary = run(
        quiz(10), Dice(lambda prompt: helps in prompt), arms="retry", trials=1, playbook=tmp_path / "AGENTS.md"
    )
    assert "playbook did better than retry" in summary["verdict"]
    assert f"playbook {claim} playbook-placebo" in summary["verdict"]


@pytest.mark.parametrize("calls_a_tool", [True, False])
@pytest.mark.parametrize("varies", [True, False])
def test_an_agent_that_always_says_done_repeats_only_if_it_did_the_same(run, calls_a_tool, varies):
    turns = itertools.count(1)

    def reply(messages):
        words = "move " * (next(turns) if varies else 1)
        call = {"id": "1", "type": "function", "function": {"name": "do", "arguments": json.dumps({"what": words})}}
        return Completion("", 5, 1, tool_calls=(call,)) if calls_a_tool else words

    def make_agent(model):
        return lambda observation, info: model.complete([{"role": "user", "content": observation}]) and "done"

    env = TaskEnv(list("abcd"), lambda task, answer, state: False, setup=lambda task: contextlib.nullcontext([]))
    summary = run(env, ScriptedModel(reply), agent=make_agent, arms="retry,placebo", retry_temperature=0)
    assert summary["arms"]["retry"]["repeats"] == {"retries": 4, "same_answer": 0, "same_actions": 0 if varies else 4}
    assert ("control-repeats" in codes(summary)) != varies
