"""`judge="leetcode"`, against a loopback server that plays the site."""

import pickle
import traceback
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from reflexion_gym import InputError, ScriptedModel, compare
from reflexion_gym.envs.code.leetcode import remote
from reflexion_gym.envs.code.leetcode.remote import RemoteJudgeError
from reflexion_gym.sandbox.languages import rustc as compiler
from tests.endpoint import DROP, Endpoint, Raw, in_turn

SESSION, TOKEN = "made-up.session", "madeUpCsrfToken"
QUESTION, RECEIPT = Raw(200, {"data": {"question": {"questionId": "77"}}}), Raw(200, {"submission_id": 5})


def report(state="SUCCESS", code=10):
    return Raw(200, {"state": state, "status_code": code})


@pytest.fixture(autouse=True)
def site(monkeypatch):
    """Waits are recorded in `site.waits`, and not made."""
    with Endpoint(lambda body: report() if body is None else QUESTION if "query" in body else RECEIPT) as server:
        server.waits = []
        clock = SimpleNamespace(sleep=server.waits.append, monotonic=lambda: sum(server.waits), time=remote.time.time)
        monkeypatch.setattr(remote, "time", clock)
        monkeypatch.setattr(remote, "SITE", server.origin)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv(remote.SESSION, SESSION)
        monkeypatch.setenv(remote.CSRF_TOKEN, TOKEN)
        yield server


@pytest.fixture
def env(make, own_rows):
    return make(data=own_rows(), judge="leetcode")


def test_it_submits_and_polls_until_the_verdict_is_final(site, env, verdict):
    site.respond = in_turn(QUESTION, RECEIPT, report("PENDING", None), report("STARTED", 11), report())
    assert verdict(env, "return True") == "Accepted"
    assert [(each.method, each.path) for each in site.requests] == [
        ("POST", "/graphql"),
        ("POST", "/problems/check-if-point-is-reachable/submit/"),
        *[("GET", "/submissions/detail/5/check/")] * 3,
    ]
    submission = site.requests[1]
    assert (submission.body["lang"], submission.body["question_id"]) == ("python3", "77")
    assert submission.headers["cookie"] == f"LEETCODE_SESSION={SESSION}; csrftoken={TOKEN}"
    assert submission.headers["x-csrftoken"] == TOKEN


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (11, "Wrong Answer"),
        (12, "Memory Limit Exceeded"),
        (14, "Time Limit Exceeded"),
        (15, "Runtime Error"),
        (20, "Compile Error"),
    ],
)
def test_a_failure_has_the_sites_name(site, env, verdict, code, name):
    site.respond = in_turn(QUESTION, RECEIPT, report(code=code))
    assert verdict(env, "return True") == name


@pytest.mark.parametrize(
    "reply", ["return x < y", "class Solution:\n    def isReachable(self, x, y):\n        return x < y"]
)
def test_python_is_sent_as_a_solution_class(site, env, verdict, reply):
    verdict(env, reply)
    exec(site.requests[1].body["typed_code"], names := {})
    assert [names["Solution"]().isReachable(1, y) for y in (0, 2)] == [False, True]


@pytest.mark.parametrize(
    "reply",
    [
        "x < y",
        "#[derive(Debug)]\nstruct Solution;\nimpl Solution { pub fn is_reachable(x: i32, y: i32) -> bool { x < y } }",
    ],
)
def test_rust_is_sent_as_a_method_of_the_sites_struct(site, make, own_rows, verdict, reply):
    verdict(make("rust", data=own_rows("rust"), judge="leetcode"), reply)
    main = f'struct Solution; fn main() {{ {compiler.HELLO} eprintln!("{{}}", Solution::is_reachable(1, 2)); }}'
    with ExitStack() as stack:
        assert compiler.start(stack, compiler.build(site.requests[1].body["typed_code"] + main), 10).receive() == "true"


def test_a_reply_without_code_is_not_sent(site, env, verdict):
    assert verdict(env, "def isReachable(((") == "Compile Error"
    assert site.requests == []


def test_it_leaves_a_gap_between_submissions_even_of_different_envs(site, make, own_rows, verdict):
    for _ in range(2):
        verdict(make(data=own_rows(), judge="leetcode"), "return True")
    first_poll, gap, second_poll = site.waits
    assert first_poll == second_poll == remote.POLL
    assert 0 < gap <= remote.GAP


def test_it_waits_out_a_rate_limit_and_a_passing_fault(site, env, verdict):
    site.respond = in_turn(QUESTION, Raw(429, headers={"Retry-After": "99"}), Raw(502), RECEIPT, DROP, report())
    assert verdict(env, "return True") == "Accepted"
    assert site.waits == [99, 2 * remote.GAP, remote.POLL, remote.GAP]


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        ([QUESTION, Raw(403, SESSION)], "login has expired"),
        ([QUESTION, Raw(302, headers={"Location": "/accounts/login/"})], "login has expired"),
        ([QUESTION, RECEIPT, Raw(200, f"<html>{SESSION}")], "login has expired"),
        ([Raw(403, headers={"cf-mitigated": "challenge"})], "has blocked"),
        ([QUESTION, Raw(429)], "limiting your requests"),
        ([QUESTION, Raw(429, headers={"Retry-After": "86400"})], "limiting your requests"),
        ([DROP], "cannot be reached"),
        ([Raw(200, {"data": {"question": None}})], "no questionId"),
        ([QUESTION, Raw(200, {"error": TOKEN})], "no submission_id"),
        ([QUESTION, RECEIPT, report("STARTED")], "no verdict"),
        ([QUESTION, RECEIPT, report("FAILURE")], "failed to judge"),
        ([QUESTION, RECEIPT, report(code=16)], "failed to judge"),
    ],
)
def test_no_verdict_is_an_error_that_quotes_no_cookie(site, env, verdict, responses, message):
    site.respond = in_turn(*responses)
    with pytest.raises(RemoteJudgeError, match=message) as error:
        verdict(env, "return True")
    shown = "".join(traceback.format_exception(error.value))
    assert SESSION not in shown
    assert TOKEN not in shown
    assert all("login" not in each.path for each in site.requests)
    assert sum(site.waits) < 300


@pytest.mark.parametrize("value", ["", f"{SESSION}\nX: 1", f"{SESSION}; other=1"])
def test_a_missing_or_mangled_cookie_is_refused_at_once(make, own_rows, monkeypatch, value):
    monkeypatch.setenv(remote.SESSION, value)
    with pytest.raises(InputError, match="LEETCODE_SESSION") as error:
        make(data=own_rows(), judge="leetcode")
    assert SESSION not in str(error.value)


def test_problems_that_the_site_lacks_are_refused(make):
    with pytest.raises(InputError, match="not a problem of LeetCode's"):
        make(split="practice", judge="leetcode")


def test_the_cookies_reach_no_file_copy_or_solution(site, env, own_rows, tmp_path):
    summary = compare(
        "ReflexionLeetcodeHard-v0",
        data=own_rows(visible_tests=["assert isReachable(1, 1) == True"]),
        env_args={"judge": "leetcode"},
        model=ScriptedModel(
            lambda messages: "import os\nreturn [name for name in os.environ.items() if 'LEET' in name[0]]"
        ),
        trials=2,
        out=tmp_path / "run",
    )
    assert summary["arms"]["retry"]["solved_by_trial"] == [1, 1]
    written = pickle.dumps(env) + b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert SESSION.encode() not in written
    assert TOKEN.encode() not in written
