"""Which language a text is in, and how that language writes units, scales and months.

The words come from Unicode's CLDR, through Babel. Both libraries are loaded only for a text that
is not plainly English.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from rna.text.english.words import words

_LANGUAGES = "ar cs da de el en es fi fr he hi hu id it ja ko nl no pl pt ro ru sv th tr uk vi zh"
_SAMPLE_CHARS = 1000
_SURE = 0.6
_ONLY_ENGLISH = "the and are what how who which when where why does did with that this from can"
_PLAINLY_ENGLISH = 0.08
_UNITS = {
    "%": "concentr-percent",
    **{name: f"duration-{name}" for name in ("second", "minute", "hour", "day", "week")},
    **{name: f"duration-{name}" for name in ("month", "year")},
    "mg": "mass-milligram",
    "g": "mass-gram",
    "kg": "mass-kilogram",
    "ml": "volume-milliliter",
    "l": "volume-liter",
    "mm": "length-millimeter",
    "cm": "length-centimeter",
    "metre": "length-meter",
    "km": "length-kilometer",
    "mile": "length-mile",
}
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP"}
_PLURAL_FORMS = (1, 2, 5)
_NUMBERED = re.compile(r"(?<![0-9])[0-9]++")


@dataclass(frozen=True)
class Vocabulary:
    """A language's words for figures, in lower case."""

    decimal_comma: bool
    units: dict[str, str]
    scales: dict[str, int]
    months: dict[str, int]


def language_of(text: str) -> str:
    """A code such as "de". It is "en" unless the text is clearly in another language."""
    return _identified(text[:_SAMPLE_CHARS])


@lru_cache(maxsize=256)
def _identified(text: str) -> str:
    said = [word for word in words(text) if word.isalpha()]
    if sum(map(said.count, _ONLY_ENGLISH.split())) >= _PLAINLY_ENGLISH * len(said):
        return "en"
    chances = dict(_identifier().rank(text))
    best = max(chances, key=chances.__getitem__)
    # A few words of English, and names above all, are easily taken for another language.
    sure = chances[best] >= _SURE and chances["en"] < 0.01
    return best if sure else "en"


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LANGUAGES.split())
    return identifier


@cache
def vocabulary(language: str) -> Vocabulary:
    from babel import dates, numbers, units

    names = {
        _without_number(units.format_unit(number, unit, locale=language)): name
        for name, unit in _UNITS.items()
        for number in _PLURAL_FORMS
    }
    for symbol, code in _CURRENCIES.items():
        for number in _PLURAL_FORMS:
            names[numbers.get_currency_name(code, number, language).casefold()] = symbol
    scales = {}
    for number in (count * 10**power for power in range(3, 13) for count in _PLURAL_FORMS):
        for length in ("short", "long"):
            written = numbers.format_compact_decimal(number, format_type=length, locale=language)
            word, digits = _without_number(written), _NUMBERED.findall(written)
            # A lone letter, such as the M of "2 M", is as likely to be a unit.
            if word and len(digits) == 1 and not (word.isascii() and len(word) < 2):
                scales[word] = number // int(digits[0])
    months = {
        name.casefold().rstrip("."): number
        for width in ("abbreviated", "wide")
        for context in ("format", "stand-alone")
        for number, name in dates.get_month_names(width, context, language).items()
    }
    names.pop("", None)
    return Vocabulary(numbers.get_decimal_symbol(language) == ",", names, scales, months)


def _without_number(written: str) -> str:
    return " ".join(_NUMBERED.sub("", written).split()).casefold().strip(".")
