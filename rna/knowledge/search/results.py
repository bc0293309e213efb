"""From candidates to results: reranked, without repeats, and with neighbours joined."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rna.contracts.evidence import Passage
from rna.knowledge.documents import headed
from rna.models.local import Reranker
from rna.text.english.words import STOP_WORDS, words
from rna.text.markup import visible
from rna.text.unspaced import search_words

_MOST_WORDS = 64
_SPARE = 4
"""How many more candidates are reranked than are wanted. Those behind them seldom catch up."""
_MOST_JOINED = 3
# Alone, the reranker does worse on scientific claims than the fused score does, so both count.
_FUSED, _RERANKED = 0.6, 0.3


@dataclass(frozen=True)
class Hit:
    """A candidate for ``query``, with its ``strength`` in logits.

    ``place`` is its document and position, where the store knows them.
    """

    passage: Passage
    strength: float
    query: str
    place: tuple[str, int] | None = None


def keywords(text: str) -> list[str]:
    every = list(dict.fromkeys(search_words(text.lower())))
    return ([word for word in every if word not in STOP_WORDS] or every)[-_MOST_WORDS:]


def spaced(text: str) -> str:
    """Normalise text so that a substring test finds only whole phrases."""
    return f" {' '.join(words(text))} "


def rank(hits: Sequence[Hit], count: int, reranker: Reranker | None) -> list[Passage]:
    """The best ``count`` passages of ``hits``, which come best first, with scores from 0 to 1."""
    distinct: dict[tuple[str, str | None, str], Hit] = {}
    for hit in hits:
        distinct.setdefault((hit.passage.source, hit.passage.section, hit.passage.text), hit)
    ranked = list(distinct.values())
    if reranker is not None and ranked:
        logits = [
            reranker.score(hit.query, [_as_read(hit.passage)])[0]
            for hit in ranked[: max(count, 3) + _SPARE]
        ]
        logits += [min(logits)] * (len(ranked) - len(logits))
        ranked = [
            replace(hit, strength=_FUSED * hit.strength + _RERANKED * logit)
            for hit, logit in zip(ranked, logits, strict=True)
        ]
        ranked.sort(key=lambda hit: -hit.strength)
    return [_joined(group) for group in _neighbours(ranked, count)]


def _as_read(passage: Passage) -> str:
    return headed(passage.title, passage.section, visible(passage.text).text)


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
