"""The report, in Chromium."""

import re

import gymnasium as gym
import pytest
from playwright.sync_api import expect

from reflexion_gym import Playbook, Reply, ScriptedModel, TaskEnv, compare, report
from reflexion_gym.core.playbook import Lesson
from tests.browser import CHROMIUM, new_page
from tests.experiments.quiz import quiz
from tests.methods.test_lats import play as play_lats

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> {{ 7*7 }}'


def model(messages):
    prompt = messages[-1]["content"]
    if "Write the note" in prompt:
        return f"LESSON {MARKUP}"
    if "by luck" in prompt:
        return next(model.luck)
    return "right" if ("LESSON" in prompt) == ("learns" in prompt) else MARKUP


@pytest.fixture(scope="module")
def browser_page(need):
    need(CHROMIUM, "needs chromium on PATH")
    with new_page() as page:
        yield page


@pytest.fixture
def page(browser_page):
    page, faults = browser_page.context.browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda fault: faults.append(fault))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a run with a task that a lesson fixes, one that it spoils, one that any retry fixes, and many easy ones."""
    folder, model.luck = tmp_path_factory.mktemp("run"), iter(["wrong", "right", "right"])
    tasks = [
        {"id": MARKUP, "task": "Who learns the café's name?", "answer": "right"},
        {"id": "spoilt", "task": "Who forgets?"},
        {"id": "lucky", "task": "Who wins by luck?"},
        *({"id": f"easy {number}", "task": f"Question {number}"} for number in range(250)),
    ]
    env = TaskEnv(tasks, lambda task, answer: answer == "right")
    options = {"evaluator": lambda attempt: "Question" in attempt.task, "trials": 2, "out": folder, "quiet": True}
    compare(env, model=ScriptedModel(model), agent="direct", **options)
    return report(folder).as_uri()


@pytest.fixture
def open_run(page, tmp_path, monkeypatch):
    monkeypatch.setattr("reflexion_gym.experiments.report.figures.draw", lambda summary, folder: [])
    return lambda: page.goto(report(tmp_path).as_uri())


def test_the_top_explains_itself_and_nothing_is_fetched(page, address):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address)
    expect(page).to_have_title("Does reflexion beat retry on your tasks?")
    expect(page.locator("#terms")).to_contain_text("the exact McNemar test")
    expect(page.locator(".warning")).to_contain_text("ceiling")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    expect(page.locator("#task .swatch")).to_have_count(2)
    swatches = page.locator(".swatch").evaluate_all(
        "all => all.map(s => s.parentNode.textContent + s.style.background)"
    )
    assert set(swatches) == {"retryrgb(0, 114, 178)", "reflexionrgb(213, 94, 0)"}
    assert "{'" not in page.locator("details dl").text_content() and fetched == [address]


def test_a_fix_shows_failure_lesson_and_fix_together_unless_retry_fixed_it_too(page, address):
    page.goto(address)
    page.select_option("#filter", label="fixed by reflection")
    expect(page.locator("#count")).to_have_text("1 of 253")
    expect(page.locator("#task h3")).to_have_text(MARKUP)
    expect(page.locator("#task .lesson > pre")).to_have_text(f"LESSON {MARKUP}")
    first, lesson, second = (card.bounding_box() for card in page.locator("#task .fix .arm > div").all())
    assert first["x"] < lesson["x"] < second["x"] < 1280 - second["width"] and first["y"] == second["y"]
    expect(page.locator("#task .correction")).to_have_text("Right answer: right")
    page.locator("#task .solved summary").click()
    expect(page.locator("#task .solved .turn pre").nth(1)).to_contain_text(f"- LESSON {MARKUP}\n\nNow start the task")
    assert page.locator("b, #task img").count() == 0
    for label, task in {"fixed without reflection": "lucky", "broken by retry": "spoilt"}.items():
        page.select_option("#filter", label=label)
        expect(page.locator("#task h3")).to_have_text(task)


def test_a_task_is_found_by_its_words_and_has_a_link(page, address):
    page.goto(address)
    page.fill("#search", "CAFE who")
    expect(page.locator("#count")).to_have_text("1 of 253")
    expect(page.locator("#task h3")).to_have_text(MARKUP)
    links = page.url, page.get_by_text("Link to this task").evaluate("link => link.href")
    for link in links:
        page.goto("about:blank")
        page.goto(link)
        expect(page.locator("#task h3")).to_have_text(MARKUP)
        expect(page.locator("#task h3")).to_be_in_viewport()


def test_the_filter_and_the_list_agree_after_back(page, address):
    page.goto(address)
    page.select_option("#filter", label="broken by retry")
    expect(page.locator("#task h3")).to_have_text("spoilt")
    page.goto("data:text/html,elsewhere")
    page.go_back()
    expect(page.locator("#filter")).to_have_value("broken")
    expect(page.locator("#tasks button")).to_have_count(1)


def test_the_keyboard_reaches_every_task_in_a_few_presses(page, address):
    page.goto(address)
    expect(page.locator("#task h3")).to_be_visible()
    for key in ["Tab", "Enter", "Tab", "Tab", "End", "ArrowUp"]:
        page.keyboard.press(key)
    expect(page.locator("#task h3")).to_have_text(page.locator("#tasks strong").nth(251).inner_text())
    page.keyboard.press("Tab")
    expect(page.get_by_text("Link to this task")).to_be_focused()


def test_it_fits_a_phone_and_has_a_dark_mode(page, address):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{address}#show=fixed")
    expect(page.locator("#task .lesson")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("td").evaluate_all("all => all.every(cell => cell.getBoundingClientRect().right <= 360)")
    text, back = (page.evaluate(f"getComputedStyle(document.body).{name}") for name in ("color", "backgroundColor"))
    assert min(map(int, re.findall(r"\d+", text))) > 200 > 40 > max(map(int, re.findall(r"\d+", back)))


def test_the_confusion_table_lists_wrong_solutions_that_passed_with_their_failing_test(
    page, open_run, tmp_path, sandbox
):
    options = {"split": "practice", "tasks": 2, "evaluator": lambda attempt: "count_peaks" in attempt.task}
    options["env_args"] = {"task_ids": gym.make("ReflexionHumanEval-v0", split="practice").unwrapped.task_ids[:2]}
    compare(
        "ReflexionHumanEval-v0", model=ScriptedModel(lambda messages: "    return 2"), trials=1, out=tmp_path, **options
    )
    open_run()
    page.locator("a.cell[href*=FP]").first.click()
    expect(page.locator("#count")).to_have_text("1 of 2")
    expect(page.locator("#task .correction").first).to_have_text(
        re.compile(r"Failing test: assert \w+\(\[\]\) == 0\s+got 2")
    )


def test_a_run_in_which_every_task_raised_says_so(page, open_run, tmp_path):
    compare(quiz(), model=ScriptedModel([]), agent=lambda model: lambda observation, info: 1 / 0, out=tmp_path)
    open_run()
    expect(page.locator("#verdict")).to_contain_text("every task raised an error")
    expect(page.locator("#task")).to_contain_text("ZeroDivisionError")


def test_a_crash_is_shown_on_its_own_seed(page, open_run, tmp_path):
    def fragile(task):
        yield task.attempt() if task.seed != 1 else 1 / 0

    compare(quiz(1), model=ScriptedModel(lambda messages: "right"), arms=["retry", fragile], repeats=3, out=tmp_path)
    open_run()
    expect(page.locator("#task h3")).to_have_text("0 (seed 0)")
    expect(page.locator("#task")).not_to_contain_text("ZeroDivisionError")
    page.select_option("#filter", label="errors")
    expect(page.locator("#tasks strong")).to_have_text(["0 (seed 1)"])
    expect(page.locator("#arms")).to_contain_text("fragile is your own method")


def test_scores_tool_calls_and_playbooks_are_shown(page, open_run, tmp_path):
    def agent(model):
        return lambda observation, info: Reply("half", "Tool call: look()")

    playbook = Playbook((Lesson(MARKUP),), "expel")
    env = TaskEnv(["Say it."], lambda task, answer: 0.5)
    compare(env, model=ScriptedModel([]), agent=agent, arms="retry", playbook=playbook, trials=1, out=tmp_path)
    open_run()
    expect(page.locator("#task .trial").first).to_contain_text("wrong answer, score 0.50Tool call: look()")
    page.get_by_text("Its playbook, from expel").click()
    expect(page.locator("#arms pre")).to_have_text(f"- {MARKUP}")


def test_a_search_is_shown_as_a_tree(page, open_run, tmp_path):
    play_lats(tmp_path, "lats", tasks=1, trials=3, evaluator=lambda attempt: False)
    open_run()
    expect(page.locator("#task .tree strong").first).to_contain_text("trial 1")
    assert page.locator("#task .tree > ul > li").count() > 1
    expect(page.locator("#task .arm").last.locator(".trial")).to_have_count(3)
