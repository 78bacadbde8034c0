"""Right records are written here from the words of each rule, as a reader would, and not by the env's own code."""

import re
from dataclasses import replace

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_gym import InputError
from reflexion_gym.envs.house.checking import reasons_against
from reflexion_gym.envs.house.parcels import CATALOG, FIELDS, SAMPLE
from reflexion_gym.envs.house.rules import KINDS, SLOTS, rules_of

ENV = "ReflexionHouseRules-v0"
TASK = re.compile(r"(\w+) sends (\w+) weighing (\d+ kg) to (\w+) on (\S+)\.")
BRACKETS = {"parentheses": "()", "square brackets": "[]", "curly braces": "{}", "angle brackets": "<>"}
MONTHS = "- January February March April May June July August September October November December"


def written(task, reasons):
    """The record of one who has read `reasons` and nothing else."""
    facts = dict(zip(FIELDS, TASK.fullmatch(task).groups(), strict=True))
    kilos, (year, month, day) = int(facts["weight"].split()[0]), facts["date"].split("-")
    line = {**facts, "start": "", "end": "", "separator": ",", "order": ", ".join(FIELDS)}
    readings = {
        r"begin the line with the code (\w+)": lambda code: {"start": code},
        r"end the line with the (?:word|sign) (\S+)": lambda mark: {"end": mark},
        r"separate the fields with .* \((.)\)": lambda sign: {"separator": sign},
        r"put the fields in the order (.*)": lambda order: {"order": order},
        r"write the (\w+) in all capital letters": lambda f: {f: facts[f].upper()},
        r"write the (\w+) in lowercase": lambda f: {f: facts[f].lower()},
        rf"put the (\w+) in ({'|'.join(BRACKETS)})": lambda f, pair: {f: facts[f].join(BRACKETS[pair])},
        r"put (\S+) directly before the (\w+)": lambda mark, f: {f: mark + facts[f]},
        r'put the (?:title|words) "?([\w ]+)"? before the (\w+)': lambda words, f: {f: f"{words} {facts[f]}"},
        r"put the word (\w+) after the (\w+)": lambda word, f: {f: f"{facts[f]} {word}"},
        r"write the item in the singular": lambda: {"item": facts["item"][:-1]},
        r"shorten the city to its first three letters": lambda: {"city": facts["city"][:3].upper()},
        r"write the weight in grams, with the unit g": lambda: {"weight": f"{kilos},000 g"},
        r"write the weight with the unit (\w+)": lambda unit: {"weight": f"{kilos} {unit}"},
        r"write the weight as a number alone": lambda: {"weight": kilos},
        r"write the weight with one decimal place": lambda: {"weight": f"{kilos}.0kg"},
        r"write the weight with two decimal places": lambda: {"weight": f"{kilos}.00 kg"},
        r"write the date as (\S+)": lambda p: {"date": p.replace("YYYY", year).replace("MM", month).replace("DD", day)},
        r"write the date in the style of 1 May 1999": lambda: {"date": f"{day} {MONTHS.split()[int(month)]} {year}"},
        r"copy the (\w+) as it is given": lambda f: {},
    }
    for reason in reasons:
        rule = re.sub(r"^When .*?, | For example: .*", "", reason)
        matches = {pattern: re.fullmatch(rf"{pattern}\.", rule, re.IGNORECASE) for pattern in readings}
        (change,) = (readings[pattern](*match.groups()) for pattern, match in matches.items() if match)
        line |= change
    cells = f"{line['separator']} ".join(str(line[field]) for field in line["order"].split(", "))
    return f"{line['start']} {cells} {line['end']}".strip()


def words_of(reason):
    return reason.partition(" For example: ")[0]


def play(env, task_id, action):
    env.reset(options={"task_id": task_id})
    _, reward, _, _, info = env.step(action)
    return reward, info["reason"]


@st.composite
def episodes(draw):
    split = draw(st.sampled_from(list(CATALOG.splits)))
    env = gym.make(ENV, split=split, house=draw(st.integers(0, 10**9)), rules=draw(st.integers(1, len(SLOTS))))
    task_id = draw(st.sampled_from(env.unwrapped.task_ids))
    return env, task_id, env.unwrapped.tasks.get(task_id), rules_of(env.unwrapped.house)[: env.unwrapped.rules]


@settings(max_examples=200)
@given(episodes())
def test_a_right_record_passes_and_breaking_any_one_rule_fails_with_that_reason(episode):
    env, task_id, parcel, rules = episode
    reasons = [rule.reason(parcel) for rule in rules]
    assert play(env, task_id, written(str(parcel), reasons)) == (1.0, "")
    for rule, reason in zip(rules, reasons, strict=True):
        others = [each for each in reasons if each != reason]
        misapplied = [] if rule.binds(parcel) else [replace(rule, condition=None).reason(parcel)]
        reward, given = play(env, task_id, written(str(parcel), others + misapplied))
        assert (reward, words_of(given)) == (0.0, words_of(reason))


