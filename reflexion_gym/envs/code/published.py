"""A file on GitHub, pinned to a commit and a checksum."""

from pathlib import Path
from typing import NamedTuple

from reflexion_gym.core import cache
from reflexion_gym.envs.data.downloads import download

GITHUB = "https://raw.githubusercontent.com"


class PublishedFile(NamedTuple):
    path: str
    sha256: str

    def fetch(self) -> Path:
        name = f"code/v1-{self.sha256[:8]}-{self.path.rpartition('/')[2]}"
        return cache.cached(name, lambda target: download(f"{GITHUB}/{self.path}", target, self.sha256))
