"""CSV and TSV files, with whichever separator they were saved with."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from rna.knowledge.documents import Document, UnreadableError
from rna.knowledge.readers.tables.cells import Row
from rna.knowledge.readers.tables.regions import sheet_blocks
from rna.knowledge.readers.tables.rows import table_blocks

_SEPARATORS = ",;\t|"
_END = "\ue000end"


def read_delimited(text: str) -> Document:
    rows = [(number, tuple(row)) for number, row in delimited_rows(text) if row]
    first = rows[0][1] if rows else ()
    is_one_grid = all(map(str.strip, first)) and all(
        number == at and len(row) == len(first) and row[0]
        for at, (number, row) in enumerate(rows, 1)
    )
    if is_one_grid:  # With no blank row or column, there are no regions to look for.
        return Document("", tuple(table_blocks(rows, may_be_form=False)))
    cells = ((number, dict(enumerate(row))) for number, row in rows)
    return Document("", tuple(sheet_blocks(cells, None, may_be_form=False)))


def delimited_rows(text: str) -> Iterator[Row]:
    """Numbered as a spreadsheet would, with the separator that gives the most regular table."""
    text = _without_code_fence(text)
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


def _without_code_fence(text: str) -> str:
    """A table that was copied from a chat or from Markdown often brings its fence along."""
    opening, _, rest = text.strip().partition("\n")
    inside, _, closing = rest.rpartition("\n")
    fence = closing.strip()
    return inside if fence in ("```", "~~~") and opening.startswith(fence) else text


def _is_a_row_a_line(lines: Iterable[str]) -> bool:
    """A cell of several lines would leave one of them short of tabs."""
    return len({line.count("\t") for line in lines if line.strip()}) == 1


def _tabbed(line: str) -> list[str]:
    """Many programs write tabs with no quoting, and then a quote mark is only text."""
    quoted = (re.fullmatch(r' *"((?:[^"]|"")*)" *', cell) or cell for cell in line.split("\t"))
    return [cell if isinstance(cell, str) else cell[1].replace('""', '"') for cell in quoted]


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
