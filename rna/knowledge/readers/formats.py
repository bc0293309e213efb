"""Reads a file of any supported kind into documents."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO

from rna.contracts.base import Json
from rna.knowledge.documents import (
    Block,
    Document,
    Picture,
    UnreachableError,
    UnreadableError,
    trail,
)
from rna.knowledge.readers import extensions
from rna.knowledge.readers.converters import SCAN, Converter, convert
from rna.knowledge.readers.dates import dated
from rna.knowledge.readers.encodings import clean, decode, encoding_of
from rna.knowledge.readers.extensions import IMAGES
from rna.knowledge.readers.markup.epub import read_epub
from rna.knowledge.readers.markup.html import read_html
from rna.knowledge.readers.markup.mail import read_eml, read_msg
from rna.knowledge.readers.markup.markdown import read_markdown, read_plain
from rna.knowledge.readers.markup.notebooks import read_notebook
from rna.knowledge.readers.markup.restructured_text import read_restructured_text
from rna.knowledge.readers.packages import COMPOUND_FILE, ENCRYPTED
from rna.knowledge.readers.records import read_json
from rna.knowledge.readers.sheets.workbooks import read_workbook
from rna.knowledge.readers.tables.delimited import read_delimited

VERSION = 6
"""Rises when the same file would give other chunks, so that indexes read it again."""

MAX_BYTES = 64 << 20
_JSON_SAMPLE = 4 << 20
_LONGEST_TITLE = 300
_DEEPEST_ATTACHMENT = 5
_MOST_BAD_DATES = 20
_TEXT: dict[str, Callable[[str], Document]] = {
    **dict.fromkeys(extensions.MARKDOWN, read_markdown),
    **dict.fromkeys(extensions.HTML, read_html),
    **dict.fromkeys(extensions.DELIMITED, read_delimited),
    ".rst": read_restructured_text,
    ".ipynb": read_notebook,
}


@dataclass(frozen=True)
class _Reading:
    """The arguments of `read`, and how deep in attachments it has gone."""

    report: Callable[[str], None]
    note: Callable[[str], None]
    encoding: str | None
    pictures: bool
    converters: Mapping[str, Converter]
    depth: int = 0


def read(
    stream: IO[bytes],
    name: str,
    suffix: str,
    report: Callable[[str], None],
    *,
    note: Callable[[str], None] = lambda _: None,
    encoding: str | None = None,
    pictures: bool = False,
    converters: Mapping[str, Converter] | None = None,
) -> Iterator[Document]:
    """Yield the documents in a file, or raise `UnreadableError`.

    ``report`` is told of any part that is left out, and ``note`` of anything that was guessed.
    Scans and images are read only with ``pictures``, or by a converter.
    """
    return _read(stream, name, suffix, _Reading(report, note, encoding, pictures, converters or {}))


def _read(stream: IO[bytes], name: str, suffix: str, reading: _Reading) -> Iterator[Document]:
    found = False
    bad_dates: list[str] = []
    try:
        for document in _documents(stream, name, suffix, reading):
            if document.pictures:
                document = _with_scans_read(document, reading)
            document = finished(document, name, bad_dates.append)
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
    for cause in bad_dates[:_MOST_BAD_DATES]:
        reading.report(cause)
    if more := len(bad_dates[_MOST_BAD_DATES:]):
        reading.report(f"{more} more dates are not used. Write them as YYYY-MM-DD.")
    if not found:
        raise UnreadableError("it has no text.")


def _documents(stream: IO[bytes], name: str, suffix: str, reading: _Reading) -> Iterator[Document]:
    if converter := reading.converters.get(suffix):
        converted = convert(converter, _content(stream), f"{_stem(name)[:50]}{suffix}")
        if converted is not None:
            yield from converted
            return
        stream.seek(0)
    if suffix and suffix not in extensions.READABLE and suffix not in IMAGES:
        raise UnreadableError(extensions.unsupported(suffix))
    if suffix in extensions.JSON:
        encoding = encoding_of(stream.read(_JSON_SAMPLE), reading.encoding, reading.note)
        stream.seek(0)
        yield from read_json(io.TextIOWrapper(stream, encoding), name, MAX_BYTES, reading.report)
    elif suffix in extensions.MAIL:
        yield from _mail(_content(stream), name, reading)
    else:
        yield _single(_content(stream), suffix, reading)


def _content(stream: IO[bytes]) -> bytes:
    size = stream.seek(0, io.SEEK_END)
    if size > MAX_BYTES:
        raise UnreadableError(
            f"it is too large: {size >> 20} MB, and the limit is {MAX_BYTES >> 20} MB. Split it."
        )
    if not size:
        raise UnreadableError("it is empty.")
    stream.seek(0)
    return stream.read()


def _single(data: bytes, suffix: str, reading: _Reading) -> Document:
    if data.startswith(COMPOUND_FILE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise UnreadableError(ENCRYPTED)
    if suffix in IMAGES:
        return Document("", (), pictures=(Picture(data, IMAGES[suffix]),))
    # These two load native libraries, which a folder of text files does not need.
    if suffix == ".pdf":
        from rna.knowledge.readers.pdf.pages import read_pdf

        keep = reading.pictures or SCAN in reading.converters
        return read_pdf(data, reading.report, keep_pictures=keep)
    if suffix in extensions.OFFICE:
        from rna.knowledge.readers.office.documents import read_office

        return read_office(data, reading.report, reading.note)
    if suffix in extensions.WORKBOOKS:
        return read_workbook(data, reading.report, reading.note)
    if suffix == ".epub":
        return read_epub(data, reading.report)
    return _TEXT.get(suffix, read_plain)(clean(decode(data, reading.encoding, reading.note)))


def _mail(data: bytes, name: str, reading: _Reading) -> Iterator[Document]:
    """Yield the message, and then each attachment as a document with the message's fields."""
    is_outlook = data.startswith(COMPOUND_FILE)
    message, attachments = read_msg(data) if is_outlook else read_eml(data, reading.note)
    yield message
    for file_name, content, encoding in attachments:
        about = f"its attachment {clean(file_name)}: "
        inner = replace(
            reading,
            report=_prefixed(about, reading.report),
            note=_prefixed(about, reading.note),
            encoding=encoding or reading.encoding,
            depth=reading.depth + 1,
        )
        source, suffix = f"{name}#{file_name}", PurePosixPath(file_name).suffix.lower()
        if inner.depth > _DEEPEST_ATTACHMENT:
            inner.report("it is nested too deeply. Save it as a file of its own.")
            continue
        try:
            for each in _read(io.BytesIO(content), source, suffix, inner):
                yield replace(each, metadata=message.metadata | each.metadata)
        except UnreachableError:
            raise
        except UnreadableError as error:
            inner.report(str(error))


