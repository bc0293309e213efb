import json

import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from rna import Agent, ChatReasoner, Limits, Plan, Thresholds, tool
from rna.contracts.claims import Finding, Verdict
from rna.episodes.audit import Audit
from rna.errors import ConflictError, InputError, NotFoundError
from rna.models.chat.names import same_model
from rna.testing import FixedEvaluator, ScriptedModel
from tests.support.agents import BOSS, CLERK, Plans, assert_replays_both_ways, scripted, step

look = tool(lambda: "Leave is 28 days.", name="look")
STEPS = [step("a", "look")]


def says(answer):
    return {
        "answer": answer,
        "claims": [{"text": str(answer), "citations": [{"evidence": "e1", "quote": "28"}]}],
    }


@pytest.mark.parametrize(
    ("score", "profile", "status"),
    [
        (0.7, {}, "answered"),
        (0.5, {}, "escalated"),
        (0.1, {}, "inconclusive"),
        (0.5, {"uncertain": "inconclusive"}, "inconclusive"),
        (0.1, {"advisory": True}, "answered"),
    ],
)
def test_scores_become_routes(store, score, profile, status):
    evaluator = FixedEvaluator(score, thresholds=Thresholds(accept=0.7, reject=0.3, **profile))
    agent = scripted(store, STEPS, [look], evaluator=evaluator)
    result = agent.run("How long?")
    assert (result.status, result.answer is None, result.confidence) == (
        status,
        status != "answered",
        score,
    )
    assert_replays_both_ways(agent, result)


@pytest.mark.parametrize(
    ("choice", "edit", "answer", "claims"),
    [
        ("approve", {}, "Leave is 28 days.", 1),
        ("edit", {"answer": "30"}, "30", 0),
        ("reject", {}, None, 1),
    ],
)
def test_a_reviewer_decides_an_uncertain_answer(store, choice, edit, answer, claims):
    agent = scripted(store, STEPS, [look], score=0.5)
    [asked] = agent.run("How long?").escalations
    assert (asked.kind, asked.draft.answer) == ("uncertain_answer", "Leave is 28 days.")
    result = agent.decide(asked.id, choice, by=BOSS, **edit)
    assert (result.answer, len(result.claims), "by boss" in result.reason) == (answer, claims, True)
    assert_replays_both_ways(agent, result)


class Picky(FixedEvaluator):
    """Passes "28", is unsure of "29" and faults anything else."""

    async def evaluate(self, request, context):
        score = {"28": 1, "29": 0.5}.get(request.draft.answer, 0)
        findings = (
            [] if score else [Finding(kind="invented_detail", claim="c1", message="not there")]
        )
        return Verdict(
            score=score, claims=request.draft.claims, findings=findings, models=["judge"]
        )


def writing(store, *replies, **options):
    model = ScriptedModel([each if isinstance(each, AIMessage) else says(each) for each in replies])
    return model, scripted(
        store, STEPS, [look], **{"evaluator": Picky(1), **options}, reasoner=ChatReasoner(model)
    )


def test_a_faulted_claim_is_repaired_a_bounded_number_of_times(store):
    model, agent = writing(store, "31", "28")
    assert agent.run("How long?").answer == "28"
    assert "not there" in model.prompts[1][-1].text
    model, agent = writing(store, "31", "32", "33", limits=Limits(repairs=1))
    assert (agent.run("How long?").status, len(model.prompts)) == ("inconclusive", 2)


@pytest.mark.parametrize(("mended", "status"), [("28", "answered"), ("29", "inconclusive")])
def test_a_reviewer_marks_one_claim_as_wrong_and_it_is_repaired(store, mended, status):
    model, agent = writing(store, "29", mended)
    [asked] = agent.run("How long?").escalations
    with pytest.raises(InputError, match="Name one of: c1"):
        agent.decide(asked.id, "edit", by=BOSS, claim="c9")
    result = agent.decide(asked.id, "edit", by=BOSS, claim="c1", reason="off by one")
    assert (result.status, "off by one" in model.prompts[1][-1].text) == (status, True)
    assert_replays_both_ways(agent, result)


