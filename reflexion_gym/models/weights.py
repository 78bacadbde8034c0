"""The GGUF file for a Hugging Face repo: the publisher's own if there is one, else a conversion."""

import re
from pathlib import Path

from reflexion_gym.core import cache
from reflexion_gym.core.errors import DownloadError, ReflexionGymError

# Q4_0 comes first because llama.cpp has its fastest CPU kernels for it.
_QUANTIZATIONS = ("q4_0", "q4_k_m", "q8_0", "")


def fetch(repo: str) -> Path:
    """The cached weights of `repo`. Only the first call needs the network."""
    return cache.cached(f"models/{repo.replace('/', '--')}.v1.gguf", lambda target: _build(repo, target))


def _build(repo: str, target: Path) -> None:
    import huggingface_hub as hub

    from reflexion_gym.models import convert

    try:
        for publisher in (repo, f"{repo}-GGUF"):
            if file := _published_gguf(publisher):
                Path(hub.hf_hub_download(publisher, file, local_dir=target.parent / "hub")).rename(target)
                return
        # The small files come first, so that a model we cannot convert is refused before its gigabytes.
        small = ["*.json", "merges.txt", "chat_template.jinja"]
        convert.check(repo, Path(hub.snapshot_download(repo, allow_patterns=small)))
        folder = Path(hub.snapshot_download(repo, allow_patterns=[*small, "model*.safetensors"]))
    except ReflexionGymError:
        raise
    except Exception as error:  # The hub lets through the errors of whichever HTTP library it is built on.
        reason = str(error).strip().partition("\n")[0][:200]
        raise DownloadError(
            f"Could not download {repo} from Hugging Face ({type(error).__name__}: {reason}). Check the "
            "name, the network and the free disk space, or use 'local:<path of a .gguf file>'."
        ) from error
    convert.convert(repo, folder, target)


def _published_gguf(repo: str) -> str | None:
    import huggingface_hub as hub

    try:
        listing = hub.model_info(repo, timeout=10).siblings or []
    except Exception:  # Absent or out of reach. The safetensors may still be there, or already cached.
        return None
    files = sorted(file.rfilename for file in listing if file.rfilename.endswith(".gguf"))
    # Neither a vision adapter nor one shard is a model.
    files = [file for file in files if not re.search(r"mmproj|-\d+-of-\d+\.gguf", file)]
    return next((f for kind in _QUANTIZATIONS for f in files if f.lower().endswith(f"{kind}.gguf")), None)
