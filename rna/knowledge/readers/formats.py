"""Reads a file of any supported kind into documents."""

from __future__ import annotations

import io
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO

from rna.contracts.base import Json
from rna.knowledge.documents import Block, Document, Picture, UnreadableError
from rna.knowledge.readers.encodings import clean, open_text
from rna.knowledge.readers.html import declared_encoding, read_html
from rna.knowledge.readers.markdown import read_markdown, read_plain
from rna.knowledge.readers.pdf import read_pdf
from rna.knowledge.readers.records import read_json
from rna.knowledge.readers.tables import read_delimited, read_workbook
from rna.knowledge.readers.word import read_word

VERSION = 4
"""Rises when the same file would give other chunks, so that indexes read it again."""

MAX_BYTES = 64 << 20
_MAX_UNPACKED_BYTES = 512 << 20
_LONGEST_TITLE = 300

_TEXT: dict[str, Callable[[str], Document]] = {
    **dict.fromkeys((".txt", ".text", ".rst", ".log"), read_plain),
    **dict.fromkeys((".md", ".markdown", ".mdx"), read_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
}
_OFFICE: dict[str, Callable[[bytes], Document]] = {
    ".docx": read_word,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
}
_JSON = (".json", ".jsonl", ".ndjson")
IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
READABLE = frozenset((*_TEXT, *_OFFICE, *_JSON, ".pdf"))


def read(
    stream: IO[bytes],
    name: str,
    suffix: str,
    report: Callable[[str], None],
    *,
    encoding: str | None = None,
    pictures: bool = False,
) -> Iterator[Document]:
    """The documents in a file. ``report`` is told of any part that is left out.

    Raises `UnreadableError`. Scans and images are read only with ``pictures``.
    """
    stem = PurePosixPath(name.partition("?")[0]).stem.replace("_", " ")
    found = False
    try:
        if suffix in _JSON:
            documents = read_json(open_text(stream, encoding), name, MAX_BYTES, report)
        else:
            documents = iter([_whole(stream, suffix, encoding, pictures)])
        for document in documents:
            if document.pictures and not pictures:
                document = _without_pictures(document, report)
            document = _cleaned(document, name, stem)
            if document.blocks or document.pictures:
                found = True
                yield document
    except UnreadableError:
        raise
    except UnicodeError as error:
        raise UnreadableError(
            f"it is not valid {getattr(error, 'encoding', 'text')}. "
            "Save it as UTF-8, or name its encoding."
        ) from error
    except Exception as error:  # A parser may raise anything on a damaged file.
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:120]
        raise UnreadableError(
            f"it is corrupt, or not a {suffix} file ({cause}). Save it again."
        ) from error
    if not found:
        raise UnreadableError("it has no text.")


def _whole(stream: IO[bytes], suffix: str, encoding: str | None, pictures: bool) -> Document:
    if suffix and suffix not in READABLE and suffix not in IMAGES:
        raise UnreadableError(
            f"{suffix} files are not supported. Save it as text, Markdown, HTML, PDF, DOCX, "
            "XLSX, CSV or JSON."
        )
    size = stream.seek(0, io.SEEK_END)
    if size > MAX_BYTES:
        raise UnreadableError(
            f"it is too large: {size >> 20} MB, and the limit is {MAX_BYTES >> 20} MB. Split it."
        )
    stream.seek(0)
    data = stream.read()
    if not data:
        raise UnreadableError("it is empty.")
    if suffix in IMAGES:
        return Document("", (), pictures=(Picture(data, IMAGES[suffix]),))
    if suffix == ".pdf":
        return read_pdf(data, keep_pictures=pictures)
    if suffix in _OFFICE:
        _check_package(data)
        return _OFFICE[suffix](data)
    reader = _TEXT.get(suffix, read_plain)
    declared = declared_encoding(data) if reader is read_html else None
    return reader(clean(open_text(io.BytesIO(data), encoding or declared).read()))


def _check_package(data: bytes) -> None:
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise UnreadableError("it is encrypted. Save a copy without the password.")
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            if sum(member.file_size for member in package.infolist()) > _MAX_UNPACKED_BYTES:
                raise UnreadableError(
                    f"it is too large: it unpacks to over {_MAX_UNPACKED_BYTES >> 20} MB. Split it."
                )


def _without_pictures(document: Document, report: Callable[[str], None]) -> Document:
    advice = "Run OCR on it, or read it whole (--mode read) with a model that accepts images."
    if not document.blocks:
        raise UnreadableError(f"it is a scanned document or an image, with no text. {advice}")
    pages = ", ".join(picture.section or "" for picture in document.pictures[:10])
    more = " and more" if document.pictures[10:] else ""
    report(f"it has scanned pages with no text ({pages}{more}). {advice}")
    return replace(document, pictures=())


def _cleaned(document: Document, name: str, stem: str) -> Document:
    title = stem if document.title is None else document.title
    blocks = (Block(clean(b.text), b.section and clean(b.section), b.row) for b in document.blocks)
    return replace(
        document,
        source=clean(document.source or name),
        title=" ".join(clean(title).split())[:_LONGEST_TITLE] or None,
        blocks=tuple(block for block in blocks if block.text.strip()),
        metadata=plain_json(document.metadata),
    )


def plain_json(value: Json) -> Json:
    """``value`` with nothing in it that an index or an episode could not store."""
    if isinstance(value, dict):
        return {clean(str(key)): plain_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain_json, value), key=str)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value if abs(value) < 1 << 63 else str(value)
    return None if value is None else clean(str(value))
