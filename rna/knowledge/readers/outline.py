"""Collects a document's blocks under the headings that precede them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rna.knowledge.documents import Block, trail
from rna.knowledge.readers.tables.rows import table_blocks

_LONGEST_HEADING = 200
_LOWERED = "\ue003"
_LOWERED_AFTER_DIGIT = re.compile(rf"(?<=\d){_LOWERED}")
_ROMAN = (("", "c", "cc", "ccc"), ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"))
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def raised(text: str) -> str:
    """A superscript, kept apart from the number before it: 10^6 is not 106."""
    rest = text.lstrip("-−–+")
    return f"^{text}" if rest[:1].isdigit() or (text and not rest) else text


def lowered(text: str) -> str:
    """Mark a subscript for `with_subscripts`, which sees what stands before it."""
    return _LOWERED + text if text[:1].isdigit() else text


def with_subscripts(text: str) -> str:
    """Keep a subscript apart from a number before it, as in 1011_2. H2O stays as it is typed."""
    if _LOWERED not in text:
        return text
    return _LOWERED_AFTER_DIGIT.sub("_", text).replace(_LOWERED, "")


def list_mark(number: int, style: str) -> str:
    """Return a list item's number as it is shown. ``style`` is one of 1, a, A, i and I."""
    mark = str(number)
    if style in ("a", "A") and 0 < number <= 26:
        mark = chr(ord("a") + number - 1)
    elif style in ("i", "I") and 0 < number < 400:
        mark = _ROMAN[0][number // 100] + _ROMAN[1][number // 10 % 10] + _ROMAN_UNITS[number % 10]
    return f"{mark.upper() if style.isupper() else mark}."


class Outline:
    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._open: list[tuple[int, str]] = []
        self._bare = False
        self._tops: list[str] = []

    @property
    def title(self) -> str | None:
        """The top-level heading, where there is exactly one."""
        return self._tops[0] if len(self._tops) == 1 else None

    def heading(self, level: int, text: str) -> None:
        text = " ".join(with_subscripts(text).split())
        if not text or len(text) > _LONGEST_HEADING:
            self.paragraph(text)
            return
        if self._open and self._open[-1][0] >= level:
            self._keep_bare_heading()
        self._open = [*(above for above in self._open if above[0] < level), (level, text)]
        self._bare = True
        if level == 1:
            self._tops.append(text)

    def place(self, name: str) -> None:
        """Start a part that stands under no earlier heading, such as a slide or a page header."""
        self._keep_bare_heading()
        self._open, self._bare = [(0, name)], False

    def paragraph(self, text: str) -> None:
        if text.strip():
            self._blocks.append(Block(with_subscripts(text).strip(), self._section()))
            self._bare = False

    def table(self, rows: Sequence[Sequence[str]], *, has_header: bool | None = None) -> None:
        blocks = table_blocks(enumerate(rows, 1), self._section(), has_header=has_header)
        self._blocks += blocks
        self._bare = self._bare and not blocks

    def blocks(self) -> tuple[Block, ...]:
        self._keep_bare_heading()
        return tuple(self._blocks)

    def _section(self) -> str | None:
        return trail(text for _, text in self._open)

    def _keep_bare_heading(self) -> None:
        """A heading with nothing under it would otherwise never be found."""
        if self._bare:
            self.paragraph(self._open[-1][1])
