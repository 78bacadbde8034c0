"""Your own method beside Reflexion: python wrappers/own_method.py [MODEL] [SPLIT or FILE]"""

import sys

from reflexion_gym import compare, replay


def second_opinion(task):
    """After a failure, asks the model for another candidate, and shows that to the next attempt."""
    attempt, rejected = task.attempt(), []
    yield attempt
    while not attempt.verdict.passed:
        rejected.append(attempt.answer)
        question = f"{task.text}\n\nThese answers are wrong: {rejected}. Name one other likely answer, in a sentence."
        opinion = task.model("adviser").complete([{"role": "user", "content": question}], max_tokens=60)
        attempt = task.attempt(notes=[opinion.text])
        yield attempt


if __name__ == "__main__":
    model, tasks = [*sys.argv[1:], *["local", "paper100"][len(sys.argv) - 1 :]]
    source = {"data": tasks} if "." in tasks else {"split": tasks}
    arms = {"retry": "retry", "reflexion": "reflexion", "second-opinion": second_opinion}
    options = {"env_args": {"context": "gold"}, "tasks": 10, "trials": 2, "out": "runs/own-method"}
    compare("ReflexionHotpotCoT-v0", **source, model=model, arms=arms, **options)  # Run it again to resume.
    replay("runs/own-method", arms=arms)
