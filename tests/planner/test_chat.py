"""What a chat model meant is what runs, or it is asked again."""

import json

import pytest

from rna import Agent, tool
from rna.testing import EchoReasoner, FixedEvaluator, ScriptedModel
from tests.support.agents import CLERK, assert_replays_both_ways


def plan(amount, final=True, **more):
    steps = [{"id": f"s{amount}", "tool": "pay", "args": {"amount": amount}, **more}]
    return json.dumps({"steps": steps, "goal": "act", "final": final})


def run(store, *replies, evaluator=None):
    paid = []

    @tool(effect="write", scopes={"pay"}, trusted=True)
    def pay(amount: int = 0, type: str = "full") -> None:
        paid.append(amount)

    seams = {"reasoner": EchoReasoner(), "evaluator": evaluator or FixedEvaluator(1)}
    agent = Agent(ScriptedModel(replies), **seams, tools=[pay], store=store)
    result = agent.run("Pay.", principal=CLERK)
    assert_replays_both_ways(agent, result)
    return result, paid


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>{plan(80)}</think>{plan(20)}",
        f"<thinking>{plan(80)}</thinking>{plan(20)}",
        f"At first {plan(80)}, but no.\n</think>\n{plan(20)}",
        f'{plan(20)}\nThis passes {{"amount": 20}}, as in {plan(20)}',
        plan(20, rationale="The model wrote\n</think>\nhere."),
    ],
)
def test_thinking_and_remarks_are_passed_over(store, reply):
    assert run(store, reply)[1] == [20]


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{plan(80)}\n```\nSorry, a correction:\n```json\n{plan(30)}\n```",
        plan(80, condition="s0 == true"),
        plan(80, type="partial"),
        plan(80, depends_on="s1, s2"),
        json.dumps({"steps": [{"id": "a", "tool": "pay", "arguments": '{"amount": 20}'}]}),
    ],
)
def test_a_reply_that_could_mean_something_else_is_asked_for_again(store, reply):
    assert run(store, reply, plan(20))[1] == [20]


@pytest.mark.parametrize(
    ("replies", "why"),
    [
        ([plan(n, final=False) for n in (1, 2, 3)], "the limit of 3 rounds"),
        ([plan(1, final=False), *["Sorry."] * 3], "no valid plan"),
    ],
)
def test_a_request_that_was_cut_short_is_not_called_done(store, replies, why):
    result, paid = run(store, *replies)
    assert (result.status, len(result.actions)) == ("inconclusive", len(paid))
    assert "only partly done" in result.reason
    assert why in result.reason


def test_a_write_with_no_arguments_is_checked_too(store):
    reply = {"steps": [{"id": "a", "tool": "pay"}], "goal": "act"}
    result, paid = run(store, reply, evaluator=FixedEvaluator(1, steps=0))
    assert (result.escalations[0].kind, paid) == ("uncertain_step", [])
