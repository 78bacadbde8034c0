"""The Rust that we write, and the values that a program prints with `Debug`."""

import json
import re

from reflexion_gym.parsing.rust_source import DEPTH, signature, tokens
from reflexion_gym.parsing.stub import Stub


def forwarding(stub: Stub, name: str, callee: str) -> str:
    """A function `name`, with the prompt's signature, that only calls `callee`."""
    head = signature(stub).replace(stub.entry_point, name, 1)
    return f"{head} {callee}({', '.join(parameters(stub))}) }}"


def parameters(stub: Stub) -> list[str]:
    return re.findall(r"(\w+)\s*:(?!:)", signature(stub))


def literal(value: object, kind: str = "") -> str:
    """`kind` is the Rust type of an expected value, which a comparison with an empty vector does not tell."""
    if isinstance(value, list):
        return f"<{kind}>::new()" if kind and not value else f"vec![{', '.join(map(literal, value))}]"
    return f"String::from({json.dumps(value, ensure_ascii=False)})" if isinstance(value, str) else json.dumps(value)


def canonical(shown: str) -> str:
    """A `Debug` text in a form that equal values share: maps and sets in order, and zero without a sign."""
    stack: list[list[str]] = [[""]]
    for token, _ in tokens(shown):
        text = token[0]
        if DEPTH.get(text) == 1:
            stack[-1][-1] += text
            stack.append([""])
        elif DEPTH.get(text) == -1 and len(stack) > 1:
            items = stack.pop()
            stack[-1][-1] += ",".join(sorted(items) if text == "}" else items) + text
        elif text == ",":
            stack[-1].append("")
        else:
            stack[-1][-1] = (stack[-1][-1].removesuffix("-") if text == "0.0" else stack[-1][-1]) + text
    return "|".join(",".join(items) for items in stack)
