"""Finds the answer to one question: a phrase, a chain of hops, or the sentences that settle it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rna.contracts.claims import Claim, Draft
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.seams import ReasonRequest
from rna.models.local import Reader, Reranker, Span
from rna.reasoner.chains import follow, is_direct
from rna.reasoner.excerpts import announced_list, asks_for_the_list, excerpts
from rna.reasoner.pages import Page, shortlist
from rna.reasoner.ranking import weigh
from rna.text.english import questions
from rna.text.english.names import names_in
from rna.text.english.words import coverage, terms
from rna.text.statements import heading

_PAGES_FOR_SENTENCES = 5
_FEWEST_DETAILS = 3
_MOST_KEYWORDS = 7
_SENTENCE_SLACK = 11.0
"""How far below the margin the reader's best span may be, for its sentence to be offered."""
_RANK_COST = 1.5
"""Logits that a span gives up for each page that retrieval ranked above its own."""
_SURE = 5.0
"""A margin on the first page at which the other pages are not read."""
_SECOND_TRY = 4.0
"""The margin that a span needs to replace one that the evaluator refused."""


@dataclass(frozen=True)
class Asked:
    question: str
    evidence: Sequence[Evidence]
    topic: str
    ranked: bool
    """Whether the evidence is in order of its relevance to this very question."""
    parts: int = 1
    """How many questions the request has."""
    earlier: tuple[Claim, ...] = ()
    """The answers to those before this one. Sentences that settle two are given once."""


@dataclass(frozen=True)
class Found:
    claim: Claim
    confidence: float | None = None
    links: tuple[Claim, ...] = ()
    """The earlier hops that lead to it, in order."""


class Unanswered(Exception):
    """A chain stopped at this question, which a further search may settle."""


