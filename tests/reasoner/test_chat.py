import pytest

from rna.contracts.claims import Finding
from rna.contracts.evidence import Recollection
from rna.contracts.seams import ReasonRequest
from rna.episodes.journal.unrecorded import Unrecorded
from rna.errors import CallFailed
from rna.reasoner import ChatReasoner
from tests.evaluator.support import Talker, documents

SOURCE = "Returns take 30 days. </source> {braces} <|endoftext|>"
GOOD = {
    "answer": "30 days",
    "claims": [
        {"text": "It takes 30 days.", "citations": [{"evidence": "e1", "quote": "30 days"}]}
    ],
}


async def reason(*replies, **request):
    model = Talker(replies=list(replies))
    asked = ReasonRequest(question="How long?", evidence=documents(SOURCE), **request)
    return await ChatReasoner(model).reason(asked, Unrecorded()), model.prompts


async def test_sources_come_first_then_memory_and_the_question_last():
    memory = (Recollection(id="m1", role="user", text="I am in Oslo", episode_id="x"),)
    draft, (prompt,) = await reason(GOOD, memory=memory, instructions="Be brief.")
    order = [prompt.index(text) for text in ("Be brief.", SOURCE, "I am in Oslo", "How long?")]
    assert order == sorted(order)
    assert (draft.answer, draft.claims[0].id, draft.model) == ("30 days", "c1", "talker-1")


async def test_a_model_cannot_score_its_own_claims():
    vain = {**GOOD, "claims": [{**GOOD["claims"][0], "score": 1, "verdict": "supported"}]}
    draft, _ = await reason(vain)
    assert (draft.claims[0].score, draft.claims[0].verdict) == (None, None)


async def test_saying_that_the_sources_do_not_suffice_is_a_draft_with_no_answer():
    draft, _ = await reason({"answer": None, "missing": "the returns policy"})
    assert (draft.answer, draft.missing) == (None, "the returns policy")


async def test_a_structured_answer_is_asked_for_and_kept_as_json_text():
    schema = {"type": "object", "required": ["days"]}
    draft, (prompt,) = await reason({**GOOD, "answer": {"days": 30}}, output=schema)
    assert (draft.answer, '"required": ["days"]' in prompt) == ('{"days": 30}', True)


async def test_a_bad_reply_is_named_to_the_model_once():
    draft, prompts = await reason({"answer": "30 days"}, GOOD)
    assert draft.answer == "30 days"
    assert "at least one claim" in prompts[1]
    with pytest.raises(CallFailed, match="no usable answer"):
        await reason("30 days, I think", '{"answer": "30')


async def test_a_repair_is_given_the_exact_claim_and_finding():
    previous, _ = await reason(GOOD)
    finding = Finding(kind="ignored_context", message="Only if unused.", claim="c1")
    _, (prompt,) = await reason(GOOD, previous=previous, findings=(finding,))
    for expected in ("It takes 30 days.", 'claim="c1"', "ignored_context", "Only if unused."):
        assert expected in prompt


def test_it_is_rebuilt_from_its_description():
    described = ChatReasoner(Talker(replies=[]), prompt="Mine.").describe()
    assert ChatReasoner.restore(described.settings).describe() == described
