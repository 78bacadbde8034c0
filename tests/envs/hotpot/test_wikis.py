"""One contract for the three kinds of wiki, and what only a real MediaWiki can show."""

import copy
import pickle

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_gym.envs.hotpot.index import Entry, build_index
from reflexion_gym.envs.questions.page import Page
from tests.mediawiki import INSTALLED, mediawiki

PAGES = {
    "Ada Venn": "Ada Venn is a potter from St. Ives. She invented a glaze.\n\nShe won the Kiln Prize in 1989.",
    "Slow Tide (film)": "Slow Tide is a film about a potter.",
    "Ember (album)": "Ember is an album.",
    "Ember (novel)": "Ember is a novel.",
    "R&B Nights": "R&B Nights is a festival.",
    "C": "C is a letter.",
    "Port Lorn, Westshire": "Port Lorn is a harbour in Westshire.",
    "Zoë Åberg": "Zoë Åberg is a weaver.",
}
ONLY_LIVE = {
    "A. Venn": "#REDIRECT [[Ada Venn]]",
    "Spark": "Spark may refer to:\n* [[Ember (novel)]]\n* [[Ember (album)]]\n* [[No such page]]",
    "Talk:Ada Venn": "Secret chatter.",
    "Kiln": "A kiln is an oven.\n\n== History ==\nThe history of kilns is long.",
}


@pytest.fixture(scope="module")
def live(need, tmp_path_factory):
    need(INSTALLED, "needs Debian's mediawiki, php-cli and php-sqlite3")
    with mediawiki(tmp_path_factory.mktemp("wiki"), PAGES | ONLY_LIVE) as url:
        yield url


def make(wiki):
    context = [{"title": title, "text": text} for title, text in PAGES.items()] if wiki is None else None
    row = {"question": "Who?", "answer": "Ada", "context": context}
    env = gym.make("ReflexionHotpot-v0", data=[row], wiki=wiki, max_steps=1000)
    env.reset()
    return env


@pytest.fixture(params=["paragraphs", "mediawiki", "index"])
def env(request, tmp_path):
    if request.param == "index":
        request.getfixturevalue("tantivy")
        build_index(map(Entry._make, PAGES.items()), tmp_path / "index")
        return make(tmp_path / "index")
    return make(request.getfixturevalue("live") + "/api.php" if request.param == "mediawiki" else None)


def test_a_title_opens_its_page_however_it_is_written(env):
    for query, title in {
        "Ada Venn": "Ada Venn",
        '"ada venn"': "Ada Venn",
        "Slow Tide": "Slow Tide (film)",
        "R&B Nights": "R&B Nights",
        "R&amp;B Nights": "R&B Nights",
        "ZOË ÅBERG": "Zoë Åberg",
        "Port Lorn Westshire": "Port Lorn, Westshire",
    }.items():
        assert env.step(f"Search[{query}]")[0].startswith(f"[{title}] {PAGES[title][:14]}"), query


def test_a_miss_suggests_titles(env):
    shown = env.step("Search[Venn]")[0]
    assert shown.startswith("Could not find [Venn]. Similar titles: ") and "[Ada Venn]" in shown
    assert "[Ada Venn]" in env.step("Search[glaze]")[0]
    shown = env.step("Search[Ember]")[0]
    assert "[Ember (album)]" in shown and "[Ember (novel)]" in shown


def test_lookup_reads_the_whole_article_until_a_reset(env):
    env.step("Search[Ada Venn]")
    assert env.step("Lookup[ives]")[0] == "(Result 1 of 1) Ada Venn is a potter from St. Ives."
    for twin in (pickle.loads(pickle.dumps(env)), copy.deepcopy(env)):
        assert twin.step("Lookup[prize]")[0] == "(Result 1 of 1) She won the Kiln Prize in 1989."
    env.reset()
    assert env.step("Lookup[prize]")[0].startswith("No page is open")


def test_a_title_is_only_a_title(env):
    for query in [
        *(
            "Ada Venn|C",
            "C#",
            "C# (language)",
            "#x",
            "C&amp;num;",
            "\x1fC\x1fx",
            "wikt:cat",
            "X%26Y",
            "a\nb",
            "é" * 200,
        ),
        *("Special:Random", "Talk:Ada Venn", "title:C OR *", "C&titles=C", "[C]", "\ud800", "!!!", "-", "Ada Venn#C"),
    ]:
        assert env.step(f"Search[{query}]")[0].startswith("Could not find"), query


def test_no_query_raises(env):
    @settings(max_examples=15)
    @given(st.text(st.characters(exclude_characters="[]"), max_size=12))
    def search(query):
        assert env.step(f"Search[{query}]")[0].startswith(("Could not find", "Invalid action", "[C]"))

    search()


def test_a_mediawiki_follows_redirects_and_lists_options(live):
    env = make(live)  # The front page leads to the API.
    assert env.step("Search[A. Venn]")[0] == "[Ada Venn] Ada Venn is a potter from St. Ives. She invented a glaze."
    assert env.step("Search[a. venn]")[0].startswith("[Ada Venn]")
    assert env.step("Search[Spark]")[0] == "[Spark] may refer to: [Ember (novel)], [Ember (album)]."
    assert env.step("Search[Kiln]")[0] == "[Kiln] A kiln is an oven."
    assert env.step("Lookup[history]")[0] == "(Result 1 of 1) The history of kilns is long."


@given(st.text('aB .!?\n"', max_size=60))
def test_splitting_into_sentences_loses_no_word(text):
    assert " ".join(Page.of("T", text).sentences).split() == text.split()
