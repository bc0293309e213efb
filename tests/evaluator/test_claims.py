"""The checks on a draft. The default verifier here believes anything, so code must refuse."""

import pytest

from rna.contracts.claims import Claim
from rna.contracts.evidence import Recollection
from rna.errors import InputError
from rna.evaluator import ClaimEvaluator
from rna.evaluator.checks.quotes import locate
from tests.evaluator.support import Credulous, Decider, Talker, claim, judged, kinds

RETURNS = "Unused items can be returned within 15 days.\nRefunds are paid by  Acme’s bank."
LEAVE = "Staff in Berlin get 28 days of leave, from March 5."


async def test_a_quote_is_located_despite_spacing_and_typography():
    verdict = await judged([claim("Acme's bank pays refunds.", "paid by Acme's bank")], [RETURNS])
    (scored,) = verdict.claims
    (citation,) = scored.citations
    assert RETURNS[citation.start : citation.end] == citation.quote == "paid by  Acme’s bank"
    assert (citation.source, scored.verdict, scored.model) == ("doc1.md", "supported", "decider-1")
    assert verdict.models == ("decider-1",)


@pytest.mark.parametrize(
    ("wrong", "kind"),
    [
        (claim("Returns are free.", "Returns are free"), "invented_detail"),
        (claim("It takes 5 days.", "5 days"), "invented_detail"),
        (claim("Returns are free.", "."), "invented_detail"),
        (claim("Returns are free.", "Returns are free", evidence="e9"), "invented_detail"),
        (Claim(text="Returns are free."), "invented_detail"),
        (claim("Staff get 28 days.", "get 28 days of leave"), "conflated_sources"),
        (claim("Items go back within 28 days.", "can be returned"), "conflated_sources"),
        (claim("Items go back within 15 weeks.", "within 15 days"), "invented_detail"),
        (claim("Items go back within sixteen days.", "within 15 days"), "invented_detail"),
        (claim("Leave starts on March 28.", "from March 5", evidence="e2"), "invented_detail"),
        (Claim(text="So it is.", premises=("c1",)), "reasoning_error"),
    ],
)
async def test_a_credulous_verifier_cannot_pass_a_claim_that_code_can_fault(wrong, kind):
    verdict = await judged([wrong], [RETURNS, LEAVE])
    assert verdict.score < 0.5
    assert (kinds(verdict)[0], verdict.findings[0].claim) == (kind, "c1")


@pytest.mark.parametrize(
    ("evidence", "said"),
    [
        ("The fee is $2,500,000.", "The fee is $2.5 million."),
        ("It takes thirty days.", "It takes 30 days."),
        ("We sold 1,987 units.", "We sold about 2,000 units."),
        ("It closes at 21:00.", "It closes at 9:00 PM."),
        ("Due 2024-03-05.", "It is due on March 5, 2024."),
        ("Sales (in thousands): 4,200", "Sales were 4.2 million."),
    ],
)
async def test_the_same_figure_in_another_form_agrees(evidence, said):
    assert (await judged([claim(said, evidence)], [evidence])).findings == ()


async def test_half_a_sentence_is_judged_against_the_whole_of_it():
    verifier = Decider(rule=lambda state: (0.0, 0.9) if "not" in state["premise"] else (1, 0))
    verdict = await judged(
        [claim("entitled to a refund")],
        ["Members are not entitled to a refund."],
        by=ClaimEvaluator(verifier),
    )
    assert kinds(verdict) == ["ignored_context"]


async def test_a_conclusion_is_no_stronger_than_its_weakest_premise():
    verifier = Decider(
        rule=lambda state: (0.55 if state.get("claim") == "Returns exist." else 1, 0)
    )
    claims = [
        claim("Returns exist.", "can be returned"),
        Claim(id="c2", text="So items can go back.", premises=("c1",)),
    ]
    verdict = await judged(claims, [RETURNS], by=ClaimEvaluator(verifier))
    assert [(c.score, c.verdict) for c in verdict.claims] == [(0.55, "uncertain")] * 2
    assert verdict.score == 0.55


@pytest.mark.parametrize(
    ("doubted", "kind"),
    [
        (claim("Refunds are paid by Globex.", "Refunds are paid"), "invented_detail"),
        (claim("Items go back to Berlin.", "can be returned"), "conflated_sources"),
        (claim("Refunds cost $4.", "Refunds are paid"), "invented_detail"),
    ],
)
async def test_only_a_capable_verifier_that_was_shown_a_hint_overrules_it(doubted, kind):
    async def verdict(verifier):
        return await judged([doubted], [RETURNS, LEAVE], by=ClaimEvaluator(verifier))

    small = await verdict(Credulous())
    assert (small.score, kinds(small)) == (0.45, [kind])
    overruled = await verdict(capable := Decider())
    assert (overruled.supported, overruled.findings) == (True, ())
    assert small.findings[0].message in capable.seen[0]["claim"]
    upheld = await verdict(Decider(rule=lambda state: (0.1, 0)))
    assert upheld.findings[0] == small.findings[0]


