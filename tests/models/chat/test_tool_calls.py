"""Conversations through the real clients, with a server that refuses what their APIs refuse."""

import json
from decimal import Decimal

import pytest
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, RootModel

from rna import Chat, Price, tool
from rna.contracts.tool import Tool, ToolSpec
from tests.support.agents import assert_replays_both_ways, replay_without_code
from tests.support.protocols import SIGNATURE, Says
from tests.support.shop import Shop

LOOK, CANCEL = ("look_up", {"order": "W-1"}), ("cancel", {"order": "W-1"})
DONE = "It is cancelled. Is there anything else?"
THOUGHT = "The order should be looked at first."
THINKING = {
    "responses": {"model": "gpt-5", "store": False, "include": ["reasoning.encrypted_content"]},
    "anthropic": {"thinking": {"type": "enabled", "budget_tokens": 4000}},
    "ollama": {"reasoning": True},
}


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def say(request):
    """Takes one turn, and checks that it replays."""

    def say(shop, text):
        if request.param:
            sentences, result = shop.stream(text)
            assert result.status != "answered" or "".join(sentences) == result.reply
        else:
            result = shop.say(text)
        assert_replays_both_ways(shop.agent, result)
        return result

    return say


def shop_of(store, model, **options):
    return Shop(store, (), model=lambda _: model, **options)


def model_calls(store, result):
    return [each for each in store.get(result.episode_id).timeline() if each.kind == "model"]


def test_parallel_calls_run_and_the_next_turn_has_their_results(store, api, kind, say):
    stock = tool(lambda: "", name="stock.count")
    broken = tool(lambda: 1 / 0, name="broken")
    calls = [LOOK, CANCEL, ("stock_count", ""), ("broken", {})]
    calls[2] = ("stock_count", {}) if kind == "ollama" else calls[2]
    api.replies += [Says(calls=calls), DONE, "The total was 40."]
    model = Chat(api.client(kind), price=Price(input=1, output=10))
    shop = shop_of(store, model, tools=[stock, broken])
    first = say(shop, "Cancel W-1.")
    assert (first.reply, shop.looked_up, shop.cancelled) == (DONE, ["W-1"], ["W-1"])
    cost = first.cost
    assert (cost.input_tokens, cost.usd, cost.estimated) == (200, Decimal("0.0004"), False)
    assert say(shop, "What was the total?").reply == "The total was 40."
    for told in (api.sent(1), api.sent(2)):
        assert all(each in told for each in ("Cancelled W-1.", "(no output)", "division by zero"))
        assert told.count('"is_error": true') == (kind == "anthropic")
    assert DONE in api.sent(2)


def test_a_malformed_call_never_runs_and_the_model_recovers(store, api, kind, say):
    api.replies += [Says(calls=[("cancel", '{"order": "W-2')]), Says(calls=[CANCEL]), DONE]
    shop = shop_of(store, api.client(kind))
    assert (say(shop, "Cancel W-1.").reply, shop.cancelled) == (DONE, ["W-1"])
    assert "was not made" in api.sent(1)


def test_no_call_in_a_cut_off_reply_runs(store, api, kind, say):
    calls = [("cancel", {"order": "W-3"}), ("cancel", '{"order": "W-2')]
    api.replies += [Says(calls=calls, cut_off=True), Says(calls=[CANCEL]), DONE]
    shop = shop_of(store, api.client(kind))
    result = say(shop, "Cancel W-1.")
    assert (result.reply, shop.cancelled, result.cost.output_tokens) == (DONE, ["W-1"], 30)
    assert "cut off" in api.sent(1)


@pytest.mark.parametrize("kind", ["openai", "responses", "anthropic"])
def test_a_client_that_streams_by_itself_never_completes_a_malformed_call(store, api, kind):
    api.replies += [Says(calls=[("cancel", '{"order": "W-2')]), Says(calls=[CANCEL]), DONE]
    shop = shop_of(store, api.client(kind, streaming=True))
    assert (shop.say("Cancel W-1.").reply, shop.cancelled) == (DONE, ["W-1"])


async def test_a_host_that_streams_its_events_never_completes_a_malformed_call(store, api):
    api.replies += [Says(calls=[("cancel", '{"order": "W-2')]), Says(calls=[CANCEL]), DONE]
    shop = shop_of(store, api.client("openai"))
    events = [each async for each in RunnableLambda(shop.say).astream_events("Cancel W-1.")]
    assert (events[-1]["data"]["output"].reply, shop.cancelled) == (DONE, ["W-1"])


@pytest.mark.parametrize("how", ["ends_early", "error"])
def test_a_stream_that_breaks_off_is_tried_again(store, api, kind, how):
    api.replies += [Says(calls=[("cancel", {"order": "W-2"})], **{how: True}), "Which order?"]
    shop = shop_of(store, api.client(kind))
    _, result = shop.stream("Cancel it.")
    assert (result.reply, shop.cancelled, result.cost.estimated) == ("Which order?", [], True)
    assert model_calls(store, result)[0].error["code"] == "transient"
    assert_replays_both_ways(shop.agent, result)


