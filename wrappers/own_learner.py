"""Your own learner, measured against the control: python wrappers/own_learner.py [MODEL]"""

import sys
from collections import Counter

from reflexion_gym import compare, learn


def commonest_feedback(training):
    """Plays each task once with the lessons so far, and keeps the complaints that come up most."""
    complaints = Counter()
    for task_id in training.task_ids:
        lessons = [text for text, _ in complaints.most_common(6)]
        for experience in training.play([task_id], lessons, trials=1):
            if not experience.passed:
                complaints[experience.attempts[-1].verdict.feedback] += 1
        yield [text for text, _ in complaints.most_common(6)]


if __name__ == "__main__":
    env, options = "ReflexionHouseRules-v0", {"model": [*sys.argv[1:], "local"][0], "env_args": {"rules": 2}}
    playbooks = {
        "mine": learn(env, learner=commonest_feedback, tasks=8, out="runs/mine", **options),
        "guide": learn(env, learner="guide", out="runs/guide", **options),
    }
    compare(env, arms="retry", playbook=playbooks, tasks=16, trials=1, out="runs/own-learner", **options)
