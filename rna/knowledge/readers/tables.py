"""Reads tables from any format. Each row repeats its column names, so it makes sense alone."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from typing import TypeAlias

from rna.knowledge.documents import Block, Document, UnreadableError, trail

Row: TypeAlias = tuple[int, Sequence[str]]

_SEPARATORS = ",;\t|"
_LOOK_AHEAD = 30
_LONGEST_CAPTION = 120
_NUMBER = re.compile(r"[-+(]?[$€£]?\s?\d[\d.,\s]*%?\)?")
_TYPED = re.compile(r"[\d@]|^(?:yes|no|true|false)$", re.IGNORECASE)
_USUAL_NAME = re.compile(
    "address|answer|category|city|code|company|country|customer|department|dept|description|e-?mail|id"
    "|item|name|notes?|owner|product|question|region|role|status|team|term|title|type",
    re.IGNORECASE,
)
_END = "\ue000end"
_YEAR = re.compile(r"(?:19|20)\d\d")


def read_delimited(text: str) -> Document:
    return Document("", tuple(table_blocks(delimited_rows(text), may_be_form=False)))


def read_workbook(data: bytes) -> Document:
    import python_calamine as calamine

    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except calamine.PasswordError as error:
        raise UnreadableError("it is encrypted. Save a copy without the password.") from error
    blocks: list[Block] = []
    for sheet in workbook.sheets_metadata:
        if sheet.visible == calamine.SheetVisibleEnum.Visible:
            cells = workbook.get_sheet_by_name(sheet.name)
            top, left = cells.start or (0, 0)
            rows = [[_cell(value) for value in row] for row in cells.to_python()]
            for (first, column), (last, end) in cells.merged_cell_ranges or ():
                _fill_across(rows, first - top, range(column - left, end - left + 1))
                _fill_down(rows, range(first - top, last - top + 1), column - left)
            blocks += table_blocks(enumerate(rows, top + 1), f"sheet {sheet.name}")
    return Document("", tuple(blocks))


def _fill_across(rows: list[list[str]], at: int, span: range) -> None:
    """A value that is merged under several names is true of each. A title has none above it."""
    if 0 <= at < len(rows) and 0 < span.start < span.stop <= len(rows[at]):
        named = any(all(row[span.start : span.stop]) for row in rows[: min(at, _LOOK_AHEAD)])
        label = "".join(rows[at][: span.start]).casefold()
        if named and label and "total" not in label:
            rows[at][span.start : span.stop] = [rows[at][span.start]] * len(span)


def _fill_down(rows: list[list[str]], span: range, column: int) -> None:
    """A cell merged over several rows is stored in the first, and is true of them all."""
    if 0 <= span.start < len(rows) and 0 <= column < len(rows[span.start]):
        for row in rows[span.start + 1 : span.stop]:
            if any(row):
                row[column] = rows[span.start][column]


def delimited_rows(text: str) -> Iterator[Row]:
    """Numbered as a spreadsheet would, with the separator that gives the most regular table."""
    if declared := re.match(r"\"?sep=(.)\"?\n", text):
        separator, text = declared[1], text[declared.end() :]
    else:
        sample = text[:100_000]
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(sample, candidate))
    if separator == "\t" and '"' in text and _is_a_row_a_line(lines := text.split("\n")):
        yield from enumerate(map(_tabbed, lines), 1)
        return
    # A quote that is never closed swallows the rest of the file, this last line with it.
    reader = _reader(f"{text}\n{_END}", separator)
    try:
        for number, row in enumerate(reader, 1):
            if not (row and row[-1].endswith(_END)):
                yield number, row
            elif row != [_END]:
                raise UnreadableError(f"row {number} opens a quote that is never closed. Mend it.")
    except csv.Error as error:
        if "field limit" in str(error):
            raise UnreadableError(
                f"a cell has over {csv.field_size_limit():,} characters. Look for a quote that is "
                "never closed, or save long texts as JSON Lines."
            ) from error
        raise UnreadableError(
            f"it is not a valid table ({error}). Look for a quote that is never closed."
        ) from error


def _is_a_row_a_line(lines: Iterable[str]) -> bool:
    """A cell of several lines would leave one of them short of tabs."""
    return len({line.count("\t") for line in lines if line.strip()}) == 1


def _tabbed(line: str) -> list[str]:
    """Many programs write tabs with no quoting, and then a quote mark is only text."""
    quoted = (re.fullmatch(r' *"((?:[^"]|"")*)" *', cell) or cell for cell in line.split("\t"))
    return [cell if isinstance(cell, str) else cell[1].replace('""', '"') for cell in quoted]


def table_blocks(
    rows: Iterable[Row],
    section: str | None = None,
    *,
    has_header: bool | None = None,
    may_be_form: bool = True,
) -> list[Block]:
    """A block for each row that has any text. Titles above the header join the section.

    A form has no header: each of its rows is a label and a value.
    """
    tidy = ((number, [" ".join(cell.split()) for cell in row]) for number, row in rows)
    filled = [(number, row) for number, row in tidy if any(row)]
    starts = [0] if has_header else [0, *_later_tables(filled)]
    return [
        block
        for start, end in itertools.pairwise([*starts, len(filled)])
        for block in _blocks(filled[start:end], section, has_header, may_be_form)
    ]


def _later_tables(rows: Sequence[Row]) -> Iterator[int]:
    """Find further tables: a blank row, perhaps a title, then a new header over amounts."""
    top = [row for _, row in rows[:_LOOK_AHEAD]]
    has_amounts = False
    for index, (number, row) in enumerate(rows):
        start = index + (len(_filled(row)) == 1)
        if has_amounts and number > rows[index - 1][0] + 1 and start + 1 < len(rows):
            (at, names), (under, values) = rows[start : start + 2]
            is_new = names not in top[:index]
            if under == at + 1 and is_new and _heads(names, values, rows[index - 1][1]):
                yield index
        has_amounts = has_amounts or not _names_columns(row)


def _heads(row: Sequence[str], below: Sequence[str], earlier: Sequence[str]) -> bool:
    """In the same columns as before, one word over an amount is a value, such as "Free"."""
    columns = itertools.zip_longest(row, below, fillvalue="")
    names = [name for name, value in columns if _NUMBER.fullmatch(value)]
    words = {name for name in names if any(map(str.isalnum, name))}
    reshaped = _filled(row) == _filled(below) != _filled(earlier)
    return _names_columns(row) and len(words) == len(names) >= (1 if reshaped else 2)


def _filled(row: Sequence[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if cell]


def _blocks(
    rows: Sequence[Row], section: str | None, has_header: bool | None, may_be_form: bool
) -> list[Block]:
    above, header, body = _split(rows, has_header)
    if has_header is None and may_be_form and _is_form(header, [row for _, row in body]):
        above, header, body = [], [], rows
    caption = " ".join(cell for _, row in above for cell in row if cell)
    blocks = []
    if len(caption) > _LONGEST_CAPTION:
        blocks.append(Block(caption, section))
        caption = ""
    where = trail([section, caption])
    for number, row in body:
        if not header:
            cells = [cell for cell in row if cell]
            pair = len(cells) == 2
            text = f"{cells[0].rstrip(':')}: {cells[1]}" if pair else " | ".join(cells)
            blocks.append(Block(text, where, number))
        elif list(row) != header:
            blocks.append(Block(row_text(itertools.zip_longest(header, row)), where, number))
    return blocks


def _is_form(header: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether two short columns show no sign that their first row names them.

    Reading a header as a row loses little. The reverse puts a false label on every value.
    """
    named = _filled(header)
    if len(named) != 2 or len(body) > _LOOK_AHEAD or any(_filled(row)[2:] for row in body):
        return False
    columns = ([row[n] for row in body if row[n : n + 1] and row[n]] for n in named)
    return not any(
        all(map(_TYPED.search, values))
        and (_YEAR.search(header[n]) or not _TYPED.search(header[n]))
        for n, values in zip(named, columns, strict=True)
    )


