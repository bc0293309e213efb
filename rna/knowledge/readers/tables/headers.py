"""Finds a table's titles and column names. No label is better than a wrong one."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rna.knowledge.readers.tables.cells import (
    LOOK_AHEAD,
    NUMBER,
    TYPED,
    YEAR,
    Row,
    all_strong,
    filled,
    is_across,
    is_amount,
    is_down,
    is_lone,
    is_period,
    is_strong,
    names_columns,
    values,
)

_USUAL_NAME = re.compile(
    "address|answer|category|city|code|company|country|customer|department|dept|description|e-?mail|id"
    "|item|name|notes?|owner|product|question|region|role|status|team|term|title|type",
    re.IGNORECASE,
)
_MOST_HEADER_ROWS = 5


@dataclass(frozen=True)
class Header:
    """The columns' names, which come from the rows ``start`` to ``end``. Titles stand above."""

    names: Sequence[str] = ()
    start: int = 0
    end: int = 0


def find_header(rows: Sequence[Row], *, marked: bool | None, needs_proof: bool) -> Header:
    """Find the header of rows that are equally wide.

    ``marked`` is whether the file says that there is one. With ``needs_proof``, a first row of
    words is a header only if it is bold or stands over amounts.
    """
    cells = [row for _, row in rows[:LOOK_AHEAD]]
    top = 0 if marked else _first_full_row([_without_repeats(row) for row in cells])
    if top is None or len(cells) < top + 2 or marked is False:
        return Header()
    if not marked:
        while top and rows[top - 1][0] == rows[top][0] - 1 and _groups(cells[top - 1], cells[top]):
            top -= 1
        if not _may_be_header(cells[top], cells[top + 1 :]):
            return Header()
    names, end = list(cells[top]), top + 1
    while end + 1 < len(cells) and end < top + _MOST_HEADER_ROWS:
        if not _continues(names, cells[end - 1], cells[end], cells[end + 1 :], end == top + 1):
            break
        names, end = _stacked(names, cells[end], cells[top:end]), end + 1
    if needs_proof and not marked and not _is_proven(cells[top:end], names, cells[end:]):
        return Header()
    return Header(names, top, end) if marked or _covers(names, cells[end:]) else Header()


