"""Real clients inside LangChain's bind, with_config, with_retry and with_fallbacks."""

import json

import pytest
from langchain_core.callbacks import BaseCallbackHandler

from rna import Chat
from rna.errors import InputError
from tests.support.agents import assert_replays_both_ways
from tests.support.providers import ANSWER, PLAN, planning, schema_in
from tests.support.shop import Shop

RULINGS = json.dumps({"rulings": [{"supports": 1}]})


def model_calls(store, result):
    return [each for each in store.get(result.episode_id).timeline() if each.kind == "model"]


def reserved_output(store, result):
    [intent] = store.get(result.episode_id).record.intents.values()
    return intent.data["reserve"]["output_tokens"]


@pytest.mark.parametrize(
    ("kind", "cap"),
    [
        ("openai", "max_completion_tokens"),
        ("responses", "max_output_tokens"),
        ("anthropic", "max_tokens"),
    ],
)
def test_bound_options_are_sent_and_a_bound_cap_is_reserved(store, api, kind, cap):
    api.replies += [PLAN, "Hello."]
    model = api.client(kind).bind(max_tokens=300).bind(temperature=0.25)
    ran = planning(store, model).run("Leave?")
    _, said = Shop(store, (), model=lambda _: model).stream("Hi.")
    assert [(each[cap], each["temperature"]) for each in api.requests] == [(300, 0.25)] * 2
    assert [reserved_output(store, each) for each in (ran, said)] == [300, 300]


@pytest.mark.parametrize(("bound", "cap"), [({}, 2048), ({"num_predict": 300}, 300)])
def test_ollamas_bound_options_keep_the_cap_and_the_window(store, api, bound, cap):
    api.replies.append(PLAN)
    model = api.client("ollama").bind(options={"seed": 7, **bound})
    result = planning(store, model).run("Leave?")
    assert api.requests[0]["options"] == {"seed": 7, "num_predict": cap, "num_ctx": 8192}
    assert reserved_output(store, result) == cap


def test_a_bound_format_is_not_replaced(store, api):
    api.replies.append(PLAN)
    planning(store, api.client("ollama").bind(format="json")).run("Leave?")
    assert api.requests[0]["format"] == "json"


def test_callbacks_and_tags_from_with_config_see_each_call(store, api, kind):
    seen = []

    class Watcher(BaseCallbackHandler):
        def on_chat_model_start(self, *_, tags, **__):
            seen.append("support" in tags)

    api.replies += [PLAN, "Hello."]
    model = api.client(kind).with_config(callbacks=[Watcher()], tags=["support"])
    planning(store, model).run("Leave?")
    Shop(store, (), model=lambda _: model).stream("Hi.")
    assert seen == [True, True]


def test_each_retry_and_fallback_is_one_request_and_one_event(store, api, kind):
    api.replies += [503, 503, PLAN]
    other = api.client("anthropic", model="claude-haiku-4-5").bind(temperature=0.25)
    agent = planning(
        store, api.client(kind).with_retry(stop_after_attempt=2).with_fallbacks([other])
    )
    result = agent.run("Leave?")
    codes = [(each.error or {}).get("code") for each in model_calls(store, result)]
    assert (result.status, codes) == ("answered", ["transient", "transient", None])
    assert [each.get("temperature") for each in api.requests] == [None, None, 0.25]
    assert all(map(schema_in, api.requests))
    assert_replays_both_ways(agent, result)


def test_a_wrapped_model_is_the_evaluator(store, api):
    api.replies += [PLAN, ANSWER, 503, RULINGS, RULINGS]
    judge = api.client("anthropic").bind(temperature=0.25).with_retry(stop_after_attempt=2)
    agent = planning(store, api.client("openai"), reasoner=None, evaluator=judge)
    result = agent.run("How long is leave?")
    assert (result.answer, len(model_calls(store, result))) == ("28 days", 5)
    assert [each.get("temperature") for each in api.requests] == [None] * 2 + [0.25] * 3
    assert_replays_both_ways(agent, result)


def test_a_wrapper_does_not_hide_that_a_model_would_check_itself(store, api):
    model = api.client("openai")
    with pytest.raises(InputError, match="would check its own answers"):
        planning(store, model, reasoner=None, evaluator=model.bind(temperature=0).with_retry())


def test_a_model_with_bound_tools_is_refused_with_the_next_step(api, kind):
    bound = api.client(kind).bind_tools([{"name": "a", "description": "A.", "parameters": {}}])
    with pytest.raises(InputError, match=r"without bind_tools.*Agent\(tools="):
        Chat(bound.with_retry())
