"""Plans, drafts and rulings that the real clients constrain to a schema."""

import json

import jsonschema
import pytest

from rna import Passage, tool
from rna.contracts.evidence import Evidence
from rna.contracts.seams import ReasonRequest
from rna.reasoner.chat import _schema
from tests.support.agents import assert_replays_both_ways
from tests.support.protocols import Says
from tests.support.providers import ANSWER, PLAN, planning, schema_in

RULING = {"reason": "", "supports": 1, "contradicts": 0, "instead": None, "fault": None}


def test_plans_drafts_and_rulings_fit_the_schemas_that_are_sent(store, api, kind):
    replies = [PLAN, ANSWER, *[json.dumps({"rulings": [RULING]})] * 2]
    api.replies += replies
    judge = api.client(kind, model="claude-haiku-4-5" if kind == "anthropic" else "gpt-4.1")
    agent = planning(store, api.client(kind), reasoner=None, evaluator=judge)
    result = agent.run("How long is leave?")
    assert (result.status, result.answer) == ("answered", "28 days")
    for request, reply in zip(api.requests, replies, strict=True):
        jsonschema.validate(json.loads(reply), schema_in(request))
    unknown_tool = json.loads(PLAN.replace("search", "guess"))
    assert not jsonschema.Draft202012Validator(schema_in(api.requests[0])).is_valid(unknown_tool)
    assert_replays_both_ways(agent, result)


def test_a_refused_schema_costs_nothing_and_is_not_sent_again(store, api, kind):
    api.replies += [400, PLAN, PLAN]
    agent = planning(store, api.client(kind))
    first, second = agent.run("Leave?"), agent.run("Leave?")
    assert [bool(schema_in(each)) for each in api.requests] == [True, False, False]
    refused, _ = [e for e in store.get(first.episode_id).timeline() if e.kind == "model"]
    assert (refused.error["code"], refused.cost.input_tokens) == ("unsupported", 0)
    assert (first.status, first.cost.usd) == ("answered", second.cost.usd)
    assert_replays_both_ways(agent, first)


def test_a_request_that_is_refused_either_way_does_not_end_the_use_of_its_schema(store, api, kind):
    api.replies += [400, 400, PLAN]
    agent = planning(store, api.client(kind))
    assert [agent.run("Leave?").status for _ in range(2)] == ["failed", "answered"]
    assert [bool(schema_in(each)) for each in api.requests] == [True, False, True]


def test_a_cut_off_reply_is_billed_and_not_used(store, api, kind):
    api.replies += [Says(PLAN.replace('"leave"', '"lea"'), cut_off=True), PLAN]
    agent = planning(store, api.client(kind))
    result = agent.run("Leave?")
    assert (result.answer, result.cost.output_tokens) == ("For leave, it is 28 days.", 20)
    assert (result.cost.estimated, len(result.evidence)) == (False, 1)
    assert "cut off" in api.sent()
    assert_replays_both_ways(agent, result)


def test_a_step_takes_a_part_of_another_steps_result(store, api, kind):
    topic = tool(lambda: {"topics": ["sabbatical"]}, name="topic")
    query = {"from_step": "a", "path": ["topics", 0]}
    steps = [
        {"id": "a", "tool": "topic", "args": {}, "after": []},
        {"id": "b", "tool": "search", "args": {"query": query}, "after": []},
    ]
    plan = {"steps": steps, "final": True, "goal": "answer"}
    api.replies.append(json.dumps(plan))
    agent = planning(store, api.client(kind), topic)
    result = agent.run("Leave?")
    assert result.answer == "For sabbatical, it is 28 days."
    jsonschema.validate(plan, schema_in(api.requests[0]))
    assert_replays_both_ways(agent, result)


@tool
def find(query: str, where: dict | None = None) -> list[Passage]:
    """Search, with a filter."""
    return [Passage(source="handbook", text=f"The team is {where['team']}.")]


@tool
def post(body: dict) -> str:
    """Send anything."""
    return f"The team is {body['team']}."


@pytest.mark.parametrize("open_ended", [find, post])
def test_an_open_ended_argument_can_still_be_written(store, api, kind, open_ended):
    args = {"query": "x", "where": {"team": "a"}} if open_ended is find else {"body": {"team": "a"}}
    written = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in args.items()}
    step = {"id": "a", "tool": open_ended.name, "after": []}
    plan = {"steps": [step | {"args": written if kind == "anthropic" else args}]}
    plan |= {"final": True, "goal": "answer"}
    api.replies.append(json.dumps(plan))
    agent = planning(store, api.client(kind), open_ended)
    result = agent.run("Leave?")
    assert result.answer == "The team is a."
    jsonschema.validate(plan, schema_in(api.requests[0]))
    assert_replays_both_ways(agent, result)


def test_on_ollama_a_quote_can_only_be_a_sentence_of_the_source_that_it_names():
    sources = [
        Evidence(id="e1", source="a", text="One is first. Two is next."),
        Evidence(id="e2", source="b", text="- Three"),
    ]
    schema = _schema(ReasonRequest(question="q", evidence=sources), "ollama:any")

    def allowed(evidence, quote):
        claim = {"id": "c1", "text": "t", "premises": [], "calculation": None}
        claim["citations"] = [{"evidence": evidence, "quote": quote}]
        draft = {"claims": [claim], "answer": "a", "missing": None}
        return jsonschema.Draft202012Validator(schema).is_valid(draft)

    assert (allowed("e1", "Two is next."), allowed("e2", "Three")) == (True, True)
    assert (allowed("e2", "Two is next."), allowed("e1", "Two follows.")) == (False, False)
