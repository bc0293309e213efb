"""Prepares a Word file, so that the parser keeps what it would otherwise lose or misread."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from rna.knowledge.readers.office.places import place_marker
from rna.knowledge.readers.outline import lowered, raised
from rna.knowledge.readers.packages import Package, attribute, is_on, local_name
from rna.knowledge.readers.symbols import SYMBOL_FONTS

_MARGINS = {"headerReference": "page header", "footerReference": "page footer"}
_CONTENT = ("p", "tbl", "sdt")


def prepared(package: Package) -> tuple[bytes, str | None]:
    """Return the file with raised figures marked, hidden text gone and page headers added.

    The second value is the text of its paragraph in the Title style.
    """
    main = package.main_part()
    root, links = package.xml(main), package.links(main)
    parts = dict(links.values())
    kinds = [kind for kind in ("styles", "numbering", "footnotes", "endnotes") if kind in parts]
    changed = {main: root} | {parts[kind]: package.xml_if_sound(parts[kind]) for kind in kinds}
    sheet = changed.get(parts.get("styles", ""))
    styles = {} if sheet is None else {attribute(s, "styleId"): s for s in sheet.iter("{*}style")}
    title = _title(root, styles)
    body = root.find("{*}body")
    body.extend(list(_margins(package, root, links)))
    high = {name for name, style in styles.items() if _is_raised(style.find("{*}rPr"))}
    for part in changed.values():
        if part is not None and part is not sheet:
            _spell_out_signs(part)
            _unwrap(part)
            _mark_runs(part, high)
    _number_by_style(root, styles)
    for row in list(_header_rows(root, styles)):
        _embolden(row)
    return package.repacked(changed), title


def _title(root: Any, styles: dict[str, Any]) -> str | None:
    for style in root.iterfind("{*}body/{*}p/{*}pPr/{*}pStyle"):
        known = styles.get(attribute(style, "val"))
        if known is not None and attribute(known.find("{*}name"), "val").lower() == "title":
            return _text(style.getparent().getparent()).strip() or None
    return None


def _text(element: Any) -> str:
    return "".join(each.text or " " for each in element.iter("{*}t", "{*}br"))


def _margins(package: Package, root: Any, links: dict[str, tuple[str, str]]) -> Iterator[Any]:
    """Yield each different page header and footer once, after a paragraph that names its place."""
    seen = set()
    for reference in root.iter(*(f"{{*}}{name}" for name in _MARGINS)):
        unused = attribute(reference, "type") == "first" and not is_on(
            reference.getparent().find("{*}titlePg")
        )
        _, name = links.get(attribute(reference, "id"), ("", None))
        if unused or (part := package.xml_if_sound(name)) is None:
            continue
        if (text := _text(part).strip()) not in seen and any(map(str.isalpha, text)):
            seen.add(text)
            paragraph = _element(root, "p")
            paragraph.append(_element(root, "r"))
            paragraph[0].append(_element(root, "t"))
            paragraph[0][0].text = place_marker(_MARGINS[local_name(reference)])
            yield paragraph
            yield from (copy.deepcopy(each) for each in part if local_name(each) in _CONTENT)


def _number_by_style(root: Any, styles: dict[str, Any]) -> None:
    """Give each paragraph its style's list level, which Word honours and the parser does not."""
    levels = {
        name: style.find("{*}pPr/{*}numPr[{*}ilvl][{*}numId]") for name, style in styles.items()
    }
    for style in list(root.iter("{*}pStyle")):
        numbering = levels.get(attribute(style, "val"))
        if numbering is not None and style.getparent().find("{*}numPr") is None:
            style.addnext(copy.deepcopy(numbering))


def _spell_out_signs(part: Any) -> None:
    """Write as text the signs that Word stores as elements, so that 1-9 is not read as 19."""
    for sign in list(part.iter("{*}noBreakHyphen", "{*}sym")):
        text, font = "-", attribute(sign, "font").lower().replace(" ", "")
        if local_name(sign) == "sym":
            code = int(attribute(sign, "char") or "20", 16)
            text = (
                SYMBOL_FONTS.get(font, {}).get(code & 0xFF, "□")
                if font in SYMBOL_FONTS or code >= 0xF000
                else chr(code)
            )
        sign.attrib.clear()
        sign.tag, sign.text = _element(sign, "t").tag, text


def _unwrap(part: Any) -> None:
    """Free rows and cells from their content controls, inside which the parser does not look."""
    for wrapper in list(part.iter("{*}sdt", "{*}customXml")):
        if local_name(wrapper.getparent()) in ("tbl", "tr"):
            content = wrapper.find("{*}sdtContent")
            for child in list(wrapper if content is None else content):
                wrapper.addprevious(child)
            wrapper.getparent().remove(wrapper)


def _mark_runs(part: Any, high_styles: set[str]) -> None:
    last_raised = None
    for setting in list(part.iter("{*}vanish", "{*}vertAlign", "{*}rStyle", "{*}position")):
        properties = setting.getparent()
        run = properties.getparent()
        if local_name(run) != "r" or run is last_raised:
            continue
        text = run.find("{*}t")
        if is_on(properties.find("{*}vanish")):
            for each in run.findall("{*}t"):
                each.text = ""
        elif text is not None and _is_raised(properties, high_styles):
            if (
                last_raised is None
                or next(run.itersiblings("{*}r", preceding=True), 0) != last_raised
            ):
                text.text = raised(text.text or "")
            last_raised = run
        elif text is not None and attribute(setting, "val") == "subscript":
            text.text = lowered(text.text or "")


def _is_raised(properties: Any, high_styles: set[str] | None = None) -> bool:
    if properties is None:
        return False
    if alignment := attribute(properties.find("{*}vertAlign"), "val"):
        return alignment == "superscript"
    lift = attribute(properties.find("{*}position"), "val")
    styled = attribute(properties.find("{*}rStyle"), "val") in (high_styles or ())
    return styled or (lift.isdecimal() and int(lift) >= 6)


def _header_rows(root: Any, styles: dict[str, Any]) -> Iterator[Any]:
    """Yield the rows that repeat on each page, or that their table's style sets off as headers."""
    yield from (mark.getparent().getparent() for mark in root.iter("{*}tblHeader") if is_on(mark))
    sets_off = {
        name
        for name, style in styles.items()
        for part in style.iterfind("{*}tblStylePr")
        if attribute(part, "type") == "firstRow"
    }
    for table in root.iter("{*}tbl"):
        look, first = table.find("{*}tblPr/{*}tblLook"), table.find("{*}tr")
        is_styled = attribute(table.find("{*}tblPr/{*}tblStyle"), "val") in sets_off
        if is_styled and first is not None and _shows_first_row(look):
            yield first


def _shows_first_row(look: Any) -> bool:
    if switch := attribute(look, "firstRow"):
        return switch in ("1", "true", "on")
    return bool(int(attribute(look, "val") or "0", 16) & 0x20)  # As Word 2007 wrote it.


def _embolden(row: Any) -> None:
    """Make a row bold, which is how a header is recognised."""
    for run in row.iter("{*}r"):
        if run.find("{*}rPr") is None:
            run.insert(0, _element(row, "rPr"))
        run.find("{*}rPr").insert(0, _element(row, "b"))


def _element(like: Any, name: str) -> Any:
    return like.makeelement(like.tag.removesuffix(local_name(like)) + name)
