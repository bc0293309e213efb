import json

from rna.contracts.claims import Claim
from rna.contracts.result import Result
from tests.evaluator.support import claim, judged

TEXT = "Prices follow. A desk is $300 and a chair is $120."


async def trace_of(quote):
    claims = [
        claim("A desk is $300 and a chair $120.", quote),
        Claim(id="c2", text="Both cost $420.", premises=("c1",), calculation="300 + 120"),
    ]
    verdict = await judged(claims, [TEXT], answer="$420", question="What do both cost?")
    fields = {"claims": verdict.claims, "findings": verdict.findings, "confidence": verdict.score}
    return Result(episode_id="x", status="answered", answer="$420", **fields).trace


async def test_a_trace_shows_what_each_claim_rests_on():
    trace = await trace_of("A desk is $300")
    assert str(trace).splitlines() == [
        "$420",
        "  answered, confidence 0.95 (uncalibrated), trace 100% complete",
        "  c1  A desk is $300 and a chair $120.",
        "      supported 0.95 (decider-1)",
        '      e1 doc1.md [15-29] "A desk is $300"',
        "  c2  Both cost $420.",
        "      supported 0.95 (decider-1)",
        "      follows from c1",
        "      calculation 300 + 120",
    ]
    assert json.loads(trace.model_dump_json())["completeness"] == 1


async def test_a_missing_quote_leaves_all_that_rests_on_it_incomplete():
    trace = await trace_of("Desks cost $300")
    assert trace.completeness == 0
    assert 'invented detail: "Desks cost $300" is not in e1.' in str(trace)
