"""One run of indexing, which updates changed files and drops deleted ones, a batch at a time."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from rna.contracts.base import Frozen, Json
from rna.errors import InputError
from rna.knowledge import origins
from rna.knowledge.documents import Chunk, Document, UnreachableError, UnreadableError
from rna.knowledge.index.catalog import Visit
from rna.knowledge.index.chunks import chunk
from rna.knowledge.index.file_options import WITHHELD, Inheritance, is_withheld
from rna.knowledge.index.index import BATCH, Index
from rna.knowledge.origins import Origin, is_gone
from rna.knowledge.readers import formats


class FileProblem(Frozen):
    """A file, or a part of one, that was left out."""

    source: str
    cause: str

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


class IndexReport(Frozen):
    """What `Knowledge.add` or `Knowledge.remove` did. A URL counts as a file.

    Attributes:
        files: How many files were found.
        added: How many files were indexed for the first time.
        updated: How many files had changed.
        unchanged: How many files were already up to date.
        removed: How many files were dropped from the index.
        failed: How many files could not be read.
        documents: How many documents were new or edited. A JSON Lines file holds many.
        chunks: How many chunks were stored.
        embedded: How many of those had to be embedded, because their text had no vector yet.
        skipped: The files in a folder that are of no supported kind.
        problems: Each file or part of one that was left out, with its ``source`` and ``cause``.
    """

    files: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: int = 0
    documents: int = 0
    chunks: int = 0
    embedded: int = 0
    skipped: tuple[str, ...] = ()
    problems: tuple[FileProblem, ...] = ()


class Indexing:
    """``options`` (metadata, encoding) that are left out stay as each file last had them."""

    def __init__(
        self,
        index: Index,
        options: dict[str, Json],
        progress: Callable[[IndexReport], None] | None = None,
    ) -> None:
        self._index, self._catalog = index, index.catalog
        self._options, self._progress = options, progress
        self._counts: Counter[str] = Counter()
        self._skipped: list[str] = []
        self._problems: list[FileProblem] = []
        self._batch: list[Chunk] = []
        self._finished: list[tuple[Visit, list[str]]] = []

    def add(self, locations: Sequence[str]) -> IndexReport:
        vanished = [place for place in locations if self._has_vanished(place)]
        present = [place for place in locations if place not in vanished]
        own = self._index.folder
        self._counts["files"] = sum(1 for _ in origins.find(present, outside=own))
        with self._index.writing():
            gone = [key for place in locations for key in self._under(place) if is_gone(key)]
            options = Inheritance(self._catalog, self._options, gone)
            options.remember(present, origins.find(present, outside=own))
            for origin in origins.find(present, self._skipped.append, outside=own):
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
        stamp = origin.stamp() and f"{formats.VERSION}:{origin.stamp()}"
        # A file keeps its name when it is indexed again from another working directory.
        visit = Visit(origin.key, before.name if before else origin.name, stamp, options)
        if before and stamp and (before.stamp, before.options) == (stamp, options):
            problems, outcome = list(before.problems), "unchanged"
        else:
            problems, outcome = self._read(origin, visit)
        self._problems += [FileProblem(source=visit.name, cause=cause) for cause in problems]
        self._counts[outcome] += 1
        if len(self._finished) >= BATCH:
            self._flush()
        return moved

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
        with origin.open() as file:
            encoding = visit.options.get("encoding") or file.encoding
            for read in formats.read(
                file.stream, visit.name, file.suffix, report, encoding=encoding
            ):
                document = replace(read, metadata=read.metadata | visit.options.get("metadata", {}))
                if is_withheld(visit.options) and read.metadata.get("tenant") is not None:
                    document.metadata["tenant"] = read.metadata["tenant"]
                elif is_withheld(visit.options) and not told:
                    report(WITHHELD)
                    told = True
                digest = _digest(origin.key, document)
                when = document.timestamp or file.modified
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
                        _iso(when),
                        document.metadata,
                    )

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
        lists = {"skipped": self._skipped, "problems": self._problems} if complete else {}
        return IndexReport.model_validate({**self._counts, **lists})


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _digest(origin: str, document: Document) -> str:
    """Hash a document without its file's time, so that saving it unchanged changes nothing."""
    blocks = [(block.text, block.section, block.row) for block in document.blocks]
    about = [formats.VERSION, origin, document.source, document.title, _iso(document.timestamp)]
    content = json.dumps([about, document.metadata, blocks], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:24]
