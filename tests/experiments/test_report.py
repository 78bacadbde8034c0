"""The report, in Chromium."""

import json
import re
import threading
from urllib.parse import urlencode

import gymnasium as gym
import pytest
from playwright.sync_api import expect

from reflexion_gym import Driver, InputError, Playbook, Reply, ScriptedModel, TaskEnv, compare, export, online, report
from reflexion_gym.cli import main
from reflexion_gym.core.errors import SandboxError
from reflexion_gym.core.playbook import Lesson
from reflexion_gym.experiments.report import figures, side_by_side
from reflexion_gym.sandbox.bubblewrap import confinement
from tests.browser import CHROMIUM, new_page
from tests.experiments.quiz import learner, quiz
from tests.methods.test_lats import play as play_lats

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> {{ 7*7 }}'
ALFWORLD = "ReflexionAlfworld-v0"
PLAIN_LESSON = "LESSON: open the cabinets first."


def is_reflecting(messages):
    return "Write the note" in messages[-1]["content"]


@pytest.fixture(scope="module")
def browser_page(need):
    need(CHROMIUM, "needs chromium on PATH")
    expect.set_options(timeout=30_000)  # For a loaded machine.
    with new_page() as page:
        yield page


@pytest.fixture
def page(browser_page):
    faults = []

    def note(fault):
        faults.append(fault)

    browser_page.set_viewport_size({"width": 1280, "height": 900})
    browser_page.emulate_media(color_scheme="light")
    browser_page.goto("about:blank")
    browser_page.on("pageerror", note)
    yield browser_page
    browser_page.remove_listener("pageerror", note)
    assert not faults


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of a run with tasks that a lesson fixes or spoils, one that any retry fixes, and many easy ones."""
    folder, seen = tmp_path_factory.mktemp("run"), set()

    def model(messages):
        prompt = messages[-1]["content"]
        if is_reflecting(messages):
            return f"LESSON {MARKUP}"
        if "by luck" in prompt:
            return "right" if seen else seen.add("luck") or "wrong"
        if "by rote" in prompt:
            return "wrong" if prompt == "Who knows it by rote?" else "right"
        return "right" if ("LESSON" in prompt) == ("learns" in prompt) else MARKUP

    tasks = [
        {"id": MARKUP, "task": "Who learns the café's name?", "answer": "right"},
        {"id": "spoilt", "task": "Who forgets?"},
        {"id": "lucky", "task": "Who wins by luck?"},
        {"id": "rote", "task": "Who knows it by rote?"},
        {"id": "quoted", "task": 'Question: who sang "Let It Be", in London?'},
        {"id": "curly", "task": "Question: is it O\u2019Neill\u2019s \u201cLong Day\u201d?"},
        *({"id": f"near {n}", "task": "Question: be it in London, let who sang say. A day is long."} for n in range(3)),
        *({"id": str(number), "task": f"Question {number}, not 1"} for number in range(201)),
    ]
    env = TaskEnv(tasks, lambda task, answer: answer == "right")
    options = {"evaluator": lambda attempt: "Question" in attempt.task, "trials": 2, "out": folder, "quiet": True}
    compare(env, model=ScriptedModel(model), agent="direct", arms="retry,history,reflexion", **options)
    return report(folder).as_uri()


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    """The folder of an ALFWorld run under two seeds. The agent wanders, and in the first game also gets stuck."""
    folder, env, plays = tmp_path_factory.mktemp("games"), gym.make(ALFWORLD, split="practice"), {}
    ids = env.unwrapped.task_ids[:2]
    for task_id in ids:
        observation, info = env.reset(options={"task_id": task_id})
        places = [each for each in info["admissible_commands"] if each.startswith("go to")]
        plays[observation] = places, task_id == ids[0]

    def model(messages):
        if is_reflecting(messages):
            return PLAIN_LESSON
        opening = messages[1]["content"]
        places, gets_stuck = next(play for observation, play in plays.items() if observation.strip() in opening)
        turn = ["inventory"] if PLAIN_LESSON in opening else ["look"]
        rest = ["open moon 1", "use moon 1", *["open moon 1"] * 3] if gets_stuck else places[:2] * 20
        thoughts = [f"think: I have {len(opening)} things on my mind."] * 4
        return [*thoughts, *places[:3], *turn, *rest][len(messages) // 2 - 1]

    options = {"split": "practice", "env_args": {"task_ids": ids}, "arms": "retry,reflexion", "quiet": True}
    compare(ALFWORLD, model=ScriptedModel(model), trials=2, repeats=2, out=folder, **options)
    report(folder)
    return folder


def visit(page, folder, **state):
    page.goto(f"{(folder / 'report.html').as_uri()}#{urlencode(state)}")


@pytest.fixture
def open_run(page, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "draw", lambda summary, folder: [])
    return lambda: page.goto(report(tmp_path).as_uri())


def listed(page):
    return page.locator("#tasks strong")


def unexplained(page):
    """The tables with no caption, and the columns that no legend names."""
    return page.locator(".table").evaluate_all(
        """all => all.flatMap(table => {
            const texts = selector => [...table.querySelectorAll(selector)].map(each => each.textContent);
            const [title, ...columns] = texts("th"), caption = table.querySelector(".legend").firstChild;
            const missing = columns.filter(name => !/^\\d+$/.test(name) && !texts(".legend strong").includes(name));
            return /^[A-Z]/.test(caption?.nodeValue ?? "") ? missing : [title, ...missing];
        })"""
    )


def test_the_top_explains_itself_and_nothing_is_fetched(page, address):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address)
    expect(page).to_have_title("Does reflexion beat retry on your tasks?")
    expect(page.locator("#terms")).to_contain_text("the exact McNemar test")
    expect(page.locator(".verdict")).to_have_text(re.compile(r"retry.*\. [A-Z].*history"))
    expect(page.locator("#arms")).to_contain_text("history is shown its failed attempts")
    repeats = page.locator(".table", has_text="Repeated a failure").locator("tr", has_text="retry")
    expect(repeats.locator("td")).to_have_text(["retry", "3", "2", "2"])
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    expect(page.locator("#task .outcomes .swatch")).to_have_count(3)
    swatches = page.locator(".swatch").evaluate_all(
        "all => all.map(s => s.parentNode.textContent + s.style.background)"
    )
    assert set(swatches) == {"retryrgb(0, 114, 178)", "historyrgb(213, 94, 0)", "reflexionrgb(0, 158, 115)"}
    assert "{'" not in page.locator("#repeating dl").text_content() and fetched == [address]
    assert page.locator(".table").count() >= 5 and not unexplained(page)


def test_a_failed_game_opens_on_its_reason_and_lesson_with_wasted_steps_folded(page, games):
    visit(page, games, failure="hallucination")
    reason, lesson = page.locator("#task .outcomes dd").first, page.locator("#task .lesson > pre")
    expect(reason).to_have_text(re.compile("hallucination, after 2 trials: 'open moon 1' got the same response"))
    expect(lesson).to_have_text(PLAIN_LESSON)
    for each in reason, lesson:
        expect(each).to_be_in_viewport(ratio=1)
    expect(page.locator("#task .trial h4", has_text="Trial 1")).to_have_text("Trial 1: hallucination after 13 steps")
    first, retry = page.locator(".shared .trial"), page.locator(".arm", has_text="reflexion").locator(".trial")
    assert first.locator(".reason").bounding_box()["y"] < first.locator(".step").first.bounding_box()["y"]
    expect(first.locator(".number")).to_have_text(list("12345678"))
    expect(first.locator(".mark + .step .action")).to_have_text("look")
    expect(first.locator(".mark")).to_have_text("From here trial 2 of reflexion differs.")
    first.get_by_text("Steps 9\u201313: 5 did nothing").click()
    expect(first.locator(".number").last).to_have_text("13")
    expect(retry.locator(".fold.same")).to_have_text("Steps 1\u20137: the same actions as in trial 1")
    expect(retry.locator(".mark + .step .action")).to_have_text("inventory")
    expect(page.locator(".arm").last.locator(".mark")).to_have_text("It does just what trial 1 did.")
    page.select_option("[name=failure]", "inefficient planning")
    expect(page.locator(".shared .fold")).to_have_text(re.compile("Steps (9|10)\u201335: 2[67] repeated"))


def test_each_of_35_prompts_shows_what_it_adds_and_opens_whole(page, games):
    visit(page, games, failure="inefficient planning")
    page.locator(".shared").get_by_text("Exact prompts (35)").click()
    calls = page.locator(".shared .call")
    expect(calls).to_have_count(35)
    expect(calls.last.locator(".turn > small")).to_have_text(["assistant", "user", "reply"])
    assert page.locator(".shared .prompts").bounding_box()["height"] < 7 * 900
    calls.last.locator("summary").click()
    stored = map(json.loads, export(games, format="jsonl")[2].read_text().splitlines())
    sent = [[each["content"] for each in call["messages"]] for call in stored if call["arm"] == "first"]
    expect(calls.last.locator(".whole pre")).to_have_count(70)
    assert calls.last.locator(".whole pre").all_text_contents() == max(sent, key=len)


def test_a_prompt_that_is_written_anew_for_each_call_shows_only_its_new_lines(page, open_run, tmp_path):
    sent = [f"Rules\n\U0001f600\n{middle}\nAnswer now." for middle in ("a", "a\nb", "c\nb", "c")]

    def agent(model):
        return lambda observation, info: [
            model.complete([{"role": "user", "content": each}]).text for each in sent
        ].pop()

    compare(quiz(1), model=ScriptedModel(lambda messages: "right"), agent=agent, arms="retry", out=tmp_path, quiet=True)
    open_run()
    page.get_by_text("Exact prompts (4)").click()
    expect(page.locator(".added pre")).to_have_text([sent[0], "b", "c"])
    for each in page.locator(".whole > summary").all():
        each.click()
    expect(page.locator(".whole pre")).to_have_count(3)
    assert page.locator(".whole pre").all_text_contents() == sent[1:]


def test_the_classes_of_failure_are_drawn_and_explained_and_the_run_can_be_repeated(page, games):
    visit(page, games)
    expect(page.get_by_alt_text("in each class of failure")).to_be_visible()
    assert all(f"<!-- {name} -->" in (games / "failures.svg").read_text() for name in ("hallucination", "reflexion"))
    expect(page.locator("#classes dt")).to_have_text(["hallucination", "inefficient planning"])
    expect(page.locator("#classes dd").first).to_contain_text("in circles")
    assert not unexplained(page)
    summary, shown = json.loads((games / "summary.json").read_text()), page.locator("#repeating").text_content()
    assert summary["data_hash"] in shown and summary["command"] in shown and f"gymnasium {gym.__version__}" in shown


def test_with_two_seeds_every_count_matches_its_list(page, games):
    visit(page, games)
    cells = page.locator("a.cell").all()
    assert len(cells) == 8
    for cell in cells[::3]:
        page.fill("#search", "nothing like it")
        expect(listed(page)).to_have_count(0)
        cell.click()
        expect(listed(page)).to_have_count(2)
        assert cell.inner_text() == "2"


@pytest.mark.parametrize("state", [{"task": "gone"}, {"show": "gone"}, {"arm": "gone"}])
def test_a_link_to_what_is_not_there_gives_a_notice(page, address, state):
    page.goto(f"{address}#{urlencode(state)}")
    expect(page.locator("#task")).to_have_text(re.compile(r"^This report has no \w+ \u201cgone\u201d"))
    expect(page.locator("#task")).to_be_in_viewport()
    expect(page.locator("#tasks [aria-current]")).to_have_count(0)


def test_a_link_opens_its_task_even_if_the_filter_hides_it(page, address):
    page.goto(f"{address}#show=fixed&task=spoilt")
    expect(page.locator("#task h3")).to_have_text("spoilt")


def test_a_fix_shows_its_lesson_between_the_failure_and_the_fix(page, address):
    page.goto(address)
    page.select_option("#filter", label="fixed by reflection")
    expect(page.locator("#count")).to_have_text("1 of 210")
    expect(page.locator("#task h3")).to_have_text(MARKUP)
    expect(page.locator("#task .lesson > pre")).to_have_text(f"LESSON {MARKUP}")
    failure, lesson, fix = (page.locator(f"#task {each}").bounding_box() for each in (".shared", ".lesson", ".solved"))
    assert failure["x"] < lesson["x"] == fix["x"] and failure["y"] < lesson["y"] < fix["y"]
    expect(page.locator("#task .shared .correction")).to_have_text("Right answer: right")
    page.locator("#task .solved .prompts summary").click()
    expect(page.locator("#task .solved .turn pre").nth(1)).to_contain_text(f"LESSON {MARKUP}")
    assert page.locator("b, #task img").count() == 0


def test_no_task_is_fixed_both_with_and_without_reflection_and_arms_and_classes_filter(page, address):
    page.goto(address)
    page.select_option("#filter", label="fixed without reflection")
    expect(listed(page).filter(has_text=re.compile("^(lucky|rote)$"))).to_have_count(2)
    expect(listed(page)).to_have_count(2)
    page.select_option("[name=arm]", "retry")
    expect(listed(page)).to_have_text(["lucky"])
    page.select_option("#filter", label="broken by retry")
    expect(page.locator("#task")).to_have_text("No task matches.")
    page.select_option("[name=arm]", "reflexion")
    expect(listed(page)).to_have_text(["spoilt"])
    expect(page.locator("#task .arm > h4")).to_have_text(["reflexion"])
    page.select_option("#filter", label="solved in some arms only")
    expect(listed(page)).to_have_count(2)
    page.select_option("#filter", label="all tasks")
    page.select_option("[name=failure]", "wrong answer")
    expect(listed(page)).to_have_count(4)
    page.select_option("[name=trial]", "2")
    expect(listed(page)).to_have_text(["spoilt"])


def test_a_search_puts_the_very_task_first(page, address):
    page.goto(address)
    for query, task in [
        ("1", "1"),
        ("Let It Be, in London", "quoted"),
        ('"17"', "17"),
        ("\u201cLet It Be\u201d", "quoted"),
        ("O'Neill's", "curly"),
        ("CAFE who", MARKUP),
        ('"long day"', "curly"),
        ("Question 20, not", "20"),
        ("caf\u00e9\u2019s name,", MARKUP),
    ]:
        page.fill("#search", query)
        expect(page.locator("#task h3")).to_have_text(task)
    for link in page.url, page.get_by_text("Link to this task").evaluate("link => link.href"):
        page.goto("about:blank")
        page.goto(link)
        expect(page.locator("#task h3")).to_have_text(MARKUP)
        expect(page.locator("#task h3")).to_be_in_viewport()


def test_back_returns_to_the_task_and_the_filter_before(page, address):
    page.goto(address)
    page.select_option("#filter", label="fixed without reflection")
    expect(listed(page)).to_have_count(2)
    second, first = listed(page).all_inner_texts()
    for task in first, second:
        listed(page).get_by_text(task).click()
        expect(page.locator("#task h3")).to_have_text(task)
    page.go_back()
    expect(page.locator("#task h3")).to_have_text(first)
    page.goto("data:text/html,elsewhere")
    page.go_back()
    expect(page.locator("#filter")).to_have_value("lucky")
    expect(page.locator("#task h3")).to_have_text(first)


def test_a_confusion_cell_lists_its_tasks_each_time_that_it_is_clicked(page, address):
    page.goto(address)
    cell = page.locator("a.cell[href*=FN]").first
    for _ in range(2):
        cell.click()
        expect(page.locator("#count")).to_have_text(f"{cell.inner_text()} of 210")
        expect(page.locator("#count")).to_be_in_viewport()
        page.evaluate("scrollTo(0, 0)")


def test_the_keyboard_reaches_every_task_in_a_few_presses(page, address):
    page.goto(address)
    expect(page.locator("#task h3")).to_be_visible()
    for key in ["Tab", "Enter", *["Tab"] * 5, "End", "ArrowUp"]:
        page.keyboard.press(key)
    expect(page.locator("#task h3")).to_have_text(listed(page).nth(208).inner_text())
    page.keyboard.press("Tab")
    expect(page.get_by_text("Link to this task")).to_be_focused()


def test_a_phone_shows_the_whole_task_and_dark_mode_has_dark_charts(page, games):
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    visit(page, games)
    page.locator("#tasks button").nth(1).click()
    expect(page.locator("#task h3")).to_contain_text("seed 1")
    expect(page.locator("#task h3")).to_be_in_viewport()
    assert page.locator("#task .prompt").evaluate("task => task.scrollHeight == task.clientHeight")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("td").evaluate_all("all => all.every(cell => cell.getBoundingClientRect().right <= 360)")
    text, back = (page.evaluate(f"getComputedStyle(document.body).{name}") for name in ("color", "backgroundColor"))
    assert min(map(int, re.findall(r"\d+", text))) > 200 > 40 > max(map(int, re.findall(r"\d+", back)))
    shades = page.locator("img").evaluate_all(
        """all => Promise.all(all.map(async image => {
            await image.decode();
            const canvas = new OffscreenCanvas(560, 360).getContext("2d");
            canvas.drawImage(image, 0, 0, 560, 360);
            const reds = canvas.getImageData(0, 0, 560, 360).data.filter((value, place) => place % 4 == 0);
            const left = canvas.getImageData(0, 0, 40, 360).data.filter((value, place) => place % 4 == 0);
            return [reds.reduce((sum, red) => sum + red, 0) / reds.length, Math.max(...left)];
        }))"""
    )
    assert len(shades) == 3 and all(mean < 50 and lettering > 150 for mean, lettering in shades)


def test_nine_arms_get_a_panel_each_and_no_legend_covers_a_curve(page, tmp_path, monkeypatch):
    drawn, save = [], figures.save
    monkeypatch.setattr(figures, "save", lambda *arguments: drawn.append(arguments[1]) or save(*arguments))
    arms = {"retry": "retry"} | {f"an-arm-with-a-long-name-{number}": "reflexion" for number in range(8)}
    compare(quiz(), model=ScriptedModel(learner), agent="direct", arms=arms, trials=2, out=tmp_path, quiet=True)
    page.goto(report(tmp_path).as_uri())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert [len(figure.axes) for figure in drawn] == [9, 1] and len(drawn[1].legends[0].texts) == 10
    for figure in drawn:
        figure.draw_without_rendering()
        legend = figure.legends[0].get_window_extent()
        assert not any(legend.overlaps(axes.bbox) for axes in figure.axes)
        assert figure.bbox.contains(*legend.min) and figure.bbox.contains(*legend.max)
        assert all(axes.bbox.height > figure.dpi for axes in figure.axes)


def test_a_suites_folder_gives_one_page_for_the_study(page, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(figures, "draw", lambda summary, folder: [])
    study, names = tmp_path / "study", ["one #1", "two"]
    for size, name in enumerate(names, 8):
        compare(quiz(size), model=ScriptedModel(learner), agent="direct", trials=2, out=study / name, quiet=True)
    assert main(["report", str(study)]) == 0 and str(study / "report.html") in capsys.readouterr().out
    visit(page, study)
    verdicts = [each["verdict"] for each in side_by_side.summaries(study / name for name in names)]
    assert verdicts[1] != json.loads((study / "two/summary.json").read_text())["verdict"]
    expect(page.locator(".cell .verdict")).to_have_text(verdicts)
    expect(page.locator("#study tr", has_text="reflexion")).to_have_count(2)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert not unexplained(page)
    page.get_by_text("The tasks, lessons and costs of one #1").click()
    expect(listed(page)).to_have_count(8)
    (study / "two").rename(tmp_path / "elsewhere")
    (study / "two").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="two is a link"):
        report(study)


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


def test_a_run_in_which_every_task_had_a_fault_says_so(page, open_run, tmp_path):
    env = TaskEnv(["Say it."], lambda task, answer: 1 / 0)
    compare(env, model=ScriptedModel(lambda messages: "it"), agent="direct", out=tmp_path)
    open_run()
    expect(page.locator(".verdict")).to_contain_text("error")
    expect(page.locator("#task")).to_contain_text("ZeroDivisionError")


def test_a_crash_is_shown_on_its_own_seed(page, open_run, tmp_path):
    def fragile(task):
        yield task.attempt() if task.seed != 1 else 1 / 0

    compare(quiz(1), model=ScriptedModel(lambda messages: "right"), arms=["retry", fragile], repeats=3, out=tmp_path)
    open_run()
    expect(page.locator("#task h3")).to_have_text("0 (seed 0)")
    expect(page.locator("#task")).not_to_contain_text("ZeroDivisionError")
    page.select_option("#filter", label="not scored: errors")
    expect(listed(page)).to_have_text(["0 (seed 1)"])
    expect(page.locator("#arms")).to_contain_text("fragile is your own method")


def test_scores_tool_calls_and_playbooks_are_shown(page, open_run, tmp_path):
    def agent(model):
        return lambda observation, info: Reply("half", "Tool call: look()")

    playbook = Playbook((Lesson(MARKUP),), "expel")
    env = TaskEnv(["Say it."], lambda task, answer: 0.5)
    compare(env, model=ScriptedModel([]), agent=agent, arms="retry", playbook=playbook, trials=1, out=tmp_path)
    open_run()
    expect(page.locator("#task .trial h4").first).to_have_text("Trial 1: wrong answer, score 0.50")
    expect(page.locator("#task .trace").first).to_have_text("Tool call: look()")
    page.get_by_text("Its playbook, from expel").click()
    expect(page.locator("#arms pre")).to_have_text(f"- {MARKUP}")
    assert not unexplained(page)


def test_a_search_is_shown_as_a_tree(page, open_run, tmp_path):
    play_lats(tmp_path, "lats", tasks=1, trials=3, evaluator=lambda attempt: False)
    open_run()
    expect(page.locator("#task .tree strong").first).to_contain_text("trial 1")
    assert page.locator("#task .tree > ul > li").count() > 1
    expect(page.locator("#task .arm", has_text="lats").locator(".trial")).to_have_count(2)


def test_an_agent_that_raises_hangs_or_gives_up_has_its_class_explained(page, open_run, tmp_path):
    env, over = gym.make(ALFWORLD, split="practice"), threading.Event()
    ids = env.unwrapped.task_ids[:2]
    ends = dict(zip(ids, [lambda: 1 / 0, lambda: "I cannot."], strict=True))

    def report_on(agent, out, **options):
        options |= {"split": "practice", "env_args": {"task_ids": ids}, "arms": "retry", "trials": 1, "quiet": True}
        compare(ALFWORLD, model=ScriptedModel([]), agent=lambda model: Driver(agent), out=out, **options)
        page.goto(report(out).as_uri())

    report_on(lambda observation, info: ends[info["task_id"]](), tmp_path / "ends")
    expect(page.locator("#classes")).to_have_text(re.compile("error.*raised an exception.*gave up.*stopped before"))
    page.select_option("[name=failure]", "error")
    expect(page.locator("#task .outcomes")).to_contain_text("ZeroDivisionError")
    page.get_by_text("Its traceback").click()
    expect(page.locator(".traceback pre")).to_contain_text("1 / 0")
    try:
        report_on(lambda observation, info: over.wait(), tmp_path / "hangs", task_timeout=0.05)
    finally:
        over.set()
    expect(page.locator("#classes")).to_have_text(re.compile("timeout.*past the time"))


def test_a_workspace_trial_shows_its_diff(page, open_run, tmp_path, need):
    try:
        confinement.version()
    except SandboxError as error:
        need(False, f"needs bubblewrap: {error}")

    def agent(model):
        commands = iter(["sed -i 's/values.sort()/pass  # <b>/' stats.py", "submit"])
        return lambda observation, info: next(commands)

    options = {"split": "practice", "env_args": {"task_ids": ["practice/median"]}, "arms": "retry", "trials": 1}
    compare("ReflexionWorkspace-v0", model=ScriptedModel([]), agent=agent, out=tmp_path, quiet=True, **options)
    open_run()
    expect(page.locator(".diff .minus")).to_have_text("-    values.sort()")
    expect(page.locator(".diff .plus")).to_have_text("+    pass  # <b>")
    expect(page.locator("#task").get_by_text("+++ b/stats.py")).to_have_count(1)


def test_each_stream_is_drawn_and_its_memory_can_be_read_at_any_task(page, tmp_path, monkeypatch):
    drawn, save = [], figures.save
    monkeypatch.setattr(figures, "save", lambda *arguments: drawn.append(arguments[1]) or save(*arguments))

    @online
    def diary(stream):
        notes = []
        for task in stream:
            yield task.attempt(notes=notes)
            notes.append(f"LESSON of task {len(notes) + 1}")

    model = ScriptedModel(lambda messages: "right" if "LESSON of task 2" in messages[-1]["content"] else "wrong")
    arms = {"retry": "retry", "diary": diary}
    compare(quiz(24), model=model, agent="direct", arms=arms, streams=6, out=tmp_path, quiet=True)
    page.goto(report(tmp_path).as_uri())
    expect(page.get_by_alt_text("Each thin line is one stream")).to_be_visible()
    curves = [[list(line.get_ydata()) for line in axes.lines] for axes in drawn[0].axes]
    assert curves == [[[0, 0, 0, 0]] * 7, [[0, 0, 1, 1]] * 7] and not unexplained(page)
    cell = page.locator("a.cell[href*=diary]")
    cell.click()
    expect(page.locator("#count")).to_have_text(f"{cell.inner_text()} of 24")
    page.goto(f"{page.url.partition('#')[0]}#stream=3")
    expect(listed(page)).to_have_count(4)
    for _ in range(2):
        shown = page.locator("#task h3").inner_text()
        page.get_by_text("The task after").click()
        expect(page.locator("#task h3")).not_to_have_text(shown)
    expect(page.locator("#task .stream")).to_contain_text("Task 3 of stream 3")
    expect(page.locator("#task .notes pre")).to_have_text(re.compile("LESSON of task 1\n- LESSON of task 2$"))
    expect(page.locator("#task .lesson")).to_have_count(0)
    *_, outcomes, lessons = (
        [*map(json.loads, each.read_text().splitlines())] for each in export(tmp_path, format="jsonl")
    )
    assert {(row["arm"], row["position"]) for row in outcomes if row["solved"]} == {("diary", 3), ("diary", 4)}
    assert [(row["source"], row["read"], row["solved"]) for row in lessons] == [
        ("memory", 3, 2),
        ("memory", 2, 2),
        ("memory", 1, 1),
    ] * 6


def test_a_memory_that_shows_only_a_part_can_be_read_whole(page, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "draw", lambda summary, folder: [])
    monkeypatch.setattr("reflexion_gym.experiments.report.browser.CHUNK", 3)

    def model(messages):
        prompt = messages[-1]["content"]
        return f"- Mind {re.search('Task [0-9]', prompt)[0].lower()}." if "attempt:" in prompt else "wrong"

    options = {"agent": "direct", "arms": "retry,recent,reasoning-bank", "streams": 2, "quiet": True}
    stream = compare(quiz(8), model=ScriptedModel(model), out=tmp_path, **options)["streams"][1]
    page.goto(f"{report(tmp_path).as_uri()}#task={stream[-1]}")
    page.get_by_text("after 3 earlier tasks").click()
    expect(page.locator(".written pre")).to_have_text([f"- Mind task {task}." for task in stream[:-1]])
    assert "".join(page.locator(".notes pre").all_inner_texts()).count("Mind") == 1
    page.get_by_text("After task 1:").click()
    expect(page.locator("#task .stream")).to_contain_text("Task 1 of stream 2")
    expect(page.locator(".written")).to_have_count(0)
