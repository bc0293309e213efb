"""Every provider's real client behaves alike under rna, against a loopback server."""

import json

import pytest

from rna import Chat, Price
from tests.support.agents import replay_without_code
from tests.support.protocols import INPUT_TOKENS, OUTPUT_TOKENS, Says
from tests.support.providers import CLIENTS, CLOUD_CLIENTS, PLAN, Fails, Provider, planning
from tests.support.shop import Shop

pytestmark = pytest.mark.xdist_group("conformance")
LOOK = ("look_up", {"order": "W-1"})


@pytest.fixture(scope="module", params=[*CLIENTS, *CLOUD_CLIENTS])
def provider(request):
    """A server, and a place for its one client, which is slow to build."""
    with Provider() as server:
        server.kind, server.model = request.param, None
        yield server


@pytest.fixture
def api(provider):
    provider.requests, provider.replies, provider.refused = [], [], []
    provider.model = provider.model or provider.client(provider.kind)
    yield provider
    assert (provider.refused, provider.replies) == ([], [])


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The delays that the provider asked for. Nothing really waits."""
    asked = []
    monkeypatch.setattr(
        "rna.episodes.journal.retries.back_off", lambda f, _: asked.append(f.retry_after) or 0
    )
    return asked


def chat(api, **options):
    price = Price(input=1, output=1) if api.kind == "ollama" else None
    return Chat(api.model, price=price, **options)


def calls(store, result):
    return [each for each in store.get(result.episode_id).timeline() if each.kind == "model"]


def outcomes(store, result):
    """Each request's error code, and whether it cost anything."""
    return [((each.error or {}).get("code"), each.cost.usd > 0) for each in calls(store, result)]


def test_a_reply_is_used_and_priced_by_its_usage_under_the_reserved_cap(store, api):
    api.replies.append(PLAN)
    result = planning(store, chat(api, max_tokens=777)).run("Leave?")
    cost = result.cost
    assert (result.status, cost.estimated, cost.usd > 0) == ("answered", False, True)
    assert (cost.input_tokens, cost.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert json.dumps(api.requests[0]).count(": 777") == 1


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tool_call_runs_and_its_result_goes_back(store, api, streamed):
    api.replies += [Says(calls=[LOOK]), "It is pending."]
    shop = Shop(store, (), model=lambda _: chat(api))
    result = shop.stream("Where is W-1?")[1] if streamed else shop.say("Where is W-1?")
    assert (result.reply, shop.looked_up) == ("It is pending.", ["W-1"])
    assert "pending" in json.dumps(api.requests[1])
    assert (result.cost.input_tokens, result.cost.estimated) == (2 * INPUT_TOKENS, False)


def test_a_rate_limit_and_a_servers_error_are_one_free_event_each(store, api, waits):
    api.replies += [Fails(429, headers={"retry-after-ms": "250", "retry-after": "1"}), 503, PLAN]
    result = planning(store, chat(api)).run("Leave?")
    assert outcomes(store, result) == [("transient", False), ("transient", False), (None, True)]
    assert waits[0] == (None if api.kind == "ollama" else 0.25)  # its client drops the headers


def test_an_error_or_no_message_inside_a_200_is_retried_and_free(store, api):
    api.replies += [Fails(200, code=502), Fails(200, body={"id": "x", "choices": None}), PLAN]
    if api.kind in ("responses", "anthropic", "ollama", "gemini", "bedrock"):
        del api.replies[1]  # these have no choices
    expected = [("transient", False)] * (len(api.replies) - 1) + [(None, True)]
    assert outcomes(store, planning(store, chat(api)).run("Leave?")) == expected


def test_an_error_inside_a_stream_is_retried_and_free(store, api):
    api.replies += [Says("It is", error=True), "Hello."]
    said, result = Shop(store, (), model=lambda _: chat(api)).stream("Hi.")
    assert (said, outcomes(store, result)) == (["Hello."], [("transient", False), (None, True)])


def test_a_bad_key_is_final(store, api):
    api.replies.append(401)
    result = planning(store, chat(api)).run("Leave?")
    assert (outcomes(store, result), "API key" in result.reason) == ([("error", False)], True)


def test_a_refusal_is_asked_once_and_named_and_the_fallback_is_tried(store, api):
    if api.kind == "ollama":
        pytest.skip("Ollama's protocol has no refusals.")
    api.replies += [Says(declined=True), Says(declined=True), PLAN]
    alone = planning(store, chat(api)).run("Leave?")
    assert (alone.status, len(api.requests)) == ("failed", 1)
    assert "declined" in alone.reason
    helped = planning(store, chat(api, fallback=chat(api))).run("Leave?")
    assert helped.status == "answered"
    assert replay_without_code(store, helped.episode_id).identical


def test_a_reply_that_is_cut_off_is_not_used_and_the_cap_is_named(store, api):
    api.replies += [Says(PLAN, cut_off=True)] * 3
    result = planning(store, chat(api, max_tokens=99)).run("Leave?")
    assert (result.status, result.evidence) == ("failed", ())
    assert "max_tokens=99" in result.reason
