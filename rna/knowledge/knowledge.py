"""Documents that an agent can search and read."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel

from rna.contracts.base import Json
from rna.contracts.evidence import Passage
from rna.contracts.principal import Principal
from rna.contracts.tool import Tool, ToolContext
from rna.episodes.home import home
from rna.errors import InputError
from rna.knowledge import tools
from rna.knowledge.chroma import ServerChroma
from rna.knowledge.existing import ChromaFinder, RetrieverFinder
from rna.knowledge.filters import Access, Where, by_tenant, permitted
from rna.knowledge.index import Index
from rna.knowledge.indexing import Indexing, IndexReport
from rna.knowledge.links import Lead
from rna.knowledge.origins import Location, is_url, listed
from rna.knowledge.ranking import rank
from rna.knowledge.readers.decoding import check_encoding, clean
from rna.knowledge.readers.formats import plain_json
from rna.knowledge.reading import Whole
from rna.knowledge.search import Finder, IndexFinder
from rna.knowledge.tools import Loaded, Mode, Model, TopQuery
from rna.models.embedder import embedder_of
from rna.models.reranker import DEFAULT_RERANKER, Reranker

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.runnables import Runnable

_MOST_RESULTS = 1000
_LONGEST_QUERY = 4000


class Knowledge:
    """An index in the folder ``path``, by default ``$RNA_HOME/knowledge``. Safe across threads.

    With ``server``, the URL of a Chroma server, the index is kept there and ``path`` holds this
    machine's copy of its text. ``reranker`` is a cross-encoder's name, or False for none; True
    takes the default if the ``local`` extra is installed. ``access`` gives the filter that a
    principal's every search and read is held to.
    """

    def __init__(
        self,
        path: Location | None = None,
        *,
        embedder: str | Embeddings | None = None,
        reranker: str | bool = True,
        access: Access = by_tenant,
        server: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(path, str) and is_url(path):
            raise InputError("The first argument is a folder. Name a Chroma server with server=.")
        folder = Path(path or home() / "knowledge").expanduser().resolve()
        remote = ServerChroma(server, headers) if server else None
        index = Index(folder, embedder_of(embedder), remote)
        self._set_up(IndexFinder(index), reranker, access, index)

    @classmethod
    def from_chroma(
        cls,
        client: Any,
        collection: str,
        *,
        embedder: Any,
        source_key: str = "source",
        reranker: str | bool = True,
        access: Access = by_tenant,
    ) -> Self:
        """An existing collection, through your client and embedder. It is never written to."""
        knowledge = cls.__new__(cls)
        knowledge._set_up(ChromaFinder(client, collection, embedder, source_key), reranker, access)
        return knowledge

    @classmethod
    def from_retriever(
        cls,
        retriever: Runnable[str, Any],
        *,
        source_key: str = "source",
        reranker: str | bool = True,
        access: Access = by_tenant,
    ) -> Self:
        """Any LangChain retriever. Filters narrow what it returns."""
        knowledge = cls.__new__(cls)
        knowledge._set_up(RetrieverFinder(retriever, source_key), reranker, access)
        return knowledge

    def add(
        self,
        *locations: Location | Iterable[Location],
        metadata: Mapping[str, Json] | None = None,
        encoding: str | None = None,
        progress: Callable[[IndexReport], None] | None = None,
    ) -> IndexReport:
        """Bring files, folders, globs and URLs up to date. The report names what was left out.

        ``metadata`` and ``encoding`` stay with these files and folders until others are given.
        """
        check_encoding(encoding)
        given = {"metadata": None if metadata is None else dict(metadata), "encoding": encoding}
        options = {key: plain_json(value) for key, value in given.items() if value is not None}
        return Indexing(self._own_index(), options, progress).add(listed(locations))

    def remove(self, *locations: Location | Iterable[Location]) -> IndexReport:
        """Drop everything that came from these places. The files are left alone."""
        return Indexing(self._own_index(), {}).remove(listed(locations))

    def search(
        self,
        query: str,
        k: int = 5,
        *,
        where: Where | None = None,
        principal: Principal | None = None,
    ) -> list[Passage]:
        """The best ``k`` passages that ``principal``, by default an anonymous one, may see."""
        return self._ranked(query, k, permitted(self._access, principal or Principal(), where))

    async def asearch(
        self,
        query: str,
        k: int = 5,
        *,
        where: Where | None = None,
        principal: Principal | None = None,
    ) -> list[Passage]:
        return await asyncio.to_thread(self.search, query, k, where=where, principal=principal)

    def as_tool(
        self,
        mode: Mode = "search",
        *,
        name: str | None = None,
        description: str | None = None,
        scopes: Iterable[str] = (),
        model: Model | None = None,
        schema: type[BaseModel] | None = None,
        concurrency: int = 8,
        window: int | None = None,
    ) -> Tool:
        """A tool that searches, reads every document whole, or reads those that search finds.

        ``model``, or else the local reader, does the reading, ``concurrency`` calls at a time
        and ``window`` tokens in each. ``schema`` names fields to extract from each document.
        """
        size = self._finder.size() if mode in ("read", "hybrid") else None
        spec = tools.spec_for(mode, name, description, scopes, size)
        if mode == "search":
            if model is not None or schema is not None:
                raise InputError("A search calls no model. Use the mode 'read' or 'hybrid'.")
            return tools.search_tool(spec, self._search)

        async def load(asked: TopQuery, context: ToolContext[Any]) -> Loaded:
            loaded = await tools.recorded_read(
                context.record, "load", asked, lambda: self._load(asked, context, mode)
            )
            return Loaded.model_validate(loaded)

        return tools.reading_tool(
            spec, load, model=model, schema=schema, concurrency=concurrency, window=window
        )

    def _set_up(
        self, finder: Finder, reranker: str | bool, access: Access, index: Index | None = None
    ) -> None:
        if reranker is True:
            reranker = Reranker.installed() and DEFAULT_RERANKER
        self._finder, self._access, self._index = finder, access, index
        self._reranker = Reranker(reranker) if reranker else None

    def _own_index(self) -> Index:
        if self._index is None:
            raise InputError(
                "rna never writes to an existing collection or retriever. "
                "Change it as you did before, or index into a Knowledge(path)."
            )
        return self._index

    def _ranked(self, query: str, k: int, where: Where, follow: str | None = None) -> list[Passage]:
        query = clean(query).strip()[-_LONGEST_QUERY:]
        if not query:
            raise InputError("The query is empty. Give a question, or words to look for.")
        if not 1 <= k <= _MOST_RESULTS:
            raise InputError(f"k is {k}. Ask for between 1 and {_MOST_RESULTS} passages.")
        if not follow:
            return rank(self._finder.find(query, k, where), k, self._reranker)
        lead = Lead.of(query, clean(follow)[:_LONGEST_QUERY])
        hits = self._finder.follow(lead, k, where)
        return rank([h for h in hits if h.passage.text.strip() not in follow], k, self._reranker)

    def _search(self, asked: TopQuery, context: ToolContext[Any]) -> list[Passage]:
        allowed = permitted(self._access, context.principal, asked.where)
        return self._ranked(asked.query, asked.k, allowed, asked.follow)

    def _load(self, asked: TopQuery, context: ToolContext[Any], mode: Mode) -> Loaded:
        sources = None
        if mode == "hybrid":
            found = self._search(asked.model_copy(update={"k": asked.k * 3}), context)
            sources = list(dict.fromkeys(passage.source for passage in found))[: asked.k]
        allowed = permitted(self._access, context.principal, asked.where)
        every = self._finder.documents(allowed, sources)
        documents = list(itertools.islice(every, tools.MOST_DOCUMENTS + 1))
        tools.check_count(len(documents))
        return Loaded(documents=tuple(Whole(passages=tuple(each)) for each in documents))
