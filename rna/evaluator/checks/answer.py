"""Checks the answer itself: it says nothing that the claims do not, and it meets the question."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from rna.contracts.claims import Claim, Finding, FindingKind
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.seams import Request
from rna.evaluator.checks.citations import DOUBTFUL
from rna.evaluator.checks.figures import absent_details
from rna.evaluator.checks.hops import answered_by, check_hops, conclusions
from rna.evaluator.judges.base import Judge, Judgement
from rna.evaluator.scores import FAULTY, Graded, not_the_answer
from rna.evaluator.windows import Windows, passage
from rna.text.english import questions
from rna.text.english.choices import choice_in
from rna.text.english.prose import OPENING_YES_OR_NO, assertions, is_phrase
from rna.text.english.subjects import series
from rna.text.english.words import coverage, denies, terms, words
from rna.text.markup import visible
from rna.text.quantities import quantities
from rna.text.statements import introduction, is_json


def is_settled_by_claims(answer: str, claims: tuple[Claim, ...], question: str) -> bool:
    """Whether the answer only strings together the claims' own, one for each question asked."""
    last = [claim for claim in conclusions(claims) if claim.answer]
    asked = {answered_by(claim, claims, question) for claim in last}
    own = [claim.answer or "" for claim in last]

    def covered(part: str) -> bool:
        one_by_one = ({each.question for each in subjects} for subjects in series(part))
        return part in asked or any(map(asked.issuperset, one_by_one))

    whole = covered(question) or all(map(covered, questions.parts(question)))
    return whole and words(answer) in (words(" ".join(own)), words(" ".join(dict.fromkeys(own))))


async def conclude(
    answer: str, graded: Graded, request: Request, judge: Judge, context: Context
) -> Graded:
    if is_settled_by_claims(answer, graded.claims, request.question):
        for claim in conclusions(graded.claims):
            graded = await check_hops(claim, graded, request, judge, context.child(claim.id))
        return graded
    if (choice := choice_in(request.question)) and (winner := choice.pick(graded.claims)):
        if words(answer) == words(winner):
            return graded
        if words(answer) in (words(option.name) for option in choice.options):
            return _faulted(graded, ("reasoning_error", f"By these figures it is {winner}."), 0.0)
    graded = await _as_a_whole(answer, graded, request, judge, context)
    if any(claim.calculation for claim in graded.claims):
        return graded
    quotes = [citation for claim in graded.claims for citation in claim.citations]
    whole = Claim(
        id="", text=answer, citations=tuple(quotes), question=request.question, answer=answer
    )
    return await check_hops(whole, graded, request, judge, context)


async def _as_a_whole(
    answer: str, graded: Graded, request: Request, judge: Judge, context: Context
) -> Graded:
    claimed = "\n".join(claim.text for claim in graded.claims)
    known = f"{claimed}\n{request.question}"
    # A capable verifier compares the answer with the claims below, and needs no hints for that.
    extra = [each for each in absent_details(answer, known) if each.certain or not judge.reasons]
    if extra:
        message = f"The answer has {', '.join(e.text for e in extra[:3])}, which no claim has."
        return _faulted(graded, ("invented_detail", message), 0.0 if extra[0].certain else DOUBTFUL)
    parts = questions.parts(request.question)
    if verdict := OPENING_YES_OR_NO.match(answer):
        graded = await _phrase(verdict[1].lower(), parts[0], graded, request, judge, context)
        answer, parts = answer[verdict.end() :], parts[1:]
    elif is_phrase(answer) and len(parts) == 1:
        if not judge.reasons and _is_unclaimed(answer, known):
            return _faulted(graded, ("invented_detail", f'No claim says "{answer}".'), DOUBTFUL)
        return await _phrase(answer, parts[0], graded, request, judge, context)
    graded = await _within_claims(answer, claimed, graded, judge, context)
    cited = _cited(graded, request)
    for number, part in enumerate(parts, 1):
        if graded.score >= FAULTY and not _left_to_arithmetic(answer, graded, judge):
            shown = claimed if is_phrase(answer) or is_json(answer) else answer
            if not judge.reasons and _may_be_no_answer(shown, part, graded.claims):
                shown = _quoted(graded.claims)
            lead = "".join(introduction(item, part, shown) for item in cited[:1])
            ruling = await judge.addresses(context, f"addresses.{number}", part, lead + shown)
            message = ruling.reason or f"The answer does not settle: {part}"
            graded = _ruled(graded, ruling, (ruling.kind or "irrelevant_source", message))
    return graded


