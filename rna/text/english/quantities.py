"""Numbers as people write them: with separators, signs, scales, currencies and units."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from rna.text.expressions import DIGITS, SCALES

_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_SMALL = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_SPELT = (
    {word: n for n, word in enumerate(_SMALL.split())}
    | {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
    | {word: n for n, word in enumerate(_ORDINALS.split(), 1)}
    | {"dozen": 12, "hundred": 100}
)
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
_UNITS = [
    (unit, re.compile(rf"\)?[ -]?(?:{names})(?![a-z])", re.IGNORECASE))
    for unit, names in _UNIT_NAMES.items()
]
_QUANTITY = re.compile(
    rf"(?P<minus>(?<![\w)%])[-−–](?=[$€£¥]?[0-9.]))?(?P<open>\( ?)?(?P<currency>[$€£¥] ?)?"
    rf"(?P<inner>\( ?|[-−](?<=[$€£¥].))?"
    rf"(?:(?P<digits>{DIGITS})(?P<short>(?:k|mn?|bn?)\b)?"
    rf"|\b(?P<spelt>(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(_SMALL.split()[1:10])})"
    rf"|{'|'.join(_SPELT)})\b(?P<hundreds> hundred\b)?)"
    rf"(?P<close> ?%? ?\))?(?:[ -]?(?P<scale>{'|'.join(SCALES)})s?\b)?",
    re.IGNORECASE,
)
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

    def converts_to(self, other: Quantity) -> bool:
        """Whether it is exactly ``other``, in another unit. Working days have no fixed length."""
        if re.search("business|working", self.text + other.text, re.IGNORECASE):
            return False
        mine, theirs = self.unit or "", other.unit or ""
        return any(
            self.value * sizes[mine] == other.value * sizes[theirs]
            for sizes in _SIZES
            if mine in sizes and theirs in sizes
        )

    def rounds(self, exact: Fraction) -> bool:
        """Whether ``face`` is ``exact`` to the precision written, ties going either way."""
        return abs(self.face - abs(exact)) * 2 <= self.precision


@lru_cache(maxsize=16)
def quantities(text: str) -> tuple[Quantity, ...]:
    return tuple(_quantity(text, match) for match in _QUANTITY.finditer(text))


def _quantity(text: str, match: re.Match[str]) -> Quantity:
    precision = Fraction(1)
    if match["digits"]:
        digits = match["digits"].replace(",", "")
        face = Fraction(digits)
        if "." in digits:
            precision /= 10 ** len(digits.partition(".")[2])
        elif face and _HEDGE.search(text, max(0, match.start() - 15), match.start()):
            precision *= 10 ** (len(digits) - len(digits.rstrip("0")))
    else:
        spelt = re.split("[ -]", match["spelt"].casefold())
        face = Fraction(sum(_SPELT.get(word, 0) for word in spelt))
        face *= 100 if match["hundreds"] else 1
    scale = SCALES.get((match["scale"] or "").lower(), 1)
    if match["short"] and (match["currency"] or match["short"].lower() != "m"):
        scale = _SHORT_SCALES.get(match["short"].lower(), 1)
    unit, end = (match["currency"] or "").strip() or None, match.end()
    if "%" in (match["close"] or ""):
        unit = "%"
    for name, pattern in _UNITS:
        if unit is None and (after := pattern.match(text, end)):
            unit, end = name, after.end()
    opened = bool(match["open"]) or (match["inner"] or "").startswith("(")
    bracketed = opened and bool(match["close"])
    written = text[match.start() : end]
    return Quantity(
        text=written if bracketed else written.strip("() "),
        start=match.start(),
        face=face,
        scale=scale,
        unit=unit,
        precision=precision,
        minus=bool(match["minus"]) or match["inner"] in ("-", "−"),
        bracketed=bracketed,
        spelt=not match["digits"],
        ordinal=(match["spelt"] or "").lower() in _ORDINALS.split(),
    )


def declared_scales(text: str) -> set[int]:
    """The scales that a text gives to bare figures, as a table headed "in thousands" does."""
    lowered = re.sub(rf"[0-9]\)? ?(?:{'|'.join(SCALES)})\b", "", text.lower())
    found = {scale for name, scale in SCALES.items() if name in lowered}
    if re.search(r"['’$€£(]000|\b000s|[$€£]k\b", lowered):
        found.add(10**3)
    short = re.findall(r"[$€£¥]['’ ]?(mn?|bn?)\b", lowered)
    return found | {_SHORT_SCALES[mark] for mark in short}
