"""Holds an answer to the whole of a question of several hops.

Asked where someone's father was born, a small verifier passes that person's own birthplace. So the
first hop is put to it alone, and then the rest of the question, with the name that it gave.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from rna.contracts.claims import Claim, Finding
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.seams import Request
from rna.evaluator.judges.base import Judge, Judgement
from rna.evaluator.scores import FAULTY, Graded
from rna.evaluator.windows import passage
from rna.text.english import questions
from rna.text.english.hops import Hop, hops
from rna.text.english.prose import is_phrase
from rna.text.english.words import coverage
from rna.text.statements import heading, statements_under

_MISSING_LINK = 0.2


def conclusions(claims: Sequence[Claim]) -> list[Claim]:
    """The claims that no other claim builds on."""
    links = {premise for claim in claims for premise in claim.premises}
    return [claim for claim in claims if claim.id not in links]


def answered_by(claim: Claim, claims: Sequence[Claim], request: str) -> str | None:
    """The question that ``claim`` answers: its own, or the one that its chain began with."""
    by_id, chain = {each.id: each for each in claims}, [claim]
    while len(chain[0].premises) == 1 and (link := by_id.get(chain[0].premises[0])):
        if link in chain or not link.answer:
            break
        chain.insert(0, link)
    for part in (request, *questions.parts(request)) if chain[1:] else ():
        left: str | None = part
        for link in chain[:-1]:
            taken = (hop for hop in hops(left or "") if hop.question == link.question)
            left = next((hop.then(link.answer or "") for hop in taken), None)
        if left == claim.question:
            return part
    return claim.question


async def check_hops(
    claim: Claim, graded: Graded, request: Request, judge: Judge, context: Context
) -> Graded:
    """Faults ``claim`` if its answer skips a hop of its question."""
    question, answer = claim.question or "", claim.answer or ""
    if graded.score <= _MISSING_LINK or judge.reasons or questions.form(question) != "fact":
        return graded
    ids = {citation.evidence for citation in claim.citations}
    cited = [item for item in request.evidence if item.id in ids]
    hop = await asyncio.to_thread(_open_hop, claim, cited)
    if hop is None:
        return graded

    def faulted(message: str, score: float, *rulings: Judgement) -> Graded:
        finding = Finding(kind="reasoning_error", message=message, claim=claim.id or None)
        return graded.heard(*rulings).faulted(finding, min(score, _MISSING_LINK))

    text = await asyncio.to_thread(passage, cited, question, claim.text, judge.window)
    first = await judge.answers(context, "hop.first", hop.question, text, answer)
    if first.supports >= FAULTY and is_phrase(answer):
        return faulted(f"That answers only the first step: {hop.question}", 1, first)
    if not first.instead or first.contradicts < FAULTY:
        return faulted(f"The cited text does not say: {hop.question}", 1, first)
    if not is_phrase(answer) and first.instead.islower() and coverage(first.instead, answer) == 1:
        return graded.heard(first)  # It describes no named thing, and the sentences give it.
    left = hop.then(first.instead)
    if is_phrase(answer):
        second = await judge.answers(context, "hop.next", left, text, answer)
    else:
        second = await judge.addresses(context, "hop.next", left, answer)
    if second.supports < FAULTY:
        return faulted(f"That does not answer: {left}", second.supports, first, second)
    return replace(graded.heard(first, second), ceiling=min(graded.ceiling, second.supports))


def _open_hop(claim: Claim, cited: Sequence[Evidence]) -> Hop | None:
    """A description in the question that the sentence which gives the answer does not speak of."""
    if not (possible := hops(claim.question or "")):
        return None
    quoted = [
        f"{heading(item)} {said.text}"
        for item in cited
        for citation in claim.citations
        if citation.evidence == item.id
        for said in statements_under(citation, item.text)
    ]
    answer = claim.answer or ""
    best = max((coverage(answer, each) for each in quoted), default=0)
    sentence = " ".join(each for each in quoted if coverage(answer, each) == best)
    everything = " ".join(f"{heading(item)} {item.text}" for item in cited)
    return next((hop for hop in possible if not hop.is_settled_by(sentence, everything)), None)
