"""Builds and searches an index of generated pages, whose words are as unevenly common as English ones.

python benchmarks/index.py 500000 5000000
"""

import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from reflexion_gym.envs.hotpot.index import Entry, Index, build_index
from reflexion_gym.envs.hotpot.wiki import Miss
from reflexion_gym.envs.questions.page import Page

SYLLABLES = [start + end for start in "bdfgklmnprstvz" for end in "aeiou"]
WORDS = np.array(["".join(parts) for parts in itertools.product(SYLLABLES, repeat=3)], dtype=object)
BATCH = 1000


def words(dice, commonest, *shape):
    """By Zipf's law, from the rank `commonest` on."""
    return WORDS[(commonest * (len(WORDS) / commonest) ** dice.random(shape)).astype(int)]


def batch(number):
    """45 words is the mean of HotPotQA's abstracts. The ten commonest, as stop words, would not be indexed."""
    dice = np.random.default_rng(number)
    pairs = zip(words(dice, 100, BATCH, 3).tolist(), words(dice, 10, BATCH, 45).tolist(), strict=True)
    return [Entry(" ".join(title).title(), " ".join(text)) for title, text in pairs]


def build(size, folder):
    start = time.perf_counter()
    build_index(itertools.chain.from_iterable(map(batch, range(size // BATCH))), folder)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{size:,} pages: built in {time.perf_counter() - start:.0f} s and {megabytes:.0f} MB")


def percentile_95(wiki, queries, kind):
    times = []
    for query in queries:
        start = time.perf_counter()
        if isinstance(wiki.search(query), kind):
            times.append(1000 * (time.perf_counter() - start))
    assert len(times) > 0.9 * len(queries)
    return np.percentile(times, 95)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [500_000]):
        with tempfile.TemporaryDirectory() as scratch:
            builder = multiprocessing.Process(target=build, args=(size, Path(scratch, "index")))
            builder.start()
            builder.join()
            wiki, dice = Index(Path(scratch, "index")), np.random.default_rng(0)
            titles = [entry.title for number in dice.choice(size // BATCH, 20) for entry in batch(number)[:100]]
            phrases = [" ".join(words(dice, 10, dice.integers(2, 6))) for _ in range(2000)]
            print(f"  title search, 95th percentile: {percentile_95(wiki, titles, Page):.2f} ms")
            print(f"  ranked search, 95th percentile: {percentile_95(wiki, phrases, Miss):.2f} ms")
