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
from rna.reasoner.chains import follow, is_direct, led_to
from rna.reasoner.excerpts import announced_list, asks_for_the_list, excerpts
from rna.reasoner.pages import Page, shortlist
from rna.reasoner.ranking import chances
from rna.text.english import questions
from rna.text.english.words import coverage
from rna.text.statements import heading, with_heading

_PAGES_FOR_SENTENCES = 5
_SENTENCE_SLACK = 11.0
"""How far below the margin the reader's best span may be, for its sentence to be offered."""
_RANK_COST = 1.5
"""Logits that a span gives up for each page that retrieval ranked above its own."""
_SURE = 5.0
"""A margin on the first page at which the other pages are not read."""
_BEYOND_DOUBT = 8.0
"""The margin at which a phrase is given even to someone who would be better served by sentences."""
_JUST_MISSED = 5.0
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

    @property
    def is_a_quiz(self) -> bool:
        passages = (with_heading(item, item.text) for item in self.evidence[:3])
        return questions.is_a_quiz(self.question, passages)


@dataclass(frozen=True)
class Found:
    claim: Claim
    confidence: float | None = None
    links: tuple[Claim, ...] = ()
    """The earlier hops that lead to it, in order."""
    beside: tuple[Claim, ...] = ()
    """Sentences of other passages that may settle the question as well."""

    @property
    def answers(self) -> tuple[Claim, ...]:
        return (self.claim, *self.beside)


class Unanswered(Exception):
    """A chain stopped at this question, which a further search may settle."""


@dataclass(frozen=True)
class Finder:
    reader: Reader
    ranker: Reranker
    margin: float

    async def answer(self, request: ReasonRequest, asked: Asked, context: Context) -> Found | None:
        """On a repair, it keeps a claim that was not faulted, and else looks for another."""
        previous, faulted = request.previous or Draft(), {each.claim for each in request.findings}
        given = [claim for claim in previous.claims if claim.question == asked.question]
        if not given:
            found = await self._afresh(asked, context.child("afresh"))
            chain = {c.question for c in (*found.links, found.claim)} if found else set()
            given = [c for c in previous.claims if c.question in chain and c.id in faulted][:1]
            if not given:
                return found
        earlier = given[0]
        named = {each.evidence for each in request.findings if each.claim == earlier.id}
        others = [item for item in asked.evidence if item.id != earlier.citations[0].evidence]
        pointed_at = [item for item in others if item.id in named]
        is_a_hop = earlier.question != asked.question
        if pointed_at:
            return await self._afresh(
                replace(asked, evidence=others if is_a_hop else pointed_at), context
            )
        if sound := [claim for claim in given if claim.id not in faulted]:
            return Found(sound[0], previous.confidence, beside=tuple(sound[1:]))
        if is_a_hop:  # the description may have needed no hop
            return await self._phrase(asked, self.margin + _SECOND_TRY, context)
        if earlier.answer == earlier.text:
            return None  # Less likely sentences that pass are as often wrong as right.
        if not asked.is_a_quiz:
            return await self._sentences(asked, context)
        return await self._phrase(
            replace(asked, evidence=others), self.margin + _SECOND_TRY, context
        )

    async def figure(self, request: ReasonRequest, asked: Asked, context: Context) -> Found | None:
        """One claim with a figure, for code to compare."""
        if request.findings:
            found = await self.answer(request, asked, context)
            return found and replace(found, beside=())
        return await self._phrase(asked, self.margin, context) or await self._in_its_sentence(
            asked, context.child("closely")
        )

    async def _afresh(self, asked: Asked, context: Context) -> Found | None:
        question, is_personal = asked.question, questions.is_personal(asked.question)
        if questions.form(question) != "fact" or questions.is_compound(question):
            return await self._sentences(asked, context)
        # A bare phrase drops the conditions that someone asking about their own case needs, and
        # keywords do not say what kind of phrase is wanted.
        if is_personal or questions.is_keywords(question):
            first = replace(asked, evidence=asked.evidence[:1]) if asked.ranked else asked
            found = await self._phrase(first, self.margin + _BEYOND_DOUBT, context)
        else:
            found = await self._phrase(asked, self.margin, context)
        if not (found and is_direct(found.claim, asked.evidence)):
            chain = await follow(question, asked.evidence, self.reader, context.child("hop"))
            if chain.claims:
                return Found(chain.claims[-1], links=chain.claims[:-1])
            # A reader that is asked for two hops at once often gives the first one's answer.
            stops_short = not found or coverage(found.claim.answer or "", chain.lacks or "") == 1
            if chain.lacks and stops_short and not is_personal:
                raise Unanswered(chain.lacks)
        elif onward := led_to(found.claim, asked.evidence):
            chain = await follow(question, asked.evidence, self.reader, context.child("hop"))
            if chain.claims and chain.claims[-1].citations[0].evidence in onward:
                return Found(chain.claims[-1], links=chain.claims[:-1])
        if found:
            return found
        if asked.is_a_quiz:
            return await self._in_its_sentence(asked, context.child("closely"))
        return await self._sentences(asked, context)

    async def _phrase(self, asked: Asked, margin: float, context: Context) -> Found | None:
        part = asked.question
        # The pages for sentences have headings, and one reading of a page serves for both.
        pages = shortlist(asked.evidence, part, asked.topic, headed=not asked.is_a_quiz)
        texts = [page.text for page in pages]
        spans = await self.reader.read(context, "read.first", part, texts[:1])
        if spans and (not asked.ranked or spans[0].margin < self.margin + _SURE):
            spans += await self.reader.read(context, "read.rest", part, texts[1:])
        if found := _phrase(part, pages, spans, margin, _RANK_COST if asked.ranked else 0):
            return found
        listed = announced_list(part, pages)
        return listed and Found(listed[0].claim(part, listed[1]))

    async def _in_its_sentence(self, asked: Asked, context: Context) -> Found | None:
        """A phrase that just missed the margin, if it clears it when its sentence is read alone."""
        part, pages = asked.question, shortlist(asked.evidence, asked.question, asked.topic)
        spans = await self.reader.read(context, "read", part, [page.text for page in pages])
        near = _phrase(part, pages, spans, self.margin - _JUST_MISSED, _RANK_COST * asked.ranked)
        if not (near and is_direct(near.claim, asked.evidence)):
            return None
        cited = next(e for e in asked.evidence if e.id == near.claim.citations[0].evidence)
        alone = list(dict.fromkeys([near.claim.text, with_heading(cited, near.claim.text)]))
        again = await self.reader.read(context, "reread", part, alone)
        return near if any(span.margin > self.margin for span in again) else None

    async def _sentences(self, asked: Asked, context: Context) -> Found | None:
        part = asked.question
        in_order = asked.ranked and any(item.score is not None for item in asked.evidence)
        best = asked.evidence[:_PAGES_FOR_SENTENCES] if in_order else asked.evidence
        pages = [page for item in best if (page := Page.of(item, part, headed=True)).said]
        least, query = self.margin - _SENTENCE_SLACK, f"{asked.topic} {part}".strip()
        likely = await chances(query, pages, self.reader, self.ranker, least, context)
        offers = [
            next((c for c in asked.earlier if each.core in c.text and c.answer == c.text), None)
            or each.page.claim(part, each.indexes)
            for each in excerpts(part, pages, likely, asked.parts)
            if not questions.needs_comparing(part, each.text)
        ]
        claims = [each.model_copy(update={"question": part}) for each in offers]
        return Found(claims[0], beside=tuple(claims[1:])) if claims else None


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
