"""The local reasoner, which answers with words that it finds in the evidence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from rna.contracts.base import Component, Json
from rna.contracts.claims import Claim, Draft
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.seams import ReasonRequest
from rna.errors import CallFailed
from rna.models.local import DEFAULT_READER, DEFAULT_RERANKER, Reader, Reranker, Span
from rna.reasoner.excerpts import announced_list, asks_for_the_list, settling
from rna.reasoner.pages import Page, shortlist
from rna.reasoner.several import evidence_on, leaves_some_out, treated_apart
from rna.text.english import questions
from rna.text.english.subjects import series, wants_one_answer
from rna.text.statements import heading, statements

_MOST_PARTS = 8
_RANK_COST = 1.5
"""Logits that a span gives up for each page that retrieval ranked above its own."""
_SURE = 5.0
"""A margin on the first page at which the other pages are not read."""
_SECOND_TRY = 4.0
"""The margin that a span needs to replace one that the evaluator refused."""


@dataclass(frozen=True)
class _Asked:
    question: str
    evidence: Sequence[Evidence]
    topic: str
    ranked: bool
    """Whether the evidence is in order of its relevance to this very question."""


@dataclass(frozen=True)
class _Found:
    claim: Claim
    confidence: float | None = None


class ExtractiveReasoner:
    """A reasoner that extracts its answer from the evidence with small local models.

    It answers a factual question with a phrase, and any other with the sentences that settle it. It
    needs no API key, and is the default when an agent has no model.

    Args:
        model: A SQuAD 2 question-answering model, as a Hugging Face id or a folder.
        margin: By how many logits the best phrase must beat "no answer". Raise it to abstain more
            often.
        ranker: The cross-encoder that picks sentences.
    """

    version = "2"

    def __init__(
        self, model: str = DEFAULT_READER, *, margin: float = -1.0, ranker: str = DEFAULT_RERANKER
    ) -> None:
        self._reader = Reader(model)
        self._margin = margin
        self._ranker = Reranker(ranker)

    def describe(self) -> Component:
        """Return the description of this reasoner that an episode records."""
        model = self._reader.model
        settings = {"model": model, "margin": self._margin, "ranker": self._ranker.name}
        return Component(
            name="rna.ExtractiveReasoner", version=self.version, settings=settings, models=(model,)
        )

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        """Rebuild a recorded reasoner, for a replay.

        Args:
            settings: The ``settings`` from `describe`.
        """
        return cls(**settings)

    async def reason(self, request: ReasonRequest, context: Context) -> Draft:
        """Find an answer in the evidence for each part of the question, or say what is missing.

        Args:
            request: The question, of up to eight parts, and the evidence.
            context: Where the model calls are recorded.

        Raises:
            CallFailed: If the request has an output schema, which needs a chat model, or a local
                model fails.
        """
        if any(item.written for item in request.evidence) and not questions.asks(request.question):
            return Draft(missing="The request asks for an action and for no answer.")
        if request.output is not None:
            raise CallFailed("The local reader cannot fill an output schema. Name a chat model=.")
        parts = questions.parts(request.question)
        if len(parts) > _MOST_PARTS:
            return Draft(
                missing=f"The request has {len(parts)} questions; ask {_MOST_PARTS} at most."
            )
        found: list[_Found] = []
        for number, part in enumerate(parts, 1):
            asked = _Asked(part, request.evidence, _topic(request, part, parts), len(parts) == 1)
            answers = await self._in_full(request, asked, context.child(f"part.{number}"))
            if isinstance(answers, str):
                missing = _why_not(answers, request)
                return request.previous or Draft(missing=missing, model=self._reader.model)
            found += answers
        return self._draft(found)

    async def _in_full(
        self, request: ReasonRequest, asked: _Asked, context: Context
    ) -> list[_Found] | str:
        """An answer for every subject of the question, or else the question that has none."""
        whole = await self._answer(request, asked, context)
        fallback: list[_Found] | str = [whole] if whole else asked.question
        for subjects in series(asked.question):
            if not treated_apart(subjects, whole.claim if whole else None, request.evidence):
                continue
            if whole and leaves_some_out(subjects, whole.claim, request.evidence):
                fallback = asked.question
            if len(subjects) > _MOST_PARTS or questions.over_all(asked.question):
                break
            found = []
            for number, subject in enumerate(subjects, 1):
                about = evidence_on(subject, request.evidence)
                alone = _Asked(subject.question, about, asked.topic, ranked=False)
                if not (one := await self._answer(request, alone, context.child(f"of.{number}"))):
                    return subject.question if isinstance(fallback, str) else fallback
                found.append(one)
            differ = len({one.claim.answer for one in found}) > 1
            return fallback if differ and wants_one_answer(asked.question) else found
        return fallback

    async def _answer(
        self, request: ReasonRequest, asked: _Asked, context: Context
    ) -> _Found | None:
        part, evidence, margin = asked.question, asked.evidence, self._margin
        earlier = _earlier_claim(request, part)
        if earlier is not None:
            faults = [each for each in request.findings if each.claim == earlier.id]
            if not faults:
                return _Found(earlier, request.previous.confidence if request.previous else None)
            others = [item for item in evidence if item.id != earlier.citations[0].evidence]
            pointed_at = [item for item in others if any(f.evidence == item.id for f in faults)]
            evidence = tuple(pointed_at or others)
            margin += 0 if pointed_at else _SECOND_TRY
        pages = shortlist(evidence, part, asked.topic)
        if questions.form(part) != "fact":
            excerpt = await settling(part, pages, self._ranker, context)
            return excerpt and _Found(_claim(part, *excerpt))
        texts = [page.text for page in pages]
        spans = await self._reader.read(context, "read.first", part, texts[:1])
        if spans and (not asked.ranked or spans[0].margin < margin + _SURE):
            spans += await self._reader.read(context, "read.rest", part, texts[1:])
        if found := _phrase(part, pages, spans, margin, _RANK_COST if asked.ranked else 0):
            return found
        listed = announced_list(part, pages)
        return listed and _Found(_claim(part, *listed))

    def _draft(self, found: Sequence[_Found]) -> Draft:
        claims = [one.claim.model_copy(update={"id": f"c{n}"}) for n, one in enumerate(found, 1)]
        answers = [claim.answer or claim.text for claim in claims]
        in_sentences = any(claim.answer == claim.text for claim in claims)
        # A phrase says what it answers only by its place in the row.
        if in_sentences or len(set(answers)) == 1:
            answers = list(dict.fromkeys(answers))
        confidences = [one.confidence for one in found if one.confidence is not None]
        return Draft(
            answer=("\n" if in_sentences else "; ").join(answers),
            claims=tuple(claims),
            confidence=min(confidences, default=None),
            model=self._reader.model,
        )


def _why_not(question: str, request: ReasonRequest) -> str:
    missing = f"Nothing in the evidence answers: {question}"
    best = (said for item in request.evidence[:1] for said in statements(item.text))
    if questions.over_all(question) and any(said.cells for said in best):
        missing += " The local reader cannot rank, add up or list rows. Name a chat model."
    elif questions.needs_comparing(question, ""):
        missing += " The local reader draws no comparison of its own. Name a chat model."
    return missing


def _phrase(
    question: str, pages: Sequence[Page], spans: Sequence[Span], margin: float, rank_cost: float
) -> _Found | None:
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
            return _Found(_claim(question, page, listed), confidence)
        phrase = " ".join(page.text[span.start : span.end].split()).strip(",;:*")
        phrase = phrase.replace("**", "")
        return _Found(_claim(question, page, indexes, phrase), confidence)
    return None


def _claim(question: str, page: Page, indexes: Sequence[int], phrase: str | None = None) -> Claim:
    text = page.wording(indexes)
    citations = (page.cite(indexes), *([page.link] if page.link else []))
    return Claim(text=text, citations=citations, question=question, answer=phrase or text)


def _earlier_claim(request: ReasonRequest, part: str) -> Claim | None:
    claims = request.previous.claims if request.previous else ()
    return next((claim for claim in claims if claim.question == part), None)


def _topic(request: ReasonRequest, part: str, parts: Sequence[str]) -> str:
    """What an "it" in ``part`` probably stands for: the earlier parts, or the user's last turn."""
    if not questions.refers_back(part):
        return ""
    said = [item.text for item in request.memory if item.role == "user"]
    return " ".join(parts[: parts.index(part)] or said[-1:])
