"""Word documents: headings, paragraphs, lists and tables, in the order that they appear."""

from __future__ import annotations

import functools
import io
import re
from collections.abc import Iterator
from typing import Any

from rna.knowledge.documents import Document
from rna.knowledge.readers.outline import Outline

# Runs inside tracked insertions, links and fields count; deleted text is in `w:delText`.
# A text box is stored twice, the second time as a fallback for older readers.
_TEXT = (
    "(.//w:t | .//w:r/w:tab | .//w:br | .//w:noBreakHyphen)"
    "[not(ancestor::*[local-name() = 'Fallback'])]"
)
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
            rows = Table(element, file).rows
            outline.table([[_cell(cell) for cell in row.cells] for row in rows])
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


def _ancestry(style: Any) -> Iterator[str]:
    for _ in range(10):
        if style is None:
            return
        yield (style.name or "").lower()
        style = getattr(style, "base_style", None)


def _cell(cell: Any) -> str:
    return " ".join(map(_text, cell._tc.xpath(".//w:p")))


def _text(paragraph: Any) -> str:
    return "".join(_SYMBOLS.get(_tag(node)) or node.text or "" for node in paragraph.xpath(_TEXT))


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
