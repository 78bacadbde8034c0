import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from reflexion_gym.core.errors import InputError, ModelError
from reflexion_gym.models import Completion, ScriptedModel

ASK = [{"role": "user", "content": "Capital of France?"}]


def test_replies_come_in_order_until_they_run_out():
    model = ScriptedModel(["It is Paris", Completion("Lyon", truncated=True), KeyError("boom")])
    assert model.complete(ASK) == Completion("It is Paris", 3, 3)
    assert model.complete(ASK) == Completion("Lyon", truncated=True)
    with pytest.raises(KeyError, match="boom"):
        model.complete(ASK)
    with pytest.raises(ModelError, match="call 4, and it has 3"):
        model.complete(ASK)


def test_a_function_replies_to_the_messages():
    assert ScriptedModel(lambda messages: messages[0]["content"][:7]).complete(ASK).text == "Capital"


def test_calls_are_recorded_as_they_were():
    model, messages = ScriptedModel(["a"]), copy.deepcopy(ASK)
    model.complete(messages, temperature=0)
    messages[0]["content"] = "changed"
    messages.append({})
    assert [(call.messages, call.sampling) for call in model.calls] == [(ASK, {"temperature": 0})]


@pytest.mark.parametrize("stop", [" b", [" c", " b"], ["", " b", "absent"]])
def test_the_earliest_stop_string_ends_the_reply(stop):
    assert ScriptedModel(["a b c"]).complete(ASK, stop=stop) == Completion("a", 3, 1)


def test_threads_get_each_reply_once():
    model = ScriptedModel([str(n) for n in range(200)])
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: int(model.complete(ASK).text), range(200))) == list(range(200))


def test_a_copy_goes_on_by_itself():
    model = ScriptedModel(["a", "b"])
    model.complete(ASK)
    twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model]
    assert [twin.complete(ASK).text for twin in twins] == ["b", "b", "b"]


def test_a_script_of_the_wrong_type_is_named():
    with pytest.raises(InputError, match=r"Pass \['Paris'\]"):
        ScriptedModel("Paris")
    with pytest.raises(InputError, match="not None"):
        ScriptedModel(lambda messages: None).complete(ASK)
