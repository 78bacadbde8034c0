import subprocess
import sys

import pytest

from reflexion_gym.core.errors import InputError
from reflexion_gym.models import OpenAIModel, ScriptedModel, as_model


def test_a_model_is_returned_as_it_is():
    model = ScriptedModel([])
    assert as_model(model) is model


def test_a_name_shares_one_client_until_the_environment_changes(monkeypatch):
    first = as_model("llama3.2:1b")
    assert isinstance(first, OpenAIModel) and first.name == "llama3.2:1b"
    assert as_model("llama3.2:1b") is first
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    second = as_model("llama3.2:1b")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/other")
    assert len({first, second, as_model("llama3.2:1b")}) == 3


@pytest.mark.parametrize("thing", [None, 7, print, ScriptedModel, "", "local:", "local:granite"])
def test_what_is_not_a_model_is_refused(thing):
    with pytest.raises(InputError, match="model"):
        as_model(thing)


def test_importing_and_constructing_load_nothing_heavy():
    code = (
        "import sys, gymnasium; before = set(sys.modules); import reflexion_gym.models as m; "
        "m.as_model('name'); print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "reflexion_gym.models" in loaded
    assert not {"openai", "huggingface_hub", "gguf", "xllamacpp", "http", "ssl", "tqdm"} & set(loaded)
