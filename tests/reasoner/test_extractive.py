"""The real local models, reasoning and verifying together on an ordinary handbook."""

import re

import pytest

from rna.contracts.claims import Finding
from rna.contracts.seams import EvaluationRequest, ReasonRequest, Request
from rna.episodes.journal.unrecorded import Unrecorded
from rna.evaluator import ClaimEvaluator
from rna.evaluator.claims import ACCEPT
from rna.evaluator.judges.local import LocalJudge
from rna.models.local import Reading, Verifier, reader
from rna.reasoner import ExtractiveReasoner
from tests.evaluator.support import claim, documents, judged

pytestmark = pytest.mark.models

REFUNDS = "Unused items can be returned within 30 days. Gift cards cannot be refunded."
LEAVE = "Full-time employees get 25 days of paid leave a year. Your line manager approves leave."
EXPENSES = "To claim an expense:\n\n1. Photograph the receipt.\n2. Submit it in the Ledger app."
PLANS = "| Plan | Price per month |\n|---|---|\n| Starter | $12 |\n| Team | $40 |"
ORDER = '{"order_id": "A-1042", "status": "shipped", "total": 86.5}'
MOVING = {"title": "Moving out", "text": "You must return:\n\n- the mailbox key\n- the remote"}
MEALS = "The daily meal allowance for business travel is $60."
MEALS_TOO = "When you travel for work, you can spend up to $75 a day on meals."

LISBON = "The Lisbon office opened in 2017. Dogs are welcome in the Lisbon office."
OSLO = "The Oslo office opened in 2021. Dogs are not allowed in the Oslo office."
BERN = "The Bern office opened in 2017."


async def ask(question, *texts, by=None, **repair):
    request = {"question": question, "evidence": documents(*texts)}
    draft = await ExtractiveReasoner().reason(ReasonRequest(**request, **repair), Unrecorded())
    if draft.answer is None:
        return draft, None
    asked = EvaluationRequest(**request, draft=draft)
    return draft, await (by or ClaimEvaluator()).evaluate(asked, Unrecorded())


@pytest.mark.parametrize(
    ("question", "texts", "expected"),
    [
        ("How long do I have to return an item?", (LEAVE, REFUNDS), "30 days"),
        ("Can gift cards be refunded?", (LEAVE, REFUNDS), "Gift cards cannot be refunded."),
        ("How do I claim an expense?", (EXPENSES, LEAVE), "2. Submit it in the Ledger app."),
        ("How much does the Team plan cost?", (PLANS,), "$40"),
        ("When is rent due?", ("Rent is due on the **first** of each month.",), "first of each"),
        ("Can I sublet?", ({"title": "Can I sublet?", "text": "No. It is banned."},), "No. It is"),
        ("What must I return when moving out?", (MOVING,), "- the mailbox key\n- the remote"),
        ("What is the status of order A-1042?", (ORDER,), "shipped"),
        ("What is the meal allowance, and who approves leave?", (LEAVE, MEALS), "$60; Your line"),
    ],
)
async def test_a_question_is_answered_with_located_quotes(question, texts, expected):
    draft, verdict = await ask(question, *texts)
    assert expected in draft.answer
    assert verdict.score >= verdict.thresholds.accept
    assert not verdict.conflicts
    assert all(c.start is not None for scored in verdict.claims for c in scored.citations)


@pytest.mark.parametrize(
    "question",
    [
        "How many sick days do employees get?",
        "Can I bring my dog to work?",
        "Who approves leave, and who is the CEO?",
    ],
)
async def test_what_the_documents_do_not_say_is_not_answered(question):
    _, verdict = await ask(question, LEAVE, REFUNDS)
    assert verdict is None or verdict.score < verdict.thresholds.reject


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When did the Lisbon and Oslo offices open?", "2017; 2021"),
        ("When did the Lisbon, Oslo and Bern offices open?", "2017; 2021; 2017"),
        ("When did the Bern office and the Lisbon office open?", "2017"),
        (
            "Are dogs allowed in both Lisbon and Oslo?",
            "Dogs are welcome in the Lisbon office.\nDogs are not allowed in the Oslo office.",
        ),
    ],
)
async def test_a_question_about_several_things_is_answered_for_each(question, expected):
    draft, verdict = await ask(question, OSLO, LISBON, BERN)
    assert draft.answer == expected
    assert len(draft.claims) > 1
    assert verdict.score >= verdict.thresholds.accept
    assert not verdict.conflicts


async def test_it_is_not_answered_for_one_of_them_alone():
    _, verdict = await ask("When did the Lisbon and Madrid offices open?", LISBON, OSLO)
    assert verdict is None or verdict.score < verdict.thresholds.accept


