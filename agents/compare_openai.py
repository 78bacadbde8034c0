"""Does Reflexion help an async `openai` agent that calls tools?

python agents/compare_openai.py [MODEL]
"""

import json
import sys

from openai import AsyncOpenAI

from reflexion_gym import TaskEnv, compare

STOCK = {"bolt": 140, "washer": 75, "hinge": 12}
TASKS = [
    {"question": "How many bolts are in stock? Reply with one number.", "answer": "140"},
    {"question": "A door takes three hinges. How many doors can our stock fit? Reply with one number.", "answer": "4"},
]
ITEM = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
TOOLS = [{"type": "function", "function": {"name": "count", "description": "Units in stock.", "parameters": ITEM}}]


def count(item: str) -> str:
    """Units of an item in stock."""
    return str(STOCK.get(item, f"No such item. We have: {', '.join(STOCK)}."))


def make_agent(model):
    client = AsyncOpenAI(base_url=model.base_url, api_key=model.api_key)

    async def agent(observation, info):
        messages = [{"role": "user", "content": observation}]
        for _ in range(5):
            reply = await client.chat.completions.create(model=model.name, messages=messages, tools=TOOLS)
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content or ""
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                try:
                    result = count(**json.loads(call.function.arguments))
                except (TypeError, ValueError) as error:
                    result = f"Bad arguments: {error}"
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return "I ran out of steps."

    return agent


env = TaskEnv(TASKS, lambda task, answer: answer.strip() == task["answer"])
if __name__ == "__main__":
    compare(env, agent=make_agent, model=sys.argv[1] if len(sys.argv) > 1 else "local", trials=2, out="runs/openai")
