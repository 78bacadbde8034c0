"""A problem's hidden cases, with their expected results, worked out once and kept."""

import gzip
import hashlib
import platform
import re
import zlib
from functools import cache, lru_cache, partial
from pathlib import Path

from reflexion_gym.core.cache import cached
from reflexion_gym.core.errors import ReflexionGymError
from reflexion_gym.envs.code.leetcode.reference import Case, Source, reference

_FORMAT = 1


def hidden_cases(source: Source) -> list[Case]:
    """Only our own are kept on disk. A user's file may import or read anything, which its digest does not cover."""
    return _from_disk(source) if source.path.is_relative_to(Path(__file__).parent) else _from_memory(source)


def _built(source: Source) -> list[Case]:
    if not (cases := list(reference(source).cases())):
        raise reference(source).error("`cases` yields nothing, so anything would pass. Add inputs.")
    return cases


_from_memory = lru_cache(maxsize=64)(_built)


def _from_disk(source: Source) -> list[Case]:
    name = f"leetcode/v{_FORMAT}-{source.path.stem}-{source.digest}-{_machine()}.tsv.gz"
    try:
        path = cached(name, partial(_write, source))
    except OSError as error:
        raise ReflexionGymError(f"Cannot cache test cases ({error}). Free space, or set REFLEXION_GYM_HOME.") from None
    try:
        # An empty file gives one empty row, which is refused like any other damage.
        rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().split("\n")]
        return [Case(arguments, expected, float(seconds)) for arguments, expected, seconds in rows]
    except (OSError, EOFError, zlib.error, ValueError):
        raise ReflexionGymError(f"The cached test cases in {path} are damaged. Delete that file.") from None


def _write(source: Source, target: Path) -> None:
    rows = ["\t".join(map(str, case)) for case in _built(source)]
    target.write_bytes(gzip.compress("\n".join(rows).encode(), compresslevel=1))


@cache
def _machine() -> str:
    """The reference's times hold for one kind of CPU and one Python, and a cluster may share the cache."""
    about = Path("/proc/cpuinfo")
    model = re.findall(r"(?m)^(?:model|CPU part).*", about.read_text() if about.exists() else "")[:2]
    return hashlib.sha256(str([model, platform.machine(), platform.python_version()]).encode()).hexdigest()[:8]
