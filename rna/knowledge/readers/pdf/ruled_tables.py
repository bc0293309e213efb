"""Tables whose cells are drawn with lines."""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rna.knowledge.readers.pdf.letters import Box
from rna.knowledge.readers.pdf.lines import Line, lines_of
from rna.knowledge.readers.pdf.words import Word
from rna.knowledge.readers.tables.cells import NUMBER, Marked

_Rule: TypeAlias = tuple[float, float, float]
"""Where a line lies, and where it starts and ends."""
_Slot: TypeAlias = tuple[int, int]

_NEAR = 3.0
_MOST_LINES = 10
_MOST_LINES_REPEATED = 4
_MOST_RULES = 600
_MOST_SLOTS = 20_000


@dataclass
class Table:
    """A cell's lines are parted by line feeds. ``edges`` are where the columns start."""

    rows: list[list[str]]
    edges: list[float]
    top: float
    order: int


def ruled_tables(rules: Sequence[Box], words: list[Word]) -> tuple[list[Table], list[Word]]:
    """Return the tables, and the words that are in none of them."""
    level = _merged([((b + t) / 2, le, r) for le, b, r, t in rules if r - le > t - b])
    upright = _merged([((le + r) / 2, b, t) for le, b, r, t in rules if r - le <= t - b])
    tables = []
    if max(len(level), len(upright)) <= _MOST_RULES:
        for across, down in _grids(level, upright):
            if found := _table(across, down, words):
                tables.append(found[0])
                words = [word for word in words if word.order not in found[1]]
    return tables, words


def _places(values: Sequence[float]) -> list[float]:
    """Return the values in order, with those that nearly coincide given once."""
    found: list[float] = []
    for value in sorted(values):
        if not found or value - found[-1] > _NEAR:
            found.append(value)
    return found


def _merged(rules: Sequence[_Rule]) -> list[_Rule]:
    """Join the pieces of each line."""
    places = _places([rule[0] for rule in rules])
    joined: list[_Rule] = []
    for at, start, end in sorted((places[bisect.bisect(places, r[0]) - 1], *r[1:]) for r in rules):
        if joined and joined[-1][0] == at and start <= joined[-1][2] + _NEAR:
            joined[-1] = (at, joined[-1][1], max(end, joined[-1][2]))
        else:
            joined.append((at, start, end))
    return joined


def _grids(level: list[_Rule], upright: list[_Rule]) -> Iterator[tuple[set[_Rule], set[_Rule]]]:
    """Yield each set of lines that touch one another."""
    grids: list[tuple[set[_Rule], set[_Rule]]] = []
    for rule in upright:
        x, bottom, top = rule
        across = {
            each
            for each in level
            if bottom - _NEAR <= each[0] <= top + _NEAR and each[1] - _NEAR <= x <= each[2] + _NEAR
        }
        down = {rule}
        for grid in [grid for grid in grids if grid[0] & across]:
            grids.remove(grid)
            across, down = across | grid[0], down | grid[1]
        if across:
            grids.append((across, down))
    return (grid for grid in grids if len(grid[0]) > 1)


def _table(
    across: set[_Rule], down: set[_Rule], words: Sequence[Word]
) -> tuple[Table, set[int]] | None:
    ends = [min(rule[1] for rule in across), max(rule[2] for rule in across)]
    xs = _places([*(rule[0] for rule in down), *ends])
    ends = [min(rule[1] for rule in down), max(rule[2] for rule in down)]
    ys = _places([-y for y in (*(rule[0] for rule in across), *ends)])
    if len(xs) < 3 or len(ys) < 3 or len(xs) * len(ys) > _MOST_SLOTS:
        return None
    origins = _origins(xs, ys, across, down)
    inside: defaultdict[_Slot, list[Word]] = defaultdict(list)
    for word in words:
        row = bisect.bisect(ys, -word.baseline - word.size * 0.3) - 1
        if origin := origins.get((row, bisect.bisect(xs, (word.left + word.right) / 2) - 1)):
            inside[origin].append(word)
    cells = {origin: lines_of(found) for origin, found in inside.items()}
    if len({r for r, _ in cells}) < 2 or len({c for _, c in cells}) < 2 or _is_frame(cells):
        return None
    rows: list[list[str]] = []
    for row in range(len(ys) - 1):
        slots = [origins[row, column] for column in range(len(xs) - 1)]
        rows += _rows(row, slots, cells)
    orders = {word.order for found in inside.values() for word in found}
    return Table(rows, xs[:-1], -ys[0], min(orders)), orders


