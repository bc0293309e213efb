"""Search over what a team already has: a Chroma collection, or a LangChain retriever."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rna.contracts.base import Json
from rna.contracts.evidence import Passage
from rna.errors import InputError
from rna.knowledge.documents import trail
from rna.knowledge.index.chroma import SERVER_PAGE, query_within_quota
from rna.knowledge.readers.dates import dated
from rna.knowledge.readers.encodings import clean
from rna.knowledge.readers.formats import plain_json
from rna.knowledge.search.filters import Where, as_numbers, compile_filter, required_values
from rna.knowledge.search.results import Hit
from rna.knowledge.search.second_hop import Lead

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

_DEPTH = 30


class ChromaFinder:
    """Only ever calls ``get_collection``, ``count``, ``query`` and ``get``."""

    def __init__(self, client: Any, collection: str, embedder: Any, source_key: str) -> None:
        from chromadb.errors import NotFoundError

        if not (hasattr(embedder, "embed_query") or callable(embedder)):
            raise InputError(
                "Give the embedder that the collection was built with: a LangChain Embeddings "
                "or a Chroma embedding function. A collection does not reliably record it."
            )
        try:
            self._collection = client.get_collection(collection, embedding_function=None)
        except NotFoundError as error:
            names = ", ".join(sorted(each.name for each in client.list_collections())) or "none"
            raise InputError(
                f"There is no Chroma collection {collection!r}. This client has: {names}."
            ) from error
        self._embedder, self._source_key = embedder, source_key

    def find(self, query: str, count: int, where: Where) -> list[Hit]:
        test = compile_filter(where)
        vector, wanted = self._embed(query), max(_DEPTH, count)
        depth = wanted
        while True:
            nearest = self._nearest(vector, depth, where)
            passages = list(filter(test, self._passages(nearest)))
            if len(passages) >= wanted or len(nearest) < depth:
                return _in_order(query, passages[:wanted])
            depth *= 8

    def follow(self, lead: Lead, count: int, where: Where) -> list[Hit]:
        return self.find(lead.query, count, where)

    def documents(self, where: Where, sources: Sequence[str] | None) -> Iterator[list[Passage]]:
        test = compile_filter(where)
        by_source: dict[str, list[Passage]] = {source: [] for source in sources or ()}
        for selection in self._selections(where, sources):
            for offset in itertools.count(0, SERVER_PAGE):
                page = self._collection.get(**selection, limit=SERVER_PAGE, offset=offset)
                rows = zip(page["ids"], page["documents"], page["metadatas"], strict=True)
                for passage in filter(test, self._passages(rows)):
                    if sources is None or passage.source in by_source:
                        held = by_source.setdefault(passage.source, [])
                        held += [] if passage in held[-_DEPTH:] else [passage]
                if len(page["ids"]) < SERVER_PAGE:
                    break
        return (sorted(found, key=_reading_order) for found in by_source.values() if found)

    def size(self) -> tuple[int, int] | None:
        return None

    def _selections(self, where: Where, sources: Sequence[str] | None) -> list[dict[str, Json]]:
        if sources is None:
            return [{"where": _narrowing(where)}]
        kinds = filter(None, (list(sources), as_numbers(sources)))
        named: list[dict[str, Json]] = [
            {"where": {self._source_key: {"$in": ids}}} for ids in kinds
        ]
        # A chunk that names no source is its own document, under its id.
        return [*named, {"ids": list(sources)}] if sources else []

    def _embed(self, query: str) -> Json:
        if hasattr(self._embedder, "embed_documents"):
            return self._embedder.embed_query(query)
        return getattr(self._embedder, "embed_query", self._embedder)([query])[0]

    def _nearest(self, vector: Json, depth: int, where: Where) -> list[tuple[str, Json, Json]]:
        from chromadb.errors import InvalidArgumentError

        try:
            ids = query_within_quota(
                self._collection,
                depth,
                query_embeddings=[vector],
                where=_narrowing(where),
                include=[],
            )["ids"][0]
        except InvalidArgumentError as error:
            raise InputError(
                f"The collection {self._collection.name!r} refused the query ({error}). "
                "Give the embedder that it was built with."
            ) from error
        rows: dict[str, tuple[str, Json, Json]] = {}
        for start in range(0, len(ids), SERVER_PAGE):
            page = self._collection.get(ids=ids[start : start + SERVER_PAGE])
            found = zip(page["ids"], page["documents"], page["metadatas"], strict=True)
            rows |= {row[0]: row for row in found}
        return [rows[id_] for id_ in ids if id_ in rows]

    def _passages(self, rows: Iterable[tuple[str, Json, Json]]) -> Iterator[Passage]:
        for id_, text, metadata in rows:
            if text:
                yield _passage(id_, f"{text}\n\n", metadata or {}, self._source_key)


class RetrieverFinder:
    """Filters are applied to what the retriever returns, so its own filter is never replaced."""

    def __init__(self, retriever: Runnable[str, Any], source_key: str) -> None:
        if not hasattr(retriever, "invoke"):
            raise InputError(
                f"A {type(retriever).__name__} is no retriever. For a vector store, "
                "pass store.as_retriever()."
            )
        self._retriever, self._source_key = retriever, source_key

    def find(self, query: str, count: int, where: Where) -> list[Hit]:
        test = compile_filter(where)
        passages = [
            _passage(
                found.id or f"result-{n}", found.page_content, found.metadata, self._source_key
            )
            for n, found in enumerate(self._retriever.invoke(query), 1)
        ]
        return _in_order(query, [passage for passage in passages if passage.text and test(passage)])

    def follow(self, lead: Lead, count: int, where: Where) -> list[Hit]:
        return self.find(lead.query, count, where)

    def documents(self, where: Where, sources: Sequence[str] | None) -> Iterator[list[Passage]]:
        raise self._cannot_read()

    def size(self) -> tuple[int, int] | None:
        raise self._cannot_read()

    def _cannot_read(self) -> InputError:
        return InputError(
            "A retriever gives passages, not whole documents. Use mode='search', or "
            "Knowledge.from_chroma."
        )


def _narrowing(where: Where) -> Json:
    """A Chroma filter that keeps at least what ``where`` does, which is then applied in full."""
    parts: list[Json] = [
        {"$or": [{key: {"$eq": value}}, {key: {"$contains": value}}]}
        for key, value in required_values(where).items()
    ]
    return {"$and": parts} if len(parts) > 1 else parts[0] if parts else None


def _in_order(query: str, passages: Sequence[Passage]) -> list[Hit]:
    """Stores differ in whether their scores are distances, so only their order is relied on."""
    return [Hit(passage, 8 / (2 + rank) - 2, query) for rank, passage in enumerate(passages)]


def _passage(id_: str, text: str, fields: Mapping[str, Json], source_key: str) -> Passage:
    metadata = plain_json(dict(fields))
    page = metadata.get("page_label", metadata.get("page"))
    section = metadata.get("section")
    return Passage(
        source=id_ if metadata.get(source_key) in (None, "") else str(metadata[source_key]),
        text=clean(text),
        title=str(metadata.get("title") or "") or None,
        section=trail([section and str(section), None if page is None else f"page {page}"]),
        timestamp=dated(metadata),
        metadata=metadata,
    )


def _reading_order(passage: Passage) -> list[float]:
    values = (passage.metadata.get(key) for key in ("page", "start_index"))
    return [value if isinstance(value, int | float) else 0 for value in values]
