"""Finds the numbers, units, dates and names in a claim that its evidence does not have."""

from __future__ import annotations

import re
from fractions import Fraction

from rna.text.english.quantities import Quantity, declared_scales, quantities
from rna.text.english.words import STOP_WORDS, sentences, stem, words

_MONTH_NAMES = (
    "January February March April May June July August September October November December"
)
_MONTHS = _MONTH_NAMES.split()
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]}|t?\\.)?" for name in _MONTHS)
_DAY = r"([0-3]?[0-9])(?:st|nd|rd|th)?"
_WRITTEN_DATE = re.compile(rf"\b(?:({_MONTH}) {_DAY}|{_DAY} (?:of )?({_MONTH}))(?![\w])")
_ISO_DATE = re.compile(r"\b[0-9]{4}-(0[1-9]|1[0-2])-([0-3][0-9])")
_CLOCK = re.compile(r"\b([01]?[0-9]|2[0-3]):[0-5]?[0-9]")
_CAPITALISED = re.compile(r"[^\W\d_a-z][^\W\d_]+")
_NOT_NAMES = frozenset({"am", "pm", "mr", "mrs", "ms", "dr"})


def wrong_figures(claim: str, evidence: str) -> list[str]:
    """The numbers and dates of ``claim`` that ``evidence`` lacks, or has in another unit."""
    known = quantities(evidence)
    scales = declared_scales(evidence)
    # A 24-hour time may be given as a 12-hour one, and a whole hour with its minutes.
    hours = {Fraction((int(hour) - 1) % 12 + 1) for hour in _CLOCK.findall(evidence)}
    wrong = []
    for figure in quantities(claim):
        if figure.spelt and (figure.unit is None or figure.face <= 2):
            continue  # "one of", "the two sides": counting is for the verifier to judge
        on_the_hour = not figure.face and claim[figure.start - 1 : figure.start] == ":"
        if on_the_hour or (figure.unit is None and figure.value in hours):
            continue
        if not any(_agree(figure, other, scales) for other in known):
            wrong.append(figure.text)
    dates = _dates(evidence)
    if dates:
        wrong += [written for date, written in _dates(claim).items() if date not in dates]
    return list(dict.fromkeys(wrong))


def unknown_names(claim: str, evidence: str) -> list[str]:
    """The capitalised words of ``claim``, other than first words, that ``evidence`` lacks."""
    known = {stem(word) for word in words(evidence)}
    known.update(stem(_MONTHS[month].lower()) for month, _ in _dates(evidence))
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


def _dates(text: str) -> dict[tuple[int, int], str]:
    """Each (month from 0, day), and how it was written."""
    found = {(int(match[1]) - 1, int(match[2])): match[0] for match in _ISO_DATE.finditer(text)}
    short = [name[:3] for name in _MONTHS]
    for match in _WRITTEN_DATE.finditer(text):
        found[short.index((match[1] or match[4])[:3]), int(match[2] or match[3])] = match[0]
    return found