def _origins(
    xs: Sequence[float], ys: Sequence[float], across: set[_Rule], down: set[_Rule]
) -> dict[_Slot, _Slot]:
    """Map each slot of the grid to the first slot of its cell. A missing line merges two."""
    walls = [[rule for rule in down if abs(rule[0] - x) <= _NEAR] for x in xs]
    origins: dict[_Slot, _Slot] = {}
    for row, (top, bottom) in enumerate(itertools.pairwise(ys)):
        ceiling = [rule for rule in across if abs(rule[0] + top) <= _NEAR]
        for column, (left, right) in enumerate(itertools.pairwise(xs)):
            if column and not any(a < -(top + bottom) / 2 < b for _, a, b in walls[column]):
                origins[row, column] = origins[row, column - 1]
            elif row and not any(a < (left + right) / 2 < b for _, a, b in ceiling):
                origins[row, column] = origins[row - 1, column]
            else:
                origins[row, column] = (row, column)
    return origins


def _is_frame(cells: dict[_Slot, list[Line]]) -> bool:
    """Whether the lines only frame parts of a page: a "cell" has columns or headings of its own."""
    for lines in cells.values():
        sizes = [line.size for line in lines]
        has_headings = len(lines) > _MOST_LINES and max(sizes) > min(sizes) * 1.3
        if has_headings or sum(" | " in line.text for line in lines) > 1:
            return True
    return False


def _rows(row: int, slots: Sequence[_Slot], cells: dict[_Slot, list[Line]]) -> Iterator[list[str]]:
    """Yield the row between two lines, or several if no lines are drawn between them."""
    own = [cells[slot] for slot in dict.fromkeys(slots) if slot in cells and slot[0] == row]
    longest = max(own, key=len, default=[])
    stacks = [lines for lines in own if sum(bool(NUMBER.fullmatch(x.text)) for x in lines) > 1]
    alike = len(own) > 1 and len(longest) > 2 and all(len(each) == len(longest) for each in own)
    alike = alike and not any(line.text[0].islower() for line in own[0][1:])
    starts = [line.baseline for line in (max(stacks, key=len) if stacks else longest)]
    # Where only one cell has several lines, they are all values of this one row.
    several = sum(len(lines) > 1 for lines in own) > 1
    if not alike and not (stacks and several and (row or len(starts) > 2)):
        starts = starts[:1]
    elif stacks and len(own[0]) > len(starts):
        starts = [line.baseline for line in own[0] if not line.text[0].islower()] or starts
    for index in range(max(len(starts), 1)):
        found: list[str] = []
        for column, slot in enumerate(slots):
            lines = cells.get(slot, [])
            if len(starts) > 1 and slot[0] == row and not _is_centred(lines, starts):
                lines = [line for line in lines if _row_of(line, starts) == index]
            if slot[0] < row and len(lines) > _MOST_LINES_REPEATED:
                lines = []  # So long a text labels nothing, and once is enough.
            bold = all(phrase.bold for line in lines for phrase in line.phrases)
            text = "\n".join(" ".join(p.text for p in line.phrases) for line in lines)
            across = column > 0 and slots[column - 1] == slot
            found.append(Marked(text, across=across, down=slot[0] < row, strong=bold))
        yield found


def _is_centred(lines: Sequence[Line], starts: Sequence[float]) -> bool:
    """Whether a cell's one line lies between the rows, and so holds for them all."""
    return len(lines) == 1 and all(abs(lines[0].baseline - y) > lines[0].size * 0.3 for y in starts)


def _row_of(line: Line, starts: Sequence[float]) -> int:
    return max(sum(y > line.baseline - line.size * 0.4 for y in starts) - 1, 0)
