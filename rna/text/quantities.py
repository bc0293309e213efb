"""Numbers as people write them: with separators, signs, scales, currencies and units."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache

from rna.text.expressions import SCALES
from rna.text.languages import vocabulary
from rna.text.numerals import Numeral, in_digits, in_words, plain

_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_UNIT_NAMES = {
    "%": r"%|percent(?:age points?)?|per cent",
    "$": r"dollars?|usd",
    "€": r"euros?|eur",
    "£": r"gbp",
    "second": r"seconds?|secs?",
    "minute": r"minutes?|mins?",
    "hour": r"hours?|hrs?",
    "day": r"(?:(?:business|working|calendar) )?days?",
    "week": r"weeks?",
    "month": r"months?",
    "year": r"years?|yrs?",
    "mg": r"mg|milligrams?",
    "g": r"g|grams?",
    "kg": r"kg|kilograms?|kilos?",
    "lb": r"lbs?",
    "ml": r"ml|millilit(?:er|re)s?",
    "l": r"lit(?:er|re)s?",
    "mm": r"millimet(?:er|re)s?",
    "cm": r"cm|centimet(?:er|re)s?",
    "metre": r"met(?:er|re)s?",
    "km": r"km|kilomet(?:er|re)s?",
    "inch": r"inch(?:es)?",
    "foot": r"ft|foot|feet",
    "mile": r"miles?",
    "mb": r"mb|megabytes?",
    "gb": r"gb|gigabytes?",
    "tb": r"tb|terabytes?",
    "°c": r"° ?c|degrees c(?:elsius)?",
    "°f": r"° ?f|degrees f(?:ahrenheit)?",
}
_SIZES = (
    {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800},
    {"month": 1, "year": 12},
    {"mg": 1, "g": 10**3, "kg": 10**6},
    {"ml": 1, "l": 10**3},
    {"mm": 1, "cm": 10, "metre": 10**3, "km": 10**6},
    {"inch": 1, "foot": 12, "mile": 63_360},
)
"""Units that convert exactly."""
_UNITS = [(unit, re.compile(rf"(?:{names})(?![a-z])", re.I)) for unit, names in _UNIT_NAMES.items()]
_SCALES = SCALES | {"lakh": 10**5, "crore": 10**7}
_SYMBOLS = "$€£¥₹"
_BEFORE = re.compile(
    rf"(?P<minus>(?<![\w)%])[-−–](?=[{_SYMBOLS}]?$))?(?P<open>\( ?)?"
    rf"(?P<currency>[{_SYMBOLS}] ?|\b(?:USD|EUR|GBP) )?(?P<inner>\( ?|[-−](?<=[{_SYMBOLS}].))?$"
)
_CODES = {"USD": "$", "EUR": "€", "GBP": "£"}
_AFTER = re.compile(r"(?P<short>(?:k|mn?|bn?)\b)?(?P<close> ?%? ?\))?", re.IGNORECASE)
_GAP = re.compile(r"\)?[ -]?")
_SYMBOL_AFTER = re.compile(rf" ?([{_SYMBOLS}])(?! ?\(?[0-9])")
_HEDGE = re.compile(
    r"(?:about|around|approximately|roughly|nearly|almost|over|under|than|some|~|≈) ?$", re.I
)


@dataclass(frozen=True)
class Quantity:
    """``face`` is the magnitude as written, before its scale: 2.5 in "-$2.5 million"."""

    text: str
    start: int
    face: Fraction
    scale: int
    unit: str | None
    precision: Fraction
    """The place value of the last digit that counts."""
    minus: bool
    bracketed: bool
    spelt: bool
    ordinal: bool

    @property
    def value(self) -> Fraction:
        return self.face * self.scale

    @property
    def in_working_days(self) -> bool:
        return bool(re.search("business|working", self.text, re.IGNORECASE))

    def converts_to(self, other: Quantity) -> bool:
        """Whether it is exactly ``other``, in another unit. Working days have no fixed length."""
        if self.in_working_days or other.in_working_days:
            return False
        return other.expressed_in(self.unit) == self.value

    def expressed_in(self, unit: str | None) -> Fraction | None:
        """Its value in another unit, or None if there is no exact conversion."""
        for sizes in _SIZES:
            if self.unit in sizes and unit in sizes:
                return self.value * sizes[self.unit] / sizes[unit]
        return None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def rounds(self, exact: Fraction) -> bool:
        """Whether ``face`` is ``exact`` to the precision written, ties going either way."""
        return abs(self.face - abs(exact)) * 2 <= self.precision


@lru_cache(maxsize=16)
def quantities(text: str, language: str = "en") -> tuple[Quantity, ...]:
    """Every figure in ``text``. English words for scales and units count in any language."""
    shown, comma = plain(text), language != "en" and vocabulary(language).decimal_comma
    numerals = [*in_digits(text, decimal_comma=comma), *in_words(shown, language)]
    found, done = [], 0
    for numeral in sorted(numerals, key=lambda each: each.start):
        if numeral.start >= done:  # else it was the last one's scale or unit, as "second" can be
            figure, done = _quantity(text, shown, numeral, language, done)
            found.append(figure)
    return tuple(found)


def _quantity(
    text: str, shown: str, numeral: Numeral, language: str, earliest: int
) -> tuple[Quantity, int]:
    before = _BEFORE.search(shown, max(earliest, numeral.start - 10), numeral.start)
    after = _AFTER.match(shown, numeral.end)
    assert before is not None  # each part of either pattern is optional
    assert after is not None
    precision = Fraction(1, 10**numeral.decimals)
    hedged = _HEDGE.search(shown, max(0, before.start() - 15), before.start())
    if hedged and numeral.value and not (numeral.decimals or numeral.spelt):
        digits = str(numeral.value)
        precision *= 10 ** (len(digits) - len(digits.rstrip("0")))
    scale, end = _scale(shown, after.end(), language)
    if after["short"] and (before["currency"] or after["short"].lower() != "m"):
        scale = _SHORT_SCALES[after["short"].lower()]
    currency = (before["currency"] or "").strip()
    unit = "%" if "%" in (after["close"] or "") else _CODES.get(currency, currency) or None
    if unit is None:
        unit, end = _unit(shown, end, language)
    opened = bool(before["open"]) or (before["inner"] or "").startswith("(")
    bracketed = opened and bool(after["close"])
    written = text[before.start() : end]
    figure = Quantity(
        text=written if bracketed else written.strip("() "),
        start=before.start(),
        face=numeral.value,
        scale=scale,
        unit=unit,
        precision=precision,
        minus=not numeral.spelt and (bool(before["minus"]) or before["inner"] in ("-", "−")),
        bracketed=bracketed,
        spelt=numeral.spelt,
        ordinal=numeral.ordinal,
    )
    return figure, end


def _scale(text: str, at: int, language: str) -> tuple[int, int]:
    pattern, scales = _scale_words(language)
    found = pattern.match(text, at)
    return (scales.get(found[1].casefold(), 1), found.end()) if found else (1, at)


def _unit(text: str, at: int, language: str) -> tuple[str | None, int]:
    if symbol := _SYMBOL_AFTER.match(text, at):
        return symbol[1], symbol.end()
    gap = _GAP.match(text, at)
    for name, pattern in (*_UNITS, *_own_units(language)):
        if gap and (found := pattern.match(text, gap.end())):
            return name, found.end()
    return None, at


@cache
def _scale_words(language: str) -> tuple[re.Pattern[str], dict[str, int]]:
    # The language's own words win: a German "Billion" is an English trillion.
    scales = _SCALES | ({} if language == "en" else vocabulary(language).scales)
    names = "|".join(map(re.escape, sorted(scales, key=len, reverse=True)))
    return re.compile(
        rf"[ -]?({names})s?(?![a-zà-ÿа-я])(?:\.(?= \S)(?<=\b\w{{3}}\.)| de\b)?", re.I
    ), scales


@cache
def _own_units(language: str) -> list[tuple[str, re.Pattern[str]]]:
    """A word may have a case ending, as "Tagen" has."""
    units = {} if language == "en" else vocabulary(language).units
    return [
        (units[word], re.compile(rf"{re.escape(word)}[ns]?(?![a-zà-ÿа-я])", re.IGNORECASE))
        for word in sorted(units, key=len, reverse=True)
    ]


def declared_scales(text: str) -> set[int]:
    """The scales that a text gives to bare figures, as a table headed "in thousands" does."""
    lowered = re.sub(rf"[0-9]\)? ?(?:{'|'.join(SCALES)})\b", "", plain(text).lower())
    found = {scale for name, scale in SCALES.items() if name in lowered}
    if re.search(r"['’$€£(]000|\b000s|[$€£]k\b", lowered):
        found.add(10**3)
    short = re.findall(r"[$€£¥]['’ ]?(mn?|bn?)\b", lowered)
    return found | {_SHORT_SCALES[mark] for mark in short}
