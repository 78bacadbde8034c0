"""ACE (Zhang et al., 2025): play each task with the playbook so far, reflect on it, and have a curator add to it."""

from collections.abc import Iterator

from reflexion_gym.core.playbook import Lesson, fitting
from reflexion_gym.learning import edits
from reflexion_gym.learning.training import Experience, Teacher, Training, shortened
from reflexion_gym.parsing.lists import directives_in

_MOST_ADDED = 3


def ace(training: Training) -> Iterator[list[Lesson]]:
    lessons: list[Lesson] = []
    for task_id in training.task_ids:
        for experience in training.play([task_id], lessons):
            yield (lessons := curated(training, lessons, experience))


def curated(training: Teacher, lessons: list[Lesson], experience: Experience) -> list[Lesson]:
    if not lessons and experience.attempts[0].passed:
        return lessons
    known = {"instructions": training.instructions, "lessons": edits.numbered(lessons)}
    review = training.ask(training.prompts.fill("ace_reflect", **known, experience=experience))
    # In a stored run the agent never read these lessons, so they can have neither helped nor harmed.
    tags = directives_in(review, ("HELPFUL", "HARMFUL")) if training.can_play else []
    verbs = {number: tag.verb for tag in tags for number in tag.numbers}
    tagged = {"HELPFUL": lambda each: edits.supported(each, ()), "HARMFUL": edits.opposed}
    lessons = [tagged[verbs[number]](each) if number in verbs else each for number, each in enumerate(lessons, 1)]
    if review.strip() and not experience.attempts[0].passed:
        reply = training.ask(training.prompts.fill("ace_curate", **known, review=shortened(review)))
        for text in list(dict.fromkeys(each.text for each in directives_in(reply, ["ADD"])))[:_MOST_ADDED]:
            lessons = edits.with_added(lessons, text, [experience.task_id])
    lessons = [each for each in lessons if edits.standing(each) > 0]
    while len(fitting(lessons, training.max_tokens)) < len(lessons):
        lessons.remove(min(lessons, key=edits.standing))
    return lessons
