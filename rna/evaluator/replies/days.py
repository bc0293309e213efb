"""Turns "tomorrow" and "Friday" into dates, when the instructions say what day it is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, timedelta

from rna.evaluator.replies.details import Detail, details

_OFFSETS = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = re.compile(rf"\b(?:{'|'.join([*_OFFSETS, *_WEEKDAYS])})\b", re.IGNORECASE | re.ASCII)
_NOW = re.compile(r"\b(?:today|now|current (?:date|time))\b", re.IGNORECASE)


def named_days(text: str, instructions: str) -> Iterator[Detail]:
    """A weekday may be the next one or the one after, since people use "next" for both."""
    if (today := _today(instructions)) is None:
        return
    for found in _DAY.finditer(text):
        word = found[0].lower()
        ahead = (_WEEKDAYS.index(word) - today.weekday()) % 7 if word in _WEEKDAYS else None
        for offset in [_OFFSETS[word]] if ahead is None else [ahead, ahead + 7]:
            day = today + timedelta(offset)
            yield Detail("date", f"{day:%m-%d}", found[0], *found.span(), unit=str(day.year))


def _today(instructions: str) -> date | None:
    for detail in details(instructions):
        said_to_be_now = _NOW.search(instructions, max(0, detail.start - 40), detail.start)
        if detail.kind == "date" and detail.unit and said_to_be_now:
            try:
                today = date.fromisoformat(f"{detail.unit}-{detail.value}")
            except ValueError:
                return None
            return today if date.min.year < today.year < date.max.year else None
    return None
