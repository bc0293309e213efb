"""What becomes of a call when an MCP server answers in a way that the SDK cannot use."""

import json

import pytest

from rna.tools import McpServer
from tests.support.calls import call
from tests.support.web import Site

JSON = {"content-type": "application/json"}
STEM = "warehouse_inventory_adjustment_endpoint_" * 2
NAMES = ["order", STEM + "get", STEM + "put", "a/b", "a_b", "x" * 70]
TEXT = {"type": "text", "text": "Returns take 30 days."}


@pytest.fixture(scope="module")
def hosted():
    """``site.answers`` holds an HTTP reply, or the fields of a protocol reply, for each call."""

    def answer(_):
        asked = json.loads(site.requests[-1].body or "{}")
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        listed = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES]
        reply = {
            "initialize": {"result": {"protocolVersion": "2025-06-18", **about}},
            "tools/list": {"result": {"tools": listed}},
        }.get(asked.get("method"), {"error": {"code": -32601, "message": "unknown"}})
        if "id" not in asked:
            return 202, {}, ""
        if asked["method"] == "tools/call" and isinstance(reply := site.answers.pop(0), tuple):
            return reply
        return 200, JSON, json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply})

    with Site() as site, McpServer(f"{site.url}/mcp") as server:
        site.pages = {"/mcp": answer, "/gone": (404, {}, "")}
        yield site, server


def outcome_of(store, hosted, *answers, **options):
    site, server = hosted
    site.answers = list(answers)
    outcome = call(store, server.tool("order", **options))
    assert site.answers == []
    return outcome


@pytest.mark.parametrize(
    "answer",
    [
        (202, {}, ""),
        (303, {"location": "/gone"}, ""),
        (200, {"content-type": "text/html"}, "<p>Thank you</p>"),
        (200, JSON, "{"),
        (502, JSON, '{"jsonrpc": "2.0", "id": 1, "error": {"code": -32600, "message": "no"}}'),
        {"error": {"code": -32602, "message": "Output validation error: no count"}},
        {"error": {"code": -32603, "message": "it broke"}},
    ],
)
def test_a_write_that_may_have_acted_has_an_unknown_outcome(store, hosted, answer):
    assert outcome_of(store, hosted, answer, retries=2).status == "unknown"


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        ((429, {}, "slow down"), "was not run: HTTP 429"),
        ((403, {}, "no"), "was refused: HTTP 403"),
        ({"error": {"code": -32602, "message": "no such item"}}, "was refused: no such item"),
    ],
)
def test_a_write_that_was_certainly_not_run_has_failed(store, hosted, answer, named):
    outcome = outcome_of(store, hosted, answer)
    assert (outcome.status, named in outcome.reason) == ("failed", True)


def test_a_write_is_tried_again_after_a_rate_limit(store, hosted):
    answers = (429, {"retry-after": "0"}, ""), {"result": {"content": [TEXT]}}
    assert outcome_of(store, hosted, *answers, retries=1).status == "succeeded"


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [TEXT], "structuredContent": {}}, TEXT["text"]),
        ({"content": [TEXT], "structuredContent": {"id": 1}}, {"id": 1, "text": TEXT["text"]}),
        ({"content": [TEXT | {"text": '{"id": 1}'}], "structuredContent": {"id": 1}}, {"id": 1}),
        ({"structuredContent": {"result": [1, 2]}}, [1, 2]),
        ({"content": None, "isError": None}, ""),
        ({"content": [{"text": "Done."}, {"type": "image", "data": ""}]}, "Done.\n[image]"),
    ],
)
def test_text_and_structure_are_both_kept_and_either_may_be_missing(store, hosted, result, value):
    outcome = outcome_of(store, hosted, {"result": result})
    assert (outcome.status, outcome.result) == ("succeeded", value)


def test_names_that_would_be_equal_stay_apart_and_the_others_stay_as_they_were(hosted):
    names = {each.name for each in hosted[1].tools()}
    assert len(names) == len(NAMES)
    assert names > {"order", "a_b", "x" * 64}
