"""Finds the sentences of the evidence that a sentence of an answer rests on."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rna.contracts.claims import Citation
from rna.contracts.evidence import Evidence
from rna.text.english.words import terms
from rna.text.quantities import quantities
from rna.text.statements import Statement, heading, statements

_MOST_QUOTES = 3
_FIGURE_WEIGHT = 2.0
_CONTEXT_WEIGHT = 0.25
_LEAST_GAIN = 0.15
"""A further quote must add a figure, or this share of what the first quote gave."""


@dataclass(frozen=True, eq=False)
class Quote:
    evidence: Evidence
    statement: Statement

    @property
    def citation(self) -> Citation:
        start, end = self.statement.start, self.statement.end
        return Citation(evidence=self.evidence.id, quote=self.evidence.text[start:end])


def supporting_quotes(sentence: str, question: str, evidence: Sequence[Evidence]) -> list[Quote]:
    """The few statements that together share the most with ``sentence``, the best first.

    A rare word counts for more than a common one, and a figure for more than a word. Between
    similar statements, the question's words and the rest of the passage decide. This only proposes
    quotes: whether they support the sentence is for the evaluator to say.

    Another passage is quoted only for a figure. Quoting it for a word would lend support to a
    sentence that puts one passage's figure on another's subject.
    """
    own = {Quote(item, said): _keys(said.text) for item, said in _statements_of(evidence)}
    passages = {item.id: _keys(f"{heading(item)}\n{item.text}") for item in evidence}
    counts = Counter(key for keys in own.values() for key in keys)

    def weight(keys: frozenset[str]) -> float:
        return math.fsum(
            math.log(1 + len(own) / max(counts[key], 1)) * (_FIGURE_WEIGHT if _figure(key) else 1)
            for key in keys
        )

    asked, lacking = _keys(question), _keys(sentence)
    topic = asked | lacking

    def worth(quote: Quote) -> float:
        context = weight(own[quote] & asked) + weight(passages[quote.evidence.id] & topic)
        return weight(own[quote] & lacking) + _CONTEXT_WEIGHT * context

    chosen: list[Quote] = []
    least = 0.0
    while len(chosen) < _MOST_QUOTES:
        useful = [
            quote
            for quote, keys in own.items()
            if any(map(_figure, (keys & lacking) - asked))
            or (
                weight(keys & lacking) > least
                and all(c.evidence is quote.evidence for c in chosen[:1])
            )
        ]
        if not useful:
            break
        chosen.append(best := max(useful, key=worth))
        least = least or _LEAST_GAIN * weight(own[best] & lacking)
        lacking -= own[best]
    return chosen


def share_quoted(sentence: str, question: str, quotes: Sequence[Quote]) -> float:
    """How much of what ``sentence`` adds to the question is in the quotes, from 0 to 1."""
    added = _keys(sentence) - _keys(question)
    quoted = _keys("\n".join(each.statement.text for each in quotes))
    return len(added & quoted) / len(added) if added else float(bool(quotes))


def _statements_of(evidence: Sequence[Evidence]) -> list[tuple[Evidence, Statement]]:
    return [(item, said) for item in evidence for said in statements(item.text)]


def _keys(text: str) -> frozenset[str]:
    """Word stems, and each figure by its value, so that "twelve" meets "12"."""
    found = {term for term in terms(text) if not term[0].isdigit()}
    return frozenset(found | {f"#{each.value}" for each in quantities(text)})


def _figure(key: str) -> bool:
    return key.startswith("#")
