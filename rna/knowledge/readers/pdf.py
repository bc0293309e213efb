"""PDF, page by page. A page with no text is a scan, which only a model that sees can read."""

from __future__ import annotations

import contextlib
import io
import logging
import re
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rna.knowledge.documents import Block, Document, Picture, UnreadableError, trail
from rna.knowledge.readers.markdown import paragraphs
from rna.text.english.words import LIST_MARK, STOP_WORDS

if TYPE_CHECKING:
    from pypdf import PageObject, PdfReader

_FEWEST_CHARACTERS = 20  # A scan may carry a stamped page number.
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_BROKEN = re.compile(r"\b([^\W\d_]{2,})[-\xad] ?\n((?!(?:and|or)\b)[a-z]{2,})")
_LINE_END = re.compile(r"(?<= )([a-z]+) ?\n(?=\S)")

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
    texts = [
        _LIGATURE.sub(lambda m: unicodedata.normalize("NFKC", m[0]), page.extract_text())
        for page in file.pages
    ]
    known = set(re.findall(r"[\w-]+", _BROKEN.sub(" ", "\n".join(texts)).lower()))
    for index, (page, text) in enumerate(zip(file.pages, texts, strict=True)):
        # Where several chapters start on a page, no one of them names all its text.
        starting = bookmarks.get(index, [])
        named = chapter if not starting else starting[0] if len(starting) == 1 else None
        chapter = starting[-1] if starting else chapter
        section = trail([named, f"page {index + 1}"])
        if len(text.strip()) < _FEWEST_CHARACTERS and len(page.images):
            scan = _alone(page) if keep_pictures else b""
            pictures.append(Picture(scan, "application/pdf", f"page {index + 1}"))
        else:
            blocks += paragraphs(_unwrapped(text, known), section)
        blocks += (Block(entry, section) for entry in dict.fromkeys(_entries(page)))
    title = file.metadata.title if file.metadata else None
    title = title.strip() if isinstance(title, str) and title.lower() != "untitled" else None
    return Document("", tuple(blocks), title=title, pictures=tuple(pictures))


def _unwrapped(text: str, known: set[str]) -> str:
    """Joins the words and the clauses that a line's end cut. ``known`` has the uncut words."""

    def word(cut: re.Match[str]) -> str:
        head, tail = cut[1].lower(), cut[2]
        compound = f"{head}-{tail}" in known or (head + tail not in known and {head, tail} <= known)
        return f"{cut[1]}{'-' * compound}{tail}"

    def clause(end: re.Match[str]) -> str:
        goes_on = end[1] in STOP_WORDS and not LIST_MARK.match(end.string, end.end())
        return f"{end[1]} " if goes_on else end[0]

    return _LINE_END.sub(clause, _BROKEN.sub(word, text))


def _entries(page: PageObject) -> Iterator[str]:
    """What was filled in on a form, which is no part of the page's text."""
    with contextlib.suppress(Exception):  # As with bookmarks.
        for note in page.annotations or ():
            widget = note.get_object()
            field = widget if "/T" in widget or "/Parent" not in widget else widget["/Parent"]
            names = [field[key] for key in ("/TU", "/T") if key in field]
            value = field["/V"] if names and "/V" in field else None
            if isinstance(value, str) and value.strip() and value != "/Off":
                yield f"{names[0]}: {' '.join(value.removeprefix('/').split())}"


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
