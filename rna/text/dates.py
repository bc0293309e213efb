"""The days of the year that a text names."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from rna.text.languages import vocabulary
from rna.text.numerals import plain

_ENGLISH = "January February March April May June July August September October November December"
MONTHS = _ENGLISH.split()
_DAY = r"([0-3]?[0-9])(?:st|nd|rd|th|er)?"
_YEAR_FIRST = re.compile(r"\b[0-9]{4}([-/])(0[1-9]|1[0-2])\1([0-3][0-9])")
_YEAR_LAST = re.compile(r"(?<![\w./])([0-3]?[0-9])([./])([0-3]?[0-9])(?=\2[12][0-9]{3}\b)")
_EAST_ASIAN = re.compile(r"(?<![0-9])([01]?[0-9]) ?[月월] ?([0-3]?[0-9]) ?[日号일]")


@dataclass(frozen=True)
class Day:
    start: int
    end: int
    readings: frozenset[tuple[int, int]]
    """Each (month, day) that it can mean: 3/4/2026 has two."""


def days(text: str, language: str = "en") -> list[Day]:
    text, (written, months) = plain(text), _with_month_names(language)

    def day(found: re.Match[str], *readings: tuple[int | str, int | str]) -> Day:
        pairs = ((int(month), int(day)) for month, day in readings)
        return Day(*found.span(), frozenset(pair for pair in pairs if 1 <= pair[0] <= 12))

    found = [
        *(day(each, (each[2], each[3])) for each in _YEAR_FIRST.finditer(text)),
        *(day(e, (e[1], e[3]), (e[3], e[1])) for e in _YEAR_LAST.finditer(text)),
        *(day(each, (each[1], each[2])) for each in _EAST_ASIAN.finditer(text)),
        *(
            day(each, (months[(each[1] or each[4]).casefold()], each[2] or each[3]))
            for each in written.finditer(text)
        ),
    ]
    return [each for each in found if each.readings]


@cache
def _with_month_names(language: str) -> tuple[re.Pattern[str], dict[str, int]]:
    """English names need their capital, since "may" and "march" are also verbs."""
    english = {form: n for n, name in enumerate(MONTHS, 1) for form in (name, name[:3])} | {
        "Sept": 9
    }
    own = {} if language == "en" else vocabulary(language).months
    own = {name: number for name, number in own.items() if name.isalpha()}
    names = [*english, *(re.escape(form) for name in own for form in (name, name.capitalize()))]
    month = "|".join(sorted(names, key=len, reverse=True))
    pattern = rf"\b(?:({month})\.? {_DAY}|{_DAY}\.? (?:of |de )?({month}))(?!\w)"
    return re.compile(pattern), {name.casefold(): n for name, n in (english | own).items()}
