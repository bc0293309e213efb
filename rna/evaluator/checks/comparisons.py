"""A small verifier passes "A is older than B" and its opposite alike, so it is asked both."""

from __future__ import annotations

import re

from rna.evaluator.judges.base import Judgement

_PAIRS = """
before/after earlier/later older/younger newer/older more/less fewer/more higher/lower
larger/smaller bigger/smaller greater/smaller longer/shorter taller/shorter heavier/lighter
faster/slower cheaper/dearer above/below over/under
"""
# In reverse, so that a word's first pair is the one that counts.
_OPPOSITES = dict(
    pair for one in _PAIRS.split()[::-1] for pair in (one.split("/")[::-1], one.split("/"))
)
_COMPARING = re.compile(rf"\b(?:{'|'.join(_OPPOSITES)})\b")


def opposite(claim: str, premise: str) -> str | None:
    """``claim`` turned round, if it draws a comparison that ``premise`` does not state."""
    stated = set(_COMPARING.findall(premise.lower()))
    drawn = [found for found in _COMPARING.finditer(claim) if found[0] not in stated]
    if not drawn or not re.search(r"\d", premise):
        return None
    return claim[: drawn[0].start()] + _OPPOSITES[drawn[0][0]] + claim[drawn[0].end() :]


def preference(claimed: Judgement, opposed: Judgement) -> float:
    """The chance of the claim, given that exactly one of the two holds."""
    only_claimed = claimed.supports * (1 - opposed.supports)
    only_opposed = opposed.supports * (1 - claimed.supports)
    return round(only_claimed / (only_claimed + only_opposed or 1), 4)
