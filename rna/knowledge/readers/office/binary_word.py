"""Prepares a Word 97 to 2003 file, whose parser tells only bold, italic and struck-out text.

Character formats are changed in place: hidden and deleted text becomes struck out, and italics
stand for raised text. The offsets are those of Microsoft's [MS-DOC] specification.
"""

from __future__ import annotations

import io
import struct

import olefile  # type: ignore[import-untyped, unused-ignore]

_PAGE = 512
_FLAGS_AT, _USES_SECOND_TABLE, _IS_ENCRYPTED = 0x0A, 0x0200, 0x0100
_FORMAT_INDEX_AT = 0xFA
_DELETED, _ITALIC, _STRIKE, _OUTLINE, _HIDDEN = 0x0800, 0x0836, 0x0837, 0x0838, 0x083C
_SCRIPT, _SUPERSCRIPT = 0x2A48, 1
_ON, _OPPOSITE_OF_STYLE = 0x01, 0x81
# The top three bits of a property's code give the size of its value. Zero means that it varies.
_VALUE_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)


def prepared(data: bytes) -> bytes:
    buffer = io.BytesIO(data)
    with olefile.OleFileIO(buffer, write_mode=True) as file:
        text = bytearray(file.openstream("WordDocument").read())
        (flags,) = struct.unpack_from("<H", text, _FLAGS_AT)
        table = "1Table" if flags & _USES_SECOND_TABLE else "0Table"
        if flags & _IS_ENCRYPTED or not file.exists(table):
            return data  # The parser says what is wrong with it.
        start, size = struct.unpack_from("<II", text, _FORMAT_INDEX_AT)
        index = file.openstream(table).read()[start : start + size]
        for (number,) in set(struct.iter_unpack("<I", index[(len(index) // 8 + 1) * 4 :])):
            _change_page(memoryview(text)[number * _PAGE : (number + 1) * _PAGE])
        file.write_stream("WordDocument", bytes(text))
        return buffer.getvalue()


def _change_page(page: memoryview) -> None:
    runs = page[-1] if len(page) == _PAGE else 0
    for half_offset in set(page[(runs + 1) * 4 :][:runs]) - {0}:
        start = half_offset * 2
        _change_properties(page[start + 1 : start + 1 + page[start]])


def _change_properties(properties: memoryview) -> None:
    at = 0
    while at + 3 <= len(properties):
        code, value = struct.unpack_from("<HB", properties, at)
        if code == _SCRIPT and value == _SUPERSCRIPT:
            struct.pack_into("<HB", properties, at, _ITALIC, _OPPOSITE_OF_STYLE)
        elif code == _ITALIC:
            struct.pack_into("<H", properties, at, _OUTLINE)
        elif code in (_HIDDEN, _DELETED) and value in (_ON, _OPPOSITE_OF_STYLE):
            struct.pack_into("<HB", properties, at, _STRIKE, _ON)
        at += 2 + (_VALUE_SIZES[code >> 13] or 1 + value)
