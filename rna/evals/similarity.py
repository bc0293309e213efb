"""Whether two texts say the same, judged by their words and with no model."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Sequence, Set
from fractions import Fraction

from rna.evaluator import is_right
from rna.foundation.values import as_text
from rna.text.english.words import sentences, stem, terms, words
from rna.text.quantities import quantities

AGREE = 0.6
"""The `agreement` from which two answers count as the same."""

_NEGATION = re.compile(r"\b(?:no|not|never|cannot|none)\b|n['’]t\b", re.IGNORECASE)
_ARTICLES = frozenset(("a", "an", "the"))
_OPPOSITES = (
    (
        r"more|over|above|greater|higher|longer|at least",
        r"less|fewer|under|below|lower|shorter|at most|up to",
    ),
    (r"before|until|earlier", r"after|since|later"),
    (r"minimum", r"maximum"),
    (r"r[io]ses?|increas\w+|grew|up", r"f[ae]lls?|decreas\w+|dropp?\w*|down"),
    (r"allowed|permitted", r"forbidden|prohibited|banned"),
    (r"required|mandatory", r"optional"),
    (r"approved|accepted", r"rejected|denied|refused"),
    (r"includ\w+|with", r"exclud\w+|without"),
    (r"a\.?m", r"p\.?m"),
)
_BOUNDS = {
    r"\bnot? later than": "before",
    r"\bnot? more than": "at most",
    r"\bnot? (?:less|fewer) than": "at least",
}
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w*|[A-Z]\w{1,60}+(?= [A-Z\d])")
_EITHER = re.compile(r"\S{1,30} or \S{1,30}")
_PHRASE = 3
"""Up to this many terms, an answer has no word to spare."""


def _content(text: str) -> set[str]:
    return {*_worded(text), *map(str, _figures(text))} or set(terms(text) or words(text))


def agreement(one: str, other: str) -> float:
    """The share of the shorter answer's words that the longer has, so prose can match a phrase.

    It is 0 when they give different figures or names, or when one negates or reverses the other.
    """
    if (fields := _fields(one)) and (others := _fields(other)) and (both := fields.keys() & others):
        return min(
            float(fields[key] == others[key]) or agreement(fields[key], others[key]) for key in both
        )
    for bound, plain in _BOUNDS.items():
        one, other = (re.sub(bound, plain, text, flags=re.IGNORECASE) for text in (one, other))
    short, long = sorted((one, other), key=lambda text: (len(terms(text)), len(text)))
    if not terms(short):  # "Yes" and "No" have no word that carries meaning
        return float(bool(words(short)) and words(long)[: len(words(short))] == words(short))
    mine, theirs = _content(short), _content(long)
    if _each_has_its_own(_figures(short), _figures(long)) or _measured_otherwise(short, long):
        return 0.0
    if len(theirs) <= _PHRASE and _each_has_its_own(_worded(short), _worded(long)):
        return 0.0
    negated = bool(_NEGATION.search(short))
    spoken = (long[start:end] for start, end in sentences(long))
    nearest = max(spoken, key=lambda said: len(mine & _content(said)), default=long)
    if _reversed(short, nearest) or (_lacks_a_name(long, short) and _lacks_a_name(short, nearest)):
        return 0.0
    if negated != bool(_NEGATION.search(nearest)) and (negated or len(mine) > 2):
        return 0.0
    denials = _spelt(re.sub(r"n['’]t\b|\b(?:no(?![,.])|never)\b", " not", long, flags=re.I))
    if not negated and f" not{_spelt(short)}" in denials:
        return 0.0
    return len(mine & theirs) / len(mine)


def _fields(text: str) -> dict[str, str]:
    """Of an answer that is a JSON object, as an output type's is."""
    with contextlib.suppress(ValueError, RecursionError):
        if text.lstrip().startswith("{"):
            return {key: as_text(value) for key, value in json.loads(text).items()}
    return {}


def _each_has_its_own(one: Set[object], other: Set[object]) -> bool:
    return bool(one - other and other - one)


def _figures(text: str) -> set[Fraction]:
    return {each.face for each in quantities(text)}


def _worded(text: str) -> set[str]:
    """Its terms without its numbers, so that "two hours" has nothing that "2 hours" lacks."""
    return set(terms(" ".join(word for word in words(text) if not quantities(word))))


def _lacks_a_name(text: str, other: str) -> bool:
    """Whether ``other`` has a capitalised word that ``text`` has in no form."""
    known = set(map(stem, words(text)))
    for each in quantities(other):  # "5 USD" names nobody
        other = other.replace(each.text, "0")
    names = (
        name for name in _NAME.findall(other) if name != "I" and (name[1:] == "" or terms(name))
    )
    return any(not known.issuperset(map(stem, words(name))) for name in names)


def _reversed(one: str, other: str) -> bool:
    for pair in _OPPOSITES:
        said = [
            {side for side in pair if re.search(rf"(?<![a-z])(?:{side})\b", text, re.IGNORECASE)}
            for text in (one, other)
        ]
        if _each_has_its_own(*said):
            return True
    return False


def _measured_otherwise(one: str, other: str) -> bool:
    """Whether they have a number in common, but never with the same sign, scale and unit."""
    pairs = [(a, b) for a in quantities(one) for b in quantities(other) if a.face == b.face]
    return bool(pairs) and not any(
        a.minus == b.minus
        and (a.scale == b.scale or any(each.scale == 1 and not each.unit for each in (a, b)))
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


def _hedges(answer: str, accepted: str) -> bool:
    """Whether it offers the accepted figure as one of two, as "10 or 20 days" does."""
    right = _figures(accepted)
    offered = (_figures(pair) for pair in _EITHER.findall(answer))
    return any(each & right and each - right for each in offered)


def matches(answer: str, accepted: Sequence[str]) -> bool:
    """Whether the answer holds an accepted one, or half overlaps it and does not contradict it.

    Token F1 alone would take "30 days" for "25 days".
    """
    return any(
        (is_right(answer, [each]) or holds(answer, each))
        and agreement(answer, each) > 0
        and not _hedges(answer, each)
        for each in accepted
    )
