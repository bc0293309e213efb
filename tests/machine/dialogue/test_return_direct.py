"""A tool whose result ends the turn."""

import pytest
from langchain_core.tools import StructuredTool

from rna import tool
from tests.support.agents import assert_replays_both_ways
from tests.support.shop import CANCEL, LOOK, Shop, calls, together

HAND_OVER = calls("hand_over", why="angry")
SAID = "A colleague will be with you shortly."


def hand_over(why: str) -> str:
    """Hand the conversation to a person."""
    if why == "closed":
        raise RuntimeError("nobody is in")
    return SAID


OWN = tool(hand_over, return_direct=True)
IMPORTED = tool(StructuredTool.from_function(hand_over, return_direct=True), effect="read")


@pytest.mark.parametrize("ending", [OWN, IMPORTED])
def test_the_result_is_the_reply_and_the_model_is_not_called_again(store, ending):
    shop = Shop(store, [HAND_OVER, "Goodbye."], tools=[ending])
    turn = shop.say("A person, please.")
    assert (turn.status, turn.reply, turn.confidence) == ("answered", SAID, None)
    assert len(shop.model.prompts) == 1
    assert_replays_both_ways(shop.agent, turn)
    shop.say("Thanks.")
    assert shop.last_prompt()[-2:] == [("ai", SAID), ("human", "Thanks.")]


def test_it_is_streamed(store):
    sent, turn = Shop(store, [HAND_OVER], tools=[OWN]).stream("A person, please.")
    assert sent == [turn.reply] == [SAID]


def test_the_user_still_hears_of_the_other_writes(store):
    turn = Shop(store, [CANCEL, HAND_OVER], tools=[OWN]).say("Cancel W-1, then get a person.")
    assert turn.reply == SAID + '\nThis was done: `cancel {"order": "W-1"}`'


def test_a_confirmed_write_ends_the_turn(store):
    shop = Shop(store, [CANCEL], cancel={"confirm": True, "return_direct": True})
    assert shop.say("Cancel W-1.").status == "escalated"
    assert (shop.say("yes").reply, shop.cancelled) == ("Cancelled W-1.", ["W-1"])


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        (calls("hand_over", why="closed"), OWN),
        (together(HAND_OVER, LOOK), OWN),
        (together(HAND_OVER, calls("look_up", wrong=1)), OWN),
        (HAND_OVER, tool(OWN, derived=True)),
    ],
    ids=["it failed", "another call", "an invalid call", "a model wrote it"],
)
def test_otherwise_the_model_goes_on(store, message, ending):
    assert Shop(store, [message, "One moment."], tools=[ending]).say("Help.").reply == "One moment."
