"""OpenDocument spreadsheets, which store each cell's text as it is shown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rna.knowledge.documents import UnreadableError
from rna.knowledge.readers.office.open_document import mark_scripts
from rna.knowledge.readers.outline import with_subscripts
from rna.knowledge.readers.packages import ENCRYPTED, Package, attribute, local_name
from rna.knowledge.readers.sheets.sheet import Sheet

_MOST_REPEATS = 1_000_000
_SPACES = ("s", "tab", "line-break")


def sheets(package: Package) -> Iterator[Sheet]:
    manifest = "META-INF/manifest.xml"
    if manifest in package and b"encryption-data" in package.read(manifest):
        raise UnreadableError(ENCRYPTED)
    root = package.xml("content.xml")
    mark_scripts([root])
    hidden, bold = _styles(root, "display", "false"), _styles(root, "font-weight", "bold")
    struck = _styles(root, "text-line-through-style", "solid")
    repeats = 0
    for table in root.iterfind("{*}body/{*}spreadsheet/{*}table"):
        if attribute(table, "style-name") in hidden:
            continue
        sheet, number = Sheet(attribute(table, "name")), 1
        for row in table.iter("{*}table-row"):
            height, left = _count(row, "number-rows-repeated"), 0
            for cell in row:
                width = _count(cell, "number-columns-repeated")
                style = attribute(cell, "style-name")
                if local_name(cell) == "table-cell" and (text := _text(cell, struck)):
                    if (repeats := repeats + height * width - 1) > _MOST_REPEATS:
                        raise UnreadableError(
                            f"it is too large: it repeats over {_MOST_REPEATS:,} cells. "
                            "Clear the rows or columns that were filled to the sheet's end."
                        )
                    for at in range(height * width):
                        sheet.put(number + at // width, left + at % width, text, bold=style in bold)
                    down = _count(cell, "number-rows-spanned") - 1
                    across = _count(cell, "number-columns-spanned") - 1
                    if down or across:
                        sheet.merges.append((number, left, number + down, left + across))
                left += width
            number += height
        yield sheet


def _styles(root: Any, name: str, value: str) -> set[str]:
    return {
        attribute(style, "name")
        for style in root.iterfind("{*}automatic-styles/{*}style")
        if any(attribute(properties, name) == value for properties in style)
    }


def _count(element: Any, name: str) -> int:
    return int(attribute(element, name) or 1)


def _text(cell: Any, struck: set[str]) -> str:
    if attribute(cell, "style-name") in struck:
        return ""
    for span in cell.findall("{*}p/{*}span"):
        if attribute(span, "style-name") in struck:
            span.clear(keep_tail=True)
    paragraphs = cell.findall("{*}p")
    for space in (each for paragraph in paragraphs for each in paragraph.iter()):
        if local_name(space) in _SPACES:
            space.text = " "
    text = "\n".join("".join(paragraph.itertext()) for paragraph in paragraphs)
    return with_subscripts(text) or attribute(cell, "value") or attribute(cell, "date-value")
