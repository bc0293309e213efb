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
from rna.errors import InputError
from rna.foundation.home import home
from rna.knowledge import tools
from rna.knowledge.index.chroma import ServerChroma
from rna.knowledge.index.given_documents import sort_out
from rna.knowledge.index.index import Index
from rna.knowledge.index.report import IndexReport
from rna.knowledge.index.updates import Indexing
from rna.knowledge.origins import Location, is_url, listed
from rna.knowledge.readers.converters import Converter, checked
from rna.knowledge.readers.encodings import check_encoding, clean
from rna.knowledge.readers.formats import plain_json
from rna.knowledge.search.candidates import Finder, IndexFinder
from rna.knowledge.search.external import ChromaFinder, RetrieverFinder
from rna.knowledge.search.filters import Access, Where, by_tenant, permitted
from rna.knowledge.search.results import rank
from rna.knowledge.search.second_hop import Lead
from rna.knowledge.tools import Loaded, Mode, Model, TopQuery
from rna.knowledge.whole_documents.reader import Whole
from rna.models.local import DEFAULT_RERANKER, Reranker, embedder_of

if TYPE_CHECKING:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.runnables import Runnable

_MOST_RESULTS = 1000
_LONGEST_QUERY = 4000


class Knowledge:
    """An index of your documents, searched by meaning and by keywords.

    Threads and processes may share one folder.

    Args:
        path: The folder that holds the index. By default, ``$RNA_HOME/knowledge``.
        embedder: A sentence-transformers model's Hugging Face id or folder, or a LangChain
            ``Embeddings``. By default it is a small local model for English. Pass
            ``"multilingual"`` for documents in other languages. An index refuses any embedder but
            the one that built it.
        reranker: A cross-encoder's name, or False for none. True uses the default one, which reads
            only English, if the ``local`` extra is installed and the embedder is not
            ``"multilingual"``.
        access: A function from a principal to the filter that limits all of their searches and
            reads. By default, a document with a ``tenant`` is visible only to that tenant.
        server: The URL of a Chroma server to keep the index on. ``path`` then holds this machine's
            copy of the text.
        headers: HTTP headers for that server.
        converters: Your own functions that turn files into text, by extension, such as
            ``{".pdf": convert}``. Each takes a path, and returns Markdown, LangChain documents, or
            None to leave the file to rna. The one under ``"scan"`` gets images and scanned pages.

    Raises:
        InputError: If ``path`` is a URL, or a converter is not a function.

    Example:
        >>> handbook = Knowledge(".rna/knowledge")
        >>> handbook.add("handbook/")
        >>> agent = Agent(tools=[handbook.as_tool()])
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
        converters: Mapping[str, Converter] | None = None,
    ) -> None:
        self._converters = checked(converters)
        if isinstance(path, str) and is_url(path):
            raise InputError("The first argument is a folder. Name a Chroma server with server=.")
        folder = Path(path or home() / "knowledge").expanduser().resolve()
        remote = ServerChroma(server, headers) if server else None
        index = Index(folder, embedder_of(embedder), remote)
        if reranker is True and isinstance(embedder, str) and embedder == "multilingual":
            reranker = False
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
        """Search an existing Chroma collection. It is never written to.

        Args:
            client: Your Chroma client.
            collection: The collection's name.
            embedder: What the collection was built with: a LangChain ``Embeddings`` or a Chroma
                embedding function.
            source_key: The metadata key that identifies a document.
            reranker: A cross-encoder's name, True for the default if it is installed, or False.
            access: A function from a principal to the filter that limits what they see.

        Raises:
            InputError: If the collection does not exist, or ``embedder`` is not an embedder.
        """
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
        """Search through a LangChain retriever. Only the ``"search"`` mode is available.

        Args:
            retriever: The retriever. Filters are applied to what it returns, so give it a generous
                ``k``.
            source_key: The metadata key that identifies a document.
            reranker: A cross-encoder's name, True for the default if it is installed, or False.
            access: A function from a principal to the filter that limits what they see.

        Raises:
            InputError: If ``retriever`` is not one. For a vector store, pass
                ``store.as_retriever()``.
        """
        knowledge = cls.__new__(cls)
        knowledge._set_up(RetrieverFinder(retriever, source_key), reranker, access)
        return knowledge

    def add(
        self,
        *locations: Location | Document | Iterable[Location | Document],
        metadata: Mapping[str, Json] | None = None,
        encoding: str | None = None,
        progress: Callable[[IndexReport], None] | None = None,
    ) -> IndexReport:
        """Index documents, or bring them up to date if they were indexed before.

        Unchanged files are skipped, and deleted ones are dropped from the index.

        Args:
            *locations: Files, folders, globs, URLs and LangChain documents. Documents replace those
                that were added earlier with the same ``source``, ``id`` and tenant.
            metadata: Fields to set on each document, for filters and access. They stay with these
                files and folders until others are given.
            encoding: The text encoding, if it should not be detected. It stays in the same way.
            progress: A function that is called with the counts so far as indexing goes on.

        Returns:
            What was done. A file that cannot be read is listed in ``problems``, and the rest are
            indexed.

        Raises:
            InputError: If a location does not exist, the encoding is unknown, or this wraps an
                existing collection or retriever.
        """
        check_encoding(encoding)
        given = {"metadata": None if metadata is None else dict(metadata), "encoding": encoding}
        options = {key: plain_json(value) for key, value in given.items() if value is not None}
        index = self._own_index()
        return Indexing(index, options, progress, self._converters).add(
            *sort_out(locations, options)
        )

    def remove(self, *locations: Location | Iterable[Location]) -> IndexReport:
        """Drop documents from the index. The files themselves are left alone.

        Args:
            *locations: The files, folders, globs and URLs that they came from, or the ``source``
                of LangChain documents.

        Raises:
            InputError: If nothing in the index came from there, or this wraps an existing
                collection or retriever.
        """
        return Indexing(self._own_index(), {}).remove(listed(locations))

    def search(
        self,
        query: str,
        k: int = 5,
        *,
        where: Where | None = None,
        principal: Principal | None = None,
    ) -> list[Passage]:
        """Return the passages that best match a query, best first.

        Args:
            query: A question, or words to look for.
            k: The most passages to return, from 1 to 1,000.
            where: A filter on metadata, such as ``{"team": "legal", "year": {"gte": 2024}}``.
            principal: Who is searching. Only what they may see is returned. By default, anonymous.

        Raises:
            InputError: If the query is empty, ``k`` is out of range, the filter is invalid, or
                nothing has been indexed.
        """
        return self._ranked(query, k, permitted(self._access, principal or Principal(), where))

    async def asearch(
        self,
        query: str,
        k: int = 5,
        *,
        where: Where | None = None,
        principal: Principal | None = None,
    ) -> list[Passage]:
        """The async form of `search`."""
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
        """Make a tool with which an agent searches or reads these documents.

        Args:
            mode: ``"search"`` finds passages. ``"read"`` has a model read every document in full.
                ``"hybrid"`` searches first, and reads the documents that it finds.
            name: The tool's name. By default ``search``, ``read`` or ``search_and_read``.
            description: What the documents are about. It is put before the standard description.
            scopes: The scopes that a caller needs.
            model: The chat model that reads. By default, small local models do.
            schema: A pydantic model of fields to extract from each document. It needs ``model``.
            concurrency: How many reading calls run at once.
            window: How many tokens of a document go into one call of ``model``.

        Raises:
            InputError: If the mode is unknown, or an option does not apply to it.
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
