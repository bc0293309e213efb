"""Workbooks in the binary format of Excel 97 to 2003."""

from __future__ import annotations

import io
from collections.abc import Iterator

from rna.knowledge.documents import UnreadableError
from rna.knowledge.readers.packages import ENCRYPTED
from rna.knowledge.readers.sheets.number_formats import BUILT_IN_FORMATS, formatter
from rna.knowledge.readers.sheets.sheet import Sheet

_COUNTRY_DATES = (14, 22, *range(27, 37), *range(50, 59))


def sheets(data: bytes) -> Iterator[Sheet]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise UnreadableError(ENCRYPTED) from error
        raise
    formats = {key: each.format_str or "" for key, each in book.format_map.items()}
    formats |= {key: BUILT_IN_FORMATS[key] for key in _COUNTRY_DATES}
    shown = formatter(from_1904=bool(book.datemode))
    for source in book.sheets():
        if source.visibility:
            continue
        sheet = Sheet(source.name)
        sheet.merges = [(a + 1, c, b, d - 1) for a, b, c, d in source.merged_cells]
        for number, row in enumerate(source.get_rows(), 1):
            for column, cell in enumerate(row):
                style = book.xf_list[cell.xf_index]
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    number_format = formats.get(style.format_key, "")
                    text = shown(cell.value, number_format)
                elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                    text = "TRUE" if cell.value else "FALSE"
                elif cell.ctype == xlrd.XL_CELL_ERROR:
                    text = xlrd.error_text_from_code.get(cell.value, "#N/A")
                else:
                    text = cell.value
                font = book.font_list[style.font_index]
                if not font.struck_out:
                    sheet.put(number, column, text, bold=font.weight > 500)
        yield sheet