@pytest.mark.parametrize("answer", ["45 days", "Items go back within 15 days, to Globex.", "never"])
async def test_the_answer_may_say_nothing_that_the_claims_do_not(answer):
    claims, by = [claim("It takes 15 days.", "within 15 days")], ClaimEvaluator(Credulous())
    verdict = await judged(claims, [RETURNS], answer=answer, by=by)
    assert verdict.claims[0].verdict == "supported"
    assert (verdict.score < 0.5, kinds(verdict)) == (True, ["invented_detail"])


async def test_a_reasoner_cannot_swap_the_question_for_one_that_it_can_answer():
    verifier = Decider(rule=lambda state: (0.1 if "leave" in state.get("question", "") else 1, 0))
    swapped = claim(RETURNS.splitlines()[0], question="How long for returns?", answer="15 days")
    verdict = await judged(
        [swapped],
        [RETURNS],
        answer="15 days",
        question="How much leave is there?",
        by=ClaimEvaluator(verifier),
    )
    assert kinds(verdict) == ["irrelevant_source"]


async def test_the_end_of_long_evidence_reaches_the_verifier():
    verifier = Decider()
    text = "Nothing happened today. " * 5000 + "The vault code changes weekly."
    said = claim("The code of the vault is changed weekly.", "vault code changes")
    await judged([said], [text], by=ClaimEvaluator(verifier))
    assert "The vault code changes weekly." in verifier.seen[0]["premise"]
    assert len(verifier.seen[0]["premise"]) < 15_000


async def test_memory_is_never_a_source_and_is_not_to_be_contradicted():
    memory = (Recollection(id="m1", role="user", text="I do not work in Berlin.", episode_id="x"),)
    cited = await judged([claim("I do not work in Berlin.", evidence="m1")], [LEAVE], memory=memory)
    assert kinds(cited) == ["irrelevant_source"]
    verifier = Decider(rule=lambda s: (0, 1) if "do not" in s.get("premise", "") else (1, 0))
    forgot = await judged(
        [claim("You work in Berlin.", "Staff in Berlin")],
        [LEAVE],
        memory=memory,
        by=ClaimEvaluator(verifier),
    )
    assert kinds(forgot) == ["lost_state"]


@pytest.mark.parametrize(
    "reply", ["Looks fine!", {"rulings": []}, {"rulings": [{"supports": 7}]}, '{"rulings": [{"sup']
)
async def test_a_verdict_that_cannot_be_parsed_passes_nothing(reply):
    forged = claim("It takes 15 days.", "within 15 days", score=1, verdict="supported")
    verdict = await judged([forged], [RETURNS], by=ClaimEvaluator(Talker(replies=[reply] * 2)))
    assert (verdict.score, kinds(verdict), verdict.claims[0].verdict) == (0, ["unverified"], None)
    assert "no usable verdict" in verdict.error


async def test_a_verifier_that_is_down_passes_nothing():
    def down(state):
        raise RuntimeError("no route")

    by = ClaimEvaluator(Decider(rule=down))
    verdict = await judged([claim("It takes 15 days.", "within 15 days")], [RETURNS], by=by)
    assert verdict.score == 0
    assert "no route" in verdict.error


async def test_a_chat_judge_gives_the_finding_its_kind_and_words():
    ruling = {"reason": "Only unused items.", "supports": 0.1, "fault": "ignored_context"}
    by = ClaimEvaluator(Talker(replies=[{"rulings": [ruling]}]))
    verdict = await judged([claim("Any item can go back.", "can be returned")], [RETURNS], by=by)
    (finding,) = verdict.findings
    assert (finding.kind, finding.message, finding.evidence) == (
        "ignored_context",
        "Only unused items.",
        "e1",
    )
    assert verdict.models == ("talker-1",)


@pytest.mark.parametrize("verifier", [None, "local:some/model", Decider(), Talker(replies=[])])
def test_an_evaluator_is_rebuilt_from_its_description(verifier):
    described = ClaimEvaluator(
        verifier, accept=0.9, profile="advisory", authority=["a/*"], recency=True
    ).describe()
    assert ClaimEvaluator.restore(described.settings).describe() == described
    assert described.settings["thresholds"]["advisory"]


@pytest.mark.parametrize(
    "settings",
    [
        {"accept": 2},
        {"accept": 0.4, "reject": 0.6},
        {"profile": "strict"},
        {"authority": "policies/*"},
        {"verifier": 7},
        {"calibration": "no-such-file.json"},
    ],
)
def test_a_bad_setting_is_one_line(settings):
    with pytest.raises(InputError) as raised:
        ClaimEvaluator(**settings)
    assert "\n" not in str(raised.value)


async def test_a_language_without_spaces_can_be_verified():
    said = claim("退货期限是三十天。", "期限为三十天")
    verdict = await judged([said], ["欢迎光临。退货的期限为三十天。"], answer="三十天")
    assert (verdict.score, verdict.findings) == (0.95, ())


@pytest.mark.parametrize("text", ['{"name": "Mug", "qty": 4}', '{"name":"Mug","qty":4}'])
def test_a_quote_from_json_may_be_spaced_either_way(text):
    for quote in ('"name":"Mug","qty":4', '"name": "Mug", "qty": 4'):
        assert locate(quote, text) == (1, len(text) - 1)
    assert locate('"qty": 4', text.replace("4", "45")) is None
