"""Whether English words make a figure a most or a least, as "up to 30 days" does."""

from __future__ import annotations

import re
from dataclasses import dataclass

from rna.text.quantities import Quantity

_LONGEST = 30
_BEFORE = re.compile(
    r"\b(?P<denied>not? )?(?:"
    r"(?P<most>up to|at most|(?:less|fewer) than|under|below|within|maximum(?: of)?)"
    r"|at least|(?:more|greater) than|over|above|minimum(?: of)?) $",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Bound:
    text: str
    """The figure with the words that bound it."""
    is_upper: bool


def bound_of(figure: Quantity, text: str) -> Bound | None:
    if not (found := _BEFORE.search(text, max(0, figure.start - _LONGEST), figure.start)):
        return None
    return Bound(found[0] + figure.text, bool(found["most"]) != bool(found["denied"]))
