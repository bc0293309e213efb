"""A page's letters with their positions and fonts, as PDFium reads them.

Positions are in points, turned so that most of the text is upright. Heights grow upwards.
"""

from __future__ import annotations

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import pypdfium2.raw as raw

Box: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top."""

_BOLD = re.compile(rb"bold|black|heavy|demi|cmbx|sfbx", re.IGNORECASE)
# PDFium gives a hyphen at the end of a line as one of the first two.
_HYPHENS = {0x02: "-", 0xFFFE: "-", 0xAD: "-"}
_TOKEN = re.compile(r"(?<!\S)[A-Za-z(][A-Za-z,;:'()-]++\.?(?!\S)|.", re.DOTALL)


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


class _Type(NamedTuple):
    """What all the letters of one text object share."""

    size: float
    font: str
    bold: bool
    upright: bool
    baseline: float


class Letters:
    """A page's letters. Each call into PDFium is slow, so nothing is asked for twice."""

    def __init__(self, text: Any, turns: int) -> None:
        self._text, self._turns, self._rectangle = text, turns, raw.FS_RECTF()
        self._types: dict[bytes, _Type] = {}
        self._last: tuple[int, _Type] | None = None
        self.unnamed = 0
        """How many letters were left out because their font does not say what they are."""

    def box(self, index: int) -> Box:
        found = self._rectangle
        raw.FPDFText_GetLooseCharBox(self._text, index, found)
        box = (found.left, found.bottom, found.right, found.top)
        return turned(box, self._turns) if self._turns else box

    def type_at(self, index: int) -> _Type:
        if self._last and index == self._last[0]:
            return self._last[1]
        key = bytes(raw.FPDFText_GetTextObject(self._text, index))
        known = self._types.get(key)
        if known is None or not known.upright:
            known = self._types[key] = self._read_type(index)
        self._last = (index, known)
        return known

    def _read_type(self, index: int) -> _Type:
        matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetMatrix(self._text, index, matrix)
        raw.FPDFText_GetCharOrigin(self._text, index, x, y)
        font = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._text, index, font, len(font), None)
        size = abs(raw.FPDFText_GetFontSize(self._text, index)) * math.hypot(matrix.c, matrix.d)
        return _Type(
            size=max(size, 1.0),
            font=font.value.decode("latin-1").lower().replace(" ", "").replace("-", ""),
            bold=bool(_BOLD.search(font.value)),
            upright=math.cos(math.atan2(matrix.b, matrix.a) - self._turns * math.pi / 2) > 0.99,
            baseline=turned((x.value, y.value, x.value, y.value), self._turns)[1],
        )

    def pieces(self) -> Iterator[tuple[int, str, Box | None]]:
        """Yield each letter with its index and box, or a plain word whole. A space has no box."""
        text = self._text
        for token in _TOKEN.finditer(self._letters().translate(_HYPHENS)):
            start, end = token.span()
            if end - start > 1 and (box := self._box_of_word(start, end - 1)):
                yield start, token[0], box
                continue
            for index, letter in enumerate(token[0], start):
                if letter.isspace() and (letter > "\x1f" or letter in "\t\r\n"):
                    yield index, letter, None
                elif (
                    "\xff" < letter < "\u2000" and raw.FPDFText_HasUnicodeMapError(text, index) > 0
                ):
                    self.unnamed += 1
                else:
                    yield index, letter, self.box(index)

    def _letters(self) -> str:
        """One character for each index. Asked for all at once, PDFium leaves some kinds out."""
        count = max(raw.FPDFText_CountChars(self._text), 0)
        buffer = (ctypes.c_ushort * (count * 2 + 1))()
        codes = buffer[: raw.FPDFText_GetText(self._text, 0, count, buffer)][:-1]
        if len(codes) != count or any(0xD800 <= code < 0xE000 for code in set(codes)):
            codes = [min(raw.FPDFText_GetUnicode(self._text, at), 0x10FFFF) for at in range(count)]
        return "".join(map(chr, codes))

    def _box_of_word(self, first: int, last: int) -> Box | None:
        """None unless its letters are in one text object, with no room for a gap between them."""
        kind = self.type_at(last)
        if not kind.upright or self.type_at(first) is not kind:
            return None
        (left, bottom, _, top), right = self.box(first), self.box(last)[2]
        is_close = 0.25 < (right - left) / kind.size / (last - first + 1) < 0.7
        return (left, bottom, right, top) if is_close else None
