"""PDF, page by page. A page with no text is a scan, for a converter or a model that sees."""

from __future__ import annotations

import io
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from rna.knowledge.documents import Block, Document, Picture, UnreadableError, trail
from rna.knowledge.readers.packages import ENCRYPTED
from rna.knowledge.readers.pdf import margins
from rna.knowledge.readers.pdf.aligned_tables import with_tables
from rna.knowledge.readers.pdf.drawing import read_drawing
from rna.knowledge.readers.pdf.drawn_marks import with_fractions, without_struck
from rna.knowledge.readers.pdf.letters import Letters, quarter_turns, turned
from rna.knowledge.readers.pdf.lines import Line, legible, lines_of
from rna.knowledge.readers.pdf.prose import Hyphens, paragraphs_of
from rna.knowledge.readers.pdf.ruled_tables import Table, ruled_tables
from rna.knowledge.readers.pdf.words import as_printed, read_words
from rna.knowledge.readers.tables.cells import reworded
from rna.knowledge.readers.tables.headers import find_header
from rna.knowledge.readers.tables.rows import table_blocks

_Part: TypeAlias = str | Table | margins.Margin

_FEWEST_CHARACTERS = 20  # A scan may carry a stamped page number.
_SAME_COLUMN = 12
# PDFium may be used by only one thread at a time, even for different files.
_PDFIUM = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_PDFIUM.acquire, after_in_parent=_PDFIUM.release, after_in_child=_PDFIUM.release
    )


@dataclass
class _Page:
    parts: list[_Part] = field(default_factory=list)
    scan: bytes | None = None
    has_form: bool = False


def read_pdf(data: bytes, report: Callable[[str], None], *, keep_pictures: bool) -> Document:
    with _PDFIUM:
        try:
            file = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise UnreadableError(ENCRYPTED) from error
            raise
        try:
            pages = [_read_page(file, index, report, keep_pictures) for index in range(len(file))]
            sections = list(_sections(file))
            title = file.get_metadata_value("Title").strip()
        finally:
            file.close()
    pictures = tuple(
        Picture(page.scan, "application/pdf", f"page {number}")
        for number, page in enumerate(pages, 1)
        if page.scan is not None
    )
    entries: dict[int, list[str]] = {}
    if any(page.has_form for page in pages):
        from rna.knowledge.readers.pdf.forms import form_entries

        entries = form_entries(data)
    blocks = tuple(_blocks(pages, sections, entries))
    named = title.lower() not in ("", "untitled", "(anonymous)")
    return Document("", blocks, title=title if named else None, pictures=pictures)


def _read_page(file: Any, index: int, report: Callable[[str], None], keep_scan: bool) -> _Page:
    try:
        page = file[index]
        text = page.get_textpage()
    except pdfium.PdfiumError:
        report(f"page {index + 1} is damaged, and the rest was read without it. Save it again.")
        return _Page()
    try:
        turns = quarter_turns(text.raw)
        box = turned(page.get_bbox(), turns)
        rules, has_image = read_drawing(page.raw, turns)
        letters = Letters(text.raw, turns)
        words = as_printed(without_struck(read_words(letters, box), rules, letters.box))
        has_form = _has_form(page)
    finally:
        text.close()
        page.close()
    if has_image and sum(len(word.text) for word in words) < _FEWEST_CHARACTERS:
        return _Page(scan=_alone(file, index) if keep_scan else b"", has_form=has_form)
    readable = legible(words)
    if len(readable) < len(words) or letters.unnamed:
        report(f"page {index + 1} has text whose font does not name its letters. Run OCR on it.")
    tables, words = ruled_tables(rules, readable)
    lines = lines_of(with_fractions([word for word in words if word.upright], rules))
    edges = margins.margin_lines(lines, box[1], box[3])
    parts: list[_Part] = list(_body([line for line in lines if line not in edges], tables))
    parts += (word.text for word in words if not word.upright)
    downward = sorted(edges, key=lambda line: (-line.baseline, line.order))
    head = [line for line in downward if line.baseline * 2 > box[1] + box[3]]
    parts[:0] = ((text, head[0].baseline) for text in paragraphs_of(head))
    parts += ((text, downward[-1].baseline) for text in paragraphs_of(downward[len(head) :]))
    return _Page(parts, has_form=has_form)


