"""The caller is told when the model was not shown all of a conversation."""

import pytest

from rna import Agent, Memory, ToolCallingPlanner
from rna.testing import FixedEvaluator, ScriptedModel
from tests.support.agents import assert_replays_both_ways, scripted
from tests.support.shop import LOOK, Shop

HISTORY = [*[("user", "word " * 200), ("assistant", "Noted.")] * 5, ("user", "Well?")]


@pytest.mark.parametrize(
    ("window", "reason"),
    [(500, "the conversation is too long, so its oldest messages were left out"), (5000, None)],
)
def test_history_that_outgrows_the_window(store, window, reason):
    planner = ToolCallingPlanner(ScriptedModel(["Hello."]), window=window)
    agent = Agent(planner=planner, evaluator=FixedEvaluator(1), store=store)
    turn = agent.chat(HISTORY)
    assert (turn.reply, turn.reason) == ("Hello.", reason)
    assert_replays_both_ways(agent, turn)


def test_a_thread_that_outgrows_its_memory(store):
    shop = Shop(
        store, [LOOK, "Pending.", "Hello."], note="x" * 4000, memory=Memory(chat_tokens=400)
    )
    assert shop.say("Where is W-1?").reason is None
    assert shop.say("Hi").reason == "the conversation is too long, so 1 tool result was cut"


def test_history_for_a_planner_that_holds_no_conversation(store):
    agent = scripted(store, [], [], memory=Memory(chat_tokens=300))
    assert agent.chat(HISTORY).reason.endswith("some of it was left out")
    assert "left out" not in agent.chat(HISTORY[-2:]).reason
