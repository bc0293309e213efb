from datetime import UTC, datetime

import pytest

from rna.evaluator import ClaimEvaluator
from rna.evaluator.judges.base import Judgement
from tests.evaluator.support import Credulous, Decider, claim, judged

QUESTION = "What is the meal allowance?"
OLD = {
    "text": "The meal allowance is $60.",
    "source": "/srv/policies/travel.md",
    "timestamp": datetime(2022, 1, 1, tzinfo=UTC),
}
NEW = {
    "text": "Lunch is at noon. The meal allowance is $75.",
    "source": "wiki/faq.md",
    "timestamp": datetime(2024, 1, 1, tzinfo=UTC),
}


def literal(state):
    return (1, 0) if state["answer"] in state["passage"] else (0, 1)


async def contested(texts, question=QUESTION, **rules):
    said = claim(texts[0]["text"], question=question, answer="$60")
    by = ClaimEvaluator(Decider(rule=literal), **rules)
    return await judged([said], texts, answer="$60", question=question, by=by)


async def test_uncited_evidence_that_disagrees_is_shown_as_a_side_with_its_source():
    agreeing = {"text": "Our meal allowance: $60 a day."}
    (conflict,) = (await contested([OLD, NEW, agreeing])).conflicts
    ours, theirs = conflict.sides
    assert conflict.settled_by is None
    assert [citation.evidence for citation in ours.citations] == ["e1", "e3"]
    (citation,) = theirs.citations
    assert citation.source == "wiki/faq.md"
    assert NEW["text"][citation.start : citation.end] == "The meal allowance is $75."


async def test_a_conflict_is_found_behind_much_unrelated_evidence():
    filler = [{"text": f"Desk {n} is by the window."} for n in range(50)]
    assert (await contested([OLD, *filler, NEW])).conflicts


async def test_evidence_about_another_named_thing_is_no_conflict():
    texts = [{"text": "The meal allowance in Paris is $60."}, {"text": NEW["text"] + " (Rome)"}]
    assert not (await contested(texts, "What is the meal allowance in Paris?")).conflicts


async def test_authority_settles_for_the_draft_and_says_so():
    verdict = await contested([OLD, NEW], authority=["policies/*"], recency=True)
    assert (verdict.score, verdict.conflicts[0].settled_by) == (1, "authority")


async def test_a_draft_on_the_losing_side_is_pointed_at_the_winner():
    verdict = await contested([OLD, NEW], recency=True)
    (finding,) = verdict.findings
    assert (verdict.score, verdict.conflicts[0].settled_by) == (0, "recency")
    assert (finding.kind, finding.claim, finding.evidence) == ("ignored_context", "c1", "e2")


@pytest.mark.parametrize(
    ("rival", "rules"),
    [
        ({**NEW, "timestamp": None}, {"recency": True}),
        ({**NEW, "timestamp": OLD["timestamp"]}, {"recency": True}),
        (NEW, {"authority": ["legal/*"]}),
    ],
)
async def test_a_rule_that_cannot_tell_settles_nothing(rival, rules):
    assert (await contested([OLD, rival], **rules)).conflicts[0].settled_by is None


async def test_a_reading_from_before_a_write_does_not_conflict_with_it():
    before = {"text": NEW["text"], "source": "get_rule", "tool": "get_rule"}
    after = {"text": OLD["text"], "source": "set_rule", "tool": "set_rule", "written": True}
    said = claim(OLD["text"], evidence="e2", question=QUESTION, answer="$60")
    by = ClaimEvaluator(Decider(rule=literal))
    verdict = await judged([said], [before, after], answer="$60", question=QUESTION, by=by)
    assert not verdict.conflicts


async def test_a_pronoun_in_a_single_question_does_not_hide_a_conflict():
    assert (await contested([OLD, NEW], "What is their meal allowance?")).conflicts


@pytest.mark.parametrize(("other", "conflicts"), [("INV-9", 0), ("INV-7", 1)])
async def test_only_a_row_about_the_same_thing_can_deny_a_row(other, conflicts):
    texts = ["Invoice: INV-7 | Status: paid", f"Invoice: {other} | Status: open"]
    said = claim("Invoice: INV-7; Status: paid.", texts[0])
    by = ClaimEvaluator(Decider(rule=lambda state: (0, 1) if "open" in str(state) else (1, 0)))
    verdict = await judged([said], texts, question="Is INV-7 paid?", by=by)
    assert len(verdict.conflicts) == conflicts


