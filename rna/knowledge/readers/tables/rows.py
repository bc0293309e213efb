"""Turns a table into blocks. Each row repeats its column names, so it makes sense alone."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from rna.knowledge.documents import Block, trail
from rna.knowledge.readers.tables.cells import (
    LONGEST_CAPTION,
    LOOK_AHEAD,
    NUMBER,
    YEAR,
    Row,
    all_strong,
    filled,
    has_merges,
    is_across,
    is_amount,
    is_lone,
    is_period,
    is_strong,
    is_total,
    names_columns,
    tidied,
    values,
)
from rna.knowledge.readers.tables.columns import visible_columns
from rna.knowledge.readers.tables.headers import Header, find_header, is_form

_MOST_TITLE_ROWS = 4
_LONGEST_LABEL = 80
# A corner such as "(in millions)" or "Year ended June 30," is true of the whole table.
_QUALIFIER = re.compile(r"^\(.*\)$|,$|\bended\b", re.IGNORECASE)


def table_blocks(
    rows: Iterable[Row],
    section: str | None = None,
    *,
    has_header: bool | None = None,
    may_be_form: bool = True,
    needs_proof: bool = False,
) -> list[Block]:
    """Return a block for each row that has any text. Titles and group headings join the section.

    ``has_header`` is None where the file does not say. A form has no header: each of its rows is a
    label and a value. With ``needs_proof``, a first row of words is not assumed to be a header.
    """
    tidy = ((number, tuple(map(tidied, row))) for number, row in rows)
    kept: list[Row] = [(number, row) for number, row in tidy if any(row)]
    if not kept:
        return []
    kept = visible_columns(kept)
    blocks: list[Block] = []
    for start, end in itertools.pairwise([0, *_later_tables(kept), len(kept)]):
        table = kept if end - start == len(kept) else visible_columns(kept[start:end])
        marked = None if start else has_header
        header = find_header(table, marked=marked, needs_proof=needs_proof)
        body = [row for _, row in table[header.end : header.end + LOOK_AHEAD + 1]]
        if marked is None and may_be_form and is_form(header.names, body):
            header = Header()
        blocks += _blocks(table, header, section, pairs=not needs_proof)
    return blocks


def row_text(cells: Iterable[tuple[str | None, str | None]]) -> str:
    return " | ".join([f"{name}: {value}" if name else value for name, value in cells if value])


def _later_tables(rows: Sequence[Row]) -> Iterator[int]:
    """Find where further tables start: perhaps a blank row and titles, and then a new header."""
    header: Sequence[str] | None = None
    has_amounts, last = False, -1
    for index, (number, row) in enumerate(rows[:-1]):
        if row.count("") > len(row) - 2 or is_lone(row):
            continue
        previous, last = last, index
        if header is None:
            header = row
        elif has_amounts or number - rows[previous][0] > index - previous:
            if not names_columns(row):
                has_amounts = True
                continue
            start = _first_title(rows, previous, index)
            apart = rows[start][0] > rows[start - 1][0] + 1 or number > rows[index - 1][0] + 1
            ahead = [each for _, each in rows[index + 1 : index + 5] if not is_lone(each)]
            if ahead:
                earlier = rows[previous][1]
                if row[1:] == header[1:]:
                    is_new = start < index or row[0] != header[0]
                elif _are_periods(row, ahead[0]) or _is_set_apart(row, ahead[0], earlier):
                    is_new = has_amounts or (apart and rows[previous][1] is not header)
                else:
                    is_new = (
                        has_amounts and (apart or start < index) and _heads(row, ahead, earlier)
                    )
                if is_new:
                    yield start
                    header, has_amounts = row, False
        has_amounts = has_amounts or not names_columns(row)


def _first_title(rows: Sequence[Row], previous: int, index: int) -> int:
    """Lines that follow a table directly, and end at a blank row, are its notes."""
    first = max(previous + 1, index - _MOST_TITLE_ROWS)
    return next((n for n in range(first, index + 1) if rows[n][0] > rows[n - 1][0] + 1), first)


def _are_periods(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether several years stand over amounts, as in the second half of a balance sheet."""
    cells = [(cell, under) for cell, under in zip(row[1:], below[1:], strict=True) if cell]
    years = sorted({int(cell[-4:]) for cell, _ in cells if YEAR.fullmatch(cell[-4:])})
    return (
        len(years) > 1
        and all(later - earlier == 1 for earlier, later in itertools.pairwise(years))
        and all(YEAR.search(cell) and not YEAR.search(under) for cell, under in cells)
        and not names_columns(below)
    )


def _is_set_apart(row: Sequence[str], below: Sequence[str], earlier: Sequence[str]) -> bool:
    """Whether a row of words is bold, and the rows on either side of it are not."""
    words = all(any(map(str.isalpha, cell)) for cell in row if cell) and not is_total(row[0])
    after_header = all_strong(earlier) and names_columns(earlier)
    return words and all_strong(row) and not all_strong(below) and not after_header


def _heads(row: Sequence[str], ahead: Sequence[Sequence[str]], earlier: Sequence[str]) -> bool:
    """In the same columns as before, one word over an amount is a value, such as "Free"."""
    below = ahead[0]
    if any(map(is_across, row)) and not row[0]:
        return not all(map(names_columns, ahead))
    names = [name for name, value in zip(row, below, strict=True) if NUMBER.fullmatch(value)]
    words = {name for name in names if any(map(str.isalnum, name))}
    reshaped = filled(row) == filled(below) != filled(earlier)
    return len(words) == len(names) >= (1 if reshaped else 2)


