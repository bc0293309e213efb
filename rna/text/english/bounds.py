"""Finds a claim's "at least 30 days" where its source has "up to 30 days", or the reverse."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

from rna.text.english.words import denies, terms, words
from rna.text.quantities import quantities

_LONGEST_WORDS = 30
_LONGEST_CLAUSE = 200
_MOST_COMPARED = 20
_BEFORE = re.compile(
    r"\b(?P<denied>not? )?(?:"
    r"(?P<most>up to|at most|(?:less|fewer) than|under|below|maximum(?: of)?)"
    r"|at least|(?:more|greater) than|over|above|minimum(?: of)?) $",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.,;:!?](?:\s|$)|\n")


@dataclass(frozen=True)
class _Limit:
    amount: tuple[str | None, Fraction]
    text: str
    words: frozenset[str]
    """Those that make it a limit."""
    is_upper: bool
    clause: str
    """The rest of the clause that it stands in."""


def reversed_limits(claim: str, source: str) -> list[str]:
    """The limits of ``claim`` that ``source`` has in a clause of the same words, turned round.

    Any other word can make the two agree: "must weigh under 23 kg" and "over 23 kg are refused".
    """
    if not (claimed := _limits(claim)):
        return []
    known = defaultdict(list)
    for limit in _limits(source):
        known[limit.amount].append(limit)
    return [ours.text for ours in claimed if _is_reversed(ours, known[ours.amount])]


def _is_reversed(ours: _Limit, known: list[_Limit]) -> bool:
    gist = _gist(ours)
    alike = [each for each in known[:_MOST_COMPARED] if _gist(each) == gist]
    # The "over" of "carry over 5 days" is no limit, which shows in the source's having it too.
    return bool(alike) and all(
        each.is_upper != ours.is_upper and not ours.words.issubset(words(each.clause))
        for each in alike
    )


def _gist(limit: _Limit) -> tuple[set[str], bool]:
    return set(terms(limit.clause)), denies(limit.clause)


def _limits(text: str) -> list[_Limit]:
    limits = []
    for figure in quantities(text):
        if found := _BEFORE.search(text, max(0, figure.start - _LONGEST_WORDS), figure.start):
            before = text[max(0, found.start() - _LONGEST_CLAUSE) : found.start()]
            after = text[figure.end : figure.end + _LONGEST_CLAUSE]
            clause = f"{_CLAUSE_END.split(before)[-1]} {_CLAUSE_END.split(after)[0]}"
            is_upper = bool(found["most"]) != bool(found["denied"])
            amount, wording = (figure.unit, figure.value), frozenset(words(found[0]))
            limits.append(_Limit(amount, found[0] + figure.text, wording, is_upper, clause))
    return limits
