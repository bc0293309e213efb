"""Reads a workbook's visible sheets, whichever program saved it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rna.knowledge.documents import Block, Document
from rna.knowledge.readers.packages import COMPOUND_FILE, Package
from rna.knowledge.readers.sheets import ods, xls, xlsx
from rna.knowledge.readers.sheets.sheet import Sheet
from rna.knowledge.readers.tables.regions import sheet_blocks


def read_workbook(
    data: bytes, report: Callable[[str], None], note: Callable[[str], None]
) -> Document:
    blocks: list[Block] = []
    for sheet in _sheets(data, report):
        blocks += sheet_blocks(sheet.merged_rows(), f"sheet {sheet.name}")
        if sheet.uncalculated:
            note(
                f"its sheet {sheet.name} has formulas that were never calculated, so they are "
                "read as blank. Open it in a spreadsheet program and save it."
            )
    return Document("", tuple(blocks))


def _sheets(data: bytes, report: Callable[[str], None]) -> Iterator[Sheet]:
    """The content tells the format, since exports often have another one's extension."""
    if data.startswith(COMPOUND_FILE):
        return xls.sheets(data)
    package = Package(data, report)
    return ods.sheets(package) if "content.xml" in package else xlsx.sheets(package)
