"""The evaluator and a chat reasoner together, inside an agent."""

from rna import Agent, ChatReasoner, ClaimEvaluator, FixedPlanner, Plan, Step, tool
from tests.evaluator.support import Decider, Talker


@tool
def policy() -> str:
    """The returns policy."""
    return "Items can be returned within 15 days."


def written(days):
    citation = {"evidence": "e1", "quote": "returned within 15 days"}
    claim = {"text": f"Returns are open for {days} days.", "citations": [citation]}
    return {"answer": f"{days} days", "claims": [claim]}


def run(tmp_path, *replies, verifier=None, **settings):
    model = Talker(replies=list(replies))
    with Agent(
        planner=FixedPlanner(Plan(steps=[Step(id="look", tool="policy")])),
        tools=[policy],
        reasoner=ChatReasoner(model),
        evaluator=ClaimEvaluator(verifier or Decider(), **settings),
        store=f"sqlite:///{tmp_path}/episodes.db",
    ) as agent:
        result = agent.run("How long do I have to return an item?")
        assert agent.replay(result.episode_id).identical
    return result, model.prompts


def test_a_pointed_finding_mends_the_answer(tmp_path):
    result, prompts = run(tmp_path, written(50), written(15))
    assert (result.answer, result.trace.completeness) == ("15 days", 1)
    assert "50 days is not in the evidence" in prompts[1]


def test_repairs_are_bounded(tmp_path):
    result, prompts = run(tmp_path, written(50), written(51), written(52), written(15))
    assert (result.status, len(prompts)) == ("inconclusive", 3)


def test_the_profile_decides_what_becomes_of_an_uncertain_answer(tmp_path):
    unsure = Decider(rule=lambda state: (0.55, 0))
    statuses = {
        profile: run(tmp_path, written(15), verifier=unsure, profile=profile)[0].status
        for profile in ("review", "unattended", "advisory")
    }
    assert list(statuses.values()) == ["escalated", "inconclusive", "answered"]