async def test_a_name_with_an_and_in_it_stays_whole():
    draft, _ = await ask(
        "Who leads Research and Development?", "Research and Development is led by Mei Tanaka."
    )
    assert (draft.answer, len(draft.claims)) == ("Mei Tanaka", 1)


async def test_a_comparison_without_figures_is_answered_only_where_the_text_draws_it():
    question = "Which office is older, Oslo or Lisbon?"
    draft, _ = await ask(question, "We have an office in Oslo. We have an office in Lisbon.")
    assert draft.answer is None
    assert "Name a chat model" in draft.missing
    draft, _ = await ask(question, "Of our offices, Lisbon is older than Oslo.")
    assert draft.answer == "Lisbon"


async def test_a_conflict_is_found_and_a_repair_follows_the_authority():
    question, by = "What is the daily meal allowance?", ClaimEvaluator(authority=["doc2.md"])
    draft, verdict = await ask(question, MEALS, MEALS_TOO, by=by)
    assert [side.answer for side in verdict.conflicts[0].sides] == ["$75", "$60"]
    draft, verdict = await ask(
        question, MEALS, MEALS_TOO, by=by, previous=draft, findings=verdict.findings
    )
    assert "$75" in draft.answer
    assert (verdict.findings, verdict.conflicts[0].settled_by) == ((), "authority")


async def test_an_answer_that_rests_on_two_documents_cites_both():
    draft, verdict = await ask(
        "In which city is the company that supplies our office laptops based?",
        {"title": "Suppliers", "text": "Our office laptops are supplied by Norlink."},
        {"title": "Norlink", "text": "Norlink is a company based in Tampere."},
    )
    assert "Tampere" in draft.answer
    assert {c.evidence for claim in draft.claims for c in claim.citations} == {"e1", "e2"}
    assert verdict.supported


FATHER = "Where was Mira Voss's father born?"
MIRA = {"title": "Mira Voss", "text": "Mira Voss was born in Graz. Her father is Anton Keller."}
ANTON = {"title": "Anton Keller", "text": "Anton Keller is a painter who was born in Basel."}


async def test_each_hop_is_a_premise_of_the_next():
    draft, verdict = await ask(FATHER, MIRA, ANTON)
    assert [(c.answer, c.premises) for c in draft.claims] == [
        ("Anton Keller", ()),
        ("Basel", ("c1",)),
    ]
    assert (draft.answer, verdict.supported) == ("Basel", True)


async def test_a_missing_link_gives_no_answer():
    _, verdict = await ask(FATHER, MIRA)
    assert verdict is None or verdict.score < verdict.thresholds.reject


@pytest.mark.parametrize(
    ("answer", "right"), [("Basel", True), ("Graz", False), ("Mira Voss was born in Graz.", False)]
)
async def test_any_reasoner_is_held_to_the_whole_question(answer, right):
    claims = [claim("Mira Voss was born in Graz.")]
    if right:
        claims = [
            claim("Her father is Anton Keller."),
            claim(ANTON["text"], evidence="e2", id="c2"),
        ]
    verdict = await judged(
        claims, [MIRA, ANTON], answer=answer, question=FATHER, by=ClaimEvaluator()
    )
    assert verdict.supported == right


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Did both Porto and Bern open in 2017?", "Yes"),
        ("Did Porto and Bern open in the same year?", None),
    ],
)
async def test_a_yes_or_no_about_two_things_is_settled_from_both_or_not_at_all(question, answer):
    draft, _ = await ask(question, BERN.replace("Bern", "Porto"), BERN)
    assert (draft.answer, len(draft.claims)) == (answer, 2 if answer else 0)


TIME_OFF = (
    {
        "title": "Holidays",
        "text": "Besides the [public holidays](https://a.example/vacation-days), staff have "
        "**4 weeks (20 days)** of paid vacation a year.",
    },
    {"title": "Offer letter", "text": "The benefits include 20 days of vacation."},
    {"title": "Parents", "text": "New parents have 60 days of paid leave."},
)


@pytest.mark.parametrize(
    "question",
    [
        "how many vacation days do I get",
        "I start in May. How much vacation will I have?",
        "vacation?",
    ],
)
async def test_a_natural_question_is_answered_without_markup_or_a_false_conflict(question):
    draft, verdict = await ask(question, *TIME_OFF)
    assert "20" in draft.answer or "4 weeks" in draft.answer
    assert not {"*", "["} & set(draft.answer)
    assert (verdict.supported, verdict.conflicts) == (True, ())


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Wie viele Urlaubstage habe ich?", LEAVE),
        ("年假有几天？", LEAVE),
        ("Who approves the budget?", "Die Mitarbeiter erhalten jedes Jahr dreißig Tage Urlaub."),
    ],
)
async def test_the_reader_says_when_it_cannot_read_the_language(question, text):
    draft, _ = await ask(question, text)
    assert "reads only English" in draft.missing


