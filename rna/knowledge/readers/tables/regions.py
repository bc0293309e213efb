"""Finds the tables on a sheet. Time and memory follow the cells that are filled."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from rna.knowledge.documents import Block
from rna.knowledge.readers.tables.cells import (
    LOOK_AHEAD,
    NUMBER,
    all_strong,
    is_amount,
    names_columns,
    values,
)
from rna.knowledge.readers.tables.rows import table_blocks

SparseRow: TypeAlias = tuple[int, Mapping[int, str]]
"""A row's number, and its cells by column."""

_FAR = 50
_MOST_SLOTS_PER_CELL = 200
_DEEPEST = 8


def sheet_blocks(
    rows: Iterable[SparseRow], section: str | None, *, may_be_form: bool = True
) -> Iterator[Block]:
    """Yield the rows of each table in turn, whether tables stand side by side or in a stack."""
    stripped = (
        (number, {column: cell for column, cell in sorted(row.items()) if cell.strip()})
        for number, row in rows
    )
    for region in _regions([(number, row) for number, row in stripped if row]):
        columns = sorted({column for _, row in region for column in row})
        if len(columns) * len(region) > _MOST_SLOTS_PER_CELL * sum(len(row) for _, row in region):
            # Cells that are scattered so thinly form no table.
            yield from (Block(" | ".join(values([*r.values()])), section, n) for n, r in region)
        else:
            grid = ((number, [row.get(column, "") for column in columns]) for number, row in region)
            yield from table_blocks(grid, section, may_be_form=may_be_form)


def _regions(rows: Sequence[SparseRow], depth: int = 0) -> Iterator[Sequence[SparseRow]]:
    if not rows:
        return
    if depth < _DEEPEST and (parts := _side_by_side(rows)):
        for part in parts:
            yield from _regions(part, depth + 1)
        return
    pending: list[SparseRow] = []
    for band in _bands(rows):
        parts = _side_by_side(band) if depth < _DEEPEST and len(band) < len(rows) else []
        if pending and (parts or _is_elsewhere(pending, band)):
            yield pending
            pending = []
        for part in parts:
            yield from _regions(part, depth + 1)
        pending += [] if parts else band
    if pending:
        yield pending


def _bands(rows: Sequence[SparseRow]) -> Iterator[Sequence[SparseRow]]:
    """Cut at each blank row."""
    cuts = [n for n in range(1, len(rows)) if rows[n][0] > rows[n - 1][0] + 1]
    return (rows[start:end] for start, end in itertools.pairwise([0, *cuts, len(rows)]))


def _is_elsewhere(above: Sequence[SparseRow], band: Sequence[SparseRow]) -> bool:
    """Whether rows after a blank one lie too far off, or too far aside, to go on with a table."""
    if band[0][0] - above[-1][0] > _FAR and len(band) == 1 == len(band[0][1]):
        return True
    before = {column for _, row in above[-LOOK_AHEAD:] for column in row}
    now = {column for _, row in band[:LOOK_AHEAD] for column in row}
    is_table = sum(len(row) > 1 for _, row in above[-LOOK_AHEAD:]) > 1
    if not is_table or len(band) < 2 or len(now) < 2:
        return False
    first = next((row for _, row in band if len(row) > 1), {})
    shifted = min(now) != min(before) and set(first) == now and names_columns([*first.values()])
    return shifted or not now & before


def _side_by_side(rows: Sequence[SparseRow]) -> list[list[SparseRow]]:
    """Cut at the blank columns that part two tables, and not at those that only make space."""
    columns = sorted({column for _, row in rows for column in row})
    starts = [b for a, b in itertools.pairwise(columns) if b > a + 1]
    if not starts:
        return []
    strips = _cut(rows, starts)
    cuts = []
    left = strips[0]
    for start, strip in zip(starts, strips[1:], strict=True):
        if _stands_alone(left, strip):
            cuts.append(start)
            left = strip
        elif _width(left) < 2 and _width(strip) > 1 and not _labels_rows(left, strip):
            left = strip
    return _cut(rows, cuts) if cuts else []


def _cut(rows: Sequence[SparseRow], starts: Sequence[int]) -> list[list[SparseRow]]:
    parts: list[dict[int, dict[int, str]]] = [{} for _ in range(len(starts) + 1)]
    for number, row in rows:
        for column, cell in row.items():
            parts[bisect.bisect(starts, column)].setdefault(number, {})[column] = cell
    return [list(part.items()) for part in parts]


def _width(rows: Sequence[SparseRow]) -> int:
    return max(len(values([*row.values()])) for _, row in rows[:LOOK_AHEAD])


def _labels_rows(left: Sequence[SparseRow], right: Sequence[SparseRow]) -> bool:
    return len(left) * 2 > len(right)


def _stands_alone(left: Sequence[SparseRow], right: Sequence[SparseRow]) -> bool:
    """Whether the right-hand columns have a header of their own, or labels of their own."""
    full = [(n, [*row.values()]) for n, row in right[:LOOK_AHEAD] if len(row) > 1]
    if len(full) < 2 or _width(left) < 2:
        return False
    top, names = full[0]
    at = bisect.bisect_left(left, top, key=lambda row: row[0])
    beside = [*left[at][1].values()] if at < len(left) and left[at][0] == top else []
    left_top = next(number for number, row in left if len(row) > 1)
    has_amounts = any(is_amount(cell) for _, row in full[1:] for cell in row)
    is_header = names_columns(names) and (has_amounts or all_strong(names))
    if is_header and top != left_top:
        return not names_columns(beside) or (abs(top - left_top) > 1 and not all_strong(beside[:1]))
    first = min(column for _, row in right[:LOOK_AHEAD] for column in row)
    labels = [row[first] for n, row in right[:LOOK_AHEAD] if first in row and n > top]
    if not labels or not all(any(map(str.isalpha, label)) for label in labels):
        return False
    if is_header and _is_summary(left) and _is_summary(right):
        return True
    # Records that only have a blank column among their fields end on the same row.
    rows = [number for number, row in left if len(row) > 1]
    same_rows = rows == [number for number, row in right if len(row) > 1]
    left_amounts = any(NUMBER.fullmatch(c) for _, row in left[:LOOK_AHEAD] for c in row.values())
    shares_names = bool(set(names) & set(beside))
    return is_header and (shares_names or (has_amounts and left_amounts and not same_rows))


def _is_summary(rows: Sequence[SparseRow]) -> bool:
    """Whether each row has a label that no other has, and then only amounts.

    Such rows are complete. Joining them to their neighbours would say what the sheet does not.
    """
    body = [[*row.values()] for _, row in rows[:LOOK_AHEAD] if len(row) > 1][1:]
    return len({row[0] for row in body}) == len(body) > 1 and all(
        not NUMBER.fullmatch(row[0]) and all(map(NUMBER.fullmatch, row[1:])) for row in body
    )
