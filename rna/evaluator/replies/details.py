"""Finds the details in a text that are right only if they are exact: ids, dates, times, figures."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from rna.text.quantities import quantities

CURRENCIES = ("$", "€", "£", "¥")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = [name[:3] for name in _MONTH_NAMES.split()]
_MONTH = "|".join(rf"{name[:3]}(?:{name[3:]}|t?\.?)" for name in _MONTH_NAMES.split())
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?(?!\w|[:.,]\d\d(?!\d\d))"
_DATE = re.compile(
    r"(?<![\w/$€£.-])(?:(?P<iso>\d{4}-\d\d-\d\d)(?!\d)|(?P<slashed>\d\d?/\d\d?/\d{4})\b"
    rf"|(?:(?P<month>{_MONTH}) (?:the )?(?P<day>{_DAY})"
    rf"(?:(?: ?[-–] ?| and | to | or )(?P<until>{_DAY})(?! ?[ap]m))?"
    rf"|(?P<day_first>{_DAY}) (?:of )?(?P<month_last>{_MONTH})(?!\w))(?:,? (?P<year>\d{{4}})\b)?)",
    re.IGNORECASE,
)
_TIME = re.compile(
    r"(?<![\d:.$€£])(?:(\d\d?):(\d\d)(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d(?<=:\d\d.{6})|\+\d)?"
    r"|\b(\d\d?)(?= ?[ap]\.?m\b))(?: ?([ap])\.?m\b)?",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"\bhttps?://[^\s\"<>)\]]*[\w/]|(?<![\w$€£¥])\w+(?:[-.+@]\w+)*")
_MEASURE = re.compile(r"[\d.]{1,12}(?:-[\d.]{1,12})?(?:[a-z]+|(?:-[A-Za-z][a-z]+)+|[MGT]B)")
_CODE = re.compile(r"(?!(?:USD|EUR|GBP)$)[A-Z]{3,}")
_RANGE = re.compile(r" ?(?:to|-|–|and|or) ?")
_MASK = "\0"


@dataclass(frozen=True)
class Detail:
    """``value`` is an id in lower case, ``MM-DD``, ``HH:MM``, or a number without its sign.

    A ``code`` is a word in capitals, which may be an id or only an abbreviation. A ``word``
    is a field of a record that holds none of the others.
    """

    kind: Literal["id", "code", "date", "time", "number", "word"]
    value: str | Decimal
    text: str
    start: int
    end: int
    unit: str | None = None
    """A number's unit, a date's year, or "12h" for a time that may be in either half of the day."""
    precision: Decimal = Decimal(1)


@lru_cache(maxsize=4096)
def details(text: str) -> tuple[Detail, ...]:
    """In reading order. No two kinds overlap, so the digits of an id are never an amount."""
    found: list[Detail] = []
    for finder in (_dates, _times, _identifiers, _numbers):
        new = list(finder(text))
        letters = list(text)
        for detail in new:
            letters[detail.start : detail.end] = _MASK * (detail.end - detail.start)
        text = "".join(letters)
        found += new
    return tuple(sorted(found, key=lambda detail: detail.start))


def same(claimed: Detail, known: Detail) -> bool:
    """Whether ``known`` bears out ``claimed``, which may round it or leave out its unit."""
    if claimed.kind != known.kind:
        return {claimed.kind, known.kind} == {"id", "code"} and claimed.value == known.value
    if claimed.kind == "time" and "12h" in (claimed.unit, known.unit):
        mine, theirs = str(claimed.value), str(known.value)
        return mine[2:] == theirs[2:] and int(mine[:2]) % 12 == int(theirs[:2]) % 12
    if claimed.unit and known.unit and claimed.unit != known.unit:
        return claimed.kind == "number" and _converts(claimed, known)
    if isinstance(claimed.value, Decimal) and isinstance(known.value, Decimal):
        if claimed.unit == "%" and not known.unit and claimed.value == known.value * 100:
            return True
        if claimed.precision > known.precision:
            return abs(claimed.value - known.value) * 2 <= claimed.precision
    return claimed.value == known.value


def _converts(claimed: Detail, known: Detail) -> bool:
    pairs = zip(quantities(claimed.text), quantities(known.text), strict=False)
    return any(mine.converts_to(theirs) for mine, theirs in pairs)


def _dates(text: str) -> Iterator[Detail]:
    for found in _DATE.finditer(text):
        year: str | None
        if found["iso"]:
            year, month, day = found["iso"].split("-")
            days = [(int(month), int(day))]
        elif found["slashed"]:
            first, second, year = found["slashed"].split("/")
            month, day = (second, first) if int(first) > 12 else (first, second)
            days = [(int(month), int(day))]
        else:
            name = found["month"] or found["month_last"]
            if found["month_last"] == "may" and found["day_first"].isdigit():
                continue  # "2 may be returned"
            written = filter(None, (found["day"], found["until"], found["day_first"]))
            number = _MONTHS.index(name[:3].casefold()) + 1 if name.isascii() else 0
            days = [(number, int(re.sub(r"\D", "", each))) for each in written]
            year = found["year"]
        for pair in days:
            yield Detail("date", "{:02}-{:02}".format(*pair), found[0], *found.span(), unit=year)


def _times(text: str) -> Iterator[Detail]:
    for found in _TIME.finditer(text):
        written, half = found[1] or found[3], (found[4] or "").lower()
        hour = int(written)
        if half and hour <= 12:
            hour = hour % 12 + 12 * (half == "p")
        either = not half and len(written) == 1
        value = f"{hour:02}:{found[2] or '00'}"
        yield Detail("time", value, found[0], *found.span(), unit="12h" if either else None)


def _identifiers(text: str) -> Iterator[Detail]:
    for found in _TOKEN.finditer(text):
        token = found[0]
        digits = sum(map(str.isdigit, token))
        lettered = digits and any(map(str.isalpha, token)) and not _is_measure(token)
        grouped = digits >= 7 and "-" in token and "." not in token
        if lettered or grouped or "@" in token or "://" in token:
            yield Detail("id", token.casefold(), token, *found.span())
        elif _CODE.fullmatch(token):
            yield Detail("code", token.casefold(), token, *found.span())


def _is_measure(token: str) -> bool:
    return len(token) <= 24 and bool(_MEASURE.fullmatch(token))


def _numbers(text: str) -> Iterator[Detail]:
    later: Detail | None = None
    for figure in reversed(quantities(text)):
        if figure.ordinal or (figure.spelt and figure.face <= 1 and not figure.unit):
            continue  # "first", "one of them"
        start = text.find(figure.text, figure.start)
        value, precision = (
            Decimal(each.numerator) / each.denominator
            for each in (figure.value, figure.precision * figure.scale)
        )
        end = start + len(figure.text)
        detail = Detail("number", value, figure.text, start, end, figure.unit, precision)
        # In "5 to 7 days", the unit belongs to both.
        if later and later.unit not in CURRENCIES and _RANGE.fullmatch(text, end, later.start):
            detail = replace(detail, unit=detail.unit or later.unit)
        yield (later := detail)