async def _phrase(
    answer: str, question: str, graded: Graded, request: Request, judge: Judge, context: Context
) -> Graded:
    if _left_to_arithmetic(answer, graded, judge):
        return graded
    claimed = " ".join(claim.text for claim in graded.claims)
    cited = _cited(graded, request)
    text = await asyncio.to_thread(passage, cited, question, claimed, judge.window)
    derived = [claim.text for claim in graded.claims if claim.premises or claim.calculation]
    ruling = await judge.answers(context, "answer", question, " ".join([text, *derived]), answer)
    return _ruled(graded, ruling, not_the_answer(ruling, answer))


async def _within_claims(
    answer: str, claimed: str, graded: Graded, judge: Judge, context: Context
) -> Graded:
    repeated = {" ".join(words(text)) for text in assertions(claimed)}
    new = [text for text in assertions(answer) if " ".join(words(text)) not in repeated]
    if is_phrase(answer) and coverage(answer, claimed) == 1:
        return graded
    windows = Windows([Evidence(id="e0", source="claims", text=claimed)])
    pairs = [(windows.premise(text, judge.window), text) for text in new]
    for text, ruling in zip(new, await judge.follows(context, "within", pairs), strict=True):
        graded = _ruled(graded, ruling, ("invented_detail", f'No claim says "{text}"'))
    return graded


def _may_be_no_answer(answer: str, question: str, claims: Sequence[Claim]) -> bool:
    """Whether it denies something, or adds nothing from its quotes to the question.

    "The deductible is not specified" is true, and a small verifier takes it for an answer. Only
    the quotes can show whether the sources settle the question.
    """
    if any(claim.premises or claim.calculation or not claim.citations for claim in claims):
        return False
    added = set(terms(answer)).difference(terms(question))
    return denies(answer) or added.isdisjoint(terms(_quoted(claims)))


def _quoted(claims: Sequence[Claim]) -> str:
    quotes = (visible(each.quote).text for claim in claims for each in claim.citations)
    return " ".join(dict.fromkeys(quotes))


def _is_unclaimed(phrase: str, known: str) -> bool:
    """Its figures were checked already, and may be written in another way."""
    for figure in quantities(phrase):
        phrase = phrase.replace(figure.text, "")
    return coverage(phrase, known) < 0.5


def _left_to_arithmetic(answer: str, graded: Graded, judge: Judge) -> bool:
    """A small verifier cannot tell which sum a question calls for, and would refuse them all."""
    computed = any(claim.calculation for claim in graded.claims)
    return computed and not judge.reasons and bool(quantities(answer))


def _cited(graded: Graded, request: Request) -> list[Evidence]:
    ids = {citation.evidence for claim in graded.claims for citation in claim.citations}
    return [item for item in request.evidence if item.id in ids]


def _ruled(graded: Graded, ruling: Judgement, fault: tuple[FindingKind, str]) -> Graded:
    graded = graded.heard(ruling)
    if ruling.supports < FAULTY:
        return _faulted(graded, fault, ruling.supports)
    return replace(graded, ceiling=min(graded.ceiling, ruling.supports))


def _faulted(graded: Graded, fault: tuple[FindingKind, str], score: float) -> Graded:
    return graded.faulted(Finding(kind=fault[0], message=fault[1]), score)
