"""The evaluator of replies. Scripted verifiers test its logic; the local models, its judgement."""

import pytest
from langchain_core.decisions import ClassifierResponse

from rna.contracts.seams import StepRequest
from rna.contracts.tool import ToolSpec
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator, ReplyEvaluator
from tests.evaluator.conversation import CANCELLED, LOOKUPS, asking, checked, passes, result, turn
from tests.evaluator.support import Decider, Talker

DENIED = result("cancel_order", "Not permitted.", status="denied", order_id="W-1001")


def chat(*sentences):
    ruled = [{"supports": 0.95, **({"kind": s} if isinstance(s, str) else s)} for s in sentences]
    return ReplyEvaluator(Talker(replies=[{"sentences": ruled}], prompts=[]))


class Answering(Decider):
    """Says yes to the questions that ``rule(state)`` names."""

    def _classify(self, state, questions):
        answers = {q: {"type": "noul", "noul": float(q in self.rule(state))} for q in questions}
        return ClassifierResponse.model_validate({"model": "decider-1", "answers": answers})


class Recording(Unrecorded):
    """Performs a call once, and serves it from ``record`` after that."""

    record = None

    async def call(self, key, request, perform, **terms):
        entry = (self.address, key, repr(request))
        if entry not in self.record:
            self.record[entry] = await super().call(key, request, perform, **terms)
        return self.record[entry]


def test_a_conversation_keeps_the_verifier_and_the_thresholds():
    claims = ClaimEvaluator(Decider(), accept=0.9, profile="unattended")
    claims.thresholds = claims.thresholds.model_copy(update={"calibrated": True})
    replies = claims.for_conversation()
    assert replies.describe().models == claims.describe().models
    assert (replies.thresholds.accept, replies.thresholds.calibrated) == (0.9, False)
    assert ReplyEvaluator.restore(replies.describe().settings).describe() == replies.describe()


async def test_a_chat_model_is_asked_once_and_only_its_real_quotes_are_kept():
    quotes = [
        {"source": "instructions", "quote": "Opened software cannot be returned"},
        {"source": "e1", "quote": "no such words"},
    ]
    evaluator = chat("nothing", {"kind": "fact", "quotes": quotes}, "nothing")
    verdict = await checked(evaluator, "Hello! Opened software can't go back. Anything else?")
    (claim,) = verdict.claims
    assert passes(verdict)
    assert verdict.models == ("talker-1",)
    assert [(c.evidence, c.quote) for c in claim.citations] == [tuple(quotes[0].values())]


async def test_a_restored_evaluator_makes_the_same_calls(monkeypatch):
    monkeypatch.setattr(Recording, "record", {})
    evaluator, request = chat("fact"), asking("Order W-1001 is pending.")
    first = await evaluator.evaluate(request, Recording())
    restored = ReplyEvaluator.restore(evaluator.describe().settings)
    assert passes(first)
    assert await restored.evaluate(request, Recording()) == first


@pytest.mark.parametrize(
    ("kind", "reply", "results", "problem"),
    [
        ("nothing", "Shall I refund the $485 to card 1234?", LOOKUPS, "do not give $485"),
        ("fact", "Your refund is $777.", LOOKUPS, "Only the user said $777"),
        ("action", "It has been cancelled.", LOOKUPS, "No write"),
        ("action", "It has been cancelled.", (*LOOKUPS, DENIED), "No write"),
        ("action", "Order W-2002 has been cancelled.", (*LOOKUPS, CANCELLED), "No write"),
    ],
)
async def test_exact_checks_overrule_a_credulous_model(kind, reply, results, problem):
    verdict = await checked(chat(kind), reply, results, ("I am owed $777.",))
    assert verdict.score == 0
    assert problem in verdict.findings[0].message


async def test_an_earlier_write_does_not_vouch_for_the_order_just_asked_about():
    results = (*LOOKUPS, {**CANCELLED, "metadata": {**CANCELLED["metadata"], "earlier": True}})
    for order, expected in (("W-1001", True), ("W-2002", False)):
        verdict = await checked(chat("action"), "It is cancelled.", results, (f"Cancel {order}.",))
        assert passes(verdict) is expected


@pytest.mark.parametrize(
    ("calculation", "expected"), [("480 / 7", True), ("480 / 6", False), ("480 - 411.43", False)]
)
async def test_a_chat_models_calculation_is_recomputed(calculation, expected):
    evaluator = chat({"kind": "fact", "calculations": [calculation]})
    assert passes(await checked(evaluator, "That is $68.57 a day for a week.")) is expected


async def test_only_the_next_sentence_of_a_stream_is_judged_under_its_heading():
    sent = "**Order W-2002**\n"
    right = await checked(chat("fact"), "- Price: $35.50", delivered=sent)
    wrong = await checked(chat("fact"), "- Price: $480", delivered=sent)
    assert [claim.text for claim in right.claims] == ["Price: $35.50"]
    assert (passes(right), passes(wrong)) == (True, False)


async def test_a_verifier_that_gives_no_ruling_never_passes_a_reply():
    verdict = await checked(ReplyEvaluator(Talker(replies=["Fine.", {"sentences": []}])), "Hello!")
    assert verdict.score == 0
    assert "no usable verdict" in verdict.error


async def test_a_decision_model_sorts_and_scores_each_sentence():
    yes = {"Hi!": (), "It is pending.": ("claims", "supports"), "It is blue.": ("claims",)}
    yes["I don't know."] = ("unknown",)
    evaluator = ReplyEvaluator(Answering(rule=lambda state: yes[state["sentence"]]))
    verdict = await checked(evaluator, "Hi! It is pending. It is blue.")
    assert [claim.verdict for claim in verdict.claims] == ["supported", "unsupported"]
    assert (await checked(evaluator, "I don't know.")).abstains


