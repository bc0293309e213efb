"""What a table's cell may be, and what its text looks like."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Self, TypeAlias

Row: TypeAlias = tuple[int, Sequence[str]]
"""A row's number and its cells. A gap in the numbers stands for blank rows."""

LOOK_AHEAD = 30
LONGEST_CAPTION = 120
CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|kr\.?|zł|Kč)"
NUMBER = re.compile(
    rf"[-−–+(]?{CURRENCY}? ?[-−(]?\.?\d[\d.,'’ \u202f]*(?:[eE][-+]\d+)?\)? ?(?:%|{CURRENCY})?\)?"
    r"(?:\^\S{1,6})?"
)
TYPED = re.compile(r"[\d@]|^(?:yes|no|true|false)$", re.IGNORECASE)
YEAR = re.compile(r"(?:19|20)\d\d")
_PERIOD = re.compile(r"(?:(?:\d\d?\.){0,2}(?:19|20)\d\d)(?:\^\S{1,6})?")
_TOTAL = re.compile(r"(?:grand |sub-? ?)?totals?\b", re.IGNORECASE)
_FIGURES_ON_TWO_LINES = re.compile(r"(?<=\d)[^\S\n]*+\n\s*+(?=\d)")


class Marked(str):
    """A cell's text, with what its file says about it. Any other cell is a plain string.

    Attributes:
        across: It repeats the cell to its left, which is merged over this column.
        down: It repeats the cell above, which is merged over this row.
        strong: It is bold, or is marked as a heading.
    """

    __slots__ = ("across", "down", "strong")

    across: bool
    down: bool
    strong: bool

    def __new__(
        cls, text: str, *, across: bool = False, down: bool = False, strong: bool = False
    ) -> Self:
        cell = super().__new__(cls, text)
        cell.across, cell.down, cell.strong = across, down, strong
        return cell


def is_across(cell: str) -> bool:
    return isinstance(cell, Marked) and cell.across


def is_down(cell: str) -> bool:
    return isinstance(cell, Marked) and cell.down


def is_strong(cell: str) -> bool:
    return isinstance(cell, Marked) and cell.strong


def reworded(cell: str, text: str) -> str:
    """Return other text with the marks of ``cell``."""
    if text and isinstance(cell, Marked):
        return Marked(text, across=cell.across, down=cell.down, strong=cell.strong)
    return text


def tidied(cell: str) -> str:
    """Return a cell on one line. Figures on lines of their own stay apart: 10 250 is one number."""
    text = " ".join((_FIGURES_ON_TWO_LINES.sub("; ", cell) if "\n" in cell else cell).split())
    return cell if text == cell else reworded(cell, text)


def filled(row: Sequence[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if cell]


def has_merges(row: Sequence[str]) -> bool:
    return Marked in map(type, row) and any(map(is_across, row))


def values(row: Sequence[str]) -> list[str]:
    """Return the cells that have text, a merged one only once."""
    return [cell for cell in row if cell and not (isinstance(cell, Marked) and cell.across)]


def is_lone(row: Sequence[str]) -> bool:
    """Whether only the first column has text, as with a title or a group's heading."""
    return bool(row[0]) and all(map(is_across, filter(None, row[1:])))


def is_period(cell: str) -> bool:
    return bool(_PERIOD.fullmatch(cell))


def is_amount(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not is_period(cell)


def is_total(label: str) -> bool:
    return bool(_TOTAL.match(label))


def names_columns(row: Sequence[str]) -> bool:
    """Whether a row could be a header: it has no amount and no long text."""
    return (
        not any(map(is_amount, reversed(row))) and max(map(len, row), default=0) <= LONGEST_CAPTION
    )


def all_strong(row: Sequence[str]) -> bool:
    return all(is_strong(cell) for cell in row if cell)
