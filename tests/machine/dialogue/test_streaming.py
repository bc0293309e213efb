"""A streamed reply: each sentence is sent once it is verified, and is never taken back."""

import asyncio

import pytest

from rna.contracts.updates import Said
from tests.fixtures.agent import Killed
from tests.support.agents import assert_replays_both_ways
from tests.support.shop import CANCEL, LOOK, Shop, StreamingModel


class Lost(Exception):
    status_code = 503


async def test_a_sentence_is_sent_while_the_model_is_still_writing(store):
    first_was_sent = asyncio.Event()
    shop = Shop(store, [["One. Two", first_was_sent, " more. Three."]], model=StreamingModel)
    sent = []
    async for update in shop.agent.astream([("user", "Count.")]):
        if isinstance(update, Said):
            sent.append(update.text)
            first_was_sent.set()
    assert (sent, update.reply) == (["One.", " Two more.", " Three."], "One. Two more. Three.")
    assert [each.delivered for each in shop.evaluator.requests] == ["", "One.", "One. Two more."]
    assert (await shop.agent.areplay(update.episode_id)).identical


@pytest.mark.parametrize(
    ("script", "reply"),
    [
        (["One. It is wrong. Three.", "Two. Three."], "One. Two. Three."),
        (["One. It is wrong. Three.", "One. Two."], "One. Two."),
        ([["One. Two", Lost()], "First. Second."], "One. First. Second."),
        ([["Let me look. Wait.", LOOK], "Pending."], "Let me look. Wait.\n\nPending."),
        ([["It is wrong. Wait.", LOOK], "Pending."], "Pending."),
        (['Well. <tool_call>{"name": "look_up". Hm. So', "Pending."], "Pending."),
        (["<think>\nA plan. Another.\n</think>\nHello. Bye."], "Hello. Bye."),
        (
            ["Steps:\n\n1. Dr. Lee signs.\n2. You pay $4.50. \n"],
            "Steps:\n\n1. Dr. Lee signs.\n2. You pay $4.50. \n",
        ),
    ],
)
def test_what_was_sent_stands_and_adds_up_to_the_reply(store, script, reply):
    shop = Shop(store, script, model=StreamingModel)
    sent, turn = shop.stream("Go.")
    assert ("".join(sent), turn.reply) == (reply, reply)
    assert_replays_both_ways(shop.agent, turn)


def test_a_reply_that_cannot_be_repaired_ends_with_an_apology(store):
    shop = Shop(store, ["One. It is wrong.", "Still wrong.", "Also wrong."], model=StreamingModel)
    sent, turn = shop.stream("Go.")
    assert (turn.status, sent[0], "".join(sent)) == ("inconclusive", "One.", turn.reply)
    assert "wrong" not in turn.reply
    assert "One." in shop.last_prompt()[-1][1]


def test_no_update_holds_unverified_text(store):
    shop = Shop(store, [["It is wrong.", LOOK], "Still wrong.", "Fine."], model=StreamingModel)
    assert "wrong" not in str(list(shop.agent.stream([("user", "Go.")])))


def test_nothing_is_sent_twice_across_a_confirmation(store):
    script = [["I can do that. Wait.", CANCEL], "It is done. Bye."]
    shop = Shop(store, script, model=StreamingModel, cancel={"confirm": True})
    sent, asked = shop.stream("Cancel W-1.")
    assert ("".join(sent), sent[0], "Please confirm" in sent[-1]) == (
        asked.reply,
        "I can do that.",
        True,
    )
    sent, done = shop.stream("Yes")
    assert (sent, done.reply) == (["It is done.", " Bye."], "It is done. Bye.")
    assert_replays_both_ways(shop.agent, done)


def test_a_retried_stream_gets_the_whole_reply(store):
    shop = Shop(store, ["One. Two."], model=StreamingModel)
    shop.stream("Go.", episode_id="a")
    assert shop.stream("Go.", episode_id="a")[0] == ["One. Two."]


def test_redaction_sees_the_whole_text_before_any_of_it_is_sent(store):
    def redact(text):
        return text.replace("Mr X. He", "[name]")

    shop = Shop(store, ["Ask Mr X. He knows."], model=StreamingModel, redact=redact)
    assert shop.stream("Who?")[0] == ["Ask [name] knows."]


def test_what_was_sent_before_a_crash_stands(store, monkeypatch):
    def dies(*_, **__):
        raise Killed

    with monkeypatch.context() as crash:
        crash.setattr("rna.models.chat.connection.ModelConnection._metered", dies)
        with pytest.raises(Killed):
            Shop(store, ["One. Two. Three."], model=StreamingModel).stream("Go.", episode_id="a")
    shop = Shop(store, ["First. Second."], model=StreamingModel)
    turn = shop.agent.resume("a")
    assert turn.reply.startswith("One.")
    assert turn.reply.endswith(" First. Second.")
    assert_replays_both_ways(shop.agent, turn)
