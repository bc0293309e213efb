"""Reading documents whole (ReAG): a model goes through each, and what it quotes is checked."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from rna.contracts.base import Frozen
from rna.contracts.context import Context
from rna.contracts.evidence import Passage, Retrieval
from rna.errors import CallFailed
from rna.knowledge.documents import headed
from rna.models.chat import Media
from rna.models.local import Reader, Reranker, encodable

_MOST_PER_DOCUMENT = 4
# Logits of the cross-encoder, which gives unrelated text about -11.
_WORTH_READING = -9.0
_ON_THE_SUBJECT = -5.0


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
    """The cross-encoder goes through every passage, and the extractive reader the likeliest.

    Either can keep a passage: the reader finds answers that share no words with the question,
    but only short ones, so it would drop what settles a yes/no or a how-to question.
    """

    def __init__(self) -> None:
        self._ranker, self._reader = Reranker(), Reader()

    async def read(
        self, context: Context, question: str, document: Whole, slots: asyncio.Semaphore
    ) -> Retrieval:
        unread = ("its images and scanned pages need a chat model that accepts images",)
        problems = unread if document.scans else ()
        if not document.passages:
            return Retrieval(problems=problems)
        texts = [headed(p.title, p.section, p.text) for p in document.passages]
        async with slots:
            logits = await context.call(
                "rank",
                {"query": question, "texts": texts},
                partial(asyncio.to_thread, self._ranker.score, encodable(question), texts),
                name=self._ranker.name,
            )
            best = sorted(range(len(texts)), key=lambda index: -logits[index])[:_MOST_PER_DOCUMENT]
            likely = [index for index in best if logits[index] > _WORTH_READING]
            spans = await self._reader.read(context, "read", question, [texts[i] for i in likely])
        kept = []
        for index, span in zip(likely, spans, strict=True):
            if span.margin > 0:
                reason = f"It may answer with: {texts[index][span.start : span.end]}"
            elif logits[index] > _ON_THE_SUBJECT:
                reason = "It is on the question's subject."
            else:
                continue
            score = round(1 / (1 + math.exp(-logits[index] / 4 - max(span.margin, 0) / 8)), 6)
            passage = document.passages[index]
            kept.append(noted(passage, passage.text.strip(), score, reason=reason))
        return Retrieval(passages=tuple(kept), problems=problems)


def noted(place: Passage, text: str, score: float, **reading: object) -> Passage:
    """A passage with what the reader said of it, under ``metadata["reading"]``."""
    metadata = {**place.metadata, "reading": reading}
    return place.model_copy(update={"text": text, "score": score, "metadata": metadata})
