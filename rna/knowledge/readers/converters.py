"""Text that a team's own code supplies: a converter's result, or LangChain documents."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from rna.errors import InputError
from rna.knowledge.documents import Document, UnreachableError
from rna.knowledge.readers.encodings import clean
from rna.knowledge.readers.extensions import IMAGES, MAIL
from rna.knowledge.readers.markup.markdown import described, paragraphs, read_markdown

if TYPE_CHECKING:
    from langchain_core.documents import Document as LangChainDocument

Converter: TypeAlias = Callable[[Path], "str | Iterable[LangChainDocument] | None"]
"""Takes a file, and returns Markdown or LangChain documents. None leaves the file to rna."""

SCAN = "scan"
"""The key of the converter that gets each image, and each scanned page as a PDF of its own."""


def checked(converters: Mapping[str, Converter] | None) -> dict[str, Converter]:
    """Return the converters by lower-case extension, each with its dot."""
    example = 'Write converters={".pdf": convert}, where convert takes a path.'
    if converters is not None and not isinstance(converters, Mapping):
        raise InputError(f"The converters are not a mapping. {example}")
    found = {}
    for key, converter in (converters or {}).items():
        extension = str(key).lower().removeprefix(".")
        if not extension.isalnum():
            raise InputError(f'{key!r} is neither an extension nor "{SCAN}". {example}')
        if not callable(converter):
            raise InputError(f"The converter for {key!r} is not a function. {example}")
        found[SCAN if key == SCAN else f".{extension}"] = converter
    return found


def extensions_of(converters: Mapping[str, Converter]) -> set[str]:
    """Return the kinds of file that these converters supply."""
    return {*converters, *(IMAGES if SCAN in converters else ())} - {SCAN}


def reader_name(converters: Mapping[str, Converter], suffix: str) -> str:
    """Name the converters that may read a kind of file, so that a change of them is noticed."""
    keys = [suffix, SCAN] if suffix == ".pdf" or suffix in IMAGES else [suffix]
    used = [
        converters[key]
        for key in (sorted(converters) if suffix in MAIL else keys)
        if key in converters
    ]
    functions = (getattr(converter, "func", converter) for converter in used)
    return ",".join(getattr(each, "__name__", type(each).__name__) for each in functions)


def convert(converter: Converter, data: bytes, file_name: str) -> list[Document] | None:
    """Run a converter on a copy of a file, which may have come from a URL or a message."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file_name)
        path.write_bytes(data)
        try:
            result = converter(path)
            if result is None:
                return None
            if not isinstance(result, str):
                return [_unplaced(from_langchain(each), folder) for each in result]
        except Exception as error:
            # The service may only be down, so the file's text is kept and the next run tries again.
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
            raise UnreachableError(
                f"its converter failed ({cause}). It must return Markdown, LangChain documents "
                "or None."
            ) from error
    return [read_markdown(clean(result))]


def from_langchain(document: LangChainDocument) -> Document:
    fields = {key: value for key, value in document.metadata.items() if key != "source"}
    page = fields.get("page_label", fields.get("page"))
    section = None if page is None else f"page {page}"
    return described(paragraphs(clean(document.page_content), section), fields, None)


def _unplaced(document: Document, folder: str) -> Document:
    """Drop the fields in which a loader noted where the temporary copy was."""
    fields = {key: value for key, value in document.metadata.items() if folder not in str(value)}
    return replace(document, metadata=fields)
