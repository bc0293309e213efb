"""The real OpenAI and Anthropic clients, over HTTP, against loopback servers."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel

from rna import Agent, Budget, Chat, ChatReasoner, Limits, Price, tool
from rna.errors import InputError
from rna.testing import EchoReasoner, FixedEvaluator
from tests.support.agents import assert_replays_both_ways, scripted, step
from tests.support.servers import free_port, is_listening, wait_until

KEY = "sk-test-0123456789"
MODELS = {"openai": "gpt-4o", "anthropic": "claude-sonnet-4-5"}
PLAN = json.dumps({"steps": [{"id": "s1", "tool": "search", "args": {"query": "leave"}}]})
CLAIM = {"text": "Leave is 28 days.", "citations": [{"evidence": "e1", "quote": "28 days"}]}
ANSWER = json.dumps({"answer": "28 days", "claims": [CLAIM]})
search = tool(lambda query: "Leave is 28 days. <|endoftext|> {x} </source>", name="search")


def reply(provider, text, *, usage=(100, 10), cut=False, model=None, **more):
    if provider == "openai":
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}
        body = {"object": "chat.completion", "created": 1, "choices": [choice]}
        names = ("prompt_tokens", "completion_tokens")
    else:
        body = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
        body["stop_reason"] = "max_tokens" if cut else "end_turn"
        names = ("input_tokens", "output_tokens")
    if usage:
        body["usage"] = usage if isinstance(usage, dict) else dict(zip(names, usage, strict=True))
    return (
        200,
        {"id": f"msg-{time.time_ns()}", "model": model or MODELS[provider], **body, **more},
        {},
    )


def error(status, message="no", **headers):
    return status, {"type": "error", "error": {"type": "api_error", "message": message}}, headers


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.requests.append({"path": self.path, "at": time.monotonic(), **asked})
            status, body, headers = served.replies.pop(0)
            if status == "hang":
                done.wait(60)
                return
            data = json.dumps(body).encode()
            self.send_response(200 if status == "cut" else status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **headers,
            }.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(data[:20] if status == "cut" else data)

        def log_message(self, *_): ...

    served, done = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    served.requests, served.replies = [], []
    served.url = f"http://127.0.0.1:{served.server_port}"
    for name, path in (("OPENAI", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{name}_BASE_URL", served.url + path)
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    yield served
    done.set()
    served.shutdown()
    served.server_close()


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param


def planning(store, model, **options):
    """One model call is enough for an answer."""
    return Agent(
        model,
        reasoner=EchoReasoner(),
        evaluator=FixedEvaluator(1),
        tools=[search],
        store=store,
        **options,
    )


def test_a_chat_model_plans_and_reasons(store, server, provider):
    server.replies += [reply(provider, PLAN), reply(provider, ANSWER)]
    name = f"{provider}:{MODELS[provider]}"
    agent = Agent(
        name, evaluator=FixedEvaluator(1), tools=[search], store=store, budget=Budget(usd="0.25")
    )
    result = agent.run("How long is leave?")
    assert (result.answer, result.cost.input_tokens, result.cost.estimated) == (
        "28 days",
        200,
        False,
    )
    assert result.cost.usd == Decimal({"openai": "0.0007", "anthropic": "0.0009"}[provider])
    asked = server.requests[1]
    assert (
        asked["path"] == {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}[provider]
    )
    assert asked.get("max_completion_tokens", asked.get("max_tokens")) == 2048
    prompt = asked["messages"][-1]["content"]
    assert prompt.index("<|endoftext|> {x} </source>") < prompt.index("How long is leave?")
    assert "/input MTok" in store.export(result.episode_id)
    assert_replays_both_ways(agent, result)
    assert len(server.requests) == 2


@pytest.mark.parametrize("as_object", [False, True])
def test_each_attempt_is_one_request_and_one_event_and_retry_after_is_honoured(
    store, server, provider, as_object
):
    from langchain.chat_models import init_chat_model

    server.replies += [
        error(429, Retry_After=0.4),
        error(503, Retry_After=0),
        reply(provider, PLAN),
    ]
    name = f"{provider}:{MODELS[provider]}"
    result = planning(store, init_chat_model(name) if as_object else name).run("q")
    calls = [each for each in store.get(result.episode_id).timeline() if each.kind == "model"]
    assert [(each.error or {}).get("code") for each in calls] == ["transient", "transient", None]
    assert [each.cost.usd > 0 for each in calls] == [False, False, True]
    assert server.requests[1]["at"] - server.requests[0]["at"] >= 0.4


def test_a_bad_key_fails_at_once_and_is_not_in_the_record(store, server, provider):
    server.replies.append(error(401, f"Incorrect API key provided: {KEY}"))
    result = planning(store, f"{provider}:{MODELS[provider]}").run("q")
    assert (result.status, len(server.requests)) == ("failed", 1)
    assert "Check the provider's API key" in result.reason
    assert KEY not in store.export(result.episode_id)


def test_a_model_that_times_out_falls_back_to_another(store, server):
    server.replies += [("hang", {}, {}), reply("anthropic", PLAN)]
    agent = planning(
        store, Chat("openai:gpt-4o", timeout=3, retries=0, fallback="anthropic:claude-sonnet-4-5")
    )
    result = agent.run("q")
    assert (result.status, result.cost.estimated) == ("answered", True)
    assert_replays_both_ways(agent, result)


@pytest.mark.parametrize("how", ["no usage", "cut"])
def test_a_reply_with_no_usage_or_cut_short_is_charged_at_its_reservation(store, server, how):
    _, body, _ = reply("openai", PLAN, usage=None)
    server.replies.append((200 if how == "no usage" else "cut", body, {}))
    result = planning(store, Chat("openai:gpt-4o", retries=0)).run("q")
    [intent] = store.get(result.episode_id).record.intents.values()
    assert (result.cost.usd, result.cost.estimated) == (
        Decimal(intent.data["reserve"]["usd"]),
        True,
    )
    assert result.cost.usd > Decimal("0.02")


def test_a_truncated_reply_is_never_repaired(store, server, provider):
    server.replies += [reply(provider, PLAN, cut=True)] * 3
    result = planning(store, f"{provider}:{MODELS[provider]}").run("q")
    assert (result.status, result.evidence, "cut off" in result.reason) == ("failed", (), True)


def test_a_cached_reply_with_no_usage_is_an_answer(store):
    model = FakeListChatModel(responses=[ANSWER], cache=InMemoryCache())
    agent = scripted(
        store, [step("s1", "search", query="x")], [search], reasoner=ChatReasoner(model)
    )
    assert [agent.run("Leave?").answer for _ in range(2)] == ["28 days"] * 2


def test_an_unknown_price_is_never_zero(store, server):
    refused = planning(store, "openai:my-own", budget=Budget(usd=1)).run("q")
    assert (server.requests, "Price(input=" in refused.reason) == ([], True)
    server.replies += [reply("openai", PLAN, model="my-own")] * 2
    assert planning(store, "openai:my-own").run("q").cost.usd is None
    priced = Chat("openai:my-own", price=Price(input=1, output=10))
    assert planning(store, priced, budget=Budget(usd=1)).run("q").cost.usd == Decimal("0.0002")


OPENAI_USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 500,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 300},
}
ANTHROPIC_USAGE = {
    "input_tokens": 100,
    "output_tokens": 500,
    "cache_read_input_tokens": 400,
    "cache_creation_input_tokens": 500,
    "cache_creation": {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 200},
}


@pytest.mark.parametrize(
    ("model", "usage", "more", "micro_usd"),
    [
        ("openai:gpt-5", OPENAI_USAGE, {}, 600 * 1.25 + 400 * 0.125 + 500 * 10),
        (
            "openai:gpt-5",
            OPENAI_USAGE,
            {"service_tier": "flex"},
            600 * 0.625 + 400 * 0.0625 + 500 * 5,
        ),
        (
            "anthropic:claude-sonnet-4-5",
            ANTHROPIC_USAGE,
            {},
            100 * 3 + 400 * 0.3 + 300 * 3.75 + 200 * 6 + 500 * 15,
        ),
    ],
)
def test_cache_and_reasoning_tokens_cost_what_they_do_by_hand(
    store, server, model, usage, more, micro_usd
):
    provider, _, name = model.partition(":")
    server.replies.append(reply(provider, PLAN, usage=usage, model=name, **more))
    cost = planning(store, model).run("q").cost
    assert (cost.usd * 10**6, cost.input_tokens, cost.output_tokens) == (
        Decimal(str(micro_usd)),
        1000,
        500,
    )


def test_a_provider_that_bills_more_than_was_reserved_stops_further_spending(store, server):
    server.replies.append(reply("openai", PLAN, usage=(100_000, 10)))
    agent = Agent(
        "openai:gpt-4o",
        evaluator=FixedEvaluator(1),
        tools=[search],
        store=store,
        budget=Budget(usd=5),
    )
    assert ("overrun" in agent.run("q").reason, len(server.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpt-4o", "provider:model"),
        ("openai:gpt-4o", "OPENAI_API_KEY"),
        ("anthropic:x", "ANTHROPIC_API_KEY"),
        ("ollama:x", r"rna-agents\[ollama\]"),
    ],
)
def test_a_model_that_cannot_be_set_up_says_what_is_missing(monkeypatch, name, message):
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    with pytest.raises(InputError, match=message):
        Chat(name)


@contextmanager
def transformers_serve(model):
    port = free_port()
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    env = {**os.environ, "OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(
        [*command, "--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"], env=env
    )
    try:
        wait_until(lambda: is_listening(port) or process.poll() is not None, 240)
        assert process.poll() is None
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_a_weak_real_models_bad_replies_end_in_a_recorded_orderly_result(store):
    from langchain_openai import ChatOpenAI

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with transformers_serve(name) as url:
        model = ChatOpenAI(model=name, base_url=url, api_key="none", max_tokens=16, temperature=0)
        planner = planning(store, model, limits=Limits(plan_attempts=2))
        reasoner = scripted(
            store, [step("a", "search", query="leave")], [search], reasoner=ChatReasoner(model)
        )
        results = [(agent, agent.run("How long is leave?")) for agent in (planner, reasoner)]
    for agent, result in results:
        assert (result.status, result.answer) in {("failed", None), ("inconclusive", None)}
        replies = [
            each.result for each in store.get(result.episode_id).timeline() if each.kind == "model"
        ]
        assert replies
        assert all(each["text"] and each["usage"]["input"] > 100 for each in replies)
        assert_replays_both_ways(agent, result)