def test_an_evaluator_that_is_the_reasoners_own_model_is_an_error():
    with pytest.raises(InputError, match="would check its own answers"):
        Agent(ScriptedModel(name="gpt-4o"), evaluator=ScriptedModel(name="gpt-4o-2024-08-06"))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("openai:gpt-4o", "gpt-4o-2024-08-06", True),
        ("openai:openai/gpt-4o", "azure_openai:gpt-4o", True),
        ("ollama:llama3:8b", "llama3:8b", True),
        ("openai:gpt-4o", "openai:gpt-4o-mini", False),
        ("llama3:8b", "qwen3:8b", False),
        ("mistral:instruct", "llama3:instruct", False),
    ],
)
def test_names_for_one_model_are_recognised(one, other, same):
    assert same_model(one, other) is same


def test_an_alias_for_the_evaluators_model_is_noticed_from_the_reply(store):
    _, agent = writing(
        store, AIMessage(json.dumps(says("28")), response_metadata={"model_name": "judge"})
    )
    result = agent.run("How long?")
    assert (result.status, result.answer, "both wrote and checked" in result.reason) == (
        "failed",
        None,
        True,
    )


@pytest.mark.parametrize("reply", ["Looks right to me!", OSError("down")])
def test_a_verdict_that_cannot_be_had_never_passes(store, reply):
    agent = scripted(store, STEPS, [look], evaluator=ScriptedModel([reply] * 9, name="judge"))
    result = agent.run("How long?")
    assert (result.status, result.answer) == ("failed", None)
    assert_replays_both_ways(agent, result)


def test_a_request_for_an_action_alone_is_answered_when_its_writes_succeeded(store):
    pay = tool(lambda: None, name="pay", effect="write", scopes={"pay"})
    agent = scripted(
        store, [], [pay], planner=Plans(Plan(steps=[step("a", "pay")], goal="act")), score=0
    )
    assert agent.run("Pay.", principal=CLERK).answer == "pay: done"
    assert agent.run("Pay.").status == "inconclusive"


class Leave(BaseModel):
    annual_days: int


def test_an_output_type_is_validated_repaired_and_returned(store):
    seen = []

    class Watching(FixedEvaluator):
        async def evaluate(self, request, context):
            seen.append(request.draft.answer)
            return await super().evaluate(request, context)

    model, agent = writing(
        store, {"annual_days": "many"}, {"annual_days": 28}, output=Leave, evaluator=Watching(1)
    )
    result = agent.run("How long?", episode_id="e")
    assert result.output == Leave(annual_days=28) == agent.run("How long?", episode_id="e").output
    assert "not a valid Leave" in model.prompts[1][-1].text
    assert seen == ["annual days: 28."]
    assert agent.replay("e").result == result


def test_the_audit_sample_gives_the_live_error_rate(any_store):
    audit = Audit(any_store)
    sampled = [scripted(any_store, STEPS, [look], audit=1).run("q").episode_id for _ in range(5)]
    scripted(any_store, STEPS, [look], audit=1, score=0).run("not answered")
    outside = scripted(any_store, STEPS, [look]).run("q").episode_id
    assert [each.episode_id for each in audit.pending()] == sampled
    for n, episode_id in enumerate(sampled[:4]):
        audit.review(episode_id, correct=n > 0, by=BOSS)
    found = audit.error_rate()
    assert (found.rate, found.pending, round(found.low, 3), round(found.high, 3)) == (
        0.25,
        1,
        0.046,
        0.699,
    )
    with pytest.raises(ConflictError):
        audit.review(sampled[0], correct=True, by=BOSS)
    with pytest.raises(NotFoundError, match="not in the sample"):
        audit.review(outside, correct=True, by=BOSS)


def test_a_misnamed_field_does_not_give_way_to_a_default(store):
    class Leave(BaseModel):
        days: int = 30

    reasoner = ChatReasoner(ScriptedModel([says({"number": 28}), says({"days": 28})]))
    agent = scripted(store, STEPS, [look], reasoner=reasoner, output=Leave)
    assert agent.run("How much?").output == Leave(days=28)