@given(episodes())
def test_each_rejection_teaches_one_rule_and_no_fact(episode):
    env, task_id, parcel, rules = episode
    learnt = []
    for _ in range(sum(rule.binds(parcel) for rule in rules)):
        reason = play(env, task_id, written(str(parcel), learnt))[1]
        assert not any(parcel.plain(field) in reason for field in ("name", "item", "city", "date"))
        learnt.append(reason)
    assert play(env, task_id, written(str(parcel), learnt)) == (1.0, "")


@given(episodes())
def test_a_record_needs_every_fact_of_its_own_task_and_no_more(episode):
    env, task_id, parcel, rules = episode
    reasons = [rule.reason(parcel) for rule in rules]
    others = {"name": "Zed", "item": "yams", "weight": 41, "city": "Xian", "date": parcel.date.replace(year=2040)}
    for field, value in others.items():
        assert play(env, task_id, written(str(replace(parcel, **{field: value})), reasons))[0] == 0
    right, plain = written(str(parcel), reasons), written(str(parcel), [])
    for dump in (str(parcel), f"{right}, {right}", f"{right} {plain}", f"{plain} or {right}", f"{plain}\n{right}"):
        assert play(env, task_id, dump)[0] == 0


def test_every_variant_of_every_kind_changes_every_record():
    assert len(KINDS) == 24
    for parcel in CATALOG.splits["practice"]().values():
        for rule in (rule for kind in KINDS.values() for rule in kind):
            assert reasons_against(written(str(parcel), []), parcel, [rule]) == [rule.reason(parcel)]
            assert reasons_against(written(str(parcel), [rule.reason(parcel)]), parcel, [rule]) == []


def test_the_example_in_a_reason_obeys_that_rule_alone_and_passes_no_task():
    for rule in (rule for kind in KINDS.values() for rule in kind):
        for parcel in CATALOG.splits["practice"]().values():
            example = rule.reason(parcel).partition(" For example: ")[2]
            assert reasons_against(example, SAMPLE, [rule]) == []
            assert reasons_against(example, parcel, [rule])


@given(episodes())
def test_an_example_shows_no_rule_that_the_record_did_not(episode):
    env, task_id, parcel, rules = episode
    for record in ("", written(str(parcel), [])):
        reason = play(env, task_id, record)[1]
        assert reason == words_of(reason) or reason in [rule.reason(parcel) for rule in rules]


@pytest.mark.parametrize(
    ("house", "record", "example"),
    [
        (0, "Emil, candles, 26 kg, Tunis, 2032.01.23", "Sam, pots, 3 kg, bern, 2030.01.31"),
        (7, "candles, 26 kg, Tunis, 2032-01-23, Emil", "pots, 3000 g, Bern, 2030-01-31, Sam"),
    ],
)
def test_an_example_keeps_the_rules_that_the_record_obeyed(house, record, example):
    env = gym.make(ENV, split="practice", house=house, rules=2)
    assert play(env, "practice/0", record)[1].endswith(f" For example: {example}")


def test_the_first_rule_binds_every_record_and_the_third_only_some():
    parcels = CATALOG.splits["test"]().values()
    for house in range(100):
        first, _, third, *_ = rules_of(house)
        assert all(map(first.binds, parcels))
        assert 0.25 < sum(map(third.binds, parcels)) / len(parcels) < 0.75


def test_first_rejections_on_different_tasks_name_all_the_rules():
    env = gym.make(ENV, split="train")
    tasks = {task_id: env.reset(options={"task_id": task_id})[0] for task_id in env.unwrapped.task_ids[:30]}
    assert len({play(env, task_id, written(task, []))[1] for task_id, task in tasks.items()}) == 4


def test_splits_share_no_words_and_repeat_no_task():
    splits = {name: list(load().values()) for name, load in CATALOG.splits.items()}
    assert {name: len(set(each)) for name, each in splits.items()} == {"test": 300, "train": 1000, "practice": 20}
    words = [{word for each in parcels for word in (each.name, each.item, each.city)} for parcels in splits.values()]
    words.append({SAMPLE.name, SAMPLE.item, SAMPLE.city})
    assert len(set.union(*words)) == sum(map(len, words))


@pytest.mark.parametrize(
    "wrapping",
    [
        '"{}"',
        "`{}`",
        "{}.",
        "- {}",
        "**Record:** {}",
        "Final answer: “{}”",
        "```text\n{}\n```",
        "Here is attempt 2:\n\n{}\n\nIt obeys 1 rule.",
        "Thought: It has 5 fields.\nAction: {}",
        "<think>1, 2</think>\r\n{}\r\n",
    ],
)
def test_what_is_around_a_record_is_ignored(wrapping):
    for house in range(20):
        env = gym.make(ENV, house=house)
        parcel = env.unwrapped.tasks.get("test/0")
        right = written(str(parcel), [rule.reason(parcel) for rule in rules_of(house)[:4]])
        assert play(env, "test/0", wrapping.format(right)) == (1.0, "")
        assert env.unwrapped.submitted_answer() == right


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rules": 0}, "rules"),
        ({"rules": 10}, "at most 9"),
        ({"house": "red"}, "house"),
        ({"data": __file__}, "generates its tasks"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        gym.make(ENV, **arguments)
