"""Reduces the columns that lay a table out to the columns that a reader sees."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from rna.knowledge.readers.tables.cells import (
    CURRENCY,
    NUMBER,
    Row,
    is_across,
    is_amount,
    reworded,
    values,
)

_OPENING = re.compile(rf"\(?{CURRENCY}\(?|\(")
_CLOSING = re.compile(r"\)%?|%\)?")
_SIGN = re.compile(f"{_OPENING.pattern}|{_CLOSING.pattern}")
_DASHES = ("-", "–", "—")


def visible_columns(rows: Sequence[Row]) -> list[Row]:
    """Join amounts that are split over cells, and drop the columns that only make space."""
    width = max(len(row) for _, row in rows)
    grid = [[*row, *[""] * (width - len(row))] for _, row in rows]
    joined = _join_amounts(grid)
    columns: list[Sequence[str]] = []
    last = 0
    for index, column in enumerate(zip(*grid, strict=True)):
        if all(not cell or is_across(cell) for cell in column):
            continue
        linked = (last, index) in joined or any(map(is_across, column))
        if columns and linked and _fit_together(columns[-1], column):
            columns[-1] = [left or right for left, right in zip(columns[-1], column, strict=True)]
        else:
            columns.append(column)
        last = index
    cells = zip(*columns, strict=True)
    return [(number, row) for (number, _), row in zip(rows, cells, strict=False)]


def _fit_together(left: Sequence[str], right: Sequence[str]) -> bool:
    """Whether no row has a value of its own in each of two columns."""
    return not any(a and b and not is_across(b) for a, b in zip(left, right, strict=True))


def _join_amounts(grid: list[list[str]]) -> set[tuple[int, int]]:
    """Move each sign and bracket to its figure. Returns the columns that a sign moved between."""
    header = next((row for row in grid if len(values(row)) > 1), grid[0])
    named = {n for n, cell in enumerate(header) if cell and not is_across(cell) and len(cell) > 2}
    named -= {n for n in named if is_amount(header[n]) or _OPENING.fullmatch(header[n])}
    signs = {cell for cell in set().union(*grid) if len(cell) < 6 and _SIGN.fullmatch(cell)}
    joined = set()
    for row in grid if signs else ():
        if signs.isdisjoint(row):
            continue
        own = [n for n, cell in enumerate(row) if cell and not is_across(cell)]
        for left, right in itertools.pairwise(own):
            if left in named and right in named:
                continue  # "Currency" and "Amount" are two columns.
            first, second = row[left], row[right]
            if _OPENING.fullmatch(first) and (NUMBER.fullmatch(second) or second in _DASHES):
                row[left], row[right] = "", reworded(second, first + second)
                joined.add((left, right))
            elif left and _CLOSING.fullmatch(second) and NUMBER.fullmatch(first):
                row[left], row[right] = reworded(first, first + second), ""
    return joined
