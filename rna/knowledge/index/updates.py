"""One run of indexing, which updates changed files and drops deleted ones, a batch at a time."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from rna.contracts.base import Json
from rna.errors import InputError
from rna.knowledge import origins
from rna.knowledge.documents import Chunk, Document, UnreachableError, UnreadableError
from rna.knowledge.index.catalog import Visit
from rna.knowledge.index.chunks import chunk
from rna.knowledge.index.file_options import WITHHELD, Inheritance, is_withheld
from rna.knowledge.index.given_documents import key_prefix
from rna.knowledge.index.index import BATCH, Index
from rna.knowledge.index.report import FileProblem, IndexReport
from rna.knowledge.origins import Origin, is_gone
from rna.knowledge.readers import formats
from rna.knowledge.readers.converters import Converter, extensions_of, reader_name
from rna.knowledge.readers.dates import dated


class Indexing:
    """``options`` (metadata, encoding) that are left out stay as each file last had them."""

    def __init__(
        self,
        index: Index,
        options: dict[str, Json],
        progress: Callable[[IndexReport], None] | None = None,
        converters: Mapping[str, Converter] | None = None,
    ) -> None:
        self._converters = converters or {}
        self._given: Mapping[Origin, Sequence[Document]] = {}
        self._notes: list[FileProblem] = []
        self._index, self._catalog = index, index.catalog
        self._options, self._progress = options, progress
        self._counts: Counter[str] = Counter()
        self._skipped: list[str] = []
        self._problems: list[FileProblem] = []
        self._batch: list[Chunk] = []
        self._finished: list[tuple[Visit, list[str]]] = []

    def add(
        self, locations: Sequence[str], given: Mapping[Origin, Sequence[Document]]
    ) -> IndexReport:
        self._given = given
        vanished = [place for place in locations if self._has_vanished(place)]
        present = [place for place in locations if place not in vanished]
        also = extensions_of(self._converters)
        find = functools.partial(origins.find, present, also=also, outside=self._index.folder)
        self._counts["files"] = sum(1 for _ in find()) + len(given)
        with self._index.writing():
            gone = [key for place in locations for key in self._under(place) if is_gone(key)]
            options = Inheritance(self._catalog, self._options, gone)
            options.remember(present, find())
            for origin in itertools.chain(find(self._skipped.append), given):
                gone += self._visit(origin, options)
            self._flush()
            # Last, so that a renamed file finds its vectors.
            self._drop(gone)
        return self._report(complete=True)

    def remove(self, locations: Sequence[str]) -> IndexReport:
        self._index.ready()
        with self._index.writing():
            keys = [
                key
                for place in locations
                for key in self._under(place)
                if origins.covers(place, key)
            ]
            keys += (key for place in locations for key in self._catalog.origins(key_prefix(place)))
            if not keys:
                raise InputError(f"Nothing in the index came from {', '.join(locations)}.")
            self._drop(keys)
        return self._report(complete=True)

    def _has_vanished(self, location: str) -> bool:
        """A file that was indexed and then deleted is dropped. A missing folder is a mistake."""
        key = origins.scope(location)
        return self._catalog.path.exists() and is_gone(key) and bool(self._catalog.visit(key))

    def _under(self, location: str) -> Iterator[str]:
        top = origins.scope(location)
        inside = os.path.join(top, "")
        return (key for key in self._catalog.origins(top) if key == top or key.startswith(inside))

    def _drop(self, keys: Sequence[str]) -> None:
        keys = list(dict.fromkeys(keys))
        self._catalog.doubt(keys)
        self._index.delete([id_ for key in keys for id_ in self._catalog.ids(key)])
        for key in keys:
            self._catalog.forget(key)
        self._counts["removed"] += len(keys)

    def _visit(self, origin: Origin, inheritance: Inheritance) -> list[str]:
        """Bring one file up to date. Returns where it was before its project folder moved."""
        before = self._catalog.visit(origin.key)
        moved = [] if before else list(filter(is_gone, self._catalog.origins_named(origin.name)))
        options = inheritance.of(origin, before)
        stamp = self._stamp(origin, before)
        # A file keeps its name when it is indexed again from another working directory.
        visit = Visit(origin.key, before.name if before else origin.name, stamp, options)
        if before and stamp and (before.stamp, before.options) == (stamp, options):
            problems, outcome = list(before.problems), "unchanged"
        else:
            problems, outcome = self._read(origin, visit)
            if before and stamp and before.stamp != stamp and outcome != "failed":
                self._counts["reread"] += before.stamp.endswith(f":{origin.stamp()}")
        self._problems += [FileProblem(source=visit.name, cause=cause) for cause in problems]
        self._counts[outcome] += 1
        if len(self._finished) >= BATCH:
            self._flush()
        return moved

    def _stamp(self, origin: Origin, before: Visit | None) -> str:
        """A value that changes with the file, with rna's readers and with the file's converters."""
        if not (state := origin.stamp()):
            return ""
        converter = reader_name(self._converters, os.path.splitext(origin.key)[1].lower())
        reader, _, earlier = before.stamp.partition(":") if before else ("", "", "")
        if before and not converter and "+" in reader and earlier == state:
            return before.stamp  # A run without the converter does not undo its work.
        return f"{formats.VERSION}{converter and '+'}{converter}:{state}"

    def _read(self, origin: Origin, visit: Visit) -> tuple[list[str], str]:
        held = set(self._catalog.ids(origin.key))
        stale, written = set(held), 0
        problems: list[str] = []
        outcome = None
        try:
            for piece in self._chunks(origin, visit, problems.append, held):
                stale.discard(piece.id)
                if piece.id not in held:
                    written += 1
                    self._queue(piece)
        except UnreachableError as error:
            return [str(error)], "failed"
        except UnreadableError as error:
            problems.append(str(error))
            outcome = "failed"
        self._finished.append((replace(visit, problems=tuple(problems)), sorted(stale)))
        changed = "updated" if held else "added"
        return problems, outcome or (changed if written or stale else "unchanged")

    def _chunks(
        self, origin: Origin, visit: Visit, report: Callable[[str], None], held: set[str]
    ) -> Iterator[Chunk]:
        embedder, told = self._index.embedder, False
        metadata = visit.options.get("metadata", {})
        given_date = dated(metadata, report)
        for read, modified in self._documents(origin, visit, report):
            timestamp = given_date or read.timestamp
            document = replace(read, metadata=read.metadata | metadata, timestamp=timestamp)
            if is_withheld(visit.options) and read.metadata.get("tenant") is not None:
                document.metadata["tenant"] = read.metadata["tenant"]
            elif is_withheld(visit.options) and not told:
                report(WITHHELD)
                told = True
            digest = _digest(origin.key, document)
            self._counts["documents"] += f"{digest}-0" not in held
            for position, block in enumerate(chunk(document, embedder.count, embedder.limit)):
                yield Chunk(
                    digest,
                    position,
                    origin.key,
                    document.source,
                    document.title,
                    block.section,
                    block.text,
                    _iso(timestamp or modified),
                    document.metadata,
                )

    def _documents(
        self, origin: Origin, visit: Visit, report: Callable[[str], None]
    ) -> Iterator[tuple[Document, datetime | None]]:
        """Yield each document, with the time of its file."""
        if origin in self._given:
            if not any(document.blocks for document in self._given[origin]):
                raise UnreadableError("it has no text.")
            for document in self._given[origin]:
                untitled = replace(document, title=document.title or "")
                yield formats.finished(untitled, visit.name, report), None
            return
        with origin.open(self._converters) as file:
            for document in formats.read(
                file.stream,
                visit.name,
                file.suffix,
                report,
                note=lambda text: self._notes.append(FileProblem(source=visit.name, cause=text)),
                encoding=visit.options.get("encoding") or file.encoding,
                converters=self._converters,
            ):
                yield document, file.modified

    def _queue(self, piece: Chunk) -> None:
        self._batch.append(piece)
        if len(self._batch) >= BATCH:
            self._flush()

    def _flush(self) -> None:
        """Store new chunks, drop stale ones, then mark files as done. A crash loses no text."""
        if self._batch:
            unique = list({piece.id: piece for piece in self._batch}.values())
            self._counts["embedded"] += self._index.put(unique)
            self._counts["chunks"] += len(unique)
        self._index.delete(id_ for _, stale in self._finished for id_ in stale)
        self._catalog.record(visit for visit, _ in self._finished)
        self._batch, self._finished = [], []
        if self._progress:
            self._progress(self._report(complete=False))

    def _report(self, *, complete: bool) -> IndexReport:
        lists = {"skipped": self._skipped, "problems": self._problems, "notes": self._notes}
        return IndexReport.model_validate({**self._counts, **(lists if complete else {})})


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _digest(origin: str, document: Document) -> str:
    """Hash a document without its file's time, so that saving it unchanged changes nothing."""
    blocks = [(block.text, block.section, block.row) for block in document.blocks]
    about = [formats.VERSION, origin, document.source, document.title, _iso(document.timestamp)]
    content = json.dumps([about, document.metadata, blocks], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:24]
