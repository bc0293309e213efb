"""PDF, page by page. A page with no text is a scan, which only a model that sees can read."""

from __future__ import annotations

import io
import logging
import re
import unicodedata
from typing import TYPE_CHECKING

from rna.knowledge.documents import Block, Document, Picture, UnreadableError, trail
from rna.knowledge.readers.markdown import paragraphs

if TYPE_CHECKING:
    from pypdf import PageObject, PdfReader

_FEWEST_CHARACTERS = 20  # A scan may carry a stamped page number.
_LIGATURE = re.compile("[\ufb00-\ufb06]")

# pypdf logs every oddity that it recovers from; with no handler these would reach stderr.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(data: bytes, *, keep_pictures: bool) -> Document:
    from pypdf import PdfReader

    file = PdfReader(io.BytesIO(data))
    if file.is_encrypted and not file.decrypt(""):
        raise UnreadableError("it is encrypted. Save a copy without the password.")
    bookmarks = _bookmarks(file)
    blocks: list[Block] = []
    pictures = []
    chapter = None
    for index, page in enumerate(file.pages):
        # Where several chapters start on a page, no one of them names all its text.
        starting = bookmarks.get(index, [])
        named = chapter if not starting else starting[0] if len(starting) == 1 else None
        chapter = starting[-1] if starting else chapter
        section = trail([named, f"page {index + 1}"])
        text = _LIGATURE.sub(lambda m: unicodedata.normalize("NFKC", m[0]), page.extract_text())
        if len(text.strip()) < _FEWEST_CHARACTERS and len(page.images):
            scan = _alone(page) if keep_pictures else b""
            pictures.append(Picture(scan, "application/pdf", f"page {index + 1}"))
        else:
            blocks += paragraphs(text, section)
    title = file.metadata.title if file.metadata else None
    title = title.strip() if isinstance(title, str) and title.lower() != "untitled" else None
    return Document("", tuple(blocks), title=title, pictures=tuple(pictures))


def _bookmarks(file: PdfReader) -> dict[int, list[str]]:
    """The top-level bookmarks that point at each page."""
    found: dict[int, list[str]] = {}
    try:
        for mark in file.outline:
            if not isinstance(mark, list) and mark.title:
                page = file.get_destination_page_number(mark)
                if page is not None:
                    found.setdefault(page, []).append(" ".join(mark.title.split())[:100])
    except Exception:  # Broken bookmarks are common, and the text does not need them.
        return {}
    return found


def _alone(page: PageObject) -> bytes:
    from pypdf import PdfWriter

    writer, buffer = PdfWriter(), io.BytesIO()
    writer.add_page(page)
    writer.write(buffer)
    return buffer.getvalue()