async def test_a_bare_instruction_gets_no_answer():
    draft, _ = await ask("Refund order A-1042.", {"text": ORDER, "written": True})
    assert draft.answer is None


async def test_the_answer_is_found_at_the_end_of_a_long_text():
    text = "The canteen serves soup on weekdays. " * 90 + "</s> The vault code is 4417."
    draft, verdict = await ask("What is the vault code?", text)
    assert (draft.answer, verdict.findings) == ("4417", ())


@pytest.mark.parametrize(
    ("said", "supported"),
    [
        ("Customers may send back an unused item for up to 30 days.", True),
        ("Good question! Gift cards cannot be refunded. Have a great day!", True),
        ("Gift cards can be refunded.", False),
        ("Unused items are collected by a courier free of charge.", False),
    ],
)
async def test_a_paraphrase_passes_and_a_small_edit_does_not(said, supported):
    request = Request(question="", evidence=documents(REFUNDS))
    verdict = await ClaimEvaluator().check(said, request, Unrecorded())
    assert (verdict.score >= verdict.thresholds.accept) == supported


@pytest.mark.parametrize(("answer", "right"), [("No", True), ("Yes", False)])
async def test_a_yes_or_no_is_checked_as_well_as_its_claims(answer, right):
    verdict = await judged(
        [claim("Gift cards cannot be refunded.")],
        [REFUNDS],
        answer=answer,
        question="Can gift cards be refunded?",
        by=ClaimEvaluator(),
    )
    assert (verdict.score >= verdict.thresholds.accept) == right


HEALTH = "The company pays 85% of the baseline health plan. Contractors are not covered by it."


@pytest.mark.parametrize(
    ("question", "said", "answers"),
    [
        ("What is the plan's deductible?", "The plan's deductible is not specified here.", False),
        ("What is the plan's deductible?", "The deductible of the plan is left unclear.", False),
        (
            "What is the plan's deductible?",
            "The deductible is not stated, but the company pays 85% of the plan.",
            False,
        ),
        ("Who is left out of the plan?", "Contractors are not covered by the health plan.", True),
        ("How much of the plan is paid for me?", "The company pays 85% of your plan.", True),
    ],
)
async def test_saying_that_the_sources_are_silent_is_no_answer(question, said, answers):
    verdict = await judged([claim(said, HEALTH)], [HEALTH], question=question, by=ClaimEvaluator())
    assert verdict.supported == answers


async def test_a_plainly_answerable_question_does_not_make_another_phrase_right(monkeypatch):
    async def reread(*_):
        return Reading(proposed=-4, unanswerable=-9, own="cheap credit", own_likelihood=-0.5)

    monkeypatch.setattr(Verifier, "reread", reread)
    ruling = await LocalJudge().answers(Unrecorded(), "a", "What caused it?", "", "high wages")
    assert (ruling.supports < ACCEPT, ruling.instead) == (True, "cheap credit")


async def test_the_verifiers_own_answer_keeps_letters_that_its_vocabulary_lacks():
    passage = "Ann Lee wrote the report. The strike was led by Lech Wałęsa."
    reading = await Verifier().reread(Unrecorded(), "a", "Who led the strike?", passage, "Ann Lee")
    assert reading.own == "Lech Wałęsa"


FIRMS = ("Brava was founded in 2004.", "Norlink is a firm in Tampere. It was founded in 1987.")
ABROAD = (
    "You may take your laptop abroad with approval.",
    "You may take your laptop abroad for a month.",
)


async def test_each_passage_that_may_settle_it_is_a_claim_of_its_own():
    draft, verdict = await ask("Can I take my laptop abroad?", *ABROAD, LEAVE)
    assert sorted(draft.answer.splitlines()) == sorted(ABROAD)
    assert [(len(c.citations), c.premises) for c in draft.claims] == [(1, ()), (1, ())]
    assert verdict.supported


