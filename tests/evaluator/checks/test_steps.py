from decimal import Decimal

import pytest
from pydantic import BaseModel

from rna import tool
from rna.contracts.seams import StepRequest
from rna.contracts.tool import ToolSpec
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from tests.evaluator.support import Decider, Talker, documents

REFUND = ToolSpec(
    name="refund",
    effect="write",
    scopes={"refunds"},
    parameters={
        "type": "object",
        "properties": {"speed": {"enum": ["Standard", "Express"]}, "copies": {"default": 3}},
    },
)
ORDER = '{"id": "A-1042", "total": 86.5, "email": "kim@example.com", "name": "Kim Lee"}'


async def checked(question, args, verifier="local:/no/such/model"):
    request = StepRequest(
        question=question, evidence=documents(ORDER), tool=REFUND, args=args, check=tuple(args)
    )
    return await ClaimEvaluator(verifier).check_step(request, Unrecorded())


@pytest.mark.parametrize(
    ("question", "args"),
    [
        ("Refund order A-1042 in full", {"order": "A-1042", "amount": 86.50}),
        ("Refund $20 of order A-1042", {"order": "A-1042", "amount": 20}),
        ("Refund order #77, twenty dollars", {"order": 77, "amount": 20.0}),
        ("Refund it", {"speed": "Express", "copies": 3, "notify": True}),
        ("Tell her", {"to": ["kim@example.com"], "body": "Dear Kim, we have refunded $86.50."}),
    ],
)
async def test_arguments_from_the_request_or_the_evidence_pass(question, args):
    assert (await checked(question, args)).passed


@pytest.mark.parametrize(
    ("question", "args", "named"),
    [
        ("Refund order A-1042", {"order": "A-1043"}, "A-1043"),
        ("Refund order A-1042", {"order": "A-104"}, "A-104"),
        ("Refund order A-1042", {"order": "A-1042", "amount": 865}, "865"),
        ("Refund order A-1042", {"order": "A-1042", "amount": 1042}, "1042"),
        ("Refund order A-1042", {"lines": [{"amount": -86.5}]}, "-86.5"),
        ("Refund $20 of order A-1042", {"amount": 86.5}, "$20"),
        ("Tell her", {"to": "kim@example.org"}, "kim@example.org"),
        ("Tell her", {"to": "Pat"}, "Pat"),
        ("Tell her", {"body": "We have refunded you $500 today."}, "$500"),
    ],
)
async def test_an_argument_from_nowhere_is_named(question, args, named):
    verdict = await checked(question, args)
    assert not verdict.passed
    assert named in verdict.reason


async def test_a_stronger_verifier_judges_the_whole_step():
    doubter = Decider(rule=lambda state: (0.4, 0))
    assert not (await checked("Do not refund A-1042", {"order": "A-1042"}, doubter)).passed
    assert (await checked("Refund half of A-1042", {"amount": 43.25}, Decider())).passed


async def test_a_failed_verifier_passes_no_step():
    verdict = await checked("Refund A-1042", {"order": "A-1042"}, Talker(replies=["?", "?"]))
    assert not verdict.passed


@pytest.mark.parametrize(
    ("question", "amount", "passed"),
    [
        ("Refund $19.50 on A-500", "19.5", True),
        ("Refund $2.5 million", "2500000", True),
        ("Refund $20 on A-500", "500", False),
        ("Refund $20", "-20", False),
        ("Refund $19.50", "20", False),
        ("Refund $2.5 million", "2.5", False),
    ],
)
async def test_a_decimal_is_checked_as_the_number_that_it_is(question, amount, passed):
    class Line(BaseModel):
        amount: Decimal | None

    def refund(amount: Decimal, lines: list[Line]) -> None: ...

    spec = tool(refund, effect="write", scopes={"refunds"}).spec
    for args in ({"amount": amount}, {"lines": [{"amount": amount}]}):
        request = StepRequest(question=question, tool=spec, args=args, check=tuple(args))
        verdict = await ClaimEvaluator("local:/no/such/model").check_step(request, Unrecorded())
        assert verdict.passed == passed


@pytest.mark.parametrize(
    ("written", "given", "passed"),
    [
        ("jim.bob@corp.example", "bob@corp.example", False),
        ("bob@corp.example.uk", "bob@corp.example", False),
        ("INV-2024-17", "INV-2024", False),
        ("aB3xQ", "AB3XQ", False),
        ("https://a.example/x/y", "https://a.example/x", False),
        ("Bob@Corp.example.", "bob@corp.example", True),
        ("data.q3.csv", "data.q3.csv", True),
        ("web01.corp.example", "web01.corp.example", True),
        ("web01.corp.example", "web01.corp.other", False),
        ("B-77—it broke", "B-77", True),
        ("inv-17,", "INV-17", True),
        ("https://a.example/INV-17", "INV-17", True),
    ],
)
async def test_an_id_must_be_the_whole_of_one_that_was_given(written, given, passed):
    assert (await checked(f"Use {written} now", {"to": given})).passed == passed
