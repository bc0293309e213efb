"""A typed answer that is a bare value or a list, and so has no fields."""

import pytest
from pydantic import RootModel

from tests.support.shop import LOOK, Shop, calls


@pytest.mark.parametrize(
    ("kind", "value", "reply"),
    [(int, 40, "40."), (str, "pending", "pending."), (list[str], ["W-1", "W-2"], "W-1.\nW-2.")],
)
def test_it_is_the_output_and_is_put_into_words(store, kind, value, reply):
    shop = Shop(store, [LOOK, calls("final_answer", answer=value)], output=RootModel[kind])
    turn = shop.say("Look at W-1.")
    assert (turn.output.root, turn.reply) == (value, reply)
