"""Tables that are set out by alignment alone."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence

from rna.knowledge.readers.pdf.aligned_cells import (
    columns_under,
    with_cells_parted,
    with_wrapped_cells,
)
from rna.knowledge.readers.pdf.lines import MARK, Line, Phrase
from rna.knowledge.readers.pdf.ruled_tables import Table
from rna.knowledge.readers.tables.cells import (
    NUMBER,
    Marked,
    is_across,
    is_amount,
    is_total,
    reworded,
)

_FARTHEST_ROW = 3.2
_MOST_LINES_BETWEEN = 3
_MOST_HEADER_ROWS = 3


def with_tables(lines: Sequence[Line]) -> Iterator[Line | Table]:
    """Yield the lines, with each run of them that has columns as one table."""
    lines, start = list(with_wrapped_cells(lines)), 0
    while start < len(lines):
        end = _end_of_table(lines, start)
        table = _table(lines[start:end]) if end > start + 1 else None
        yield from [table] if table else lines[start:end]
        start = end


def _is_listing(lines: Sequence[Line]) -> bool:
    """Code lines its words up too, but unlike a typewritten table it has no column of figures."""
    return sum(line.is_code for line in lines) * 3 > len(lines) and not any(
        NUMBER.fullmatch(phrase.text) for line in lines for phrase in line.phrases
    )


def _has_cells(line: Line) -> bool:
    phrases = line.phrases
    return len(phrases) > 2 or (len(phrases) == 2 and not MARK.fullmatch(phrases[0].text))


def _end_of_table(lines: Sequence[Line], start: int) -> int:
    """A table goes on over short lines, such as a group's heading or the rest of a cell."""
    if not _has_cells(lines[start]):
        return start + 1
    last = start
    pitch = 0.0
    for index in range(start + 1, len(lines)):
        line, above = lines[index], lines[index - 1]
        drop = above.last_baseline - line.baseline
        farthest = min(line.size, above.size) * _FARTHEST_ROW
        if not 0 < drop < farthest or index - last > _MOST_LINES_BETWEEN + 1:
            break
        if not _has_cells(line):
            second = lines[last].phrases[1]
            crosses = line.left < second.left - line.size and line.right > second.left + line.size
            is_title = line.left > second.left - line.size and drop > pitch * 1.5 > 0
            if crosses or is_title or line.size > lines[last].size * 1.12:
                break
            continue
        parted = index > last + 1 or drop > pitch * 1.5 > 0
        if (
            drop > pitch * 1.5 > 0
            and is_total(above.text)
            and not NUMBER.fullmatch(line.phrases[-1].text)
            and len(line.phrases) < len(lines[start].phrases)
        ):
            break
        if parted and last > start and not _lines_up(line, lines[max(start, last - 8) : last + 1]):
            break
        last, pitch = index, min(pitch or drop, drop)
    while last + 1 < len(lines) and last > start and _goes_on(lines[last + 1], lines[last]):
        if _has_cells(lines[last + 1]) or lines[last + 1].left < lines[start].phrases[0].right:
            break
        last += 1
    return last + 1


def _goes_on(line: Line, above: Line) -> bool:
    close = 0 < above.last_baseline - line.baseline < line.size * 1.4
    return close and all(phrase.text[0].islower() for phrase in line.phrases)


def _lines_up(line: Line, above: Sequence[Line]) -> bool:
    """Whether each of a line's cells starts, ends or is centred where one above it is."""
    known = [phrase for each in above for phrase in each.phrases]
    return all(
        any(
            min(abs(p.left - k.left), abs(p.right - k.right), abs(_middle(p) - _middle(k)))
            < line.size
            for k in known
        )
        for p in line.phrases[1:]
    )


def _middle(phrase: Phrase) -> float:
    return (phrase.left + phrase.right) / 2


def _columns(lines: Sequence[Line]) -> list[tuple[float, float]]:
    """Find the columns from the fullest lines first. A phrase over several does not join them."""
    columns: list[tuple[float, float]] = []
    for line in sorted(lines, key=lambda line: (-len(line.phrases), line.baseline)):
        for phrase in line.phrases:
            under = columns_under(phrase, columns)
            if not under and _has_cells(line):
                bisect.insort(columns, (phrase.left, phrase.right))
            elif len(under) == 1 and _has_cells(line):
                left, right = columns[under[0]]
                columns[under[0]] = (min(left, phrase.left), max(right, phrase.right))
    return columns