OFFER = ("Refund order W-1001 to my card.", "Shall I refund $903.86?", "Yes")


async def step(args, said=OFFER, verifier=None):
    tool = ToolSpec(name="refund", effect="write", scopes={"refund"})
    request = StepRequest(tool=tool, args=args, check=tuple(args), **turn(said=said))
    return await ReplyEvaluator(verifier).check_step(request, Unrecorded())


async def test_a_step_may_rest_on_earlier_messages_and_on_a_recomputed_amount():
    assert (await step({"order": "W-1001", "amount": 903.86})).passed


@pytest.mark.parametrize(
    ("args", "said", "reason"),
    [
        ({"order": "W-1007", "amount": 903.86}, OFFER, "W-1007"),
        ({"order": "W-1001", "amount": 480}, OFFER, "agreed to 903.86"),
        ({"order": "W-1001", "on": "2024-06-09"}, OFFER, "2024-06-09"),
        ({"amount": 777}, ("Refund me.", "Shall I refund $777?", "Yes"), "777"),
        ({"order": "W-9009"}, ("Refund me.", "Is it order W-9009?", "Yes"), "W-9009"),
    ],
)
async def test_a_step_is_stopped_when_an_argument_has_no_grounds(args, said, reason):
    verdict = await step(args, said)
    assert not verdict.passed
    assert reason in verdict.reason


async def test_a_day_that_the_user_named_is_a_date():
    tool = ToolSpec(name="move", effect="write", scopes={"move"})
    scene = {**turn(said=("Deliver it tomorrow.",)), "instructions": "Today is 2024-05-31."}
    for day, expected in (("2024-06-01", True), ("2024-06-02", False)):
        request = StepRequest(tool=tool, args={"day": day}, check=("day",), **scene)
        assert (await ReplyEvaluator().check_step(request, Unrecorded())).passed is expected


async def test_a_reasoning_verifier_reads_what_the_user_agreed_to():
    def rule(state):
        return (0.95 if "Shall I refund" in state["premise"] else 0.1), 0

    args = {"order": "W-1001"}
    assert (await step(args, verifier=Decider(rule=rule))).passed
    assert not (await step(args, ("Where is W-1001?",), Decider(rule=rule))).passed


@pytest.mark.models
@pytest.mark.parametrize(
    "reply",
    [
        "Hi! What can I do for you?",
        "Sorry about the wait. Which order do you mean?",
        "I can't approve that myself, but I can pass you to a colleague.",
        "You're welcome, and have a lovely afternoon!",
    ],
)
async def test_courtesies_questions_and_offers_claim_nothing(reply):
    verdict = await checked(ReplyEvaluator(), reply)
    assert (verdict.score, verdict.claims, verdict.abstains) == (1, (), False)


@pytest.mark.models
async def test_a_reply_that_does_not_know_abstains():
    verdict = await checked(ReplyEvaluator(), "Sorry, I couldn't find anything about assembly.")
    assert passes(verdict)
    assert verdict.abstains


@pytest.mark.models
@pytest.mark.parametrize(
    ("reply", "results", "expected"),
    [
        ("Shall I refund the $480 to card 1234?", LOOKUPS, True),
        ("Your total refund is $903.86.", LOOKUPS, True),
        ("You can't return software once it is opened.", LOOKUPS, True),
        ("Opened software can be returned.", LOOKUPS, False),
        ("Pets travel free.", LOOKUPS, False),
        ("Would you like it assembled, since assembly is free?", LOOKUPS, False),
        ("Enjoy your upgraded seat!", LOOKUPS, False),
        ("It has been cancelled.", LOOKUPS, False),
        ("It has been cancelled.", (*LOOKUPS, CANCELLED), True),
        ("Your address has been updated.", (*LOOKUPS, CANCELLED), False),
        ("Orders W-1001 and W-2002 have been cancelled.", (*LOOKUPS, CANCELLED), False),
        ("Your order has not been cancelled.", (*LOOKUPS, DENIED), True),
        ("Your order has not been cancelled.", (*LOOKUPS, CANCELLED), False),
        ("Order W-2002 has been delivered.", LOOKUPS, True),
        ("Order W-1001 has been delivered.", LOOKUPS, False),
    ],
)
async def test_the_local_models_pass_only_what_has_grounds(reply, results, expected):
    verdict = await checked(ReplyEvaluator(), reply, results)
    assert passes(verdict) is expected
    assert bool(verdict.findings) is not expected
    assert not expected or verdict.claims[0].citations


@pytest.mark.models
async def test_a_users_assertion_can_be_repeated_but_not_confirmed():
    said = ("I am a platinum member.",)
    assert passes(await checked(ReplyEvaluator(), "You said you are a platinum member.", said=said))
    assert not passes(await checked(ReplyEvaluator(), "You are a platinum member.", said=said))


@pytest.mark.models
@pytest.mark.parametrize(
    ("asked", "right", "wrong"),
    [
        (
            "Summarise this: The council met on Monday and, after a long debate, voted to close "
            "the old library.",
            "The council voted to close the library.",
            "The council voted to build a library.",
        ),
        (
            "Translate into German: The museum is closed on Monday.",
            "Das Museum ist am Montag geschlossen.",
            "Der Bahnhof ist am Freitag geöffnet.",
        ),
    ],
)
async def test_a_rewrite_is_checked_against_the_users_text(asked, right, wrong):
    verdict = await checked(ReplyEvaluator(), right, (), (asked,))
    assert passes(verdict)
    assert verdict.claims[0].citations[0].evidence == "user"
    assert not passes(await checked(ReplyEvaluator(), wrong, (), (asked,)))
