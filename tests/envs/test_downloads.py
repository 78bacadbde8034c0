import hashlib
import json
import ssl
import sys

import pytest
import trustme

from reflexion_gym.core import ban, cache
from reflexion_gym.core.errors import DownloadError
from reflexion_gym.envs.data import downloads
from reflexion_gym.envs.tasks import Catalog
from tests.endpoint import HANG, Endpoint, Raw

CONTENT = b"published bytes" * 10_000


def fetch(endpoint):
    return cache.cached(
        "v1/file", lambda path: downloads.download(endpoint.url, path, hashlib.sha256(CONTENT).hexdigest())
    )


@pytest.mark.parametrize("terminal", [True, False])
def test_a_file_is_downloaded_once_with_a_progress_bar_on_a_terminal(endpoint, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    endpoint.respond = lambda body: Raw(200, CONTENT)
    assert fetch(endpoint).read_bytes() == fetch(endpoint).read_bytes() == CONTENT
    assert len(endpoint.requests) == 1
    assert ("100%" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Raw(200, b"<html>log in</html>"), "not the published file"),
        (Raw(200, CONTENT[:99], {"Content-Length": len(CONTENT), "Connection": "close"}), "broke off after 99"),
        (Raw(404), "404"),
        (HANG, "no answer within"),
    ],
)
def test_a_bad_download_leaves_nothing(endpoint, monkeypatch, response, message):
    monkeypatch.setattr(downloads, "PATIENCE", 0.2 if response is HANG else 30)
    endpoint.respond = lambda body: response
    with pytest.raises(DownloadError, match=message):
        fetch(endpoint)
    assert [path.name for path in (cache.home() / "v1").iterdir() if path.suffix != ".lock"] == []


def test_a_split_that_cannot_be_downloaded_names_the_built_in_one(endpoint):
    endpoint.respond = lambda body: Raw(503)
    catalog = Catalog({"paper": lambda: fetch(endpoint), "practice": lambda: {"practice/0": "task"}}, read=None)
    with pytest.raises(DownloadError, match=r"Split 'paper' is not cached.*split=.practice"):
        catalog.load(None, None)


def test_the_systems_certificates_are_trusted_where_python_has_none(monkeypatch):
    """As on macOS, where only `truststore` finds the system's."""
    authority, system = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(system)
    with Endpoint(lambda body: Raw(200, CONTENT), authority) as server:
        with pytest.raises(DownloadError, match="certificate"):
            fetch(server)
        monkeypatch.setattr("truststore.SSLContext", lambda protocol: system)
        assert fetch(server).read_bytes() == CONTENT


def test_datasets_reads_the_list_columns_that_its_current_version_writes(tmp_path):
    import datasets
    import pyarrow.parquet

    features = {"facts": {"feature": {"dtype": "string", "_type": "Value"}, "_type": "List"}}
    table = pyarrow.table({"facts": [["a"]]}, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, tmp_path / "rows.parquet")
    rows = datasets.Dataset.from_parquet(str(tmp_path / "rows.parquet"), cache_dir=str(tmp_path))
    assert list(rows) == [{"facts": ["a"]}]


def test_a_replay_may_download_its_data(endpoint):
    endpoint.respond = lambda body: Raw(200, CONTENT)
    with ban.forbidden(allows_free_traffic=True, watches_open_connections=False):
        assert fetch(endpoint).read_bytes() == CONTENT
