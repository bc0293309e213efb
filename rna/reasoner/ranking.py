"""Ranks the statements of the evidence by how likely each is to settle a question."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Sequence
from functools import partial

from rna.contracts.context import Context
from rna.models.local import Reader, Reranker, encodable
from rna.reasoner.pages import Page
from rna.text.english.questions import subject
from rna.text.english.words import coverage
from rna.text.statements import with_heading

_MOST_RANKED = 48
_MOST_READ = 3
_LEAST_RELEVANCE = -10.5
# Logits for each sign that a sentence is the answer, fitted on questions about three handbooks.
_RANKED, _HAS_THE_SPAN, _MARGIN, _RETRIEVED = 0.22, 3.0, 0.22, 0.4
_LEAST_MARGIN = -12.0

Place = tuple[int, int]
"""The number of a page, and of a statement on it."""


async def weigh(
    question: str,
    pages: Sequence[Page],
    reader: Reader,
    ranker: Reranker,
    least_margin: float,
    context: Context,
) -> dict[Place, float]:
    """How likely each statement of the best pages is to settle the question, in logits.

    A reader that finds no answer has usually still put its best span in the right sentence.
    """
    about = subject(question)
    texts = {
        (number, index): encodable(with_heading(page.evidence, said.text))
        for number, page in enumerate(pages)
        for index, said in enumerate(page.said)
        if not page.is_heading(index)
    }
    places = sorted(texts, key=lambda at: -coverage(about, texts[at]))[:_MOST_RANKED]
    if not (ranked := [texts[at] for at in places]):
        return {}
    scores = await context.call(
        "rank",
        {"query": about, "texts": ranked},
        partial(asyncio.to_thread, ranker.score, encodable(about), ranked),
        name=ranker.name,
    )
    if max(scores) < _LEAST_RELEVANCE:
        return {}
    ranks = dict.fromkeys(texts, min(scores)) | dict(zip(places, scores, strict=True))
    worth = {at: _RANKED * ranks[at] + _RETRIEVED * _retrieved(pages[at[0]]) for at in texts}
    in_order = sorted(worth, key=lambda at: -worth[at])
    best = list(dict.fromkeys(number for number, _ in in_order))[:_MOST_READ]
    spans = await reader.read(context, "read.all", question, [pages[n].text for n in best])
    if all(span.margin < least_margin for span in spans):
        return {}
    for number, span in zip(best, spans, strict=True):
        for index in pages[number].under(span.start, span.end)[:1]:
            if (number, index) in worth:
                worth[number, index] += _HAS_THE_SPAN + _MARGIN * max(span.margin, _LEAST_MARGIN)
    return {at: value for at, value in worth.items() if at[0] in best}


def _retrieved(page: Page) -> float:
    """Retrieval's score in logits. A tool's result, or a score on another scale, counts as even."""
    score = page.evidence.score
    return math.log(score / (1 - score)) if score and 0 < score < 1 else 0.0