def _body(lines: Sequence[Line], tables: Sequence[Table]) -> Iterator[str | Table]:
    """Yield paragraphs and tables. A ruled table follows the nearest line that is above it."""
    after: dict[int, list[Table]] = {}
    for table in sorted(tables, key=lambda table: -table.top):
        above = [
            (line.baseline, index + 1)
            for index, line in enumerate(lines)
            if line.baseline > table.top
            and line.right > table.edges[0]
            and line.left < table.edges[-1]
        ]
        after.setdefault(min(above, default=(0, 0))[1], []).append(table)
    for start, end in itertools.pairwise([*sorted({0, *after}), len(lines)]):
        yield from after.get(start, ())
        run: list[Line] = []
        for part in with_tables(lines[start:end]):
            if isinstance(part, Line):
                run.append(part)
                continue
            yield from paragraphs_of(run)
            yield part
            run = []
        yield from paragraphs_of(run)


def _blocks(
    pages: Sequence[_Page], sections: Sequence[str | None], entries: dict[int, list[str]]
) -> Iterator[Block]:
    repeats = margins.repeats([[p for p in page.parts if isinstance(p, tuple)] for page in pages])
    hyphens = Hyphens(_text(part) for page in pages for part in page.parts)
    open_table = None
    for index, (page, section) in enumerate(zip(pages, sections, strict=True)):
        earlier, open_table = open_table, None
        for part in page.parts:
            if isinstance(part, tuple):
                if (index, part) not in repeats:
                    yield Block(hyphens.unwrapped(part[0]), section)
            elif isinstance(part, str):
                earlier = open_table = None
                yield Block(hyphens.unwrapped(part), section)
            else:
                part.rows = [[reworded(c, hyphens.unwrapped(c)) for c in row] for row in part.rows]
                part.rows[:0] = _carried_header(earlier, part) if earlier else []
                earlier, open_table = None, part
                # A page does not number its rows, so they are cited by the page alone.
                for block in table_blocks(enumerate(part.rows), section, needs_proof=True):
                    yield Block(block.text, block.section)
        yield from (Block(entry, section) for entry in entries.get(index, ()))


def _carried_header(earlier: Table, table: Table) -> list[list[str]]:
    """Return the header of the last page's table, if this one goes on with it and has none."""
    if len(earlier.edges) != len(table.edges) or len(table.edges) < 3:
        return []
    if any(abs(a - b) > _SAME_COLUMN for a, b in zip(earlier.edges, table.edges, strict=True)):
        return []
    header, own = (
        find_header(list(enumerate(each.rows)), marked=None, needs_proof=True)
        for each in (earlier, table)
    )
    return [] if own.names else earlier.rows[header.start : header.end]


def _text(part: _Part) -> str:
    if isinstance(part, Table):
        return "\n\n".join(cell for row in part.rows for cell in row)
    return part if isinstance(part, str) else part[0]


def _sections(file: Any) -> Iterator[str | None]:
    """Yield each page's name, under the top-level bookmark that it belongs to."""
    marks: dict[int, list[str]] = {}
    for mark in (mark for mark in file.get_toc() if not mark.level):
        target, title = mark.get_dest(), " ".join(mark.get_title().split())[:100]
        if target is not None and title and (index := target.get_index()) is not None:
            marks.setdefault(index, []).append(title)
    chapter = None
    for index in range(len(file)):
        # Where several chapters start on a page, no one of them names all its text.
        starting = marks.get(index, [])
        named = chapter if not starting else starting[0] if len(starting) == 1 else None
        chapter = starting[-1] if starting else chapter
        yield trail([named, f"page {index + 1}"])


def _has_form(page: Any) -> bool:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_UNKNOWN):
            return True
    return False


def _alone(file: Any, index: int) -> bytes:
    single, buffer = pdfium.PdfDocument.new(), io.BytesIO()
    try:
        single.import_pages(file, [index])
        single.save(buffer)
    finally:
        single.close()
    return buffer.getvalue()
