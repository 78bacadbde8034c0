"""Downloads, against a fake Hugging Face on loopback."""

import hashlib
import importlib.util
import json

import numpy as np
import pytest

from reflexion_gym.core import cache
from reflexion_gym.core.errors import DownloadError, InputError
from reflexion_gym.models.weights import fetch
from tests.endpoint import Endpoint, Raw

COMMIT = "c" * 40
CONFIG = {
    "model_type": "granite",
    "vocab_size": 4,
    "max_position_embeddings": 64,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 8,
    "num_key_value_heads": 1,
    "rope_theta": 1e4,
    "rms_norm_eps": 1e-5,
    "attention_multiplier": 0.5,
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.25,
    "logits_scaling": 8.0,
}
TOKENIZER = {
    "pre_tokenizer": {"type": "ByteLevel"},
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
}


@pytest.fixture
def hub(need, monkeypatch, tmp_path):
    """A hub that serves its `repos`: {name: {file: bytes}}."""

    need(importlib.util.find_spec("gguf"), "needs the 'local' extra")
    from huggingface_hub import constants, hf_api

    def respond(body):
        path = hub.current.path.partition("?")[0]
        for repo, files in hub.repos.items():
            if path.startswith(f"/api/models/{repo}/tree/"):
                return Raw(200, [{"type": "file", "path": f, "size": len(files[f]), "oid": COMMIT} for f in files])
            if f"{path}/".startswith(f"/api/models/{repo}/"):
                return Raw(200, {"id": repo, "sha": COMMIT, "siblings": [{"rfilename": f} for f in files]})
            if path.startswith(f"/{repo}/resolve/"):
                content = files[path.rpartition("/")[2]]
                return Raw(200, content, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()})
        return Raw(404, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"})

    with Endpoint(respond) as hub:
        hub.repos = {}
        # The library reads its environment once, at import.
        monkeypatch.setattr(constants, "ENDPOINT", hub.origin)
        monkeypatch.setattr(hf_api.api, "endpoint", hub.origin)
        template = hub.origin + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield hub


def safetensors_repo(config=CONFIG, tokenizer=TOKENIZER):
    """One bfloat16 key projection, whose row i is all i."""
    rows = np.repeat(np.arange(4, dtype=np.float32), 32)
    data = (rows.view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": [4, 32], "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.k_proj.weight": entry}).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": len(header).to_bytes(8, "little") + header + data,
    }


def downloaded_safetensors(hub):
    return any(request.path.endswith(".safetensors") for request in hub.requests)


def test_the_publishers_gguf_is_preferred_and_downloaded_once(hub):
    hub.repos["acme/chat"] = safetensors_repo()
    hub.repos["acme/chat-GGUF"] = {
        "a-f16.gguf": b"big",
        "a-mmproj-Q4_0.gguf": b"eye",
        "b-Q4_0.gguf": b"small",
    }
    assert fetch("acme/chat").read_bytes() == b"small"
    assert not downloaded_safetensors(hub)
    hub.requests.clear()
    assert fetch("acme/chat").read_bytes() == b"small"
    assert not hub.requests


def test_a_gguf_repo_can_be_named_itself(hub):
    hub.repos["acme/quants"] = {"chat.Q5_K_S.gguf": b"only"}
    assert fetch("acme/quants").read_bytes() == b"only"


def test_without_a_gguf_the_safetensors_are_converted(hub):
    import gguf

    hub.repos["acme/chat"] = safetensors_repo()
    model = gguf.GGUFReader(fetch("acme/chat"))
    (tensor,) = model.tensors
    assert tensor.name == "blk.0.attn_k.weight"
    assert gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0] == pytest.approx([0, 2, 1, 3], abs=0.01)
    assert model.fields["granite.logit_scale"].contents() == 8
    assert model.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<end>"]


@pytest.mark.parametrize(
    ("files", "says"),
    [
        (safetensors_repo(CONFIG | {"model_type": "gpt2"}), "architecture is 'gpt2'"),
        (safetensors_repo(CONFIG | {"rope_scaling": {"factor": 8}}), "rope_scaling"),
        (safetensors_repo(tokenizer=TOKENIZER | {"pre_tokenizer": None}), "tokenizer"),
        ({"other.json": b"{}"}, "no config.json"),
    ],
)
def test_other_models_are_refused_before_their_weights_are_downloaded(hub, files, says):
    hub.repos["acme/chat"] = files
    with pytest.raises(InputError, match=f"{says}.*GGUF"):
        fetch("acme/chat")
    assert not downloaded_safetensors(hub)


def test_an_unknown_repo_is_one_line_and_leaves_nothing_cached(hub):
    with pytest.raises(DownloadError, match=r"acme/typo.*Check the name") as caught:
        fetch("acme/typo")
    assert "\n" not in str(caught.value)
    assert not list(cache.home().rglob("*.gguf"))
