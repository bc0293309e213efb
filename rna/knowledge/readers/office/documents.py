"""Word, PowerPoint, OpenDocument and RTF files, through the document model of anydoc."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

import anydoc

from rna.knowledge.documents import Document, UnreadableError
from rna.knowledge.readers.office import binary_word, open_document, slides, word
from rna.knowledge.readers.office.places import PLACE
from rna.knowledge.readers.outline import Outline, list_mark, raised, with_subscripts
from rna.knowledge.readers.packages import ENCRYPTED, Package
from rna.knowledge.readers.tables.cells import Marked

_RTF_RAISED = re.compile(rb"(\\super(?![a-z])(?:\s*\\(?!nosupersub)[a-z]+-?\d*+)*+\s*)(?=[-+]?\d)")
_RTF_WITHDRAWN = re.compile(rb"(?<!\\)\\(?:v|deleted|striked)(?![a-z])")
_UPRIGHT = re.compile(r"\\(?:mathrm|text)\{([^{}]*)\}")
_LIST_STYLES = {
    "decimal": "1",
    "lower_alpha": "a",
    "upper_alpha": "A",
    "lower_roman": "i",
    "upper_roman": "I",
}


def read_office(
    data: bytes, report: Callable[[str], None], note: Callable[[str], None]
) -> Document:
    """Read a document or slides. The content tells the format, whatever the extension says."""
    title = None
    kind = anydoc.format_from_bytes(data)
    if data.startswith(b"PK"):
        package = Package(data, report)
        if "content.xml" in package:
            data = open_document.prepared(package)
        elif kind == "pptx":
            data = slides.prepared(package)
        else:
            (data, title), kind = word.prepared(package), "docx"
    elif kind == "rtf":
        # The parser keeps hidden and deleted text, but it does tell what is struck out.
        data = _RTF_WITHDRAWN.sub(rb"\\strike", _RTF_RAISED.sub(rb"\1^", data))
    elif kind == "doc":
        data = binary_word.prepared(data)
    elif kind == "ppt":
        note(
            "in a .ppt file, a table loses its columns and a raised figure joins the digits "
            "before it. If it has either, save it as .pptx."
        )
    try:
        parsed = anydoc.to_document(data, kind)
    except anydoc.EncryptedError as error:
        raise UnreadableError(ENCRYPTED) from error
    except anydoc.ResourceLimitError as error:
        raise UnreadableError(f"it is too large ({error}). Split it.") from error
    is_slides = kind in ("pptx", "ppt", "odp")
    outline = _Reader(parsed, trusts_headers=is_slides, italic_is_raised=kind == "doc").outline
    return Document("", outline.blocks(), title=title or (None if is_slides else outline.title))


class _Reader:
    """Puts a parsed document into an outline. A footnote follows the block that cites it."""

    def __init__(
        self, document: anydoc.Document, *, trusts_headers: bool, italic_is_raised: bool
    ) -> None:
        self.outline = Outline()
        self._trusts_headers = trusts_headers
        self._italic_is_raised = italic_is_raised
        self._notes = {note.id: note for note in document.notes}
        self._numbers: dict[str, int] = {}
        self._cited: list[str] = []
        self._add(document.blocks)

    def _add(self, blocks: Sequence[anydoc.Block]) -> None:
        for block in blocks:
            if block.table is not None:
                self._table(block.table)
            elif block.list is not None:
                for mark, item in _items(block.list):
                    simple = bool(item) and item[0].kind == "paragraph"
                    if simple and (text := self._inline(item[0].content)).strip():
                        self._paragraph(f"{mark} {text}")
                    self._add(item[simple:])
            elif block.blocks is not None:
                self._add(block.blocks)
            elif place := PLACE.search(text := self._flat([block])):
                self.outline.place(place[1])
            elif block.kind == "heading":
                self.outline.heading(block.level or 1, text)
            else:
                self._paragraph(text)

    def _paragraph(self, text: str) -> None:
        self.outline.paragraph(text)
        while self._cited:
            cited = self._cited.pop(0)
            body = self._flat(self._notes[cited].blocks).strip()
            self.outline.paragraph(f"[{self._numbers[cited]}] {body}")

    def _table(self, table: anydoc.Table) -> None:
        grid = table.grid
        if table.kind == "layout" or sum(map(len, grid)) == 1:
            for slot in (slot for row in grid for slot in row):
                self._add(slot.cell.blocks if slot.cell else ())
            return
        rows: list[list[str]] = []
        for top, slots in enumerate(grid):
            rows.append(row := [])
            for left, slot in enumerate(slots):
                if slot.cell is not None:
                    blocks = slot.cell.blocks
                    row.append(Marked(self._flat(blocks), strong=_is_bold(blocks)))
                    continue
                above, before = slot.origin_row or 0, slot.origin_col or 0
                origin = rows[above][before]
                strong = isinstance(origin, Marked) and origin.strong
                row.append(Marked(origin, across=left > before, down=top > above, strong=strong))
        declared = self._trusts_headers and table.header_rows > 0 and len(rows) > 1
        self.outline.table(rows, has_header=declared or None)
        self._paragraph("")

    def _flat(self, blocks: Sequence[anydoc.Block]) -> str:
        """Return the blocks' text, with a line for each."""
        lines = []
        for block in blocks:
            if block.table is not None:
                for row in block.table.grid:
                    cells = (self._flat(slot.cell.blocks) for slot in row if slot.cell)
                    lines.append(", ".join(cells) + ";")
            elif block.list is not None:
                lines += (f"{mark} {self._flat(item)}" for mark, item in _items(block.list))
            elif block.blocks is not None:
                lines.append(self._flat(block.blocks))
            elif block.kind == "math":
                lines.append(_equation(block.text))
            else:
                lines.append(block.text or self._inline(block.content))
        return "\n".join(lines)

    def _inline(self, content: Sequence[anydoc.Inline] | None) -> str:
        parts: list[str] = []
        slants: list[bool] = []
        for inline in content or ():
            kind = inline.kind
            if kind == "text" and not (inline.style and inline.style.strike):
                text = inline.text or ""
                if self._italic_is_raised:
                    slants.append(bool(inline.style and inline.style.italic))
                    # A style may set a whole paragraph in italics, so it is the change that counts.
                    starts = len(slants) > 1 and slants[0] == slants[-2] != slants[-1]
                    text = raised(text) if starts and parts[-1][-1:].strip(" ([") else text
                parts.append(text)
            elif kind == "link":
                parts.append(self._inline(inline.content))
            elif kind == "line_break":
                parts.append("\n")
            elif kind == "math":
                parts.append(_equation(inline.text))
            elif kind == "checkbox":
                parts.append("☒ " if inline.checked else "☐ ")
            elif kind == "note_ref" and (cited := inline.note_id or "") in self._notes:
                if cited not in self._numbers:
                    self._numbers[cited] = len(self._numbers) + 1
                    self._cited.append(cited)
                parts.append(f" [{self._numbers[cited]}]")
        return with_subscripts("".join(parts))


def _items(listed: anydoc.List) -> Iterator[tuple[str, list[anydoc.Block]]]:
    style = _LIST_STYLES.get(listed.marker)
    for number, item in enumerate(listed.items, listed.start):
        yield item.marker_label or (list_mark(number, style) if style else "-"), item.blocks


def _equation(latex: str | None) -> str:
    """LaTeX keeps the grouping. Commands that only choose a typeface are dropped."""
    plain = _UPRIGHT.sub(
        lambda found: f" {found[1]} " if found[1].isalpha() else found[1], latex or ""
    )
    return " ".join(re.sub(r"(\\[a-z]+)(?=\d)", r"\1 ", plain).split())


def _is_bold(blocks: Sequence[anydoc.Block]) -> bool:
    runs = [run for block in blocks for run in block.content or () if (run.text or "").strip()]
    return bool(runs) and all(run.style is not None and run.style.bold for run in runs)