def _prefixed(prefix: str, tell: Callable[[str], None]) -> Callable[[str], None]:
    return lambda text: tell(prefix + text)


def _with_scans_read(document: Document, reading: _Reading) -> Document:
    """Give scans to their converter. What is left is kept for a model, or else reported."""
    blocks, left = list(document.blocks), []
    converter = reading.converters.get(SCAN)
    for picture in document.pictures:
        file_name = f"scan.{picture.media_type.partition('/')[2]}"
        converted = convert(converter, picture.data, file_name) if converter else None
        left += [picture] if converted is None else []
        for block in (block for each in converted or () for block in each.blocks):
            # A loader would call every one of these single pages the first.
            within = None if (block.section or "").startswith("page ") else block.section
            blocks.append(replace(block, section=trail([picture.section, within])))
    if left and not reading.pictures:
        advice = (
            f'Run OCR on it, give a "{SCAN}" converter, or read it whole (--mode read) with a '
            "model that accepts images."
        )
        if not blocks:
            raise UnreadableError(f"it is a scanned document or an image, with no text. {advice}")
        pages = ", ".join(picture.section or "" for picture in left[:10])
        more = " and more" if left[10:] else ""
        reading.report(f"it has scanned pages with no text ({pages}{more}). {advice}")
        left = []
    return replace(document, blocks=tuple(blocks), pictures=tuple(left))


def finished(document: Document, name: str, report: Callable[[str], None]) -> Document:
    """Return a document with its source, title and date set, and its text fit to be stored."""
    title = _stem(name).replace("_", " ") if document.title is None else document.title
    source = clean(document.source or name)
    blocks = (Block(clean(b.text), b.section and clean(b.section), b.row) for b in document.blocks)
    metadata = plain_json(document.metadata)
    whose = report if source == name else _prefixed(f"in {source}, ", report)
    return replace(
        document,
        source=source,
        title=" ".join(clean(title).split())[:_LONGEST_TITLE] or None,
        blocks=tuple(block for block in blocks if block.text.strip()),
        timestamp=document.timestamp or dated(metadata, whose),
        metadata=metadata,
    )


def _stem(name: str) -> str:
    """A file's name without its folder and extension. An attachment has its own."""
    path = name.partition("?")[0]
    for suffix in extensions.MAIL:
        path = path.rpartition(f"{suffix}#")[2]
    return clean(PurePosixPath(path).stem)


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
