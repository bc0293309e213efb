"""Endpoints as people write them."""

from __future__ import annotations

import functools
import inspect
import operator
from types import SimpleNamespace
from uuid import UUID

import pytest
from fastapi import FastAPI, HTTPException
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from fastapi.testclient import TestClient
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from rna.contracts.principal import ANONYMOUS
from rna.rollout import Rollouts
from tests.rollout.support import hanging, old, reading


class Body(BaseModel):
    question: str


def figures(store, ask):
    ask.rollout.flush()
    return Rollouts(store).report("ask").old


@pytest.mark.parametrize(
    ("arguments", "question"),
    [
        ({"self": SimpleNamespace(prompt="Be kind."), "body": {"text": "Leave?"}}, "Leave?"),
        ({"deps": SimpleNamespace(prompt="Be kind."), "body": Body(question="Leave?")}, "Leave?"),
        ({"body": {"topic": "Leave?", "k": 3}}, "Leave?"),
        ({"key": "Leave?", "body": 3}, "Leave?"),
        ({"key": "sk-123", "body": SimpleNamespace(user_query="Leave?")}, None),
        ({"deps": SimpleNamespace(prompt="Be kind."), "body": {"text": "Leave?"}}, None),
    ],
)
def test_no_other_text_is_taken_for_the_question(store, staged, arguments, question):
    ask = staged(lambda self=None, deps=None, body=None, key=None: "old", reading(store), "live")
    assert ask(**arguments) == ("rna: 25 days" if question else "old")
    assert [each.question for each in store.find()] == ([question] if question else [])


@pytest.mark.parametrize("user", [7, UUID(int=7), ""])
def test_a_principals_id_may_be_a_number_a_uuid_or_blank(store, staged, user):
    ask = staged(old, reading(store), "live", principal=lambda user: user)
    assert ask("Leave?", user) == "rna: 25 days"
    assert len(store.find(principal=str(user) or ANONYMOUS)) == 1


@pytest.mark.parametrize(
    ("response", "options", "answer", "checked"),
    [
        (JSONResponse({"result": "30 days", "docs": [{"page_content": "30"}]}), {}, "30 days", 1),
        (PlainTextResponse("30 days"), {"passages": lambda response: None}, "30 days", 0),
        ({"reply": AIMessage("30 days")}, {"answer": operator.itemgetter("reply")}, "30 days", 0),
        ({"answer": None}, {}, None, 0),
        ("I'm sorry, but I don't know the answer to that question.", {}, None, 0),
    ],
)
def test_a_response_is_read(store, staged, response, options, answer, checked):
    ask = staged(lambda question: response, reading(store), "observe", **options)
    assert ask("Leave?") is response
    found = figures(store, ask)
    assert (found.inconclusive.value, found.supported.n) == (answer is None, checked)
    assert store.find()[0].answer == answer


def test_a_streaming_response_is_read_as_it_is_sent(store, staged):
    ask = staged(lambda q: StreamingResponse(iter(["30 ", "days"])), reading(store), "observe")
    app = FastAPI()
    app.get("/")(ask)
    assert TestClient(app).get("/?q=Leave").text == "30 days"
    ask.rollout.flush()
    assert store.find()[0].answer == "30 days"


@pytest.mark.parametrize(("status", "failed"), [(403, None), (503, 1)])
@pytest.mark.parametrize("raised", [True, False])
def test_a_refused_caller_is_no_failure(store, staged, status, failed, raised):
    def refuse(question):
        if raised:
            raise HTTPException(status)
        return JSONResponse({"answer": "Not now."}, status)

    app = FastAPI()
    app.get("/")(ask := staged(refuse, reading(store), "observe"))
    assert TestClient(app).get("/?question=Leave").status_code == status
    assert figures(store, ask).failed.value == failed


def test_a_full_queue_drops_failures_as_it_does_answers(store, staged):
    hang, release = hanging()
    ask = staged(lambda q, n: old(q) if n else 1 / 0, reading(store, hang), "shadow", queue=2)
    for _ in range(20):
        ask("Leave?", 1)
    for _ in range(20):
        with pytest.raises(ZeroDivisionError):
            ask("Leave?", 0)
    release.set()
    found = figures(store, ask)
    assert found.requests <= 2 + 4
    assert found.requests + Rollouts(store).report("ask").dropped == 40


@pytest.mark.parametrize("stage", ["off", "observe", "live"])
def test_a_decorator_underneath_may_add_and_take_arguments(store, staged, stage):
    def search(question, db):
        return db

    @functools.wraps(search)
    def injected(question, retries=0):
        return search(question, db="old")

    ask = staged(injected, reading(store), stage)
    assert {ask("Leave?"), ask("Leave?", retries=1)} == {
        "rna: 25 days" if stage == "live" else "old"
    }


@pytest.mark.parametrize(("stage", "answer"), [("observe", "30 days"), ("live", "rna: 25 days")])
def test_an_async_route_under_a_plain_decorator_is_awaited(store, staged, stage, answer):
    async def route(body: Body):
        return "30 days"

    app = FastAPI()
    ask = staged(functools.wraps(route)(lambda **given: route(**given)), reading(store), stage)
    app.post("/")(ask)
    assert TestClient(app).post("/", json={"question": "Leave?"}).json() == answer
    assert figures(store, ask).requests == (stage == "observe")
    assert inspect.signature(ask).parameters["body"].annotation is Body


async def test_a_runnable_keeps_its_attributes_and_its_events_carry_rnas_answer(store, staged):
    chain = RunnableLambda(str) | RunnableLambda(str.upper)
    ask = staged(chain, reading(store), "live")
    assert (ask.steps, ask.get_name()) == (chain.steps, chain.get_name())
    events = [each async for each in ask.astream_events("Leave?", version="v2")]
    assert [each["data"] for each in events[1:]] == [
        {"chunk": "rna: 25 days"},
        {"output": "rna: 25 days"},
    ]


@pytest.mark.parametrize(
    ("arguments", "question"),
    [
        ({"body": {"question": "Leave?"}, "prompt": "You are a bot."}, "Leave?"),
        ({"body": {"user_question": "Leave?", "text": "A document."}}, None),
        ({"body": {"message": "Leave?"}, "prompt": "You are a bot."}, None),
    ],
)
def test_a_prompt_or_a_document_is_not_taken_for_the_question(store, staged, arguments, question):
    staged(lambda body, prompt=None: "old", reading(store), "live")(**arguments)
    assert [each.question for each in store.find()] == ([question] if question else [])