def _split(
    rows: Sequence[Row], has_header: bool | None
) -> tuple[Sequence[Row], list[str], Sequence[Row]]:
    """The rows above the header, the header (empty if there is none), and the rows below."""
    first = rows[:_LOOK_AHEAD]
    cells = [row for _, row in first]
    top = 0 if has_header else _first_full_row(cells)
    if (
        top is None
        or len(first) < top + 2
        or has_header is False
        or not (has_header or _names_columns(cells[top]))
    ):
        return [], [], rows
    header, end = list(cells[top]), top + 1
    if top and first[top - 1][0] == first[top][0] - 1 and _groups_repeats(cells[top - 1], header):
        top -= 1
        header = _stacked(cells[top], header)
    if end + 1 < len(cells) and _continues_header(header, cells[end], cells[end + 1]):
        header, end = _stacked(header, cells[end]), end + 1
    return first[:top], header, rows[end:]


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
    if len(below) < 2 or any(":" in cell or _TYPED.search(cell) for cell in row):
        return False
    columns = itertools.zip_longest(*below, fillvalue="")
    if any(first and _is_named_by(first, list(filter(None, rest))) for first, *rest in columns):
        return False
    named = [sum(bool(_USUAL_NAME.fullmatch(cell)) for cell in each) for each in (row, below[0])]
    if not _names_columns(below[0]):
        return True
    return None if named[0] == named[1] else named[0] > named[1]


