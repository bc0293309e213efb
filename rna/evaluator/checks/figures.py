"""Finds the numbers, units, dates and names in a claim that its evidence does not have.

Code is certain only when it has read a figure on each side and the two differ. Anything else that
it misses may be a translation, a count or a form that it cannot read, and is only a hint.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from rna.text.dates import MONTHS, days
from rna.text.english.bounds import reversed_limits
from rna.text.english.words import STOP_WORDS, sentences, stem, words
from rna.text.languages import language_of
from rna.text.quantities import Quantity, declared_scales, quantities

_CLOCK = re.compile(r"\b([01]?[0-9]|2[0-3]):[0-5]?[0-9]")
_CAPITALISED = re.compile(r"[^\W\d_a-z][^\W\d_]+")
_NOT_NAMES = frozenset({"am", "pm", "mr", "mrs", "ms", "dr"})
_MOST_COUNTED = 20


@dataclass(frozen=True)
class Absent:
    """A detail of a claim, as it is written there, that was not found in the evidence."""

    text: str
    certain: bool = False


def absent_details(claim: str, evidence: str) -> list[Absent]:
    """Figures, dates and names, with those that are certainly wrong first."""
    found = [*absent_figures(claim, evidence), *map(Absent, unknown_names(claim, evidence))]
    return sorted(found, key=lambda detail: not detail.certain)


def wrong_figures(claim: str, evidence: str) -> list[str]:
    """The numbers and dates of ``claim`` that ``evidence`` lacks, whether certainly or not."""
    return [detail.text for detail in absent_figures(claim, evidence)]


def absent_figures(claim: str, evidence: str) -> list[Absent]:
    ours, theirs = _languages(claim, evidence)
    known = _with_sums(quantities(evidence, theirs), evidence)
    scales = declared_scales(evidence)
    # A 24-hour time may be given as a 12-hour one, and a whole hour with its minutes.
    hours = {Fraction((int(hour) - 1) % 12 + 1) for hour in _CLOCK.findall(evidence)}
    dates = {reading for day in days(evidence, theirs) for reading in day.readings}
    dated = days(claim, ours)
    wrong = [
        Absent(claim[d.start : d.end], True) for d in dated if dates and not d.readings & dates
    ]
    figures = quantities(claim, ours)
    whole = _with_sums(figures, claim)[len(figures) :]
    settled = [(each.start, each.end) for each in whole if _has(known, each, scales)]
    settled += [(day.start, day.end) for day in dated if dates]
    for figure in figures:
        if figure.spelt and (figure.face <= 2 or (not figure.unit and _may_be_a_count(figure))):
            continue  # "one of", "the two sides": counting is for the verifier to judge
        on_the_hour = not figure.face and claim[figure.start - 1 : figure.start] == ":"
        if on_the_hour or (figure.unit is None and figure.value in hours):
            continue
        is_year = figure.face.denominator == 1 and 1000 <= figure.face <= 2999
        if not is_year and any(start <= figure.start < end for start, end in settled):
            continue
        if not _has(known, figure, scales):
            certain = any(_is_a_rival(figure, claim, other, evidence) for other in known)
            in_a_name = claim[figure.start - 1 : figure.start].isupper() and _may_be_a_count(figure)
            if certain or not in_a_name:  # the 3 of "MP3" is no figure
                wrong.append(Absent(figure.text, certain))
    wrong += map(Absent, reversed_limits(claim, evidence))
    return list(dict.fromkeys(wrong))


def unknown_names(claim: str, evidence: str) -> list[str]:
    """The capitalised words of ``claim``, other than first words, that ``evidence`` lacks."""
    ours, theirs = _languages(claim, evidence)
    if ours == "de":  # every noun has a capital
        return []
    known = {stem(word) for word in words(evidence)}
    months = {MONTHS[month - 1] for day in days(evidence, theirs) for month, _ in day.readings}
    known.update(stem(word) for each in quantities(claim, ours) for word in words(each.text))
    months.update(name for name in MONTHS if name in evidence)
    known.update(stem(name.lower()[:size]) for name in months for size in (3, 4, 9))
    initials = "".join(word[0] for word in re.findall(r"\b[A-Z]\w*", evidence))
    unknown = []
    for start, end in sentences(claim):
        for match in _CAPITALISED.finditer(claim, start, end):
            name, before = match[0], claim[start : match.start()].rstrip()
            plain = "".join(words(name))
            opens = not re.search(r"[^\W\d]", before) or before[-1] in ':"“'
            if opens or not name[0].isupper() or plain in STOP_WORDS or plain in _NOT_NAMES:
                continue
            if claim[match.start() - 1].isalnum() or (name.isupper() and name in initials):
                continue
            if not known.issuperset(map(stem, words(name))):
                unknown.append(name)
    return list(dict.fromkeys(unknown))


def _languages(claim: str, evidence: str) -> tuple[str, str]:
    """A claim of a few words does not show its language, and is taken to be in the evidence's."""
    ours, theirs = language_of(claim), language_of(evidence)
    is_english = sum(word in STOP_WORDS for word in words(claim)) > 1
    if ours == "en":
        return ours if is_english else theirs, theirs
    return ours, ours if theirs == "en" and len(evidence) < 4 * len(claim) + 200 else theirs


