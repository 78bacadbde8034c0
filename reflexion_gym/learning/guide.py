"""The control for playbooks: advice written from the rules and a few tasks, without playing any.

A learner has shown that experience was worth its price only if it beats this.
"""

from collections.abc import Iterator

from reflexion_gym.core.playbook import Lesson
from reflexion_gym.learning.training import Training, shortened
from reflexion_gym.parsing.lists import items_in

_EXAMPLES = 5


def guide(training: Training) -> Iterator[list[Lesson]]:
    shown = tuple(training.task_ids[:_EXAMPLES])
    tasks = "\n\n".join(f"Task: {shortened(training.text(task_id))}" for task_id in shown)
    reply = training.ask(training.prompts.fill("guide", instructions=training.instructions, tasks=tasks))
    yield [Lesson(text, shown) for text in items_in(reply)]
