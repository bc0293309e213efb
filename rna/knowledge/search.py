"""Search: dense and lexical candidates, fused, then reranked."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from rna.contracts.evidence import Passage
from rna.knowledge.documents import Chunk, headed
from rna.knowledge.filters import Test, Where, compile_filter
from rna.knowledge.index import Index
from rna.models.reranker import Reranker
from rna.models.text import STOP_WORDS

_DEPTH = 50
_MOST_WORDS = 64
_RERANKED = 12
_MOST_JOINED = 3


@dataclass(frozen=True)
class Hit:
    """A candidate. ``strength`` is in logits; ``place`` is its document and position, if known."""

    passage: Passage
    strength: float
    place: tuple[str, int] | None = None


class Finder(Protocol):
    """Where candidates come from. It returns nothing that ``where`` excludes."""

    def find(self, query: str, count: int, where: Where) -> list[Hit]:
        """At least ``count`` if there are so many, best first."""

    def documents(self, where: Where, sources: Sequence[str] | None) -> Iterator[list[Passage]]:
        """Whole documents, each as its passages in order."""

    def size(self) -> tuple[int, int] | None:
        """Documents and characters, where that is cheap to know."""


class IndexFinder:
    def __init__(self, index: Index) -> None:
        self._index = index

    def find(self, query: str, count: int, where: Where) -> list[Hit]:
        test = compile_filter(where)
        self._index.ready()
        depth = max(_DEPTH, count * 2)
        dense, lexical = self.dense(query, depth, test), self.lexical(query, depth, test)
        chunks = {chunk.id: chunk for chunk, _ in (*dense, *lexical)}
        cosines = {chunk.id: score for chunk, score in dense}
        weights = {chunk.id: score for chunk, score in lexical}
        # What one list lacks scored no better there than that list's last entry.
        low_cosine = min(cosines.values(), default=0.0)
        low_weight = min(weights.values()) if len(weights) == depth else 0.0
        top_weight = max(weights.values(), default=0.0) or 1.0
        hits = [
            Hit(
                chunk.passage(),
                6 * cosines.get(id_, low_cosine)
                + 3 * weights.get(id_, low_weight) / top_weight
                - 5,
                (chunk.document, chunk.position),
            )
            for id_, chunk in chunks.items()
        ]
        return sorted(hits, key=lambda hit: -hit.strength)

    def dense(self, query: str, depth: int, test: Test) -> list[tuple[Chunk, float]]:
        catalog = self._index.catalog
        vector = self._index.embedder.embed_query(query)
        nearest = self._index.nearest(vector, depth)
        chunks = list(filter(test, catalog.chunks(list(nearest))))
        if len(nearest) == depth and len(chunks) < depth / 2:
            allowed = [chunk.id for chunk in catalog.scan() if test(chunk)]
            nearest = self._index.nearest(vector, depth, allowed)
            chunks = catalog.chunks(list(nearest))
        return sorted(((c, nearest[c.id]) for c in chunks), key=lambda hit: (-hit[1], hit[0].id))

    def lexical(self, query: str, depth: int, test: Test) -> list[tuple[Chunk, float]]:
        every = list(dict.fromkeys(re.findall(r"[^\W_]+", query.lower())))
        words = ([word for word in every if word not in STOP_WORDS] or every)[-_MOST_WORDS:]
        found: list[tuple[Chunk, float]] = []
        offset, page = 0, depth
        while words and len(found) < depth:
            matches = self._index.catalog.matches(words, page, offset)
            found += [match for match in matches if test(match[0])]
            if len(matches) < page:
                break
            offset, page = offset + page, min(page * 8, 20_000)
        return found[:depth]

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


def rank(query: str, hits: Sequence[Hit], count: int, reranker: Reranker | None) -> list[Passage]:
    """The best ``count`` passages, with scores from 0 to 1."""
    distinct = list({(h.passage.source, h.passage.text): h for h in reversed(hits)}.values())[::-1]
    distinct.sort(key=lambda hit: -hit.strength)
    if reranker is not None and distinct:
        head, tail = distinct[: max(_RERANKED, count)], distinct[max(_RERANKED, count) :]
        texts = [headed(h.passage.title, h.passage.section, h.passage.text) for h in head]
        logits = reranker.score(query, texts)
        logits += [min(logits)] * len(tail)
        distinct = [
            replace(hit, strength=0.6 * hit.strength + 0.25 * logit)
            for hit, logit in zip(distinct, logits, strict=True)
        ]
        distinct.sort(key=lambda hit: -hit.strength)
    return [_joined(group) for group in _neighbours(distinct, count)]


def _neighbours(hits: Sequence[Hit], count: int) -> list[list[Hit]]:
    """Hits in order, each put with a better one that it adjoins in the same section."""
    groups: list[list[Hit]] = []
    for hit in hits:
        beside = [g for g in groups if len(g) < _MOST_JOINED and any(_adjoin(hit, h) for h in g)]
        if beside:
            beside[0].append(hit)
        elif len(groups) == count:
            break
        else:
            groups.append([hit])
    return groups


def _adjoin(one: Hit, other: Hit) -> bool:
    if one.place is None or other.place is None or one.passage.section != other.passage.section:
        return False
    return one.place[0] == other.place[0] and abs(one.place[1] - other.place[1]) == 1


def _joined(group: Sequence[Hit]) -> Passage:
    in_order = sorted(group, key=lambda hit: hit.place or ("", 0))
    score = 1 / (1 + math.exp(-max(group[0].strength, -30)))
    text = "".join(hit.passage.text for hit in in_order).strip()
    return group[0].passage.model_copy(update={"text": text, "score": round(score, 6)})
