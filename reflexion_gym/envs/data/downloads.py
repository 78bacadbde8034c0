"""Fetching published data, with a progress bar on a terminal, and giving up quickly when it cannot be reached."""

import hashlib
import http.client
import ssl
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from reflexion_gym.core import ban
from reflexion_gym.core.errors import DownloadError

T = TypeVar("T")

PATIENCE = 6.0
"""Seconds to wait for a server's first answer. With our imports, this stays under ten."""
_STALL = 60.0


def open_url(request: str | urllib.request.Request, timeout: float, *handlers: urllib.request.BaseHandler) -> Any:
    """Trusts the system's certificates, since the Python from python.org has none of its own on macOS."""
    import truststore

    https = urllib.request.HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return urllib.request.build_opener(https, *handlers).open(request, timeout=timeout)


def download(url: str, target: Path, checksum: str | None = None, algorithm: str = "sha256") -> None:
    """Write `url` to `target`. Call it inside `cache.cached`, which discards the file if this raises."""
    from tqdm import tqdm

    digest = hashlib.new(algorithm, usedforsecurity=False)
    try:
        with (
            _promptly(lambda: open_url(url, _STALL)) as response,
            target.open("wb") as file,
        ):
            size = response.length
            with tqdm(desc=url.rpartition("/")[2], total=size, unit="B", unit_scale=True, disable=None) as bar:
                while chunk := response.read(1 << 16):
                    digest.update(chunk)
                    bar.update(file.write(chunk))
            if size is not None and file.tell() != size:
                raise OSError(f"it broke off after {file.tell():,} of {size:,} bytes")
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"Could not download {url}: {error}.") from error
    if checksum is not None and digest.hexdigest() != checksum:
        raise DownloadError(f"{url} is not the published file: its checksum is {digest.hexdigest()}, not {checksum}.")


def hub_rows(repo: str, revision: str, files: str, scratch: Path) -> Iterator[dict[str, Any]]:
    """The rows of the Parquet `files` (a glob) of a Hugging Face data set, which are unpacked in `scratch`."""
    import huggingface_hub

    try:
        # `datasets` keeps trying an unreachable hub for minutes, so ask once ourselves.
        _promptly(lambda: huggingface_hub.HfApi().dataset_info(repo, revision=revision, timeout=_STALL))
        import datasets

        rows = datasets.Dataset.from_parquet(f"hf://datasets/{repo}@{revision}/{files}", cache_dir=str(scratch))
    except Exception as error:  # The hub's clients have no base class in common.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise DownloadError(f"Could not download {repo} from Hugging Face: {reason}.") from error
    yield from rows


def _promptly(connect: Callable[[], T]) -> T:
    """A socket's time-out covers neither the name look-up nor the sum over a host's addresses."""
    from reflexion_gym.core.clock import Clock, TimeUp, run_in_time

    try:
        with ban.free_of_charge():
            return run_in_time(connect, Clock(PATIENCE))
    except TimeUp:
        raise OSError(f"no answer within {PATIENCE:g} seconds") from None
