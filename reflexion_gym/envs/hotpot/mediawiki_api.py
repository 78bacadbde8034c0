"""Requests to a MediaWiki: cached on disk, and within Wikimedia's rules for bots."""

import contextlib
import hashlib
import html
import http.client
import importlib.metadata
import json
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urljoin, urlsplit

from filelock import FileLock

from reflexion_gym.core import ban, cache, patience
from reflexion_gym.core.errors import DownloadError, InputError, RejectedError
from reflexion_gym.core.retry_after import seconds_to_wait
from reflexion_gym.envs.data.downloads import open_url

T = TypeVar("T")

CONTACT = "REFLEXION_GYM_CONTACT"
GAP = 0.3
"""Seconds from one request to Wikimedia to the next. It allows an anonymous client 200 a minute, one at a time."""
TRIES = 5
LONGEST_WAIT = 300
TIMEOUT = 20

_DAY = 86_400
_WIKIMEDIA = re.compile(
    r"(^|\.)(wik(i(pedia|media|books|data|news|quote|source|versity|voyage)|tionary)|mediawiki)\.org$"
)
_ABOUT_THE_QUERY = re.compile(r"invalid|^bad|^missing|too.?long|syntax|pars")
_API_LINK = re.compile(r'rel="EditURI"[^>]*href="([^"?]+)')


class _TryAgainError(Exception):
    """The wiki is busy or broken, for now."""


class Api:
    """`url` is that of `api.php`, or of any page of the wiki."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise InputError("A wiki's URL starts with http:// or https://, and has no user name or password.")
        contact = " ".join(os.environ.get(CONTACT, "").split())
        if not contact and _WIKIMEDIA.search(parts.hostname):
            raise InputError(f"Wikimedia asks how to reach whoever runs a bot. Set {CONTACT} to your e-mail or URL.")
        agent = f"reflexion-gym/{importlib.metadata.version('reflexion-gym')} ({contact or 'no contact given'})"
        self._agent = agent.encode("ascii", "backslashreplace").decode()
        self._gap = GAP if _WIKIMEDIA.search(parts.hostname) else 0
        self._url = quote(url, safe="%/:?=&[]")
        self._folder = Path("wiki", "v1-" + re.sub(r"[^\w.-]", "_", parts.netloc))

    def __str__(self) -> str:
        return self._url

    def query(self, **parameters: object) -> dict[str, Any]:
        api = self._url.partition("?")[0]
        if not api.endswith("api.php"):
            api = self._cached(self._url, self._find_api)
        fixed = {"action": "query", "format": "json", "formatversion": 2, "maxlag": 5}
        return self._cached(f"{api}?{urlencode(fixed | parameters, errors='replace')}", _result)

    def _find_api(self, page: str) -> str:
        if not (link := _API_LINK.search(page)):
            raise InputError(f"{self} is not a MediaWiki. Give the URL of its api.php.")
        return urljoin(self._url, html.unescape(link[1]))

    def _cached(self, url: str, read: Callable[[str], T]) -> T:
        name = hashlib.sha256(url.encode()).hexdigest()[:32]
        path = cache.cached(
            str(self._folder / name[:2] / f"{name}.json"),
            lambda target: target.write_text(json.dumps({"url": url, "result": self._fetch(url, read)}), "utf-8"),
        )
        result: T = json.loads(path.read_bytes())["result"]
        return result

    def _fetch(self, url: str, read: Callable[[str], T]) -> T:
        for tried in range(TRIES):
            try:
                with self._turn(), ban.free_of_charge():
                    return read(self._get(url))
            except (_TryAgainError, OSError, http.client.HTTPException) as error:
                reason = str(error)
            if tried < TRIES - 1:
                patience.wait(0.5 * 2**tried)
        raise DownloadError(f"The wiki at {self} is not answering ({reason}). Check the URL, or try again later.")

    def _get(self, url: str) -> str:
        try:
            response = open_url(urllib.request.Request(url, headers={"User-Agent": self._agent}), TIMEOUT)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            if wait := seconds_to_wait(response.headers):
                self._pause_for(min(wait, _DAY))
            if response.status == 429 or response.status >= 500:
                raise _TryAgainError(f"HTTP {response.status}")
            if response.status in (400, 414):
                raise RejectedError(f"The wiki at {self} refused a query (HTTP {response.status}).")
            if response.status != 200:
                raise DownloadError(f"The wiki at {self} answered HTTP {response.status}. Check the URL and {CONTACT}.")
            return str(response.read().decode(errors="replace"))

    @property
    def _pause(self) -> Path:
        """Its time of last change is the earliest for the next request."""
        return cache.home() / self._folder / "pause"

    def _pause_for(self, seconds: float) -> None:
        self._pause.touch()
        os.utime(self._pause, (time.time(), time.time() + seconds))

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Files hold the turn and the pause, so that they bind every thread and process that shares the cache."""
        with contextlib.ExitStack() as held:
            with patience.queueing():
                held.enter_context(FileLock(self._pause.with_name("turn.lock")).acquire(poll_interval=0.01))
            wait = self._pause.stat().st_mtime - time.time() if self._pause.exists() else 0
            if wait > LONGEST_WAIT:
                raise DownloadError(f"The wiki at {self} asks for a pause of {wait:.0f} s. Try again then.")
            if wait > 0:
                patience.wait(wait)
            if self._gap:
                self._pause_for(self._gap)
            yield


def _result(text: str) -> dict[str, Any]:
    """MediaWiki reports its errors with HTTP 200."""
    try:
        reply = json.loads(text)
        if error := reply.get("error"):
            reason = f"{error['code']}: {error.get('info')}"[:200]
            if _ABOUT_THE_QUERY.search(error["code"]):
                raise RejectedError(f"The wiki refused a query ({reason}).")
            raise _TryAgainError(reason)
        if not reply.keys() & {"query", "batchcomplete"}:
            raise ValueError
        if re.search(r"Unrecognized value.*extracts", str(reply.get("warnings"))):
            raise DownloadError("This wiki gives no plain text. Install its TextExtracts extension.")
        return dict(reply.get("query", {}))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise _TryAgainError("its reply is not that of MediaWiki's API") from None