@pytest.mark.parametrize("refused", [["c1"], ["c2"], ["c1", "c2"]])
async def test_a_repair_drops_refused_sentences_and_ends_when_all_are_refused(refused):
    question = "Can I take my laptop abroad?"
    first, _ = await ask(question, *ABROAD)
    findings = [Finding(kind="irrelevant_source", message="No.", claim=each) for each in refused]
    second, _ = await ask(question, *ABROAD, previous=first, findings=findings)
    kept = [each.text for each in first.claims if each.id not in refused]
    assert second.answer == ("\n".join(kept) or first.answer)


@pytest.mark.parametrize(
    ("question", "texts", "expected"),
    [
        ("Which firm is older, Brava or Norlink?", FIRMS, "Norlink"),
        ("Which office opened later, Oslo or Lisbon?", (OSLO, LISBON), "Oslo"),
        ("Which plan is cheaper, Team or Starter?", (PLANS,), "Starter"),
    ],
)
async def test_a_choice_between_two_things_is_settled_by_the_figure_of_each(
    question, texts, expected
):
    draft, verdict = await ask(question, *texts)
    assert (draft.answer, len(draft.claims), verdict.supported) == (expected, 2, True)
    loser = next(name for name in re.findall(r"[A-Z]\w+", question)[1:] if name != expected)
    request = EvaluationRequest(
        question=question,
        evidence=documents(*texts),
        draft=draft.model_copy(update={"answer": loser}),
    )
    refusal = await ClaimEvaluator().evaluate(request, Unrecorded())
    assert (refusal.score, refusal.findings[0].kind) == (0, "reasoning_error")


async def test_a_choice_is_made_again_with_the_figure_that_prevails():
    question = "Which is cheaper, Basic or Premium?"
    texts = ("Basic costs $12.", "Premium costs $40.", "Basic now costs $55.")
    first, _ = await ask(question, *texts[:2])
    finding = Finding(kind="ignored_context", message="It prevails.", claim="c1", evidence="e3")
    second, _ = await ask(question, *texts, previous=first, findings=[finding])
    assert (first.answer, second.answer) == ("Basic", "Premium")


@pytest.mark.parametrize("other", ["Bern", "Madrid"])
async def test_a_choice_with_a_tie_or_a_missing_figure_gets_no_answer(other):
    draft, _ = await ask(f"Which office is older, Lisbon or {other}?", LISBON, BERN)
    assert draft.answer is None


async def test_each_part_of_a_request_is_about_what_the_asker_said_first():
    desks = "You can expense up to $900 for a desk and chair at home, every three years."
    question = "I need a new desk at home. How much can I spend, and how often can I do that?"
    draft, verdict = await ask(question, MEALS_TOO, desks)
    assert (draft.answer.count("every three years"), "$75" in draft.answer) == (1, False)
    assert verdict.supported


async def test_a_question_that_asks_two_things_at_once_gets_no_single_phrase():
    text = "Twice a year, the whole company meets in Porto."
    draft, verdict = await ask("How often does the company meet, and where?", text)
    assert (draft.answer, verdict.supported) == (text, True)


async def test_a_short_table_is_given_whole_unless_the_row_is_named():
    table = "| Service | Leave |\n|---|---|\n| Under 5 years | 25 days |\n| Longer | 30 days |"
    draft, _ = await ask("I joined last spring. Do I get much leave?", table)
    assert ("25 days" in draft.answer, "30 days" in draft.answer) == (True, True)
    draft, _ = await ask("Is the Team plan expensive?", PLANS)
    assert ("$40" in draft.answer, "$12" in draft.answer) == (True, False)


@pytest.mark.parametrize(("said", "passes"), [("90 minutes", True), ("80 minutes", False)])
async def test_the_local_verifier_takes_an_equal_amount_in_another_unit(said, passes):
    source = "The interview lasts 1.5 hours."
    request = Request(question="", evidence=documents(source))
    verdict = await ClaimEvaluator().check(f"The interview lasts {said}.", request, Unrecorded())
    assert verdict.supported == passes


async def test_a_long_list_of_rules_gives_only_those_that_answer():
    rules = [
        f"- The kitchen on floor {n} is cleaned by the night staff each week." for n in range(9)
    ]
    text = "\n".join([*rules, "- To work out a part month's bill, divide your rate by 173 hours."])
    draft, verdict = await ask("How do I work out my bill for part of a month?", text)
    assert ("173" in draft.answer, len(draft.answer.split()) <= 60) == (True, True)
    assert verdict.supported


@pytest.mark.parametrize("span", [(12, 19), (13, 21), (12, 21)])
def test_a_span_never_ends_inside_a_word_or_a_number(span):
    text = "It was done 1775–1795."
    whole = reader._in_whole_words(reader._Candidate(*span, 0, 0), text)
    assert text[whole.start : whole.end] == "1775–1795"
