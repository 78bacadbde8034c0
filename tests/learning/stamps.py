"""Tasks whose answers need a stamp that only the feedback names, and a model that can learn that."""

import re

from reflexion_gym import ScriptedModel, TaskEnv, Verdict


def score(task, answer):
    return Verdict(answer == "stamped", feedback="It needs a STAMP.")


def letters(kind="train", size=8):
    tasks = [{"question": f"Send {kind} letter {n}.", "answer": f"secret-{kind}-{n}"} for n in range(size)]
    return TaskEnv(tasks, score)


def reply(messages):
    prompt = messages[-1]["content"]
    if "Write the note" in prompt:
        return "Use a STAMP."
    if "pieces of advice" in prompt:
        return "Here you are:\n- Be polite."
    if "You keep a list" in prompt:
        return "AGREE 1" if "1. Use a STAMP" in prompt else "ADD: Use a STAMP."
    if "You review an agent" in prompt:
        return "HELPFUL: 1\nHARMFUL: none\nINSIGHT: It needs a STAMP."
    if "You curate" in prompt:
        return "ADD: Use a STAMP."
    if "You improve" in prompt:
        return "- Use a STAMP."
    return "stamped" if re.search("Use a STAMP", prompt) else "plain"


def model(respond=reply):
    return ScriptedModel(respond)
