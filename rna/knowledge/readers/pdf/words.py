"""A page's words and ruled lines, with their positions, as PDFium reads them.

Positions are in points, turned so that most of the text is upright. Heights grow upwards.
"""

from __future__ import annotations

import ctypes
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import pypdfium2 as pdfium
import pypdfium2.raw as raw

Box: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top."""

_BOLD = re.compile(rb"bold|black|heavy|demi|cmbx|sfbx", re.IGNORECASE)
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")
# PDFium gives a hyphen at the end of a line as one of the first two.
_HYPHENS = {0x02: "-", 0xFFFE: "-", 0xAD: "-"}
_THICKEST_RULE = 3.0
_MOST_PATHS = 20_000
_MOST_POINTS = 400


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


def quarter_turns(text: Any) -> int:
    """Return how far most of a page's text is turned."""
    count, matrix = raw.FPDFText_CountChars(text), raw.FS_MATRIX()
    turns: Counter[int] = Counter()
    for index in range(0, count, max(1, count // 60)):
        if not raw.FPDFText_IsGenerated(text, index) and raw.FPDFText_GetMatrix(
            text, index, matrix
        ):
            turns[round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4] += 1
    return max(turns, key=turns.__getitem__, default=0)


def turned(box: Box, turns: int) -> Box:
    for _ in range(turns):
        box = (box[1], -box[2], box[3], -box[0])
    return box


def read_words(text: Any, turns: int, page: Box) -> list[Word]:
    """Return the words that lie on the page, in the file's order."""
    words: list[Word] = []
    rectangle, unicode_at, box_at = (
        raw.FS_RECTF(),
        raw.FPDFText_GetUnicode,
        raw.FPDFText_GetLooseCharBox,
    )
    word, spaced, low, high = None, False, 0.0, 0.0
    sides, ligature = (0.0, 0.0), 0
    for index in range(raw.FPDFText_CountChars(text)):
        code = unicode_at(text, index)
        letter = _HYPHENS.get(code) or chr(min(code, 0x10FFFF))
        if letter.isspace() and (code > 0x1F or letter in "\t\r\n"):
            word, spaced = None, spaced or letter not in "\r\n"
            continue
        box_at(text, index, rectangle)
        box = (rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)
        left, bottom, right, top = turned(box, turns) if turns else box
        level = abs(bottom - low) < 0.2 > abs(top - high)
        if word and level and _touches(word, left, right) and not _is_leader(words, letter):
            # PDFium turns Arabic and Hebrew round letter by letter, even within a ligature.
            shares = (left, right) == sides and "\u0590" <= letter <= "\u08ff"
            ligature = ligature + 1 if shares else 0
            at = len(word.text) - ligature
            word.text = word.text[:at] + letter + word.text[at:]
            word.left, word.right = min(word.left, left), max(word.right, right)
        elif code and right >= page[0] and left <= page[2] and top >= page[1] and bottom <= page[3]:
            word = _start(text, index, turns, Word(letter, left, right, bottom, 0, index))
            word.after_space, spaced, low, high = spaced, False, bottom, top
            words.append(word)
            ligature = 0
        sides = (left, right)
    for word in words:
        if not word.text.isascii():
            whole = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
            word.text = _PRESENTATION_FORMS.sub(
                lambda m: unicodedata.normalize("NFKC", m[0]), whole
            )
    return _printed_once(_join_slanted(_without_leaders(words)))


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
        elif kept and not run[0].after_space:
            kept[-1].text = kept[-1].text.removesuffix(".") or "."
    return kept


def _touches(word: Word, left: float, right: float) -> bool:
    """Whether a letter goes on with a word. One that is printed over the last letter does not."""
    room = word.size * 0.15
    forward = -(right - left) * 0.6 <= left - word.right < room
    ligature = right == word.right or left == word.left
    return forward or ligature or (abs(word.left - right) < room and word.text[-1] > "\u058f")


def _start(text: Any, index: int, turns: int, word: Word) -> Word:
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(text, index, matrix)
    raw.FPDFText_GetCharOrigin(text, index, x, y)
    font = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text, index, font, len(font), None)
    size = abs(raw.FPDFText_GetFontSize(text, index)) * math.hypot(matrix.c, matrix.d)
    word.size, word.bold = max(size, 1.0), bool(_BOLD.search(font.value))
    word.upright = math.cos(math.atan2(matrix.b, matrix.a) - turns * math.pi / 2) > 0.99
    word.baseline = turned((x.value, y.value, x.value, y.value), turns)[1]
    return word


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
        earlier = (
            each for at in (row - 1, row, row + 1) for each in places.get((word.text, at), ())
        )
        for each in earlier:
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


def read_drawing(page: Any, turns: int) -> tuple[list[Box], bool]:
    """Return the page's straight lines, and whether it has an image."""
    rules: list[Box] = []
    has_image, paths = False, 0
    pending = [(page, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject, pdfium.PdfMatrix())]
    while pending:
        parent, count, child, outer = pending.pop()
        for index in range(count(parent)):
            item = child(parent, index)
            kind = raw.FPDFPageObj_GetType(item)
            has_image = has_image or kind == raw.FPDF_PAGEOBJ_IMAGE
            if kind == raw.FPDF_PAGEOBJ_FORM:
                inner = _matrix(item, outer)
                pending.append(
                    (item, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner)
                )
            elif kind == raw.FPDF_PAGEOBJ_PATH and (paths := paths + 1) <= _MOST_PATHS:
                rules += (turned(rule, turns) for rule in _rules(item, _matrix(item, outer)))
    return rules, has_image


def _matrix(item: Any, outer: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(item, matrix)
    return pdfium.PdfMatrix.from_raw(matrix).multiply(outer)


def _rules(path: Any, matrix: Any) -> Iterator[Box]:
    """A rule is a stroked line or a thin filled shape. A wide filled shape is only shading."""
    count, fill, stroke = raw.FPDFPath_CountSegments(path), ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    shapes: list[list[tuple[float, float]]] = [[]]
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(count if count <= _MOST_POINTS else 0):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_BEZIERTO and not stroke.value:
            return
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if kind != raw.FPDF_SEGMENT_LINETO:
            shapes.append([])
        shapes[-1].append(matrix.on_point(x.value, y.value))
    for shape in shapes:
        for points in [shape[n : n + 2] for n in range(len(shape))] if stroke.value else [shape]:
            if len(points) > 1:
                xs, ys = zip(*points, strict=True)
                thin, long = sorted((max(xs) - min(xs), max(ys) - min(ys)))
                if thin <= _THICKEST_RULE < long:
                    yield min(xs), min(ys), max(xs), max(ys)