def against_75(state):
    return (0, 1) if "$75" in str(state) else (1, 0)


@pytest.mark.parametrize(
    "said",
    [
        claim(OLD["text"], quote="$60"),
        claim("The allowance for 3 days is $180.", OLD["text"], calculation="60 * 3"),
    ],
)
async def test_a_short_quote_or_a_sum_does_not_hide_a_rival(said):
    rival = "The meal allowance is $75. The taxi allowance is $60."
    by = ClaimEvaluator(Decider(rule=against_75))
    verdict = await judged([said], [OLD, rival], question="What is it for 3 days?", by=by)
    assert [side.citations[0].evidence for side in verdict.conflicts[0].sides] == ["e1", "e2"]


@pytest.mark.parametrize(
    ("rival", "conflicts"),
    [
        ("two weeks", True),
        ("one month", True),
        ("6 weeks", True),
        ("20 days", False),
        ("28 days", False),
    ],
)
async def test_a_rival_figure_conflicts_unless_the_cited_sentence_gives_it_too(rival, conflicts):
    class Reads(Credulous):
        async def answers(self, context, key, question, passage, answer):
            if answer in passage:
                return Judgement(self.name, 1)
            return Judgement(self.name, 0, contradicts=1, instead=rival)

    question, ours = "How long is the notice?", "The notice is 4 weeks (20 days)."
    verdict = await judged(
        [claim(ours, question=question, answer="4 weeks")],
        [ours, f"The notice is {rival}."],
        answer="4 weeks",
        question=question,
        by=ClaimEvaluator(Reads()),
    )
    assert bool(verdict.conflicts) == conflicts


@pytest.mark.parametrize(
    ("section", "source", "conflicts"),
    [
        ("Rome meals", "travel.md", False),
        ("Rome meals", "other.md", True),
        ("Meals", "travel.md", True),
        ("Oslo update", "travel.md", True),
        ("Meals FAQ", "travel.md", True),
    ],
)
async def test_a_like_section_on_another_case_is_no_conflict(section, source, conflicts):
    class Literal(Credulous):
        async def answers(self, context, key, question, passage, answer):
            if answer in passage:
                return Judgement(self.name, 0.95)
            return Judgement(self.name, 0.05, contradicts=0.95, instead="$75")

    ours = {"text": "The meal allowance is $60.", "source": "travel.md", "section": "Oslo meals"}
    theirs = {"text": "The meal allowance is $75.", "source": source, "section": section}
    question = "meal allowance oslo"
    said, by = claim(ours["text"], question=question, answer="$60"), ClaimEvaluator(Literal())
    verdict = await judged([said], [ours, theirs], answer="$60", question=question, by=by)
    assert bool(verdict.conflicts) == conflicts


@pytest.mark.parametrize(("matter", "conflicts"), [("a sabbatical", True), ("travel", False)])
async def test_a_written_answer_conflicts_only_with_another_answer(matter, conflicts):
    class Hasty(Credulous):
        async def follows(self, context, key, pairs):
            return [Judgement(self.name, 0.05, contradicts=0.95)] * len(pairs)

        async def addresses(self, context, key, question, answer):
            return Judgement(self.name, 0.95 if "sabbatical" in answer else 0.05)

    texts = ["Give 4 weeks of notice for a sabbatical.", f"Give 2 weeks of notice for {matter}."]
    question, by = "How much notice does a sabbatical need?", ClaimEvaluator(Hasty())
    assert bool((await judged([claim(texts[0])], texts, question=question, by=by)).conflicts) == (
        conflicts
    )


@pytest.mark.parametrize(
    ("cited", "section", "conflicts"),
    [
        ("After 5 years", "After 3 years", False),
        ("After 5 years", "Update", True),
        ("Former policy", "Current policy", True),
    ],
)
async def test_sentences_conflict_unless_their_case_is_named(cited, section, conflicts):
    class Hasty(Credulous):
        async def follows(self, context, key, pairs):
            return [Judgement(self.name, 0.05, contradicts=0.95)] * len(pairs)

    ours = {"text": "You get a four week break.", "source": "breaks.md", "section": cited}
    theirs = {**ours, "text": "You get a two week break.", "section": section}
    question, by = "I have been here five years. Do I get a break?", ClaimEvaluator(Hasty())
    verdict = await judged([claim(ours["text"])], [ours, theirs], question=question, by=by)
    assert bool(verdict.conflicts) == conflicts
