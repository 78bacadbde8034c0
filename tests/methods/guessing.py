"""A small comparison: the right answer is "right", and the agent says whatever its model does."""

from reflexion_gym import ScriptedModel, TaskEnv, compare


def ask(model, text):
    return model.complete([{"role": "user", "content": text}]).text


def agent(model):
    return lambda observation, info: ask(model, observation)


def env(count=1):
    tasks = [{"question": f"Riddle {number}", "answer": "right"} for number in range(count)]
    return TaskEnv(tasks, lambda task, answer: answer == task["answer"])


def run(out, arms, model, trials=3, game=None, **options):
    model = ScriptedModel(model) if isinstance(model, list) else model
    return compare(game or env(), agent=agent, arms=arms, model=model, trials=trials, out=out, quiet=True, **options)


def prompts(model):
    return [call.messages[-1]["content"] for call in model.calls]


def hinted(task):
    attempt = task.attempt()
    yield attempt
    while not attempt.passed:
        attempt = task.attempt(notes=[ask(task.model("adviser"), "Give a hint.")])
        yield attempt