def is_form(names: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether two short columns show no sign that their first row names them.

    Reading a header as a row loses little. The reverse puts a false label on every value.
    """
    named = filled(names)
    if len(names) == 1:
        return not all_strong(names) and any(len(row[0].split()) > 4 for row in (names, *body))
    if len(named) != 2 or len(body) > LOOK_AHEAD or any(filled(row)[2:] for row in body):
        return False
    if all_strong(names) and not all_strong(body[-1]):
        return False
    columns = ([row[n] for row in body if row[n]] for n in named)
    return not any(
        all(map(TYPED.search, column)) and (YEAR.search(names[n]) or not TYPED.search(names[n]))
        for n, column in zip(named, columns, strict=True)
    )


def _without_repeats(row: Sequence[str]) -> Sequence[str]:
    """A title that is merged over the columns fills only one."""
    return [row[0], *[""] * (len(row) - 1)] if is_lone(row) else row


def _may_be_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Labels beside their values, told by a colon or by bold type, do not name columns."""
    for cell, under in zip(row, below[0], strict=True):
        if cell.endswith(":") and under.endswith(":") and not any(map(YEAR.search, row)):
            return False
    bold = [is_strong(cell) for cell in row if cell]
    if row[0] and bold[0] and not all(bold) and bold == [is_strong(c) for c in below[0] if c]:
        return any(map(is_period, row[1:2]))
    # Bold numbers over plain ones are names too, such as the sizes in a price list.
    plain = len(below) > 1 and not any(is_strong(cell) for each in below[:2] for cell in each[1:])
    return names_columns(row) or (len(bold) > 2 and all(bold) and plain and not row[0])


def _covers(names: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """A title block, unlike a header, leaves many columns of text unnamed."""
    columns = list(zip(names, *body, strict=True))[1:]
    used = [(name, cells) for name, *cells in columns if len(values(cells)) * 3 > len(body)]
    unnamed = sum(not name and not _are_amounts(values(cells)) for name, cells in used)
    return unnamed < 2 or unnamed * 3 < len(used)


def _are_amounts(cells: Sequence[str]) -> bool:
    return sum(map(is_amount, cells)) * 2 > len(cells)


def _is_proven(
    header: Sequence[Sequence[str]], names: Sequence[str], body: Sequence[Sequence[str]]
) -> bool:
    if len(values(header[-1])) * 2 <= len(filled(body[0])) > 2:
        return False  # These head parts of the page, and not single columns.
    is_bold = all_strong(header[-1]) or (all_strong(header[0]) and not header[-1][0])
    if is_bold and not all(map(all_strong, body)):
        return True
    for name, *column in zip(names, *body, strict=True):
        cells = [cell for cell in column if cell and any(map(str.isalnum, cell))]
        figures = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        if name and cells and figures >= len(cells) * 0.8:
            return True
    return False


def _first_full_row(rows: Sequence[Sequence[str]]) -> int | None:
    """A header may leave its corner cell empty; a title or a note fills only its first cells.

    None when a short row may be either, since a wrong guess would mislabel every value.
    """
    widths = [sum(map(bool, row)) for row in rows]
    usual = max(widths, key=lambda width: (width > 1, widths.count(width), width), default=0)
    for index, (row, width) in enumerate(zip(rows, widths, strict=True)):
        if width >= usual:
            return index
        if width > usual / 2:
            heads = any(row[usual - 1 :]) or _lacks_last_names(row, rows[index + 1 :])
            if heads is not False:
                return index if heads else None
    return 0


def _lacks_last_names(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool | None:
    """Whether a short row is the header, and not a title. The next must look more like data."""
    if len(below) < 2 or any(":" in cell or TYPED.search(cell) for cell in row):
        return False
    columns = itertools.zip_longest(*below, fillvalue="")
    if any(first and _is_named_by(first, list(filter(None, rest))) for first, *rest in columns):
        return False
    named = [sum(bool(_USUAL_NAME.fullmatch(cell)) for cell in each) for each in (row, below[0])]
    if not names_columns(below[0]):
        return True
    return None if named[0] == named[1] else named[0] > named[1]


def _is_named_by(name: str, values: Sequence[str]) -> bool:
    """Whether ``name`` reads as the header of ``values``.

    A word or a year can head amounts, and a name such as "Q1" can head plain numbers.
    """
    return any(
        (YEAR.fullmatch(name) or not fits(name))
        and sum(bool(fits(v)) for v in values) * 2 > len(values)
        for fits in (TYPED.search, NUMBER.fullmatch)
    )


def _groups(above: Sequence[str], header: Sequence[str]) -> bool:
    """Whether ``above`` groups the names below it, as "2023, 2024" does for "Q1, Q2, Q1, Q2"."""
    if is_lone(above) or not names_columns(above):
        return False
    if any(map(is_across, above)) and (not above[0] or is_down(header[0])):
        return True
    named = values(header)
    return len(values(above)) > 1 and len(set(named)) < len(named)


def _continues(
    names: Sequence[str],
    last: Sequence[str],
    row: Sequence[str],
    below: Sequence[Sequence[str]],
    is_second: bool,
) -> bool:
    """Whether ``row`` holds units, or the names under headings that span several columns."""
    if is_lone(row) or not (names_columns(row) or (all_strong(row) and any(map(is_down, row)))):
        return False
    spanned = {n - step for n in range(1, len(last)) if is_across(last[n]) for step in (0, 1)}
    own = [n for n in filled(row) if not is_down(row[n])]
    if spanned.intersection(own) and all(n in spanned or not names[n] for n in own):
        labels_row = 0 in own and 0 not in spanned and not all_strong(row)
        if not labels_row and 0 not in spanned.intersection(own):
            return True
    body = itertools.dropwhile(lambda each: not each[0] and names_columns(each), below)
    data = [each for each in body if not is_lone(each)][:3]
    spanned_names = [row[n] for n in spanned.intersection(own)]
    if len(set(spanned_names)) > 1 and any(
        is_amount(each[n]) for each in data[:1] for n in spanned
    ):
        return True
    if not is_second and not spanned and row[0]:
        return False
    if row[0] and not is_down(row[0]):
        own = [n for n in own if n and (n in spanned or names[n] in ("", names[n - 1]))]
    under = [next((each[n] for each in data if any(map(str.isalnum, each[n]))), "") for n in own]
    return any(under) and all(map(is_amount, filter(None, under)))


def _stacked(
    upper: Sequence[str], lower: Sequence[str], rows: Sequence[Sequence[str]]
) -> list[str]:
    """Join two rows of names. Where no merge says how far a heading reaches, repeats must."""
    named = values(lower)
    merged = any(is_across(cell) for row in rows for cell in row)
    reaches = not merged and len(set(named)) < len(named)
    if reaches:
        upper = _spread(upper, lower)
    names, group = [], ""
    for column, (above, name) in enumerate(zip(upper, lower, strict=True)):
        group = above or (group if name and column > 1 and (reaches or _is_gap(upper)) else "")
        group = above if merged else group
        repeated = is_down(name) or name == group
        names.append(" ".join(filter(None, [group, "" if repeated else name])))
    return names


def _spread(upper: Sequence[str], lower: Sequence[str]) -> Sequence[str]:
    """Move each heading to the start of its group, if it was centred over names that repeat."""
    headings, columns = ([n for n in filled(row) if n] for row in (upper, lower))
    size, rest = divmod(len(columns), len(headings) or 1)
    names = [lower[n] for n in columns]
    if rest or not size or names != names[:size] * len(headings):
        return upper
    starts = dict(zip(columns[::size], headings, strict=True))
    return [upper[0], *(upper[starts[n]] if n in starts else "" for n in range(1, len(upper)))]


def _is_gap(upper: Sequence[str]) -> bool:
    """Whether several headings each have blanks after them, as merged cells do in a CSV file."""
    starts = [column for column in filled(upper) if column]
    return len(starts) > 1 and all(not any(upper[n + 1 : n + 2]) for n in starts)
