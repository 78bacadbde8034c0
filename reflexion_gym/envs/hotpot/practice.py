"""The `practice` split: questions about a small invented world, which no model can have memorised."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from reflexion_gym.envs.questions.page import Page
from reflexion_gym.envs.questions.question import Question

SIZE = 60

_STARTS = [
    "Bren",
    "Cal",
    "Dov",
    "Esk",
    "Fal",
    "Gorr",
    "Hesp",
    "Isk",
    "Jor",
    "Kel",
    "Lum",
    "Morv",
    "Ond",
    "Quen",
]
_MIDDLES = ["a", "e", "i", "o", "u", "ari", "eno", "ila"]
_ENDS = ["vick", "dor", "mund", "reth", "lis", "bry", "nor", "thal", "zen", "pel"]
_TRADES = ["cartographer", "novelist", "glassblower", "astronomer", "botanist", "architect", "violinist"]
_GOODS = ["lanterns", "bicycles", "telescopes", "clocks", "kettles", "pianos", "umbrellas", "compasses"]
_GENRES = ["comedy", "mystery", "documentary", "musical", "western", "thriller"]
_NOUNS = ["Winter", "Ledger", "Crossing", "Orchard", "Signal", "Harbour", "Bargain"]


@dataclass(frozen=True)
class _Cluster:
    """A film, its director, her home town and a firm that she founded, each with a page."""

    film: str
    person: str
    born: int
    trade: str
    town: str
    river: str
    firm: str
    goods: str
    pages: tuple[Page, Page, Page, Page]

    def about(self, subjects: str) -> tuple[Page, ...]:
        return tuple(self.pages[["film", "person", "town", "firm"].index(each)] for each in subjects.split())


def _cluster(rng: random.Random, name: Callable[[], str], born: int, goods: str) -> _Cluster:
    person, town, river = f"{name()} {name()}", name(), name()
    film, firm = f"The {name()} {rng.choice(_NOUNS)}", f"{name()} Works"
    trade = rng.choice(_TRADES)
    released, founded = born + rng.randint(28, 50), born + rng.randint(22, 45)
    film_page = Page(
        f"{film} (film)",
        (
            f"{film} is a {released} {rng.choice(_GENRES)} film directed by {person}.",
            f"It was shot near {name()} and runs for {rng.randint(70, 140)} minutes.",
        ),
    )
    person_page = Page(
        person,
        (
            f"{person} (born {born}) is a film director and former {trade}.",
            f"She was born in {town} and later studied in {name()}.",
        ),
    )
    town_page = Page(
        town,
        (
            f"{town} is a market town on the river {river}.",
            f"It has {rng.randint(20, 900) * 100:,} inhabitants.",
        ),
    )
    firm_page = Page(firm, (f"{firm} is a maker of {goods}, based in {name()}.", f"{person} founded it in {founded}."))
    pages = (film_page, person_page, town_page, firm_page)
    return _Cluster(film, person, born, trade, town, river, firm, goods, pages)


# Each gives a question, its answer and the pages that support it. Two in three are bridges; the rest are comparisons.
_FORMS: list[Callable[[_Cluster, _Cluster], tuple[str, str, tuple[Page, ...]]]] = [
    lambda a, b: (f"In which town was the director of {a.film} born?", a.town, a.about("film person")),
    lambda a, b: (f"Which river runs through the town where {a.person} was born?", a.river, a.about("person town")),
    lambda a, b: (
        f"Who was born first, {a.person} or {b.person}?",
        min(a, b, key=lambda cluster: cluster.born).person,
        a.about("person") + b.about("person"),
    ),
    lambda a, b: (f"In what year was the founder of {a.firm} born?", str(a.born), a.about("firm person")),
    lambda a, b: (f"What was the earlier profession of the director of {a.film}?", a.trade, a.about("film person")),
    lambda a, b: (
        f"Do {a.firm} and {b.firm} make the same product?",
        "yes" if a.goods == b.goods else "no",
        a.about("firm") + b.about("firm"),
    ),
    lambda a, b: (
        f"On which river lies the birthplace of the founder of {a.firm}?",
        a.river,
        a.about("firm person town"),
    ),
    lambda a, b: (
        f"What does the firm founded by the director of {a.film} make?",
        a.goods,
        a.about("film firm"),
    ),
    lambda a, b: (
        f"Which film has the younger director, {a.film} or {b.film}?",
        max(a, b, key=lambda cluster: cluster.born).film,
        a.about("film person") + b.about("film person"),
    ),
]


def _question(number: int) -> Question:
    rng = random.Random(f"hotpot-practice-{number}")
    names = [start + middle + end for start in _STARTS for middle in _MIDDLES for end in _ENDS]
    rng.shuffle(names)
    goods = rng.sample(_GOODS, 2)  # With two to choose from, yes and no are equally likely.
    a, b, c = (_cluster(rng, names.pop, born, rng.choice(goods)) for born in rng.sample(range(1900, 1970), 3))
    pages = [*a.pages, *b.pages, *c.pages[:2]]
    rng.shuffle(pages)
    text, answer, supporting = _FORMS[number % len(_FORMS)](a, b)
    return Question(text, (answer,), tuple(pages), tuple(page.title for page in supporting))


@cache
def practice_questions() -> dict[str, Question]:
    return {f"practice/{number}": _question(number) for number in range(SIZE)}
