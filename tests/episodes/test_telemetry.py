import asyncio
import json
import os
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from rna import Agent, Passage, tool
from rna.episodes.telemetry import CONTENT_SWITCH, operation
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel
from tests.support.agents import scripted, step
from tests.support.shop import Shop


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter


def make_agent(store=None):
    @tool(cost="0.5")
    def search(query: str) -> list[Passage]:
        return [Passage(source="a.md", text="private text")]

    steps = [
        {"id": "a", "tool": "search", "args": {"query": "private"}},
        {"id": "b", "tool": "bad"},
    ]
    tools = [search, tool(lambda: int("private"), name="bad")]
    model = ScriptedModel([{"steps": steps}, {"steps": []}], name="m")
    return Agent(
        model,
        reasoner=EchoReasoner(),
        evaluator=FixedEvaluator(1),
        tools=tools,
        store=store,
        name="hr",
    )


def test_spans_follow_the_conventions_under_the_hosts_span_with_no_content(store, spans):
    agent = make_agent(store)
    with trace.get_tracer_provider().get_tracer("host").start_as_current_span("request") as request:
        result = agent.run("a private question")
    finished = spans.get_finished_spans()
    names = {each.context.span_id: each.name for each in finished}
    assert {(each.name, names[each.parent.span_id]) for each in finished if each.parent} == {
        ("invoke_agent hr", "request"),
        ("plan hr", "invoke_agent hr"),
        ("chat m", "plan hr"),
        ("retrieval search", "invoke_agent hr"),
        ("execute_tool bad", "invoke_agent hr"),
    }
    by_name = {each.name: each.attributes for each in finished}
    assert by_name["invoke_agent hr"]["rna.episode.id"] == result.episode_id
    assert (
        by_name["invoke_agent hr"]["rna.episode.cost.usd"]
        == by_name["retrieval search"]["rna.cost.usd"]
        == 0.5
    )
    assert by_name["chat m"]["gen_ai.usage.input_tokens"] > 0
    assert by_name["execute_tool bad"]["error.type"] == "error"
    assert "private" not in "".join(each.to_json() for each in finished)
    assert len(store.find(trace_id=trace.format_trace_id(request.context.trace_id))) == 1
    spans.clear()
    assert agent.replay(result.episode_id).identical
    assert spans.get_finished_spans() == ()


def test_content_is_added_when_asked_for(store, spans, monkeypatch):
    monkeypatch.setenv(CONTENT_SWITCH, "true")
    make_agent(store).run("q")
    assert "private text" in "".join(each.to_json() for each in spans.get_finished_spans())


def test_messages_and_providers_are_named_as_the_convention_says(store, spans, monkeypatch):
    monkeypatch.setenv(CONTENT_SWITCH, "true")
    Shop(store, [ScriptedModel.calls("look_up", order="W-1"), "It is pending."]).say("W-1?")
    first, second = (s.attributes for s in spans.get_finished_spans() if s.name[:4] == "chat")
    asked = json.loads(first["gen_ai.input.messages"])[-1]
    [reply] = json.loads(first["gen_ai.output.messages"])
    result = json.loads(second["gen_ai.input.messages"])[-1]
    assert asked == {"role": "user", "parts": [{"type": "text", "content": "W-1?"}]}
    assert (reply["finish_reason"], reply["parts"][0]["arguments"]) == (
        "tool_call",
        {"order": "W-1"},
    )
    assert result["parts"][0]["type"] == "tool_call_response"
    with operation("chat", "bedrock_converse:amazon.nova-pro-v1:0", "e"):
        pass
    assert spans.get_finished_spans()[-1].attributes["gen_ai.provider.name"] == "aws.bedrock"


async def test_every_span_ends_when_the_caller_goes_away(store, spans):
    begun = asyncio.Event()

    @tool
    async def hang() -> str:
        begun.set()
        await asyncio.sleep(600)

    task = asyncio.create_task(scripted(store, [step("a", "hang")], [hang]).arun("q"))
    await begun.wait()
    task.cancel()
    await asyncio.wait([task])
    assert [each.name for each in spans.get_finished_spans()] == [
        "plan agent",
        "execute_tool hang",
        "invoke_agent agent",
    ]


def test_the_library_leaves_the_global_provider_alone(store):
    make_agent(store).run("q")
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def test_the_command_line_honours_otel_variables():
    env = {**os.environ, "OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "console"}
    command = [sys.executable, "-m", "rna", "ask", "q", "--json", "--app", f"{__name__}:make_agent"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["status"] == "answered"
    for name in (
        "invoke_agent hr",
        "gen_ai.client.operation.duration",
        "gen_ai.client.token.usage",
        "rna.cost",
        "rna.episodes",
    ):
        assert f'"name": "{name}"' in done.stderr
    assert all(bound in done.stderr for bound in ("81.92", "67108864"))  # the convention's buckets
