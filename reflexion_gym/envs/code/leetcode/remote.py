"""The opt-in judge that submits to LeetCode with the user's own login.

The cookies are read from the environment for each request and kept nowhere. No message quotes the site's reply,
which could echo them.
"""

import http.client
import json
import os
import re
import time
import urllib.error
import urllib.request
from typing import Any

from reflexion_gym.core import ban, cache
from reflexion_gym.core.errors import InputError, ReflexionGymError
from reflexion_gym.core.retry_after import seconds_to_wait
from reflexion_gym.envs.code.leetcode import verdicts
from reflexion_gym.envs.code.leetcode.problems import LeetcodeProblem
from reflexion_gym.envs.data.downloads import open_url
from reflexion_gym.sandbox.languages import UnusableError
from reflexion_gym.sandbox.languages import language as language_named

SITE = "https://leetcode.com"
SESSION, CSRF_TOKEN = "LEETCODE_SESSION", "LEETCODE_CSRF_TOKEN"
GAP = 15.0
"""Seconds between submissions, and the first wait after a request fails."""
POLL = 2.0
PATIENCE = 180.0
"""Seconds to wait for one verdict."""

_TRIES = 4
_LONGEST_WAIT = 300
_QUERY = "query question($slug: String!) { question(titleSlug: $slug) { questionId } }"
_LOG_IN = f"Log in with a browser, and set {SESSION} and {CSRF_TOKEN} to its new cookies."
# The site's other codes are faults of its own. 13 is too much output, which the local judge counts as a runtime error.
_VERDICTS = {
    "10": verdicts.ACCEPTED,
    "11": verdicts.WRONG_ANSWER,
    "12": verdicts.MEMORY_LIMIT,
    "13": verdicts.RUNTIME_ERROR,
    "14": verdicts.TIME_LIMIT,
    "15": verdicts.RUNTIME_ERROR,
    "20": verdicts.COMPILE_ERROR,
}


class RemoteJudgeError(ReflexionGymError):
    """LeetCode gave no verdict: an expired login, a block, or a fault on its side."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the cookies along to wherever it leads."""

    def redirect_request(self, *arguments: object) -> None:
        return None


def cookies() -> tuple[str, str]:
    session, token = (os.environ.get(name, "").strip() for name in (SESSION, CSRF_TOKEN))
    for name, value in ((SESSION, session), (CSRF_TOKEN, token)):
        if not re.fullmatch(r"[\w.:=+/%~-]+", value, re.ASCII):
            problem = "holds more than a cookie's value" if value else "is not set"
            raise InputError(f"judge='leetcode' needs your own login, but {name} {problem}. {_LOG_IN}")
    return session, token


def judge(problem: LeetcodeProblem, language: str, reply: str) -> str:
    from filelock import FileLock

    try:
        code = language_named(language).submission(problem.stubs[language], reply)
    except UnusableError:
        return verdicts.COMPILE_ERROR
    stamp = cache.home() / "leetcode" / "last-submission"
    stamp.parent.mkdir(parents=True, exist_ok=True)
    # One submission at a time, however many threads and processes share the account.
    with FileLock(f"{stamp}.lock"):
        if stamp.exists():
            time.sleep(min(GAP, max(0, stamp.stat().st_mtime + GAP - time.time())))
        try:
            return _verdict(problem.slug, _submit(problem.slug, "python3" if language == "python" else language, code))
        finally:
            stamp.touch()


def _submit(slug: str, language: str, code: str) -> str:
    question = _number(
        _ask(slug, "/graphql", {"query": _QUERY, "variables": {"slug": slug}}), "data", "question", "questionId"
    )
    receipt = _ask(slug, f"/problems/{slug}/submit/", {"lang": language, "question_id": question, "typed_code": code})
    return _number(receipt, "submission_id")


def _verdict(slug: str, submission: str) -> str:
    deadline = time.monotonic() + PATIENCE
    while True:
        time.sleep(POLL)
        report = _ask(slug, f"/submissions/detail/{submission}/check/")
        if report.get("state") == "SUCCESS" and str(report.get("status_code")) in _VERDICTS:
            return _VERDICTS[str(report["status_code"])]
        if report.get("state") in ("SUCCESS", "FAILURE"):
            raise RemoteJudgeError(f"LeetCode failed to judge submission {submission}. Try again later.")
        if time.monotonic() > deadline:
            raise RemoteJudgeError(
                f"LeetCode gave no verdict on {submission} in {PATIENCE:g} seconds. Try again later."
            )


def _number(reply: Any, *keys: str) -> str:
    for key in keys:
        reply = reply.get(key) if isinstance(reply, dict) else None
    if not re.fullmatch(r"[0-9]{1,20}", str(reply)):
        raise RemoteJudgeError(f"LeetCode's reply has no {keys[-1]}. Check that your account can submit this problem.")
    return str(reply)


def _ask(slug: str, path: str, body: object = None) -> dict[str, Any]:
    session, token = cookies()
    headers = {
        "Cookie": f"LEETCODE_SESSION={session}; csrftoken={token}",
        "X-CSRFToken": token,
        "Referer": f"{SITE}/problems/{slug}/",
        "Content-Type": "application/json",
        "User-Agent": "reflexion-gym",
    }
    request = urllib.request.Request(SITE + path, None if body is None else json.dumps(body).encode(), headers)
    for tried in range(1, _TRIES + 1):
        wait = GAP * 2 ** (tried - 1)
        try:
            with ban.free_of_charge(), open_url(request, 60, _NoRedirects()) as response:
                return _parsed(response.read())
        except urllib.error.HTTPError as error:
            with error:
                fault = _passing_fault(error)
            wait = max(wait, seconds_to_wait({name.lower(): value for name, value in error.headers.items()}))
        except (OSError, http.client.HTTPException) as error:
            fault = f"cannot be reached ({type(error).__name__})"
        if tried == _TRIES or wait > _LONGEST_WAIT:
            break
        time.sleep(wait)
    raise RemoteJudgeError(f"LeetCode {fault}. Try again later, or use judge='local'.")


def _passing_fault(error: urllib.error.HTTPError) -> str:
    """Describes a refusal that waiting may cure, and raises for any other."""
    if error.code == 429:
        return "is limiting your requests (HTTP 429)"
    if error.headers.get("cf-mitigated"):
        raise RemoteJudgeError(f"LeetCode has blocked this client (HTTP {error.code}). Use judge='local'.") from None
    if error.code >= 500:
        return f"is failing (HTTP {error.code})"
    raise RemoteJudgeError(
        f"LeetCode refused the request (HTTP {error.code}): your login has expired, or you are blocked. {_LOG_IN}"
    ) from None


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        reply = json.loads(body)
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise RemoteJudgeError(
            f"LeetCode sent a page and not data: your login has expired, or you are blocked. {_LOG_IN}"
        )
    return reply
