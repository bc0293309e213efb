"""Numbers without their units: in digits of any script, with any separators, or in words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from text_to_num import alpha2digit

_NARROW = "\u00a0\u202f\u2009\u2007"
_NOT_PLAIN = re.compile(r"[^\x00-\x7f]")
_SIGNS = {"％": "%", "٪": "%", "٫": ".", "٬": "'", "’": "'", "．": ".", "＄": "$", "￥": "¥"}
_UNMISTAKABLE = (
    r"[0-9]{1,3}(?:\.[0-9]{3}){1,9},[0-9]{1,2}(?![0-9])"  # 1.250,50
    r"|[0-9]{1,3}(?:\.[0-9]{3}){2,9}(?![0-9]|\.[0-9])"  # 1.250.000
    r"|[0-9]{1,3}(?:['\x1f][0-9]{3}){1,9}(?![0-9])(?:[.,][0-9]{1,40})?"  # 1'250 and 1 250
    r"|[0-9]{1,2}(?:,[0-9]{2}){1,9},[0-9]{3}(?![0-9])(?:\.[0-9]{1,40})?"  # 1,00,000
    r"|[0-9]{1,3}(?:,[0-9]{3}){1,9}\.[0-9]{1,40}"  # 1,250.50
    r"|[0-9]{1,3}(?:,[0-9]{3}){2,9}(?![0-9])"  # 1,250,000
)
_WITH_POINT = re.compile(
    rf"{_UNMISTAKABLE}|[0-9]{{1,3}},[0-9]{{3}}(?![0-9])|[0-9]{{1,40}}(?:\.[0-9]{{1,40}})?"
    r"|(?<![\w.])\.[0-9]{1,40}"
)
_WITH_COMMA = re.compile(
    rf"{_UNMISTAKABLE}|[0-9]{{1,3}}(?: [0-9]{{3}}){{1,9}}(?![0-9])(?:,[0-9]{{1,40}})?"
    r"|[0-9]{1,40}(?:[.,][0-9]{1,40})?"
)
_SPELT_LANGUAGES = ("da", "de", "en", "es", "fr", "it", "nl", "pt")
_WORD = re.compile(r"[^\W\d_]+")
_MOST_WORDS = 12
_SPELT_OUT = re.compile(r"([0-9]{1,40}(?:[.,][0-9]{1,40})?)([^\s0-9-]{0,4})")
_HAN = re.compile(r"[一二两兩三四五六七八九十][〇零一二两兩三四五六七八九十百千万萬亿億]{0,20}+")


@dataclass(frozen=True)
class Numeral:
    start: int
    end: int
    value: Fraction
    decimals: int = 0
    spelt: bool = False
    ordinal: bool = False


def plain(text: str) -> str:
    """``text`` at the same length, with ASCII digits, signs and spaces."""
    return text if text.isascii() else _NOT_PLAIN.sub(lambda found: _plain(found[0]), text)


@lru_cache(maxsize=4096)
def _plain(char: str) -> str:
    if char.isdecimal():
        return str(int(char))
    return " " if unicodedata.category(char) == "Zs" else _SIGNS.get(char, char)


def in_digits(text: str, *, decimal_comma: bool) -> Iterator[Numeral]:
    """``decimal_comma`` settles the forms that could be either, such as 1.250 and 2,5."""
    # A space that does not break joins groups of digits in every language.
    marked = plain(re.sub(f"[{_NARROW}]", "\x1f", text))
    for found in (_WITH_COMMA if decimal_comma else _WITH_POINT).finditer(marked):
        *groups, last = re.split("[^0-9]", found[0])
        marks = re.sub("[0-9]", "", found[0])
        if not marks or marks[-1] not in ".," or marks.count(marks[-1]) > 1:
            decimal = False
        elif len(marks) > 1 or len(last) != 3 or not 0 < int(groups[0] or 0) < 1000:
            decimal = True
        else:
            decimal = (marks == ",") == decimal_comma
        places = len(last) * decimal
        yield Numeral(*found.span(), Fraction(int("".join([*groups, last])), 10**places), places)


def in_words(text: str, language: str) -> Iterator[Numeral]:
    """Such as "two hundred and fifty", "twenty-first" and 十五."""
    if language in ("zh", "ja"):
        for han in _HAN.finditer(text):
            yield Numeral(*han.span(), Fraction(_han_value(han[0])), spelt=True)
    if language not in _SPELT_LANGUAGES:
        return
    found, done = list(_WORD.finditer(text)), 0
    for first, word in enumerate(found):
        if first < done or not _read(word[0].lower(), language):
            continue
        best = None
        for last in range(first, min(first + _MOST_WORDS, len(found))):
            if last > first and text[found[last - 1].end() : found[last].start()] not in " -":
                break
            if read := _read(text[word.start() : found[last].end()].lower(), language):
                best, done = Numeral(word.start(), found[last].end(), *read), last + 1
            elif last > done:  # one word may join two parts, as "and" does
                break
        if best:
            yield best


@lru_cache(maxsize=65_536)
def _read(phrase: str, language: str) -> tuple[Fraction, int, bool, bool] | None:
    if phrase == "dozen":
        return Fraction(12), 0, True, False
    found = _SPELT_OUT.fullmatch(alpha2digit(phrase, language, 0.0)) if len(phrase) < 200 else None
    if found is None:
        return None
    whole, _, decimals = found[1].replace(",", ".").partition(".")
    return Fraction(int(whole + decimals), 10 ** len(decimals)), len(decimals), True, bool(found[2])


def _han_value(numeral: str) -> int:
    values = [2 if char in "两兩" else int(unicodedata.numeric(char)) for char in numeral]
    if max(values) < 10:  # a year is read out digit by digit
        return int("".join(map(str, values)))
    total = group = digit = 0
    for value in values:
        if value < 10:
            digit = value
        elif value < 10_000:
            group, digit = group + (digit or 1) * value, 0
        else:
            total, group, digit = total + (group + digit) * value, 0, 0
    return total + group + digit
