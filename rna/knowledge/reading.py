"""Reading documents whole (ReAG): a model goes through each, and what it quotes is checked."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from typing import Protocol

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.contracts.evidence import Passage, Retrieval
from rna.errors import CallFailed
from rna.knowledge.documents import headed
from rna.models.prompts import Media
from rna.models.reader import Reader
from rna.models.text import coverage

_MOST_PER_DOCUMENT = 4
_LEAST_MARGIN = -2.0
_LEAST_COVERAGE = 0.6


class Scan(Frozen):
    """An image or a scanned page. ``place`` is a passage with no text that says where it is."""

    place: Passage
    media: Media


class Whole(Frozen):
    """A document as its passages, in order."""

    passages: tuple[Passage, ...] = ()
    scans: tuple[Scan, ...] = ()

    @property
    def source(self) -> str:
        return (self.passages[0] if self.passages else self.scans[0].place).source


class DocumentReader(Protocol):
    async def read(
        self, context: Context, question: str, document: Whole, slots: asyncio.Semaphore
    ) -> Retrieval:
        """The passages that matter, if any. Each model call holds one of ``slots``."""


async def read_all(
    context: Context,
    reader: DocumentReader,
    question: str,
    documents: Sequence[Whole],
    concurrency: int,
) -> Retrieval:
    """Read every document. One that fails is reported, and the others go on."""
    slots = asyncio.Semaphore(concurrency)

    async def read(number: int, document: Whole) -> Retrieval:
        try:
            found = await reader.read(
                context.child(f"document.{number}"), question, document, slots
            )
        except CallFailed as failure:
            found = Retrieval(problems=(f"it could not be read ({failure})",))
        named = tuple(f"{document.source}: {problem}" for problem in found.problems)
        return Retrieval(passages=found.passages, problems=named)

    results = await context.gather(*(read(n, each) for n, each in enumerate(documents, 1)))
    passages = [passage for result in results for passage in result.passages]
    return Retrieval(
        passages=tuple(sorted(passages, key=lambda passage: -(passage.score or 0))),
        problems=tuple(problem for result in results for problem in result.problems),
    )


class LocalDocumentReader:
    """Keeps a passage in which the extractive reader finds an answer.

    That reader only finds short answers, so a passage that has most of the question's words is
    kept too: it may settle a yes/no or a how-to question.
    """

    def __init__(self, reader: Reader | None = None) -> None:
        self._reader = reader or Reader()

    async def read(
        self, context: Context, question: str, document: Whole, slots: asyncio.Semaphore
    ) -> Retrieval:
        texts = [headed(p.title, p.section, p.text) for p in document.passages]
        async with slots:
            spans = await self._reader.read(context, "read", question, texts)
        kept = []
        for passage, text, span in zip(document.passages, texts, spans, strict=True):
            shared = coverage(question, text)
            if span.margin > _LEAST_MARGIN:
                reason = f"It may answer with: {text[span.start : span.end]}"
            elif shared >= _LEAST_COVERAGE:
                reason = "It has most of the question's words."
            else:
                continue
            strength = max(span.margin, -8) / 5 + 5 * (shared - _LEAST_COVERAGE)
            score = round(1 / (1 + math.exp(-strength)), 6)
            kept.append(noted(passage, passage.text.strip(), score, reason=reason))
        kept.sort(key=lambda passage: -(passage.score or 0))
        unread = ("its images and scanned pages need a chat model that accepts images",)
        return Retrieval(
            passages=tuple(kept[:_MOST_PER_DOCUMENT]), problems=unread if document.scans else ()
        )


def noted(place: Passage, text: str, score: float, **reading: object) -> Passage:
    """A passage with what the reader said of it, under ``metadata["reading"]``."""
    metadata = {**place.metadata, "reading": reading}
    return place.model_copy(update={"text": text, "score": score, "metadata": metadata})
