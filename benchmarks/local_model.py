"""The local model's speed, alone and beside one busy process, with its threads spinning and sleeping as they wait.

python benchmarks/local_model.py [repo or .gguf file]
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from itertools import count

from reflexion_gym import LocalModel

PROMPTS = (f"{n}. " + "The river runs past the old mill to the sea. " * 4 for n in count())
CONTEXTS = count(1024, 256)  # Another context makes another server.


@contextmanager
def busy_process():
    # Linux shares the cores between sessions first, and the server has a session of its own.
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()


def tokens_a_second(model):
    """Of the prompt and of the reply."""
    known = model.complete([{"role": "user", "content": ""}], max_tokens=1).input_tokens
    messages = [{"role": "user", "content": next(PROMPTS)}]
    start = time.perf_counter()
    read = model.complete(messages, max_tokens=1).input_tokens - known
    middle = time.perf_counter()
    written = model.complete(messages, max_tokens=12, ignore_eos=True).output_tokens
    return read / (middle - start), written / (time.perf_counter() - middle)


# 300,000 rounds is how long GNU OpenMP spins when it is told nothing.
for name, environment in {"spinning": {"GOMP_SPINCOUNT": "300000"}, "as shipped": {}}.items():
    os.environ.pop("GOMP_SPINCOUNT", None)
    os.environ.update(environment)
    model = LocalModel(*sys.argv[1:], context=next(CONTEXTS))
    for load, beside in {"alone": nullcontext, "beside a busy process": busy_process}.items():
        with beside():
            prompt, reply = tokens_a_second(model)
        print(f"{name}, {load}: {prompt:.1f} prompt and {reply:.1f} reply tokens a second", flush=True)
