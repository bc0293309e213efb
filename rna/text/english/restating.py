"""Gives a claim's amounts in its source's units, for a model that cannot convert them."""

from __future__ import annotations

import re

from rna.text.english.words import coverage, sentences
from rna.text.quantities import Quantity, quantities

_MOST_FIGURES = 12
_NEAR = len(" and ")
_RATE = re.compile(r" (?:an?|per|each|every) (?:hour|day|week|month|year)\b|/")


def restated(claim: str, source: str) -> str:
    """``claim``, with "90 minutes" as "1.5 hours" if the source's nearest sentence has that."""
    if not (ours := _amounts(claim)):
        return claim
    said = (source[start:end] for start, end in sentences(source))
    known = _amounts(max(said, key=lambda each: coverage(claim, each), default=""))
    for figure in reversed(ours):
        equal = [each for each in known if _is_equal(figure, each)]
        if equal and all(each.face != figure.face for each in equal):
            claim = claim[: figure.start] + equal[0].text + claim[figure.end :]
    return claim


def _amounts(text: str) -> list[Quantity]:
    """The figures that stand alone with a unit. Half of "2 to 4 weeks" or of a rate does not."""
    figures = quantities(text)[:_MOST_FIGURES]
    return [
        figure
        for figure in figures
        if figure.unit and not (figure.ordinal or figure.minus or figure.bracketed)
        if text[figure.start : figure.end] == figure.text and not _RATE.match(text, figure.end)
        if not any(_adjoin(figure, other) for other in figures if other is not figure)
    ]


def _adjoin(one: Quantity, other: Quantity) -> bool:
    return max(one.start, other.start) - min(one.end, other.end) <= _NEAR


def _is_equal(one: Quantity, other: Quantity) -> bool:
    return one.converts_to(other) or (one.unit, one.value) == (other.unit, other.value)