def _table(lines: Sequence[Line]) -> Table | None:
    columns = _columns(lines)
    if len(columns) < 2 or _is_loose_prose(lines) or _is_listing(lines):
        return None
    if (parted := with_cells_parted(lines, columns)) != list(lines):
        lines, columns = parted, _columns(parted)
    rows: list[list[str]] = []
    for index, line in enumerate(lines):
        row = _row(line, columns, may_span=index < _MOST_HEADER_ROWS)
        if rows and _goes_on(line, lines[index - 1]) and _completes(rows[-1], row):
            pairs = zip(rows[-1], row, strict=True)
            rows[-1] = [reworded(a or b, f"{a}\n{b}".strip()) for a, b in pairs]
        elif rows and row[0][:1].islower() and rows[-1][0][:1].isupper() and not any(rows[-1][1:]):
            rows[-1] = [f"{rows[-1][0]}\n{row[0]}", *row[1:]]
        else:
            rows.append(row)
    edges = [left for left, _ in columns]
    rows, edges = _with_names_over_figures(rows, edges)
    return Table(_with_spans(rows, lines[0], columns), edges, lines[0].baseline, lines[0].order)


def _is_loose_prose(lines: Sequence[Line]) -> bool:
    """Whether these are only lines of prose with some wide spaces, which do not line up."""
    cut = [line for line in lines if _has_cells(line)]
    narrow = all(" | " not in line.text for line in cut)
    return narrow and not all(_lines_up(line, cut[:1]) for line in cut[1:])


def _row(line: Line, columns: Sequence[tuple[float, float]], *, may_span: bool) -> list[str]:
    row = [""] * len(columns)
    has_amounts = any(is_amount(phrase.text) for phrase in line.phrases)
    for phrase in line.phrases:
        before = max(bisect.bisect(columns, (phrase.left, phrase.left)) - 1, 0)
        first, *others = columns_under(phrase, columns) or [before]
        if others and is_amount(phrase.text):
            first, others = others[-1], []
        held = "" if is_across(row[first]) else row[first]
        row[first] = Marked(f"{held} {phrase.text}".strip(), strong=phrase.bold)
        # In the body, a long text only runs on under the next names. It is not their value.
        for column in others if (may_span and not has_amounts) or len(line.phrases) == 1 else ():
            row[column] = Marked(phrase.text, across=True, strong=phrase.bold)
    return row


def _completes(above: Sequence[str], row: Sequence[str]) -> bool:
    """Whether a line holds only the ends of cells that were too long for the line above."""
    wrapped = all(len(a.split()) > 2 for a, cell in zip(above, row, strict=True) if cell)
    return wrapped and sum(map(bool, row)) < sum(map(bool, above))


def _with_names_over_figures(
    rows: list[list[str]], edges: list[float]
) -> tuple[list[list[str]], list[float]]:
    """Join two columns where one has only a name, and the next has only the values."""
    for column in reversed(range(1, len(edges))):
        left, right = ([bool(row[n]) for row in rows] for n in (column - 1, column))
        for name, figures in ((left, right), (right, left)):
            if name[0] and not any(name[1:]) and not figures[0] and column > 1:
                rows = [
                    [*r[: column - 1], r[column - 1] or r[column], *r[column + 1 :]] for r in rows
                ]
                del edges[column]
                break
    return rows, edges


def _with_spans(
    rows: list[list[str]], first: Line, columns: Sequence[tuple[float, float]]
) -> list[list[str]]:
    """Spread headings that are centred over equal groups of the names below them."""
    top, names = rows[0], rows[1] if rows[2:] else []
    headings = [phrase for phrase in first.phrases if phrase.left > columns[0][1]]
    named = [n for n, cell in enumerate(names) if cell and n]
    if len(top) != len(columns) or not headings or any(map(is_amount, names)):
        return rows
    size, rest = divmod(len(named), len(headings))
    if size < 2 or rest or not any(NUMBER.fullmatch(cell) for row in rows[2:] for cell in row):
        return rows
    spread = [top[0], *[""] * (len(top) - 1)]
    for phrase, at in zip(headings, itertools.count(0, size), strict=False):
        group = named[at : at + size]
        if not columns[group[0]][0] - first.size < _middle(phrase) < columns[group[-1]][1]:
            return rows
        for column in range(group[0], group[-1] + 1):
            spread[column] = Marked(phrase.text, across=column > group[0], strong=phrase.bold)
    return [spread, *rows[1:]]
