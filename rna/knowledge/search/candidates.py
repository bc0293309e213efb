"""Finding candidates: by meaning and by words, with the two scores fused."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Protocol

from rna.contracts.evidence import Passage
from rna.knowledge.documents import Chunk, headed
from rna.knowledge.index.index import Index
from rna.knowledge.search.filters import Where, compile_filter
from rna.knowledge.search.results import Hit, keywords, spaced
from rna.knowledge.search.second_hop import Lead, linked
from rna.text.english.words import coverage, terms

_DEPTH = 50
# Logits for each signal. Adding scores ranks better than fusing ranks, which forgets how far
# ahead the first result is.
_COSINE, _WORDS, _NAMED_TITLE, _BIAS = 6, 3, 1, -5
_STRONG_MATCH = 20.0
"""A BM25 score that takes several rare words."""


class Finder(Protocol):
    """Where candidates come from. It returns nothing that ``where`` excludes."""

    def find(self, query: str, count: int, where: Where) -> list[Hit]:
        """At least ``count`` if there are so many, best first."""

    def follow(self, lead: Lead, count: int, where: Where) -> list[Hit]:
        """The same, for the next hop."""

    def documents(self, where: Where, sources: Sequence[str] | None) -> Iterator[list[Passage]]:
        """Whole documents, each as its passages in order."""

    def size(self) -> tuple[int, int] | None:
        """Documents and characters, where that is cheap to know."""


class IndexFinder:
    def __init__(self, index: Index) -> None:
        self._index = index

    def find(self, query: str, count: int, where: Where) -> list[Hit]:
        test, index = compile_filter(where), self._index
        index.ready()
        depth = max(_DEPTH, count * 2)
        dense = index.dense(index.embedder.embed_query(query), depth, test)
        lexical = index.lexical([keywords(query)], depth, test)
        cosines = {chunk.id: score for chunk, score in dense}
        weights = {chunk.id: score for chunk, score in lexical}
        # What one list lacks scored no better there than that list's last entry.
        low_cosine = min(cosines.values(), default=0.0)
        low_weight = min(weights.values()) if len(weights) == depth else 0.0
        top_weight = max(weights.values(), default=0.0) or 1.0
        conviction = _conviction(query, *lexical[0]) if lexical else 1.0
        asked = spaced(query)

        def hit(chunk: Chunk) -> Hit:
            title = (chunk.title or "").partition(" (")[0]
            behind = 1 - weights.get(chunk.id, low_weight) / top_weight
            strength = (
                _COSINE * cosines.get(chunk.id, low_cosine)
                + _WORDS * (1 - conviction * behind)
                + _NAMED_TITLE * (spaced(title) in asked and bool(terms(title)))
            )
            return Hit(chunk.passage(), strength + _BIAS, query, (chunk.document, chunk.position))

        chunks = {chunk.id: chunk for chunk, _ in (*dense, *lexical)}
        return sorted(map(hit, chunks.values()), key=lambda each: -each.strength)

    def follow(self, lead: Lead, count: int, where: Where) -> list[Hit]:
        test = compile_filter(where)
        self._index.ready()
        return linked(self._index, lead, test)

    def documents(self, where: Where, sources: Sequence[str] | None) -> Iterator[list[Passage]]:
        test = compile_filter(where)
        self._index.ready()
        for source in [None] if sources is None else sources:
            chunks = filter(test, self._index.catalog.scan(source))
            for _, run in itertools.groupby(chunks, key=lambda chunk: chunk.document):
                yield [chunk.passage() for chunk in run]

    def size(self) -> tuple[int, int]:
        self._index.ready()
        return self._index.catalog.size()


def _conviction(query: str, best: Chunk, weight: float) -> float:
    """How far to trust a search by words, from 0 to 1, given its best match.

    Asked in other words than the text's, it still has a best match, which shares a word by chance.
    """
    share = coverage(query, headed(best.title, best.section, best.text))
    return max(share, min(1.0, weight / _STRONG_MATCH)) ** 2
