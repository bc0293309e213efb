import asyncio
import json

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from rna import Policy
from rna.rollout import Rollouts
from tests.support.shop import CANCEL, CUSTOMER, Shop, StreamingModel

WRONG = ["That is wrong."] * 3


class Message(BaseModel):
    role: str
    content: str


@pytest.mark.parametrize(
    "request_",
    [
        {"question": "And mine?", "chat_history": [("Hi", "Hello")]},
        {"input": "And mine?", "history": [HumanMessage("Hi"), AIMessage("Hello")]},
        {
            "message": "And mine?",
            "history": [["human", "Hi"], ["ai", "Hello"], ["human", "And mine?"]],
        },
        {
            "messages": [
                Message(role=role, content=text)
                for role, text in (("user", "Hi"), ("assistant", "Hello"), ("user", "And mine?"))
            ]
        },
    ],
)
def test_the_history_is_found_in_the_usual_shapes(store, staged, request_):
    shop = Shop(store, ["Which order?"])
    assert staged(lambda body: "old", shop.agent, "live")(request_) == "rna: Which order?"
    assert shop.last_prompt() == [("human", "Hi"), ("ai", "Hello"), ("human", "And mine?")]


def test_a_history_that_cannot_be_read_leaves_the_request_to_the_old_code(store, staged):
    def old(question, history):
        return "old"

    shop = Shop(store, ["Which order?"])
    assert staged(old, shop.agent, "live")("And mine?", ["Hi", "Hello"]) == "old"
    paired = staged(old, shop.agent, "live", history=lambda history: [history])
    assert paired("And mine?", ["Hi", "Hello"]) == "rna: Which order?"


@pytest.mark.parametrize(
    "chunks",
    [
        ["It is ", "25", " days."],
        [b"data: It is \n\n", b"data: 25\n\nda", b"ta:  days.\n\ndata: [DONE]\n\n"],
        [f"data: {json.dumps({'choices': [{'delta': {'content': 'It is 25 days.'}}]})}\n\n"],
        ['{"token": "It is 25"}\n', '{"token": " days."}\n'],
        [AIMessageChunk("It is 25"), AIMessageChunk(" days.")],
    ],
)
def test_a_generator_is_observed_and_each_chunk_passes_before_the_next_is_made(
    store, staged, chunks
):
    made = []

    def old(question):
        for chunk in chunks:
            made.append(chunk)
            yield chunk

    new = staged(old, Shop(store, []).agent, "observe")
    for number, chunk in enumerate(new("How long?"), 1):
        assert (chunk is made[-1], len(made)) == (True, number)
    new.rollout.flush()
    assert [each.answer for each in store.find()] == ["It is 25 days."]


async def old_stream(question):
    yield "old"


async def test_rnas_first_sentence_is_sent_while_the_model_still_writes(store, staged):
    sent = asyncio.Event()
    shop = Shop(store, [["It is late. We ", sent, "are sorry."]], model=StreamingModel)
    new = staged(old_stream, shop.agent, "live", respond=None)
    got = []
    async for sentence in new("Where is it?"):
        got.append(sentence)
        sent.set()
    assert got == ["It is late.", " We are sorry."]
    new.rollout.flush()
    assert Rollouts(store).report("ask").fallbacks.value == 0


@pytest.mark.parametrize("replies", [WRONG, [ValueError("down")]])
async def test_the_old_code_streams_when_rna_has_sent_nothing(store, staged, replies):
    new = staged(old_stream, Shop(store, replies, model=StreamingModel).agent, "live")
    assert [each async for each in new("Where is it?")] == ["old"]


async def test_once_rna_has_spoken_the_old_code_does_not(store, staged):
    sent = asyncio.Event()
    shop = Shop(store, [["It is late. That ", sent, "is wrong."], *WRONG], model=StreamingModel)
    got = []
    async for sentence in staged(old_stream, shop.agent, "live", respond=None)("Where is it?"):
        got.append(sentence)
        sent.set()
    assert (got[0], "sorry" in got[1], len(got)) == ("It is late.", True, 2)


def test_a_runnable_streams_sentences_in_its_own_shape(store, staged):
    shop = Shop(store, ["It is late. We are sorry."], model=StreamingModel)
    shaped = {"stream": lambda sentences: ({"answer": each} for each in sentences)}
    new = staged(RunnableLambda(lambda _: "old"), shop.agent, "live", **shaped)
    assert list(new.stream("Where?")) == [{"answer": "It is late."}, {"answer": " We are sorry."}]


def chat(question, history=()):
    return "old"


def test_a_confirmation_is_asked_and_answered_through_the_old_endpoint(store, staged):
    shop = Shop(store, [CANCEL, "It is cancelled."], cancel={"confirm": True})
    given = {"principal": lambda: CUSTOMER, "thread": lambda: "t", "respond": lambda r: r.reply}
    new = staged(chat, shop.agent, "live", **given)
    asked = new("Cancel W-1.")
    assert (asked.startswith("Please confirm"), shop.cancelled) == (True, [])
    assert (new("yes", [("Cancel W-1.", asked)]), shop.cancelled) == ("It is cancelled.", ["W-1"])


@pytest.mark.parametrize(
    ("denied", "expected"), [({}, "rna: inconclusive"), ({"denied": "fallback"}, "old")]
)
def test_a_denied_write_goes_to_the_old_code_only_if_that_is_asked_for(
    store, staged, denied, expected
):
    shop = Shop(store, [CANCEL, *WRONG], policy=Policy({"cancel": lambda call: "deny"}))
    new = staged(chat, shop.agent, "live", principal=lambda: CUSTOMER, **denied)
    assert new("Cancel W-1.") == expected