def _blocks(
    rows: Sequence[Row], header: Header, section: str | None, *, pairs: bool
) -> Iterator[Block]:
    caption = " ".join(cell for _, row in rows[: header.start] for cell in values(row))
    if len(caption) > LONGEST_CAPTION:
        yield Block(caption, section)
        caption = ""
    where = trail([section, caption])
    if not header.names:
        yield from (Block(_as_it_stands(row, pairs), where, number) for number, row in rows)
        return
    repeats = [row for _, row in rows[header.start : header.end]]
    body = [(number, row) for number, row in rows[header.end :] if row not in repeats]
    names = [name.rstrip(":") for name in header.names]
    unused = (name for n, name in enumerate(names) if not any(row[n] for _, row in body))
    if not body or any(map(NUMBER.search, unused)):
        # A name with nothing under it would be lost, and this one holds a figure.
        yield Block(" | ".join(values(names)), where, rows[header.start][0])
    if _QUALIFIER.search(names[0]) and len(names) > 1:
        where, names[0] = trail([where, names[0]]), ""
    headings = _group_headings(body, is_statement=not names[0] or _is_statement(names))
    first_group = ""
    if headings and _is_statement(names):
        # The corner may itself head the first group: "Assets" is not true of the liabilities.
        first_group, names[0] = names[0], ""
        if first_group and 0 in headings:
            yield Block(first_group, where, rows[header.start][0])
    elif len(headings) == 1 and 0 not in headings:
        headings = set()  # Nothing shows where the only group ends.
    for (number, row), group in _grouped(body, headings, first_group):
        own = values(row)
        is_remark = len(own) == 1 < len(row) and (is_strong(row[0]) or any(map(is_across, row)))
        text = own[0] if is_remark else _labelled(names, row)
        yield Block(text, trail([where, *group]) if group else where, number)


def _grouped(
    body: Sequence[Row], headings: set[int], first: str
) -> Iterator[tuple[Row, list[str]]]:
    """Yield each row with the headings over it. A group ends at its total or at a blank row."""
    group = [first] if first else []
    # Where only one row says just "Total", it is the total of all the groups.
    totals = sum(is_total(row[0]) and not _totalled(row[0]) for _, row in body) if headings else 0
    for index, (number, row) in enumerate(body):
        if index in headings:
            group = [*(group if index - 1 in headings else []), row[0].rstrip(":")]
            continue
        if index and index - 1 not in headings and number > body[index - 1][0] + 1:
            group = []
        if group and is_total(row[0]):
            subject = _totalled(row[0])
            is_own = subject in group[-1].lower() if subject else totals > 1 or len(headings) == 1
            group = group if is_own and not row[0].lower().startswith("grand") else []
        yield (number, row), group
        if group and (is_total(row[0]) or is_lone(row)):
            group = []


def _is_statement(names: Sequence[str]) -> bool:
    """Whether the columns are periods or amounts, so that the first one holds only labels."""
    dated = any(is_period(name) or YEAR.search(name) for name in names[1:])
    return dated or names[0].isupper() or names[0].lower().endswith("assets")


def _totalled(label: str) -> str:
    """Return what a total's label says that it is the total of."""
    return label.lower().partition("total")[2].strip(" s:")


def _group_headings(body: Sequence[Row], *, is_statement: bool) -> set[int]:
    """Find the rows that head those below them, and are not just rows whose values are missing."""
    found: set[int] = set()
    if not body or len(body[0][1]) < 2:
        return found
    has_totals = any(is_total(row[0]) for _, row in body)
    # A statement that opens with a heading is in groups throughout.
    in_groups = is_statement and is_lone(body[0][1]) and sum(is_lone(row) for _, row in body) > 1
    for index in reversed(range(len(body) - 1)):
        (number, row), (_, below) = body[index], body[index + 1]
        if not is_lone(row) or len(row[0]) > LONGEST_CAPTION:
            continue
        if is_lone(below) and index + 1 not in found:
            continue
        styled = is_strong(row[0]) and (not is_strong(below[0]) or index + 1 in found)
        shouts = row[0].isupper() and not below[0].isupper()
        opens = not index or is_total(body[index - 1][1][0]) or number > body[index - 1][0] + 1
        is_marked = styled or shouts or any(row[1:]) or row[0].endswith(":")
        if is_marked or in_groups or (opens and has_totals):
            found.add(index)
    return found


def _labelled(names: Sequence[str], row: Sequence[str]) -> str:
    """A value that is merged under several names is true of each, unless it is their total."""
    if not has_merges(row):
        return row_text(zip(names, row, strict=True))
    cells: list[tuple[str, str]] = []
    for column, (name, cell) in enumerate(zip(names, row, strict=True)):
        if not is_across(cell):
            cells.append((name, cell))
        elif len(cells) > 1 and is_total(row[0]):
            cells[-1] = ("", cell)
        elif len(cells) > 1 and name and name != names[column - 1]:
            cells.append((name, cell))
    return row_text(cells)


def _as_it_stands(row: Sequence[str], pairs: bool) -> str:
    """Blank cells between values are kept, since they show which column each value is in.

    With ``pairs``, two columns are taken to be labels and their values.
    """
    cells = values(row)
    if len(cells) == 2 and len(cells[0]) < _LONGEST_LABEL and not cells[0].endswith("."):
        label, value = cells
        is_labelled = pairs or is_amount(value) or is_strong(label) > is_strong(value)
        if (
            not any(row[2:]) and row[0] and is_labelled and (len(row) == 2 or not is_amount(value))
        ) or (label.endswith(":") and not is_amount(value)):
            return f"{label.rstrip(':')}: {value}"
    if len(cells) > 1:
        columns = filled(row)
        cells = [cell for cell in row[columns[0] : columns[-1] + 1] if not is_across(cell)]
    return " ".join(" | ".join(cells).split())