def _with_sums(figures: Sequence[Quantity], text: str) -> list[Quantity]:
    """The figures, and after them each pair such as "1 hour 30 minutes" as one."""
    sums = []
    for large, small in pairwise(figures):
        part = large.expressed_in(small.unit) if large.unit != small.unit else None
        if part and small.start - large.end <= len(", and "):
            written = text[large.start : small.end]
            sums.append(replace(small, text=written, start=large.start, face=part + small.value))
    return [*figures, *sums]


def _has(known: Sequence[Quantity], figure: Quantity, scales: set[int]) -> bool:
    return any(figure.text == other.text or _agree(figure, other, scales) for other in known)


def _may_be_a_count(figure: Quantity) -> bool:
    return figure.value.denominator == 1 and figure.value <= _MOST_COUNTED


def _is_a_rival(claimed: Quantity, claim: str, known: Quantity, evidence: str) -> bool:
    """Whether ``known`` is a figure of the same sort, so that the claim has got it wrong."""
    if claimed.unit and known.unit:
        alike = claimed.unit == known.unit or known.expressed_in(claimed.unit) is not None
        return alike or claimed.value == known.value
    if known.spelt and not known.unit and _may_be_a_count(known):
        return False
    if claimed.unit and claimed.value * 100 == known.value:  # perhaps in cents
        return False
    if claimed.unit or not _may_be_a_count(claimed):
        return not known.unit
    ours, theirs = _neighbours(claimed, claim), _neighbours(known, evidence)
    return any(one and one == other for one, other in zip(ours, theirs, strict=True))


def _neighbours(figure: Quantity, text: str) -> tuple[list[str], list[str]]:
    before, after = (
        text[max(0, figure.start - 30) : figure.start],
        text[figure.end : figure.end + 30],
    )
    return words(before)[-1:], words(after)[:1]


def _agree(claimed: Quantity, known: Quantity, scales: set[int]) -> bool:
    if claimed.unit and known.unit and claimed.unit != known.unit:
        return claimed.converts_to(known)
    if claimed.value == known.value:
        return True
    may_round = claimed.precision != 1 or claimed.scale > 1 or known.face.denominator > 1
    readings = [known.value]
    if known.scale == 1:
        readings += [known.face * scale for scale in scales]
        readings += [known.face * 100] if claimed.unit == "%" and not known.unit else []
    elif claimed.scale == 1:
        readings.append(known.face)  # "5 to 10 million"
    return any(
        reading == claimed.value or (may_round and claimed.rounds(reading / claimed.scale))
        for reading in readings
    )
