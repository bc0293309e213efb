"""The second hop: what a passage leads to, among what it leaves unanswered.

"Where was the director of Vertigo born?" shares little with the page that answers it. That page
is found by a rare name that it shares with the page on Vertigo, and by the word "born".
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

from rna.knowledge.documents import Chunk, headed, heading
from rna.knowledge.index.index import Index
from rna.knowledge.search.filters import Test
from rna.knowledge.search.results import Hit, keywords, spaced
from rna.text.english.names import new_names
from rna.text.english.words import terms

_MOST_NAMES = 40
_DEPTH = 50
# Logits for each signal, fitted on half of benchmarks/retrieval.py's multi-hop questions.
_RARE_NAME, _IN_HEADING, _OPEN_WORDS, _LIKE_QUESTION, _LIKE_REST, _BIAS = 5, 2, 2.4, 5, 6.5, -10


@dataclass(frozen=True)
class Lead:
    """What to search for next. ``rest`` is the question less the words that the passage covers."""

    question: str
    names: tuple[str, ...]
    rest: str

    @classmethod
    def of(cls, question: str, passage: str) -> Self:
        known = set(terms(passage))
        rest = " ".join(
            w for w in question.split() if not terms(w) or not known.issuperset(terms(w))
        )
        names = tuple(new_names(passage, question)[:_MOST_NAMES])
        return cls(question, names, rest if terms(rest) else question)

    @property
    def query(self) -> str:
        """The lead as plain words, for a store that can only be asked that way."""
        return " ".join([*keywords(self.rest), *self.names[:10]])


def linked(index: Index, lead: Lead, test: Test) -> list[Hit]:
    """Candidates for the next hop, best first."""
    catalog, embed = index.catalog, index.embedder.embed_query
    open_words = keywords(lead.rest)
    direction = _LIKE_QUESTION * embed(lead.question) + _LIKE_REST * embed(lead.query)
    length = math.sqrt(direction @ direction) or 1.0
    unit = (direction / length).astype("float32")
    found = [
        *index.dense(unit, _DEPTH, test),
        *index.lexical([open_words], _DEPTH, test),
        *index.lexical([lead.names], _DEPTH, test),
        *index.lexical([lead.names, open_words], _DEPTH, test),
    ]
    chunks = {chunk.id: chunk for chunk, _ in found}
    cosines = index.nearest(unit, len(chunks), list(chunks))
    weights = catalog.weights(open_words, list(chunks))
    most = math.log(catalog.count() + 1)
    rarity = {name: 1 - math.log(catalog.count(name) or 1) / most for name in lead.names}
    spelt = {name: spaced(name) for name in sorted(rarity, key=lambda name: -rarity[name])}

    def hit(chunk: Chunk) -> Hit:
        text = spaced(headed(chunk.title, chunk.section, chunk.text))
        above = spaced(heading(chunk.title, chunk.section))
        shared = [name for name in spelt if spelt[name] in text]
        titled = [name for name in shared if spelt[name] in above]
        strength = (
            _RARE_NAME * (rarity[shared[0]] if shared else 0)
            + _IN_HEADING * (rarity[titled[0]] if titled else 0)
            + _OPEN_WORDS * weights.get(chunk.id, 0) / most
            + length * cosines.get(chunk.id, 0)
        )
        query = " ".join([*(titled or shared)[:1], lead.rest])
        return Hit(chunk.passage(), strength + _BIAS, query, (chunk.document, chunk.position))

    return sorted(map(hit, chunks.values()), key=lambda each: -each.strength)
