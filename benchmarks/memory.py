"""Recall from 100,000 lessons on as many tasks, with 384 dimensions as in the local embedder. Embedding is not timed.

    python benchmarks/memory.py [postgres | an empty PostgreSQL database's URL]

`postgres` starts a server as the tests do. Without an argument, it is SQLite.
"""

import sys
import tempfile
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from reflexion_gym import Attempt, SimilarityMemory
from reflexion_gym.memory.database import transaction
from tests.postgres import postgres

SIZE, TOPICS = 100_000, 1000
CENTRES = np.random.default_rng(0).normal(size=(TOPICS, 384))


def embed(texts):
    """Tasks on one topic have a cosine of about 0.5."""
    seeds = [zlib.crc32(text.encode()) for text in texts]
    return [CENTRES[seed % TOPICS] + np.random.default_rng(seed).normal(size=384) for seed in seeds]


with tempfile.TemporaryDirectory() as folder, ExitStack() as ending:
    place = sys.argv[1] if sys.argv[1:] else f"{folder}/lessons.sqlite"
    if place == "postgres":
        place = ending.enter_context(postgres()) + "postgres"
    memory = SimilarityMemory(place, embedder=embed)
    with transaction(place, write=True) as database:  # In bulk: `remember` would wait for the disk each time.
        database(
            f"WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < {SIZE}) "
            "INSERT INTO reflexion_tasks (hash, task_id, text) SELECT 'h' || n, 'id' || n, 'Task ' || n FROM counted"
        )
        database(
            "INSERT INTO reflexion_lessons (task, hash, text) SELECT id, hash, 'Lesson ' || id FROM reflexion_tasks"
        )
    memory.recall(Attempt("The first recall embeds every task."))
    times, right = [], 0
    stored = np.array(embed([f"Task {number + 1}" for number in range(SIZE)]))
    stored /= np.linalg.norm(stored, axis=1, keepdims=True)
    for number in range(100):
        start = time.perf_counter()
        lessons = memory.recall(Attempt(f"Query {number}"))
        times.append(1000 * (time.perf_counter() - start))
        right += lessons[0].endswith(f"Lesson {np.argmax(stored @ embed([f'Query {number}'])[0]) + 1}")
    print(f"Median {np.median(times):.1f} ms, 95th percentile {np.percentile(times, 95):.1f} ms")
    print(f"The nearest task by exact cosine came first for {right} of 100 queries.")