@dataclass(frozen=True)
class Finder:
    reader: Reader
    ranker: Reranker
    margin: float

    async def answer(self, request: ReasonRequest, asked: Asked, context: Context) -> Found | None:
        """On a repair, it keeps a claim that was not faulted, and else looks for another."""
        previous = request.previous or Draft()
        earlier = next((c for c in previous.claims if c.question == asked.question), None)
        if earlier is None:
            found = await self._afresh(asked, context.child("afresh"))
            chain = {c.question for c in (*found.links, found.claim)} if found else set()
            faulted = {each.claim for each in request.findings}
            earlier = next(
                (c for c in previous.claims if c.question in chain and c.id in faulted), None
            )
            if earlier is None:
                return found
        faults = [each for each in request.findings if each.claim == earlier.id]
        if not faults:
            return Found(earlier, previous.confidence)
        others = [item for item in asked.evidence if item.id != earlier.citations[0].evidence]
        pointed_at = [item for item in others if any(f.evidence == item.id for f in faults)]
        is_a_hop = earlier.question != asked.question
        if pointed_at:
            return await self._afresh(
                replace(asked, evidence=others if is_a_hop else pointed_at), context
            )
        if is_a_hop:  # the description may have needed no hop
            return await self._phrase(asked, self.margin + _SECOND_TRY, context)
        if earlier.answer == earlier.text:
            return await self._sentences(asked, context, earlier.text)
        if asked.ranked and not _is_a_quiz_question(asked.question, asked.evidence):
            return await self._sentences(asked, context)
        return await self._phrase(
            replace(asked, evidence=others), self.margin + _SECOND_TRY, context
        )

    async def _afresh(self, asked: Asked, context: Context) -> Found | None:
        question, is_personal = asked.question, questions.is_personal(asked.question)
        if questions.form(question) != "fact" or questions.is_compound(question):
            return await self._sentences(asked, context)
        # A bare phrase drops the conditions that someone asking about their own case needs, and
        # keywords do not say what kind of phrase is wanted.
        is_loose = is_personal or _is_a_search(question)
        found = await self._phrase(asked, self.margin + _SURE * is_loose, context)
        if not (found and is_direct(found.claim, asked.evidence)):
            chain = await follow(question, asked.evidence, self.reader, context.child("hop"))
            if chain.claims:
                return Found(chain.claims[-1], links=chain.claims[:-1])
            # A reader that is asked for two hops at once often gives the first one's answer.
            stops_short = not found or coverage(found.claim.answer or "", chain.lacks or "") == 1
            if chain.lacks and stops_short and not is_personal:
                raise Unanswered(chain.lacks)
        if found:
            return found
        if _is_a_quiz_question(question, asked.evidence):
            return None
        return await self._sentences(asked, context)

    async def _phrase(self, asked: Asked, margin: float, context: Context) -> Found | None:
        part, pages = asked.question, shortlist(asked.evidence, asked.question, asked.topic)
        texts = [page.text for page in pages]
        spans = await self.reader.read(context, "read.first", part, texts[:1])
        if spans and (not asked.ranked or spans[0].margin < self.margin + _SURE):
            spans += await self.reader.read(context, "read.rest", part, texts[1:])
        if found := _phrase(part, pages, spans, margin, _RANK_COST if asked.ranked else 0):
            return found
        listed = announced_list(part, pages)
        return listed and Found(listed[0].claim(part, listed[1]))

    async def _sentences(self, asked: Asked, context: Context, refused: str = "") -> Found | None:
        """The best excerpt but the ``refused`` one. So a second repair goes back to the first."""
        part = asked.question
        in_order = asked.ranked and any(item.score is not None for item in asked.evidence)
        best = asked.evidence[:_PAGES_FOR_SENTENCES] if in_order else asked.evidence
        pages = [page for item in best if (page := Page.of(item, part, headed=True)).said]
        least, query = self.margin - _SENTENCE_SLACK, f"{asked.topic} {part}".strip()
        worth = await weigh(query, pages, self.reader, self.ranker, least, context)
        offers = [
            next((c for c in asked.earlier if each.core in c.text and c.answer == c.text), None)
            or each.page.claim(part, each.indexes)
            for each in excerpts(part, pages, worth, asked.parts)
            if not questions.needs_comparing(part, each.text)
        ]
        if refused:
            offers = [each for each in offers if each.text != refused]
        return Found(offers[0].model_copy(update={"question": part})) if offers else None


def _is_a_search(question: str) -> bool:
    return questions.is_keywords(question) and len(question.split()) <= _MOST_KEYWORDS


def _is_a_quiz_question(question: str, evidence: Sequence[Evidence]) -> bool:
    """Whether it is like those that the reader learnt from, so that its "no answer" holds.

    Those are whole, impersonal questions, with names or with several of the text's own words. When
    one has no answer it is because a detail is wrong, and the nearest sentence would mislead.
    """
    if questions.is_personal(question):
        return False
    if len(terms(question)) < _FEWEST_DETAILS and not names_in(question):
        return False
    if _is_a_search(question):
        return False
    if len(terms(question)) > _MOST_KEYWORDS:
        return True
    fits = (coverage(question, f"{heading(item)} {item.text}") for item in evidence[:3])
    return bool(names_in(question)) or max(fits, default=0) >= 0.5


def _phrase(
    question: str, pages: Sequence[Page], spans: Sequence[Span], margin: float, rank_cost: float
) -> Found | None:
    ranked = [(span.margin - rank_cost * rank, rank) for rank, span in enumerate(spans)]
    for worth, rank in sorted(ranked, key=lambda pair: -pair[0]):
        page, span = pages[rank], spans[rank]
        if worth <= margin or span.start < page.offset:
            continue
        indexes = page.under(span.start, span.end)
        if questions.needs_comparing(question, f"{heading(page.evidence)} {page.wording(indexes)}"):
            continue
        confidence = round(1 / (1 + math.exp(-span.margin / 4)), 4)
        if listed := asks_for_the_list(question, page, indexes[0]):
            return Found(page.claim(question, listed), confidence)
        return Found(page.claim(question, indexes, page.phrase(span)), confidence)
    return None
