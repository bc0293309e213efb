"""A document's date, from its metadata. It decides which of two sources is the more recent."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from rna.contracts.base import Json
from rna.knowledge.search.filters import instant

_KEYS = ("timestamp", "updated", "date")
_LONGEST = 80
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_UNIX_TIME = re.compile(r"\d{9,13}(?:\.\d+)?")
_UNREADABLE = "is not a date that rna can read"


def dated(
    fields: Mapping[str, Json], report: Callable[[str], None] | None = None
) -> datetime | None:
    """Return the first date among the fields. ``report`` is told of each that cannot be used."""
    named = {key.strip().lower(): value for key, value in fields.items()}
    for key in _KEYS:
        if (value := named.get(key)) is None or not str(value).strip():
            continue
        try:
            return instant(value) or _parse(str(value).strip())
        except ValueError as error:
            if report:
                shown = str(value)[:_LONGEST]
                report(f"its {key} {shown!r} {error}, so it is not used. Write it as YYYY-MM-DD.")
    return None


def _parse(text: str) -> datetime:
    if _UNIX_TIME.fullmatch(text):
        count = float(text)
        return datetime.fromtimestamp(count if count < 1e10 else count / 1000, UTC)
    text = _EAST_ASIAN.sub(r"\1-\2-\3 ", text)
    readings = {_reading(text, day_first=False, year_first=False)}
    if not re.search(r"\b\d{4}[-/.]\d\d?[-/.]\d|^\d{4}", text):
        readings.add(_reading(text, day_first=True, year_first=False))
        # With a month's name, nobody writes the year first in two digits.
        readings.add(_reading(text, day_first=False, year_first=not re.search("[A-Za-z]{3}", text)))
    if len(readings) > 1:
        raise ValueError("could be " + " or ".join(sorted(f"{each:%Y-%m-%d}" for each in readings)))
    return readings.pop()


def _reading(text: str, *, day_first: bool, year_first: bool) -> datetime:
    from dateutil import parser

    try:
        moment: datetime = parser.parse(
            text[:_LONGEST],
            default=datetime.min.replace(tzinfo=UTC),
            dayfirst=day_first,
            yearfirst=year_first,
            tzinfos=lambda _, offset: offset or 0,
        )
    except (ValueError, ArithmeticError) as error:
        raise ValueError(_UNREADABLE) from error
    if moment.year < 1000 or len(text) > _LONGEST:
        raise ValueError(_UNREADABLE)
    return moment