@pytest.mark.parametrize("text", ["", "Your refund is 4"])
def test_ollamas_reply_is_not_used_without_its_last_line(store, api, say, text):
    api.replies += [Says(text, ends_early=True), "Your refund is 40."]
    assert say(shop_of(store, api.client("ollama")), "How much?").reply == "Your refund is 40."


def test_names_and_ids_that_a_provider_would_refuse_are_not_sent_back(store, api, kind, say):
    unknown = Says(calls=[("orders.look up", {})], ids=["functions.look_up:0" * 3])
    api.replies += [unknown, *(Says(calls=[each], ids=["call_0"]) for each in (LOOK, CANCEL))]
    api.replies += [DONE, "Goodbye."]
    shop = shop_of(store, api.client(kind))
    assert (say(shop, "Cancel W-1.").reply, shop.cancelled) == (DONE, ["W-1"])
    assert say(shop, "No.").reply == "Goodbye."


@pytest.mark.parametrize("kind", THINKING)
def test_thinking_returns_with_its_calls_after_a_confirmation(store, api, kind, say):
    api.replies += [Says("One moment.", [LOOK], THOUGHT), Says("", [CANCEL], THOUGHT)]
    api.replies += [Says(DONE, thinking=THOUGHT), "Goodbye."]
    first, second = (
        shop_of(store, api.client(kind, **THINKING[kind]), cancel={"confirm": True}) for _ in "12"
    )
    asked = say(first, "Cancel W-1.")
    done = say(second, "Yes")
    assert (asked.status, done.reply, second.cancelled) == ("escalated", DONE, ["W-1"])
    assert (api.sent(1).count(THOUGHT), api.sent(2).count(THOUGHT)) == (1, 2)
    assert api.sent(2).count(SIGNATURE) == (0 if kind == "ollama" else 2)
    assert say(second, "That is all.").reply == "Goodbye."


@pytest.mark.parametrize("kind", THINKING)
def test_thinking_never_goes_to_another_provider(store, api, kind, say):
    api.replies += [Says(calls=[CANCEL], thinking=THOUGHT), 503, DONE]
    other = api.client("openai" if kind == "anthropic" else "anthropic")
    shop = shop_of(store, Chat(api.client(kind, **THINKING[kind]), retries=0, fallback=other))
    assert say(shop, "Cancel W-1.").reply == DONE
    assert (THOUGHT in api.sent(1), THOUGHT in api.sent(2)) == (True, False)
    assert "Cancelled W-1." in api.sent(2)


def test_a_malformed_call_is_not_sent_back_with_its_thinking(store, api):
    api.replies += [Says(calls=[("cancel", '{"order": "W-2')], thinking=THOUGHT), "Which order?"]
    shop = shop_of(store, api.client("anthropic", **THINKING["anthropic"]))
    assert (shop.stream("Cancel it.")[1].reply, shop.cancelled) == ("Which order?", [])
    assert (THOUGHT in api.sent(), "W-2" in api.sent()) == (True, False)


def test_anthropic_is_asked_to_cache_a_prompt_that_only_grows(store, api, say):
    api.replies += [Says(calls=[LOOK]), "It is pending."]
    say(shop_of(store, api.client("anthropic")), "Where is W-1?")
    first, second = api.requests
    assert second["cache_control"] == second["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert (first["tools"], first["system"]) == (second["tools"], second["system"])
    assert first["messages"] == second["messages"][:1]


@pytest.mark.parametrize(("own", "window"), [(None, 32768), (30000, 30000)])
def test_ollamas_window_holds_the_prompt_unless_it_was_set(store, api, own, window):
    api.replies += ["Hello.", "Hello."]
    shop = shop_of(store, api.client("ollama", num_ctx=own))
    shop.say("Hi.")
    shop.say("word " * 6000)
    assert [each["options"]["num_ctx"] for each in api.requests] == [own or 8192, window]


class Order(BaseModel):
    id: str


def test_a_typed_answer_that_is_a_list_is_given_by_a_call(store, api, kind):
    output, answer = RootModel[list[Order]], [{"id": "W-1"}]
    api.replies += [Says(calls=[LOOK]), Says(calls=[("final_answer", {"answer": answer})])]
    shop = shop_of(store, api.client(kind), output=output)
    result = shop.say("Which orders are pending?")
    assert (result.status, json.loads(result.answer)) == ("answered", answer)
    assert shop.agent.replay(result.episode_id).result.output == output.model_validate(answer)
    assert replay_without_code(store, result.episode_id).identical


def test_a_tool_whose_schema_is_a_choice_is_offered_and_still_validated(store, api):
    async def find(args, context):
        return "Found."

    choices = [{"properties": {key: {"type": "string"}}, "required": [key]} for key in "ab"]
    either = Tool(ToolSpec(name="find", parameters={"type": "object", "oneOf": choices}), find)
    api.replies += [Says(calls=[("find", {}), ("find", {"b": "x"})]), "It was found."]
    shop_of(store, api.client("anthropic"), tools=[either]).say("Find x.")
    assert api.requests[0]["tools"][-1]["input_schema"]["properties"].keys() == {"a", "b"}
    assert (api.sent().count("was not made"), api.sent().count("Found.")) == (1, 1)
