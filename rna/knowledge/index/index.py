"""An index: vectors in Chroma and words in SQLite, kept in step."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from rna.errors import InputError, RnaError
from rna.knowledge.documents import Chunk, headed
from rna.knowledge.index.catalog import Catalog
from rna.knowledge.index.chroma import (
    SERVER_PAGE,
    Chroma,
    EmbeddedChroma,
    ServerChroma,
    check_embedder,
    query_within_quota,
)
from rna.knowledge.search.filters import Test
from rna.models.local import Embedder, Vector

Item = TypeVar("Item")

BATCH = 256
"""Chunks per write: within Chroma Cloud's limit, and all that a kill can lose."""
_FOLDER_PAGE = 5000
_MOST_COMPARED_EXACTLY = 5000
_WAIT_SECONDS = 600


class Index:
    """Nothing is opened or created until it is used."""

    def __init__(self, folder: Path, embedder: Embedder, server: ServerChroma | None) -> None:
        self.folder = folder
        self.embedder = embedder
        self.catalog = Catalog(folder / "catalog.db")
        self._server = server
        self._chroma: Chroma = server or EmbeddedChroma.at(folder / "chroma")
        self._page = SERVER_PAGE if server else _FOLDER_PAGE

    @contextlib.contextmanager
    def writing(self, wait: float = _WAIT_SECONDS) -> Iterator[None]:
        """Hold the folder's write lock, after repairing anything that a killed writer left."""
        if (self.folder / "chroma.sqlite3").exists():
            raise InputError(
                f"{self.folder} is a Chroma directory that rna did not make. "
                "Search it with Knowledge.from_chroma, or index into another folder."
            )
        lock = FileLock(self.folder / "writer.lock")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=wait)
        except Timeout as error:
            raise _WriterBusyError(
                f"Another process is writing to the index at {self.folder}. "
                "Try again when it has finished."
            ) from error
        except OSError as error:
            raise InputError(
                f"The index at {self.folder} cannot be written ({error.strerror}). "
                "Name a folder that can be."
            ) from error
        try:
            self._check()
            self._catch_up()
            yield
        finally:
            lock.release()

    def ready(self) -> None:
        """Bring the index up to date if possible, and raise if there is nothing to search."""
        if self._chroma.shared and (not self.catalog.path.exists() or self._is_behind()):
            with contextlib.suppress(_WriterBusyError), self.writing(wait=5):
                pass
        if not self.catalog.path.exists() or self.catalog.is_empty():
            raise InputError(
                f"The index at {self._server.url if self._server else self.folder} is empty. "
                "Add documents with `rna index PATH` or Knowledge.add."
            )
        self._check()

    def put(self, chunks: Sequence[Chunk]) -> int:
        """Store one batch. Returns how many texts had no vector yet and were embedded."""
        texts = {
            _content(chunk): headed(chunk.title, chunk.section, chunk.text) for chunk in chunks
        }
        vectors = self._known_vectors(list(texts))
        missing = [content for content in texts if content not in vectors]
        if missing:
            embedded = self.embedder.embed([texts[content] for content in missing])
            vectors.update(zip(missing, embedded, strict=True))
        with self._chroma.use(self.embedder.name, write=True) as collection:
            collection.upsert(
                ids=[chunk.id for chunk in chunks],
                embeddings=[vectors[_content(chunk)] for chunk in chunks],
                # As one value, since Chroma would index each key, and a document's trigrams.
                metadatas=[{"chunk": json.dumps(vars(c), ensure_ascii=False)} for c in chunks],
            )
        self._mirror(chunks)
        self._mark_in_step()
        return len(missing)

    def delete(self, ids: Iterable[str]) -> None:
        for batch in batched(ids, BATCH):
            with self._chroma.use(self.embedder.name, write=True) as collection:
                collection.delete(ids=batch)
            self.catalog.remove(batch)
            self._mark_in_step()

    def dense(self, vector: Vector, depth: int, test: Test) -> list[tuple[Chunk, float]]:
        """The nearest chunks that pass ``test``, however few pass it."""
        nearest = self.nearest(vector, depth)
        chunks = list(filter(test, self.catalog.chunks(list(nearest))))
        if len(nearest) >= min(depth, self._page) and len(chunks) < depth / 2:
            nearest = self.nearest(vector, depth, [c.id for c in self.catalog.scan() if test(c)])
            chunks = self.catalog.chunks(list(nearest))
        return sorted(((c, nearest[c.id]) for c in chunks), key=lambda hit: (-hit[1], hit[0].id))

    def lexical(
        self, groups: Sequence[Sequence[str]], depth: int, test: Test
    ) -> list[tuple[Chunk, float]]:
        """The best chunks by BM25 that pass ``test`` and have a phrase from every group."""
        found: list[tuple[Chunk, float]] = []
        offset, page = 0, depth
        while all(groups) and len(found) < depth:
            matches = self.catalog.matches(groups, page, offset)
            found += [match for match in matches if test(match[0])]
            if len(matches) < page:
                break
            offset, page = offset + page, min(page * 8, 20_000)
        return found[:depth]

    def nearest(
        self, vector: Vector, count: int, among: Sequence[str] | None = None
    ) -> dict[str, float]:
        """The ids of the nearest chunks, with their cosine similarity."""
        found: dict[str, float] = {}
        exactly = among is not None and len(among) <= _MOST_COMPARED_EXACTLY
        for ids in [None] if among is None else batched(among, self._page):
            with self._chroma.use(self.embedder.name) as collection:
                found |= (
                    _exact(collection, vector, ids)
                    if exactly
                    else _approximate(collection, vector, count, ids)
                )
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0]))[:count])

    def _known_vectors(self, contents: Sequence[str]) -> dict[str, Vector]:
        holders = {id_: content for content, id_ in self.catalog.holders(contents).items()}
        if not holders:
            return {}
        with self._chroma.use(self.embedder.name) as collection:
            found = collection.get(ids=list(holders), include=["embeddings"])
        return dict(zip(map(holders.__getitem__, found["ids"]), found["embeddings"], strict=True))

    def _mirror(self, chunks: Sequence[Chunk]) -> None:
        if self.catalog.setting("embedder") is None:
            self.catalog.set("embedder", self.embedder.name)
            self.catalog.set("store", self._store)
        self.catalog.add((chunk, _content(chunk)) for chunk in chunks)

    @property
    def _store(self) -> str:
        return self._server.url if self._server else "its own folder"

    def _check(self) -> None:
        check_embedder(self.catalog.setting("embedder"), self.embedder.name, self.folder)
        recorded = self.catalog.setting("store")
        if recorded not in (None, self._store):
            raise InputError(
                f"The index at {self.folder} keeps its vectors in {recorded}, not in "
                f"{self._store}. Name the same place, or use another folder."
            )

    def _is_behind(self) -> bool:
        return (self.catalog.setting("revision") or "") != self._chroma.revision(self.embedder.name)

    def _mark_in_step(self) -> None:
        # On a server the new revision may cover another machine's writes, which we lack.
        if not self._chroma.shared:
            self.catalog.set("revision", self._chroma.revision(self.embedder.name))

    def _catch_up(self) -> None:
        """Make the catalog hold exactly what Chroma does."""
        if not self._is_behind():
            return
        revision = self._chroma.revision(self.embedder.name)
        surplus = set(self.catalog.ids())
        for offset in itertools.count(0, self._page):
            with self._chroma.use(self.embedder.name) as collection:
                page = collection.get(include=[], limit=self._page, offset=offset)["ids"]
            for batch in batched([id_ for id_ in page if id_ not in surplus], BATCH):
                with self._chroma.use(self.embedder.name) as collection:
                    found = collection.get(ids=batch, include=["metadatas"])["metadatas"]
                chunks = [Chunk(**json.loads(stored["chunk"])) for stored in found]
                self.catalog.doubt({chunk.origin for chunk in chunks})
                self._mirror(chunks)
            surplus.difference_update(page)
            if len(page) < self._page:
                break
        for batch in batched(surplus, BATCH):
            self.catalog.doubt({chunk.origin for chunk in self.catalog.chunks(batch)})
            self.catalog.remove(batch)
        self.catalog.set("revision", revision)


class _WriterBusyError(RnaError):
    pass


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def _exact(collection: Any, vector: Vector, ids: list[str] | None) -> dict[str, float]:
    """A walk of Chroma's graph can miss the few chunks that a narrow filter leaves."""
    found = collection.get(ids=ids, include=["embeddings"])
    pairs = zip(found["ids"], found["embeddings"], strict=True)
    return {id_: float(stored @ vector) for id_, stored in pairs}


def _approximate(
    collection: Any, vector: Vector, count: int, ids: list[str] | None
) -> dict[str, float]:
    # Chroma fails on an id that it lacks, as it may while a writer is at work.
    if ids is not None and not (ids := collection.get(ids=ids, include=[])["ids"]):
        return {}
    found = query_within_quota(
        collection, count, query_embeddings=[vector], ids=ids, include=["distances"]
    )
    pairs = zip(found["ids"][0], found["distances"][0], strict=True)
    return {id_: 1 - distance for id_, distance in pairs}


def _content(chunk: Chunk) -> str:
    return hashlib.sha256(headed(chunk.title, chunk.section, chunk.text).encode()).hexdigest()[:24]
