"""Works out how likely each statement of the evidence is to settle a question."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping, Sequence
from functools import partial

from rna.contracts.context import Context
from rna.models.local import Reader, Reranker, encodable, likeness
from rna.reasoner.pages import Page
from rna.text.english.questions import subject
from rna.text.english.words import coverage
from rna.text.statements import with_heading

_MOST_COMPARED = 64
_MOST_READ = 4
_MOST_RANKED = 6
_LEAST_RELEVANCE = -10.5
# Logits for each sign that a sentence is the answer, fitted on questions about eleven handbooks.
_RETRIEVED, _ALIKE, _SPAN, _RANKED = 0.8, 9.0, 0.4, 0.07
_FAR_BEHIND = 3.0
"""Logits of retrieval by which a page may trail the best and still be looked at."""
_NEARLY_AS_GOOD, _GOOD_SPAN = 1.0, 8.5
"""A page that trails by more is read only if a span of this logit would put it first."""

Place = tuple[int, int]
"""The number of a page, and of a statement on it."""


async def chances(
    question: str,
    pages: Sequence[Page],
    reader: Reader,
    ranker: Reranker,
    least_margin: float,
    context: Context,
) -> dict[Place, float]:
    """The likeliest statements, each with its probability, supposing that one is the answer.

    A reader that finds no answer has usually still given its best spans to the right sentence.
    """
    about, retrieved = subject(question), [_retrieved(page) for page in pages]
    texts = {
        (number, index): encodable(with_heading(page.evidence, said.text))
        for number, page in enumerate(pages)
        if retrieved[number] >= max(retrieved) - _FAR_BEHIND
        for index, said in enumerate(page.said)
        if not page.is_heading(index)
    }
    places = _best({at: coverage(about, text) for at, text in texts.items()}, _MOST_COMPARED)
    if not places:
        return {}
    cosines = await likeness(context, "alike", question, [texts[at] for at in places])
    unread = {
        at: _RETRIEVED * retrieved[at[0]] + _ALIKE * cosine
        for at, cosine in zip(places, cosines, strict=True)
    }
    worth, margin = await _once_read(question, pages, unread, reader, context)
    if margin < least_margin:
        return {}
    places = _best(worth, _MOST_RANKED)
    ranked = [texts[at] for at in places]
    scores = await context.call(
        "rank",
        {"query": about, "texts": ranked},
        partial(asyncio.to_thread, ranker.score, encodable(about), ranked),
        name=ranker.name,
    )
    if max(scores) < _LEAST_RELEVANCE:
        return {}
    odds = [math.exp(worth[at] + _RANKED * score) for at, score in zip(places, scores, strict=True)]
    return {at: each / sum(odds) for at, each in zip(places, odds, strict=True)}


async def _once_read(
    question: str,
    pages: Sequence[Page],
    unread: Mapping[Place, float],
    reader: Reader,
    context: Context,
) -> tuple[dict[Place, float], float]:
    """The worth of the statements on the pages that can come first, and the best span's margin."""
    worth: dict[Place, float] = {}
    margin = -math.inf
    in_order = dict.fromkeys(number for number, _ in _best(unread, len(unread)))
    for number in list(in_order)[:_MOST_READ]:
        page, own = pages[number], {at: value for at, value in unread.items() if at[0] == number}
        promise = max(own.values())
        trails = promise < max(unread.values()) - _NEARLY_AS_GOOD
        if trails and promise + _SPAN * _GOOD_SPAN < max(worth.values()):
            break
        read = await reader.weigh(context, f"weigh.{number + 1}", question, page.text, page.starts)
        worth |= {at: value + _SPAN * read.logits[at[1]] for at, value in own.items()}
        margin = max(margin, read.margin)
    return worth, margin


def _best(values: Mapping[Place, float], count: int) -> list[Place]:
    return sorted(values, key=lambda at: -values[at])[:count]


def _retrieved(page: Page) -> float:
    """Retrieval's score in logits. A tool's result, or a score on another scale, counts as even."""
    score = page.evidence.score
    return math.log(score / (1 - score)) if score and 0 < score < 1 else 0.0
