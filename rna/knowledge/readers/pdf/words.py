"""Joins a page's letters into words, as a reader sees them."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from dataclasses import dataclass

from rna.knowledge.readers.pdf.letters import Box, Letters
from rna.knowledge.readers.symbols import SYMBOL_FONTS

_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")
_DINGBATS = re.compile(r"wingdings\d?|zapfdingbats|dingbats|webdings")
_PRIVATE_USE = re.compile("[\uf020-\uf0ff]")


@dataclass(slots=True)
class Word:
    """A word, or the part of one that is in one type. ``order`` is its place in the file."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int
    bold: bool = False
    after_space: bool = False
    upright: bool = True
    font: str = ""


def read_words(letters: Letters, page: Box) -> list[Word]:
    """Return the words that lie on the page, in the file's order, with a letter for each index."""
    words: list[Word] = []
    word, spaced, low, high = None, False, 0.0, 0.0
    sides, ligature = (0.0, 0.0), 0
    for index, letter, box in letters.pieces():
        if box is None:
            word, spaced = None, spaced or letter not in "\r\n"
            continue
        left, bottom, right, top = box
        level = abs(bottom - low) < 0.2 > abs(top - high)
        if word and level and _touches(word, left, right) and not _is_leader(words, letter):
            # PDFium turns Arabic and Hebrew round letter by letter, even within a ligature.
            shares = (left, right) == sides and "\u0590" <= letter <= "\u08ff"
            ligature = ligature + 1 if shares else 0
            at = len(word.text) - ligature
            word.text = word.text[:at] + letter + word.text[at:]
            word.left, word.right = min(word.left, left), max(word.right, right)
        elif (
            letter != "\0"
            and right >= page[0]
            and left <= page[2]
            and top >= page[1]
            and bottom <= page[3]
        ):
            size, font, bold, upright, baseline = letters.type_at(index)
            word = Word(letter, left, right, baseline, size, index, bold, spaced, upright, font)
            spaced, low, high, ligature = False, bottom, top, 0
            words.append(word)
        sides = (left, right)
    return words


def as_printed(words: list[Word]) -> list[Word]:
    """Return words as a reader sees them: signs spelt out, once each, without rows of dots."""
    dingbats = {font: _DINGBATS.search(font) for font in {word.font for word in words}}
    for before, word in zip([None, *words], words, strict=False):
        if found := dingbats[word.font]:
            opens_line = before is None or abs(before.baseline - word.baseline) > word.size * 0.6
            word.text = _signs(word.text, found[0], "•" if opens_line else "\ufffd")
        elif not word.text.isascii():
            whole = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
            whole = _PRIVATE_USE.sub(lambda sign: _symbol(sign[0]), whole)
            word.text = _PRESENTATION_FORMS.sub(
                lambda m: unicodedata.normalize("NFKC", m[0]), whole
            )
    return _printed_once(_join_slanted(_without_leaders([word for word in words if word.text])))


def _signs(text: str, font: str, unknown: str) -> str:
    """A font of pictures gives their codes as letters, or as private characters."""
    known = SYMBOL_FONTS.get(font, {})
    return "".join(
        known.get(ord(sign) & 0xFF, unknown) if sign <= "\xff" or _PRIVATE_USE.match(sign) else sign
        for sign in text
    )


def _symbol(private: str) -> str:
    """Word's Symbol font has private characters, and its digits are at their usual codes."""
    code = ord(private) & 0xFF
    plain = chr(code) if code < 0x40 else private
    return SYMBOL_FONTS["symbol"].get(code, plain)


def _is_leader(words: list[Word], letter: str) -> bool:
    """Each dot in a row of dots is a word of its own, so that none becomes a decimal point."""
    text = words[-1].text
    return text[-1] == "." and (
        letter == "." or (text == "." and len(words) > 1 and words[-2].text[-1] == ".")
    )


def _without_leaders(words: list[Word]) -> list[Word]:
    """Drop the rows of dots that lead from a label to its figure."""
    kept: list[Word] = []
    for is_dot, group in itertools.groupby(words, lambda word: word.text == "."):
        run = list(group)
        if not is_dot or len(run) < 4:
            kept += run
        elif kept:
            kept[-1].text = kept[-1].text.removesuffix(".") or "."
    return kept


def _touches(word: Word, left: float, right: float) -> bool:
    """Whether a letter goes on with a word. One that is printed over the last letter does not."""
    room = word.size * 0.15
    forward = -(right - left) * 0.6 <= left - word.right < room
    ligature = right == word.right or left == word.left
    return forward or ligature or (abs(word.left - right) < room and word.text[-1] > "\u058f")


def _join_slanted(words: list[Word]) -> list[Word]:
    """Make one word of each phrase that runs up or across the page, at its first letter's place."""
    joined: list[Word] = []
    last = None
    for word in words:
        if (
            last is not None
            and not (word.upright or last.upright)
            and math.hypot(word.left - last.left, word.baseline - last.baseline) < word.size * 1.6
        ):
            joined[-1].text += " " * word.after_space + word.text
        else:
            joined.append(word)
        last = word
    return joined


def _printed_once(words: list[Word]) -> list[Word]:
    """Drop letters that are printed again, slightly aside, to look bold."""
    kept: list[Word] = []
    places: dict[tuple[str, int], list[Word]] = {}
    for word in words:
        row, near = round(word.baseline / 4), word.size * 0.12
        for each in [e for at in (row - 1, row, row + 1) for e in places.get((word.text, at), ())]:
            if abs(each.left - word.left) < near > abs(each.baseline - word.baseline):
                each.bold = True
                break
        else:
            last = kept[-1] if kept else word
            width = word.right - word.left
            first = word.right - width / max(len(word.text), 1)
            if (
                last is not word
                and last.text[-1:] == word.text[:1]
                and abs(last.baseline - word.baseline) < near
                and last.left - near < word.left < last.right - word.size * 0.15
                and first > last.left - near
            ):
                word.text, word.after_space, last.bold, word.bold = word.text[1:], False, True, True
                word.left = min(last.right, word.right)
            if word.text:
                places.setdefault((word.text, row), []).append(word)
                kept.append(word)
    return kept
