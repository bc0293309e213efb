"""Whether two texts say the same, judged by their words and with no model."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rna.evaluator.labels import is_right
from rna.evaluator.quantities import quantities
from rna.models.text import sentences, stem, terms, words

AGREE = 0.6
"""The `agreement` from which two answers count as the same."""

_NEGATION = re.compile(r"\b(?:no|not|never|cannot|none)\b|n['’]t\b", re.IGNORECASE)
_ARTICLES = frozenset(("a", "an", "the"))


def _content(text: str) -> set[str]:
    return set(terms(text) or words(text))


def agreement(one: str, other: str) -> float:
    """The share of the shorter answer's words that the longer has, so prose can match a phrase.

    It is 0 when they give different figures, or when one negates what the other says.
    """
    short, long = sorted((one, other), key=lambda text: (len(terms(text)), len(text)))
    if not terms(short):  # "Yes" and "No" have no word that carries meaning
        return float(bool(words(short)) and words(long)[: len(words(short))] == words(short))
    mine, theirs = _content(short), _content(long)
    figures, other_figures = ({t for t in each if t[0].isdigit()} for each in (mine, theirs))
    if (figures - other_figures and other_figures - figures) or _measured_otherwise(short, long):
        return 0.0
    negated = bool(_NEGATION.search(short))
    spoken = (long[start:end] for start, end in sentences(long))
    nearest = max(spoken, key=lambda said: len(mine & _content(said)), default=long)
    if negated != bool(_NEGATION.search(nearest)) and (negated or len(mine) > 2):
        return 0.0
    if not negated and f" not{_spelt(short)}" in _spelt(re.sub(r"n['’]t\b", " not", long)):
        return 0.0
    return len(mine & theirs) / len(mine)


def _measured_otherwise(one: str, other: str) -> bool:
    """Whether they have a number in common, but never with the same sign, scale and unit."""
    pairs = [(a, b) for a in quantities(one) for b in quantities(other) if a.face == b.face]
    return bool(pairs) and not any(
        a.minus == b.minus
        and (a.scale == b.scale or 1 in (a.scale, b.scale))
        and (a.unit == b.unit or None in (a.unit, b.unit))
        for a, b in pairs
    )


def _spelt(text: str) -> str:
    every = words(text)
    kept = [word for word in every if word not in _ARTICLES] or every
    return f" {' '.join(stem(word) if word[0].isdigit() else word for word in kept)} "


def holds(text: str, phrase: str) -> bool:
    """Whether ``text`` has the words of ``phrase`` in order, whatever their case or punctuation."""
    return bool(words(phrase)) and _spelt(phrase) in _spelt(text)


def matches(answer: str, accepted: Sequence[str]) -> bool:
    """Whether the answer holds an accepted one, or half overlaps it and does not contradict it.

    Token F1 alone would take "30 days" for "25 days".
    """
    return any(
        (is_right(answer, [each]) or holds(answer, each)) and agreement(answer, each) > 0
        for each in accepted
    )
