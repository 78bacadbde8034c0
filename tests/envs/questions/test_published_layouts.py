"""Question files in the layouts of other data sets. The rows are made up."""

import json

import gymnasium as gym
import pytest

from reflexion_gym import InputError
from reflexion_gym.envs.hotpot.questions import questions_of, read_questions
from reflexion_gym.envs.questions.question import Question
from reflexion_gym.experiments.store.encoding import digest

COT = "ReflexionHotpotCoT-v0"
GASES = ["oxygen", "carbon dioxide", "neon"]


def scores(data, answers):
    env = gym.make(COT, data=data)
    return [answer for answer in answers if env.reset(seed=0) and env.step(f"Finish[{answer}]")[1]]


def saved(tmp_path, *rows):
    (tmp_path / "q.jsonl").write_text("\n".join(json.dumps({"question": "How many jars?", **row}) for row in rows))
    return tmp_path / "q.jsonl"


@pytest.mark.parametrize(
    ("row", "right", "wrong"),
    [
        (
            {"answer": "7*3=<<7*3=21>>21 jars.\nSo 18.\n#### 18"},
            ["18", "$18", "18.00", "18 jars"],
            ["21", "1.8", "-18"],
        ),
        ({"answer": "25*50.\n#### 1,250"}, ["1250", "1,250", "1250.0"], ["50", "1.250", "12,50", "1250 million"]),
        ({"answer": -5}, ["-5", "−5", "-$5", "-5."], ["5", "--5", "-5 or 5"]),
        ({"answer": "$1.50"}, ["1.5", "$1.5", "1.50 dollars"], ["150", "15", "€1.50", "1.5%"]),
        ({"answer": "007"}, ["007", "7"], ["70"]),
        ({"answer": "1.5 km"}, ["1.5 KM."], ["15 km", "-1.5 km"]),
        ({"answer": "F-16"}, ["F16"], ["F-1.6"]),
        (
            {"answer": "A", "answer_aliases": []},
            ["A", "A.", "(A)", "a)", "**A**", "Option A"],
            ["B", ".", "the", "", "an"],
        ),
        ({"answer": "(B)", "question": "Which? (A) tin (B) lead"}, ["B", "B. lead", "lead"], ["A", "B. tin", "tin"]),
        ({"answer": "Shoals Trust", "answer_aliases": ["NST"], "answerable": True}, ["Shoals Trust", "NST"], ["Hobb"]),
        ({"golden_answers": ["carbon dioxide", "CO2"], "metadata": {}}, ["carbon dioxide", "CO2"], ["oxygen"]),
        ({"possible_answers": '["Oslo", "Christiania"]', "s_aliases": '["Norge"]'}, ["Christiania"], ["Norge"]),
        (
            {"answer": {"value": "Oslo", "aliases": ["Christiania"], "type": "WikipediaEntity"}},
            ["Oslo", "Christiania"],
            [],
        ),
        ({"answers": [{"text": "Oslo", "answer_start": 3}, {"text": "in Oslo"}]}, ["Oslo", "in Oslo"], ["3"]),
        ({"answer": "Oslo", "wrong_answers": ["Bergen"], "answer_type": "city"}, ["Oslo"], ["Bergen", "city"]),
        ({"answer": "5", "a": 2, "b": 3}, ["5"], ["A"]),
    ],
)
def test_right_answers_score_and_wrong_ones_do_not(tmp_path, row, right, wrong):
    assert scores(saved(tmp_path, row), right + wrong) == right


