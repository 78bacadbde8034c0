"""ExpeL (Zhao et al., 2024): play with Reflexion, and then draw rules from what failed and what worked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reflexion_gym.core.playbook import Lesson, fitting
from reflexion_gym.learning import edits
from reflexion_gym.learning.training import Experience, Training
from reflexion_gym.parsing.lists import Directive, directives_in

_GROUP = 8
_MOST_EDITS = 4


def expel(training: Training) -> Iterator[list[Lesson]]:
    lessons: list[Lesson] = []
    # It takes the tasks a group at a time, so that a budget is not all spent on playing.
    for start in range(0, len(training.task_ids), _GROUP):
        played = training.play(training.task_ids[start : start + _GROUP])
        at_once = [each for each in played if each.attempts[0].passed]
        one_by_one = [[each] for each in played if not each.attempts[0].passed]
        for shown in [*one_by_one, at_once] if at_once else one_by_one:
            lessons = _revised(training, lessons, shown)
            yield lessons


def _revised(training: Training, lessons: list[Lesson], shown: Sequence[Experience]) -> list[Lesson]:
    prompt = training.prompts.fill(
        "expel",
        instructions=training.instructions,
        lessons=edits.numbered(lessons),
        experience="\n\n".join(map(str, shown)),
    )
    commands = directives_in(training.ask(prompt), ("ADD", "AGREE", "EDIT", "REMOVE"))[:_MOST_EDITS]
    task_ids = [each.task_id for each in shown]
    # The numbers mean the list as the model saw it, and a lesson gets one vote a reply.
    votes = {each.numbers[0]: each for each in reversed(commands) if each.numbers and each.verb != "ADD"}
    lessons = [_voted(each, votes.get(number), task_ids) for number, each in enumerate(lessons, 1)]
    for text in dict.fromkeys(each.text for each in commands if each.verb == "ADD"):
        lessons = edits.with_added(lessons, text, task_ids)
    kept = [each for each in lessons if edits.standing(each) > 0]
    return fitting(sorted(kept, key=edits.standing, reverse=True), training.max_tokens)


def _voted(lesson: Lesson, vote: Directive | None, task_ids: Sequence[str]) -> Lesson:
    if vote is None or (vote.verb == "EDIT" and not edits.fits(vote.text)):
        return lesson
    if vote.verb == "REMOVE":
        return edits.opposed(lesson)
    return edits.supported(replace(lesson, text=vote.text) if vote.verb == "EDIT" else lesson, task_ids)
