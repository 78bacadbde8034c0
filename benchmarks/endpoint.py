"""What the recording endpoint adds to a call of an agent's own client: CPU, and the wait for a stream's first chunk.

python benchmarks/endpoint.py
"""

import http.client
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).parents[1]))
from reflexion_gym import OpenAIModel, TaskEnv, compare
from tests.endpoint import Endpoint, Stream

CALLS, STREAMS, PAUSE = 2000, 20, 0.1


def events():
    yield {"choices": [{"index": 0, "delta": {"content": "yes"}}]}
    time.sleep(PAUSE)
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    yield "[DONE]"


def serve(pipe):
    with Endpoint(lambda body: Stream(events()) if body.get("stream") else "yes " * 40) as upstream:
        pipe.send(upstream.url)
        pipe.recv()


def measure(base_url, api_key):
    """Milliseconds of this whole process's CPU for a call, and the median milliseconds to a first chunk."""
    connection = http.client.HTTPConnection(urlsplit(base_url).netloc)

    def ask(number, **fields):
        body = {"messages": [{"role": "user", "content": f"Task {number}. " + "word " * 200}], **fields}
        connection.request("POST", "/v1/chat/completions", json.dumps(body).encode(), {"X-Api-Key": api_key})
        response = connection.getresponse()
        assert response.status == 200
        return response

    ask(-1).read()
    start = time.process_time()
    for number in range(CALLS):
        ask(number).read()
    cpu, waits = (time.process_time() - start) / CALLS, []
    for number in range(STREAMS):
        start = time.perf_counter()
        (response := ask(number, stream=True)).readline()
        waits.append(time.perf_counter() - start)
        response.read()
    return 1000 * cpu, 1000 * statistics.median(waits)


def agent(model):
    return lambda observation, info: recorded.extend(measure(model.base_url, model.api_key)) or "done"


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url, recorded = ours.recv(), []
    direct = measure(url, "none")
    with tempfile.TemporaryDirectory() as out:
        env = TaskEnv(["Go."], lambda task, answer: True)
        compare(env, model=OpenAIModel("any", base_url=url), agent=agent, trials=1, out=out, quiet=True)
    print(f"CPU added to a call: {recorded[0] - direct[0]:.2f} ms")
    print(
        f"First chunk of a {1000 * PAUSE:.0f} ms stream: after {recorded[1]:.1f} ms, against {direct[1]:.1f} directly"
    )