def _is_named_by(name: str, values: Sequence[str]) -> bool:
    """Whether ``name`` reads as the header of ``values``.

    A word or a year can head amounts, and a name such as "Q1" can head plain numbers.
    """
    return any(
        (_YEAR.fullmatch(name) or not fits(name))
        and sum(bool(fits(v)) for v in values) * 2 > len(values)
        for fits in (_TYPED.search, _NUMBER.fullmatch)
    )


def _groups_repeats(above: Sequence[str], header: Sequence[str]) -> bool:
    """Whether ``above`` groups repeated names, as "2023, 2024" does for "Q1, Q2, Q1, Q2"."""
    named = [cell for cell in header if cell]
    return sum(map(bool, above)) > 1 and len(set(named)) < len(named)


def _continues_header(header: Sequence[str], row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether ``row`` holds units, or the names under headings that span several columns."""
    columns = list(itertools.zip_longest(header, row, below, fillvalue=""))
    if row[0]:
        spanned = [n for n in range(1, len(columns)) if columns[n][0] in ("", columns[n - 1][0])]
        columns = [columns[n] for n in spanned]
    amounts = [bool(_NUMBER.fullmatch(value)) for _, name, value in columns if name]
    return _names_columns(row) and bool(amounts) and all(amounts)


def _stacked(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    names, group = [], ""
    for above, name in itertools.zip_longest(upper, lower, fillvalue=""):
        group = above or group
        names.append(" ".join(dict.fromkeys(filter(None, [group, name]))))
    return names


def row_text(cells: Iterable[tuple[str | None, str | None]]) -> str:
    return " | ".join(f"{name}: {value}" if name else value for name, value in cells if value)


def _names_columns(row: Sequence[str]) -> bool:
    amounts = [cell for cell in row if _NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell)]
    return not amounts and all(len(cell) <= _LONGEST_CAPTION for cell in row)


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _regularity(sample: str, separator: str) -> tuple[int, int]:
    try:
        rows = list(itertools.islice(_reader(sample, separator), 100))
    except csv.Error:
        return 0, 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, times = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return (times, width) if times * 3 >= sum(map(any, rows)) else (0, 0)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # What the spreadsheet shows: 7 for 7.0, and 0.3 for 0.1 + 0.2.
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
