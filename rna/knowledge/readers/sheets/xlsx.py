"""Excel workbooks, streamed so that only filled cells cost anything."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rna.knowledge.readers.outline import lowered, raised, with_subscripts
from rna.knowledge.readers.packages import DAMAGE, Package, attribute, is_on, local_name
from rna.knowledge.readers.sheets.number_formats import BUILT_IN_FORMATS, Formatter, formatter
from rna.knowledge.readers.sheets.sheet import Sheet

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_DIGITS = "0123456789"


class _Style(NamedTuple):
    number_format: str = ""
    bold: bool = False
    struck: bool = False


_PLAIN = _Style()


def sheets(package: Package) -> Iterator[Sheet]:
    main = package.main_part()
    workbook, links = package.xml(main), package.links(main)
    parts = dict(links.values())
    strings = [_text(item) for item in package.stream(parts.get("sharedStrings"), "si")]
    styles = _styles(package.xml_if_sound(parts.get("styles")))
    settings = workbook.find("{*}workbookPr")
    from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
    shown = formatter(from_1904=from_1904)
    for entry in workbook.iterfind("{*}sheets/{*}sheet"):
        kind, part = links.get(attribute(entry, "id"), ("", ""))
        if kind == "worksheet" and entry.get("state", "visible") == "visible":
            sheet = Sheet(entry.get("name", ""))
            try:
                _fill(sheet, package.stream(part, "row", "mergeCell"), strings, styles, shown)
            except (*DAMAGE, ValueError, IndexError):
                package.report_damage(f"sheet {sheet.name}")
            else:
                yield sheet


def _fill(
    sheet: Sheet,
    elements: Iterator[Any],
    strings: Sequence[str],
    styles: dict[str, _Style],
    shown: Formatter,
) -> None:
    number = 0
    for element in elements:
        if local_name(element) == "mergeCell":
            first, _, last = element.get("ref").partition(":")
            sheet.merges.append((*_place(first), *_place(last or first)))
            continue
        number, column = int(element.get("r", number + 1)), -1
        for cell in element:
            address = cell.get("r")
            column = _column(address.rstrip(_DIGITS)) if address else column + 1
            if len(cell):
                number_format, bold, struck = styles.get(cell.get("s", "0"), _PLAIN)
                if not (text := _value(cell, strings, number_format, shown)):
                    sheet.uncalculated += cell.get("t") != "str" and local_name(cell[0]) == "f"
                elif not struck:
                    sheet.put(number, column, text, bold=bold)


def _value(cell: Any, strings: Sequence[str], number_format: str, shown: Formatter) -> str:
    kind, last = cell.get("t", "n"), cell[-1]
    if kind == "inlineStr":
        return _text(last)
    stored: str = (last.text if last.tag.endswith("}v") else cell.findtext("{*}v")) or ""
    if not stored.strip():
        return ""
    if kind == "s":
        return strings[int(stored)]
    if kind == "n":
        return shown(float(stored), number_format)
    if kind == "b":
        return "TRUE" if stored in ("1", "true") else "FALSE"
    return stored.removesuffix("T00:00:00") if kind == "d" else stored


def _text(item: Any) -> str:
    """A string's runs, without what is struck out and without its phonetic guide."""
    if len(item) == 1 and (text := item[0].text) and item[0].tag.endswith("}t") and "_" not in text:
        return str(text)
    parts = []
    for child in item:
        name = local_name(child)
        if name == "t":
            parts.append(child.text or "")
        elif name == "r" and not is_on(child.find("{*}rPr/{*}strike")):
            text = child.findtext("{*}t") or ""
            script = attribute(child.find("{*}rPr/{*}vertAlign"), "val")
            parts.append({"superscript": raised, "subscript": lowered}.get(script, str)(text))
    return with_subscripts(_ESCAPE.sub(lambda found: chr(int(found[1], 16)), "".join(parts)))


def _styles(root: Any) -> dict[str, _Style]:
    if root is None:
        return {}
    formats = {str(number): code for number, code in BUILT_IN_FORMATS.items()}
    for each in root.iterfind("{*}numFmts/{*}numFmt"):
        formats[each.get("numFmtId")] = each.get("formatCode", "")
    fonts = {
        str(number): (is_on(font.find("{*}b")), is_on(font.find("{*}strike")))
        for number, font in enumerate(root.iterfind("{*}fonts/{*}font"))
    }
    return {
        str(number): _Style(
            formats.get(style.get("numFmtId"), ""), *fonts.get(style.get("fontId"), (False, False))
        )
        for number, style in enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    }


def _place(address: str) -> tuple[int, int]:
    letters = address.rstrip(_DIGITS)
    return int(address[len(letters) :]), _column(letters)


@functools.lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    return functools.reduce(lambda total, letter: total * 26 + ord(letter) - 64, letters, 0) - 1
