"""What `format_1.tar.xz` holds, and how it was made. The archive stays as it is for good.

Run with the release that wrote format 1 (commit c1983b9) on the path, this script writes the same files again.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

from reflexion_gym import ModelError, ScriptedModel, SimilarityMemory, TaskEnv, compare
from reflexion_gym.cli import main

SEVEN = "retry,reflexion,last-attempt,last-attempt+reflexion,no-tests,replan"
PAGES = [
    {"title": "Kestrel Mill", "text": "Kestrel Mill is a windmill. It was built in 1790."},
    {"title": "Orme Bridge", "text": "Orme Bridge opened in 1822. It crosses the Orme."},
]


def sums():
    tasks = [{"question": f"What is {n} + {n}?", "answer": str(2 * n)} for n in range(1, 7)]
    return TaskEnv(tasks, lambda task, answer: task["answer"] in answer, instructions="Reply with Finish[number].")


def own_agent(model):
    return lambda observation, info: model.complete([{"role": "user", "content": observation}]).text


def embed(texts):
    return [[1.0, len(text) % 7 / 7, *[0.5] * 6] for text in texts]


def reply(messages):
    """Depends on every letter of the prompt, so a prompt that changes shows in the results."""
    roll = hashlib.sha256(json.dumps(messages).encode()).digest()[0]
    text = "\n".join(message["content"] for message in messages)
    if "Write the note" in text:
        return f"Lesson {roll % 3}: {['count again', 'read slowly', 'check each step'][roll % 3]}."
    if "You write unit tests" in text:
        return "```python\nassert 1 == 1\n```"
    if "code block" in text:
        return f"```python\n    return {roll % 2}\n```"
    if "Search[" in text:
        return f"Thought: Hmm.\nAction: {['Search[Mill]', 'Finish[yes]', 'Finish[no]'][roll % 3]}"
    number = int(text.rpartition("+ ")[2].rstrip("?"))
    return f"Action: Finish[{2 * number if roll % 3 == 0 else 'none'}]"


def model(limit=None):
    def respond(messages):
        if limit is not None and len(made.calls) > limit:
            raise ModelError("The account is out of credit.")
        return reply(messages)

    made = ScriptedModel(respond)
    return made


SUMS = "tests.formats.format_1:sums"
RECALL = {"recall": "lessons.sqlite", "recall_args": {"embedder": embed}}
RUNS = {
    "seven-arms": {"env": SUMS, "agent": "cot", "arms": SEVEN, "trials": 3, "price": "1,2", **RECALL},
    "search": {"env": "ReflexionHotpot-v0", "split": "practice", "tasks": 3, "trials": 3, "repeats": 2},
    "code": {"env": "ReflexionHumanEval-v0", "split": "practice", "tasks": 2, "trials": 3, "arms": SEVEN},
    "own-agent": {"env": SUMS, "agent": "tests.formats.format_1:own_agent", "trials": 3},
}
STOPPED_AFTER = {"seven-arms": 41, "search": 17, "code": 27, "own-agent": 9}


def make():
    compare(SUMS, agent="cot", model=model(), trials=3, learn="lessons.sqlite", out="learning", quiet=True)
    SimilarityMemory("lessons.sqlite", embedder=embed)
    for name, arguments in RUNS.items():
        compare(**arguments, model=model(), out=f"finished/{name}", quiet=True)
        try:
            compare(**arguments, model=model(STOPPED_AFTER[name]), out=f"stopped/{name}", quiet=True)
        except ModelError:
            continue
        raise AssertionError(f"{name} was not stopped")
    Path("pages.jsonl").write_text("".join(json.dumps(page) + "\n" for page in PAGES))
    main(["index", "pages.jsonl", "--out", "index"])


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    make()
