"""Word documents: headings, paragraphs, lists and tables, in the order that they appear."""

from __future__ import annotations

import functools
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from rna.knowledge.documents import Document
from rna.knowledge.readers.outline import Outline, raised

# Runs inside tracked insertions, links and fields count; deleted text is in `w:delText`.
# A text box is stored twice, the second time as a fallback for older readers.
_ON = "[not(@w:val = '0' or @w:val = 'false' or @w:val = 'off')]"
_TEXT = (
    "(.//w:t | .//m:t | .//w:r/w:tab | .//w:br | .//w:noBreakHyphen)"
    "[not(ancestor::*[local-name() = 'Fallback'] or ancestor::w:moveFrom)]"
    f"[not(../w:rPr/*[self::w:strike or self::w:dstrike or self::w:vanish]{_ON})]"
)
_RAISED = ".//w:r[w:rPr/w:vertAlign/@w:val = 'superscript']/w:t"
_IN_EQUATIONS = {"den": "/", "sup": "^", "sub": "_"}
_WRAPPED = ".//w:*[self::w:sdt or self::w:customXml][parent::w:tbl or parent::w:tr]"
_SYMBOLS = {"tab": "\t", "br": "\n", "noBreakHyphen": "-"}


def read_word(data: bytes) -> Document:
    import docx
    from docx.table import Table

    file = docx.Document(io.BytesIO(data))
    styles = {style.style_id: style for style in file.styles}
    style_names = functools.cache(lambda style_id: list(_ancestry(styles.get(style_id))))
    outline = Outline()
    title = None
    for element in _content(file.element.body):
        if _tag(element) == "tbl":
            _unwrap(element)
            rows = Table(element, file).rows
            grid = [[""] * row.grid_cols_before + _row(row.cells) for row in rows]
            outline.table(grid, has_header=_marks_header(element, grid) or None)
            continue
        text, names = _text(element), style_names(element.style)
        levels = [int(found[1]) for name in names if (found := re.fullmatch(r"heading (\d)", name))]
        if "title" in names and title is None:
            title = text.strip()
        elif levels:
            outline.heading(levels[0], text)
        elif text.strip():
            listed = element.xpath("./w:pPr/w:numPr") or any(n.startswith("list ") for n in names)
            outline.paragraph(f"- {text}" if listed else text)
    if title and not outline.blocks():
        outline.paragraph(title)
    return Document("", outline.blocks(), title=title or outline.title)


def _content(parent: Any) -> Iterator[Any]:
    """Paragraphs and tables, also those inside content controls."""
    for child in parent:
        if _tag(child) in ("p", "tbl"):
            yield child
        elif _tag(child) in ("sdt", "sdtContent", "ins", "customXml"):
            yield from _content(child)


def _unwrap(table: Any) -> None:
    """Frees rows and cells from their content controls, which python-docx does not look into."""
    while wrappers := table.xpath(_WRAPPED):
        for wrapper in wrappers:
            contents = [each for each in wrapper if _tag(each) == "sdtContent"] or [wrapper]
            for child in list(contents[0]):
                wrapper.addprevious(child)
            wrapper.getparent().remove(wrapper)


def _ancestry(style: Any) -> Iterator[str]:
    for _ in range(10):
        if style is None:
            return
        yield (style.name or "").lower()
        style = getattr(style, "base_style", None)


def _marks_header(table: Any, grid: list[list[str]]) -> bool:
    """Whether the first row repeats on each page, or is bold where the last is not."""
    if len(grid) < 2 or sum(map(bool, grid[0])) < 2:
        return False
    plain = f".//w:r[w:t][not(w:rPr/w:b{_ON})]"
    first, last = table.tr_lst[0], table.tr_lst[-1]
    repeats = first.xpath(f"./w:trPr/w:tblHeader{_ON}")
    two = len(grid[0]) == 2  # Wider tables are read for titles and headers of two rows.
    return two and bool(repeats or (not first.xpath(plain) and last.xpath(plain)))


def _row(cells: Sequence[Any]) -> list[str]:
    """A merged cell is repeated in each of its columns, unless it is a title across them all."""
    alone = all(cell._tc is cells[0]._tc for cell in cells)
    return [_cell(cell) for cell in (cells[:1] if alone else cells)]


def _cell(cell: Any) -> str:
    return " ".join(map(_text, cell._tc.xpath(".//w:p")))


def _text(paragraph: Any) -> str:
    high = paragraph.xpath(_RAISED)
    return "".join(
        _SYMBOLS.get(_tag(node)) or _sign(node) + (raised if node in high else str)(node.text or "")
        for node in paragraph.xpath(_TEXT)
    )


def _sign(text: Any) -> str:
    """What stands before a part of an equation, so that a half is not read as 12."""
    run = text.getparent()
    sign = _IN_EQUATIONS.get(_tag(run.getparent()), "")
    return sign and sign * all(_tag(each) != "r" for each in run.itersiblings(preceding=True))


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