@pytest.mark.parametrize(
    "row",
    [
        {"choices": GASES, "answer": "B"},
        {"choices": GASES, "answer": "Carbon dioxide"},
        {"choices": GASES, "answer": 1, "subject": "biology"},
        {"choices": {"text": GASES, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"options": dict(zip("ABC", GASES, strict=True)), "answer": GASES[1], "answer_idx": "B"},
        {"options": ["A)oxygen", "B)carbon dioxide", "C)neon"], "correct": "B"},
        {**dict(zip("ABC", GASES, strict=True)), "answer": "b"},
        {**dict(zip(["option 1", "option 2", "option 3"], GASES, strict=True)), "option 4": None, "answer": 2},
    ],
)
def test_choices_are_shown_and_one_may_be_named_by_letter_or_text(tmp_path, row):
    path = saved(tmp_path, row)
    assert "\nA. oxygen\nB. carbon dioxide\nC. neon\n" in gym.make(COT, data=path).reset()[0]
    right = ["B", "(b)", "B.", "B. carbon dioxide", "carbon dioxide"]
    assert scores(path, [*right, "A", "the", "B. neon", "A. carbon dioxide", "B or C", "B, C", "1", "2"]) == right


def test_the_whole_file_says_what_a_number_means(tmp_path):
    def letters(*answers):
        path = saved(tmp_path, *({"choices": ["2", "3", "1"], "answer": answer} for answer in answers))
        return "".join(question.answers[0] for question in read_questions(path).values())

    assert letters(2, 0) == "CA"
    with pytest.raises(InputError, match="row 1, field 'answer': '2' may mean choice A or B\\."):
        letters(2, 3)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"answer": "Oslo", "other_answers": ["Christiania"]}, "'other_answers'"),
        ({"answer": "Oslo", "correct_answer": "Bergen"}, "'correct_answer'"),
        ({"answer": {"value": "Oslo", "spans": ["Christiania"]}}, "'answer.spans'"),
        ({"answer": {"value": "<unk>", "aliases": []}}, "not published"),
        ({"answer": "Oslo", "aliases": "Christiania; Kristiania"}, "'aliases'.*one answer or several"),
        ({"answer": "Oslo", "answerable": False}, "'answerable'"),
        ({"answer": "E", "choices": GASES}, "'answer'.*none of the choices"),
        ({"answer": 1, "choices": GASES}, "'answer'.*A or B"),
        ({"answer": "A", "choices": "tin, lead"}, "'choices'"),
    ],
)
def test_a_file_that_would_be_partly_ignored_is_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=f"row 1, field .*{message}"):
        read_questions(saved(tmp_path, row))


def test_triviaqa_s_own_file(tmp_path):
    answer = {"Value": "Oslo", "Aliases": ["Christiania"], "NormalizedAliases": ["christiania"]}
    (tmp_path / "q.json").write_text(json.dumps({"Data": [{"Question": "Where?", "Answer": answer}], "Version": 1.0}))
    assert read_questions(tmp_path / "q.json")["0"].answers == ("Oslo", "Christiania")


def test_musique_s_paragraphs_can_be_shown_and_searched():
    paragraphs = [
        {"title": title, "paragraph_text": f"{title} is here.", "is_supporting": title == "Hobb"}
        for title in ("Hobb", "Dunlin")
    ]
    data = [{"question": "Where?", "answer": "here", "paragraphs": paragraphs}]
    assert gym.make(COT, data=data, context="gold").reset()[0] == "[Hobb] Hobb is here.\n\nQuestion: Where?"
    env = gym.make("ReflexionHotpot-v0", data=data)
    env.reset()
    assert env.step("Search[Dunlin]")[0] == "[Dunlin] Dunlin is here."


@pytest.mark.parametrize("sign", [{"supporting_facts": []}, {"type": "bridge"}])
def test_a_copy_of_hotpotqa_keeps_the_official_rule(sign):
    assert scores([{"question": "How far?", "answer": "1.5", **sign}], ["15", "-1.5", "1.50"]) == ["15", "-1.5"]


def test_the_rule_of_scoring_is_no_part_of_a_task_s_hash():
    (question,) = questions_of([{"question": "Q", "answer": "1,250"}]).values()
    stored = {"text": "Q", "answers": ["1,250"], "pages": [], "supporting": []}
    assert digest(question) == digest(Question("Q", ("1,250",), ())) == digest(stored)


def test_nor_are_the_fields_that_are_left_out():
    (question,) = questions_of([{"question": "Q", "choices": ["x", "y"], "answer": "B", "level": 1}]).values()
    text = "Q\nA. x\nB. y\nAnswer with one letter."
    assert digest(question) == digest(
        {"text": text, "answers": ["B"], "pages": [], "supporting": [], "options": [*"xy"]}
    )


def test_f1_gives_no_full_marks_to_another_number():
    (question,) = questions_of([{"question": "Q", "answer": "-5"}]).values()
    assert (question.score("5"), question.score("-5.0")) == ((False, 0.0), (True, 1.0))


def test_of_two_fields_whose_names_differ_in_case_none_is_dropped():
    with pytest.raises(InputError, match="row 1: two fields are called 'answer'"):
        questions_of([{"question": "Q", "answer": "Oslo", "Answer": "Bern"}])
    assert questions_of([{"question": "Q", "answer": "Oslo", "Answer": "Oslo"}])["0"].answers == ("Oslo",)
