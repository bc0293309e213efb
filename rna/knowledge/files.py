"""Files and URLs that are read whole at each question, with no index."""

from __future__ import annotations

import asyncio
import base64
import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from rna.contracts.base import Json
from rna.contracts.evidence import Passage
from rna.contracts.tool import Tool, ToolContext
from rna.errors import CallFailed, InputError
from rna.knowledge import origins
from rna.knowledge.documents import Document, UnreadableError
from rna.knowledge.index.chunks import chunk
from rna.knowledge.origins import Location, Origin
from rna.knowledge.readers import formats
from rna.knowledge.readers.converters import Converter, checked
from rna.knowledge.readers.dates import dated
from rna.knowledge.readers.encodings import check_encoding
from rna.knowledge.readers.extensions import IMAGES
from rna.knowledge.search.filters import Access, Where, by_tenant, compile_filter, permitted
from rna.knowledge.tools import (
    Loaded,
    Model,
    TopQuery,
    check_count,
    reading_tool,
    recorded_read,
    spec_for,
)
from rna.knowledge.whole_documents.reader import Scan, Whole
from rna.models.chat import Media
from rna.models.chat.tokens import estimate

_PASSAGE_TOKENS = 320
_OPEN_AT_ONCE = 8


class Files:
    """Documents that are read in full for each question, without an index.

    They are read as they are at that moment. A planner chooses the question and may add a filter,
    but can never name a path or URL.

    Args:
        *locations: Files, folders, globs and URLs.
        metadata: Fields to set on each document, for filters and access.
        encoding: The text encoding, if it should not be detected.
        access: A function from a principal to the filter that limits what they see. By default, a
            document with a ``tenant`` is visible only to that tenant.
        converters: Your own functions that turn files into text, by extension, as for `Knowledge`.

    Raises:
        InputError: If no location is given, or the encoding is unknown.

    Example:
        >>> contracts = Files("contracts/*.pdf")
        >>> Agent(tools=[contracts.as_tool(model="openai:gpt-4.1-mini")])
    """

    def __init__(
        self,
        *locations: Location | Iterable[Location],
        metadata: Mapping[str, Json] | None = None,
        encoding: str | None = None,
        access: Access = by_tenant,
        converters: Mapping[str, Converter] | None = None,
    ) -> None:
        check_encoding(encoding)
        self._locations = origins.listed(locations)
        self._metadata = formats.plain_json(dict(metadata or {}))
        self._encoding, self._access = encoding, access
        self._converters = checked(converters)
        self._extensions = {*IMAGES, *self._converters}

    def as_tool(
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        scopes: Iterable[str] = (),
        model: Model | None = None,
        schema: type[BaseModel] | None = None,
        concurrency: int = 8,
        window: int | None = None,
    ) -> Tool:
        """Make a tool that has a model read every document and return the passages that matter.

        Args:
            name: The tool's name. By default, ``read``.
            description: What the documents are about. It is put before the standard description.
            scopes: The scopes that a caller needs.
            model: The chat model that reads. By default, small local models do.
            schema: A pydantic model of fields to extract from each document. It needs ``model``.
            concurrency: How many reading calls run at once.
            window: How many tokens of a document go into one call of ``model``.

        Raises:
            InputError: If there is nothing to read, or ``schema`` is given without ``model``.
        """
        found = self._find()
        if not found:
            raise InputError(
                f"There is nothing to read in {', '.join(self._locations)}. "
                "Name text, Markdown, HTML, PDF, Office, e-mail, CSV, JSON or image files."
            )
        size = sum(os.path.getsize(origin.key) for origin in found if not origin.url)
        spec = spec_for("read", name, description, scopes, (len(found), size), indexed=False)
        return reading_tool(
            spec, self._load, model=model, schema=schema, concurrency=concurrency, window=window
        )

    def _find(self) -> list[Origin]:
        return list(origins.find(self._locations, also=self._extensions))

    def _find_again(self) -> dict[str, Origin]:
        """List the files. A location that is gone stays listed, to be reported as unreadable."""
        found: dict[str, Origin] = {}
        for location in self._locations:
            try:
                found |= {
                    each.name: each for each in origins.find([location], also=self._extensions)
                }
            except InputError:
                found[location] = Origin(location, location)
        return found

    async def _load(self, asked: TopQuery, context: ToolContext[Any]) -> Loaded:
        where = formats.plain_json(permitted(self._access, context.principal, asked.where))
        find = functools.cache(self._find_again)
        names = await recorded_read(context.record, "list", None, lambda: list(find()))
        check_count(len(names))
        slots = asyncio.Semaphore(_OPEN_AT_ONCE)

        async def load(number: int, name: str) -> Loaded:
            try:
                async with slots:
                    request = {"source": name, "where": where}
                    loaded = await recorded_read(
                        context.record,
                        f"file.{number}",
                        request,
                        lambda: self._read(find()[name], where),
                    )
            except CallFailed as failure:
                return Loaded(problems=(f"{name}: {failure}",))
            return Loaded.model_validate(loaded)

        files = await context.record.gather(*(load(n, name) for n, name in enumerate(names, 1)))
        return Loaded(
            documents=tuple(document for file in files for document in file.documents),
            problems=tuple(problem for file in files for problem in file.problems),
        )

    def _read(self, origin: Origin, where: Where) -> Loaded:
        """Read and filter one file, so that what the principal may not see is never recorded."""
        test = compile_filter(where)
        causes: list[str] = []
        documents: list[Whole] = []
        given_date = dated(self._metadata, causes.append)
        try:
            with origin.open(self._converters) as file:
                for document in formats.read(
                    file.stream,
                    origin.name,
                    file.suffix,
                    causes.append,
                    encoding=self._encoding or file.encoding,
                    pictures=True,
                    converters=self._converters,
                ):
                    whole = _whole(
                        replace(
                            document,
                            metadata=document.metadata | self._metadata,
                            timestamp=given_date or document.timestamp,
                        ),
                        file.modified,
                    )
                    passages = tuple(filter(test, whole.passages))
                    scans = tuple(scan for scan in whole.scans if test(scan.place))
                    documents += (
                        [Whole(passages=passages, scans=scans)] if passages or scans else []
                    )
                    check_count(len(documents))
        except UnreadableError as error:
            causes.append(str(error))
        if not documents and not test(
            Passage(source=origin.name, text="", metadata=self._metadata)
        ):
            return Loaded()
        problems = tuple(f"{origin.name}: {cause}" for cause in causes)
        return Loaded(documents=tuple(documents), problems=problems)


def _whole(document: Document, modified: datetime | None) -> Whole:
    def passage(text: str, section: str | None) -> Passage:
        return Passage(
            source=document.source,
            text=text,
            title=document.title,
            section=section,
            timestamp=document.timestamp or modified,
            metadata=document.metadata,
        )

    blocks = chunk(document, estimate, _PASSAGE_TOKENS)
    scans = (
        Scan(
            place=passage("", picture.section),
            media=Media(mime_type=picture.media_type, data=base64.b64encode(picture.data).decode()),
        )
        for picture in document.pictures
    )
    return Whole(passages=tuple(passage(b.text, b.section) for b in blocks), scans=tuple(scans))
