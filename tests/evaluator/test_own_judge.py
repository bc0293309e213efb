"""A judge that an application implements itself."""

import pytest

from rna import ClaimEvaluator, tool
from rna.evaluator import Judgement
from rna.reasoner import ChatReasoner
from rna.testing import ScriptedModel
from tests.support.agents import assert_replays_both_ways, replay_without_code, scripted, step
from tests.support.shop import Shop

LEAVE = "Staff get a month of holiday."
FACT = "Staff get 28 days of leave."


class OwnJudge:
    name, window, reasons = "own", 2000, True

    def __init__(self, score):
        self.score = score

    def settings(self):
        return {"kind": "local"}

    async def follows(self, context, key, pairs):
        async def scores():
            return [self.score] * len(pairs)

        found = await context.call(key, {"pairs": pairs}, scores, name=self.name)
        return [Judgement(self.name, each) for each in found]

    async def answers(self, context, key, question, passage, answer):
        return (await self.follows(context, key, [(passage, answer)]))[0]

    async def addresses(self, context, key, question, answer):
        return (await self.follows(context, key, [(question, answer)]))[0]


def answering(store, score):
    claim = {"text": "Leave is 28 days.", "citations": [{"evidence": "e1", "quote": FACT}]}
    reasoner = ChatReasoner(ScriptedModel([{"answer": "28 days", "claims": [claim]}] * 3))
    tools, evaluator = [tool(lambda: FACT, name="look")], ClaimEvaluator(OwnJudge(score))
    return scripted(store, [step("a", "look")], tools, reasoner=reasoner, evaluator=evaluator)


def test_its_scores_decide_and_a_replay_never_takes_it_for_a_built_in_one(store):
    assert answering(store, 0.1).run("How long is leave?").status == "inconclusive"
    agent = answering(store, 0.9)
    result = agent.run("How long is leave?")
    assert (result.answer, result.confidence) == ("28 days", 0.9)
    assert_replays_both_ways(agent, result)
    assert replay_without_code(store, result.episode_id).served_whole == ("rna.ClaimEvaluator",)


@pytest.mark.models
@pytest.mark.parametrize(("score", "status"), [(0.99, "answered"), (0.001, "inconclusive")])
def test_it_checks_a_conversations_replies_too(store, score, status):
    replies = ["Employees are given a month of holiday."] * 3
    shop = Shop(store, replies, evaluator=ClaimEvaluator(OwnJudge(score)), instructions=LEAVE)
    assert shop.say("How much leave is there?").status == status
