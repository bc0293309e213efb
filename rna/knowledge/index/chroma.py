"""Access to an index's Chroma collection, in a folder or on a server."""

from __future__ import annotations

import contextlib
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, ClassVar, Protocol
from urllib.parse import urlsplit

from filelock import FileLock

from rna.errors import InputError, RnaError
from rna.knowledge.index.catalog import FORMAT

SERVER_PAGE = 300
"""The most records that Chroma Cloud returns, or writes, in one request."""

_DEFAULT_COLLECTION = "rna-knowledge"
_CONNECT_SECONDS = 15
_REQUEST_SECONDS = 60
_HNSW = {"hnsw": {"space": "cosine", "ef_search": 200}}


class Chroma(Protocol):
    """``shared`` says that other machines write to it too."""

    shared: bool

    def use(self, embedder: str, *, write: bool = False) -> contextlib.AbstractContextManager[Any]:
        """The collection, for one operation."""

    def revision(self, embedder: str) -> str:
        """A value that changes with every write."""


def query_within_quota(collection: Any, count: int, **query: Any) -> Any:
    """Ask for the ``count`` nearest records, or for one page if the server refuses so many.

    A query has no offset, so it cannot be paged.
    """
    try:
        return collection.query(n_results=count, **query)
    except Exception as error:  # The class depends on the version of the client.
        if count <= SERVER_PAGE or "quota" not in str(error).lower():
            raise
    return collection.query(n_results=SERVER_PAGE, **query)


def check_embedder(recorded: str | None, embedder: str, where: object) -> None:
    if recorded is not None and recorded != embedder:
        raise InputError(
            f"The index at {where} was built with the embedder {recorded}, not {embedder}. "
            "Use that embedder, or index into a new place."
        )


class EmbeddedChroma:
    """A folder that several processes may have open.

    Chroma keeps its vector index in memory and never sees another process's writes. So every
    operation holds a file lock, and opens the folder again if someone else has written since.
    """

    shared = False
    _open: ClassVar[weakref.WeakValueDictionary[Path, EmbeddedChroma]] = (
        weakref.WeakValueDictionary()
    )
    _opening: ClassVar = threading.Lock()

    @classmethod
    def at(cls, folder: Path) -> EmbeddedChroma:
        """The one object for a folder: Chroma reopens it only once all its clients are closed."""
        with cls._opening:
            return cls._open.setdefault(folder, cls(folder))

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._threads = threading.Lock()
        self._processes = FileLock(folder.parent / "chroma.lock")
        self._seen: str | None = None
        self._collection: Any = None
        self._close: Any = lambda: None

    def revision(self, embedder: str) -> str:
        try:
            return (self._folder / "revision").read_text()
        except FileNotFoundError:
            return ""

    @contextlib.contextmanager
    def use(self, embedder: str, *, write: bool = False) -> Iterator[Any]:
        with self._threads, self._processes, _explained(self._folder):
            if self._seen != self.revision(embedder):
                self._reopen(embedder)
            _check(self._collection, embedder, self._folder.parent)
            if write:
                # Before the write, so that a kill in the middle of it is noticed.
                self._seen = uuid.uuid4().hex
                (self._folder / "revision").write_text(self._seen)
            yield self._collection

    def _reopen(self, embedder: str) -> None:
        import chromadb

        self._close()
        self._seen = None
        client: Any = chromadb.PersistentClient(self._folder, _settings())
        self._close = weakref.finalize(self, client.close)
        self._collection = _collection(client, _DEFAULT_COLLECTION, embedder)
        self._seen = self.revision(embedder)


class ServerChroma:
    """A collection on a server: ``http://host:8000``, or ``http://host:8000/collection``."""

    shared = True

    def __init__(self, url: str, headers: Mapping[str, str] | None = None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise InputError(
                "A Chroma server is named like http://host:8000 or http://host:8000/collection. "
                "Give credentials as headers."
            )
        self._base = f"{parts.scheme}://{parts.netloc}"
        self._name = parts.path.strip("/") or _DEFAULT_COLLECTION
        self._headers = dict(headers or {})
        self._client: Any = None
        self.url = f"{self._base}/{self._name}"

    def revision(self, embedder: str) -> str:
        # The count gives away a writer that was killed before it could set the revision.
        with self.use(embedder) as collection:
            return f"{collection.metadata.get('revision', '')}:{collection.count()}"

    @contextlib.contextmanager
    def use(self, embedder: str, *, write: bool = False) -> Iterator[Any]:
        with _explained(self.url):
            if self._client is None:
                self._client = _connect(self._base, self._headers)
            collection = _collection(self._client, self._name, embedder)
            _check(collection, embedder, self.url)
            yield collection
            if write:
                collection.modify(metadata={**collection.metadata, "revision": uuid.uuid4().hex})


def _connect(url: str, headers: dict[str, str]) -> Any:
    """Chroma's client has no timeout, and it makes its first requests while it is being built."""
    import chromadb

    built: Future[Any] = Future()

    def build() -> None:
        try:
            built.set_result(chromadb.HttpClient(url, headers=headers, settings=_settings()))
        except Exception as error:
            built.set_exception(error)

    threading.Thread(target=build, name="rna-chroma", daemon=True).start()
    if not wait([built], _CONNECT_SECONDS).done:
        raise TimeoutError(f"no answer within {_CONNECT_SECONDS:g} s.")
    client = built.result()
    client._server._session.timeout = _REQUEST_SECONDS
    return client


def _settings() -> Any:
    from chromadb.config import Settings

    return Settings(anonymized_telemetry=False)


def _collection(client: Any, name: str, embedder: str) -> Any:
    return client.get_or_create_collection(
        name,
        configuration=_HNSW,
        metadata={"rna_format": FORMAT, "embedder": embedder},
        embedding_function=None,
    )


def _check(collection: Any, embedder: str, where: object) -> None:
    metadata = collection.metadata or {}
    if "rna_format" not in metadata:
        raise InputError(
            f"The collection at {where} was not made by rna. "
            "Search it with Knowledge.from_chroma, or name another collection."
        )
    if metadata["rna_format"] > FORMAT:
        raise InputError(f"The index at {where} was made by a newer rna. Upgrade rna.")
    check_embedder(metadata["embedder"], embedder, where)


@contextlib.contextmanager
def _explained(where: object) -> Iterator[None]:
    try:
        yield
    except RnaError:
        raise
    except Exception as error:  # Chroma raises its own errors, httpx's and bare ones.
        raise RnaError(
            f"Chroma at {where} failed: {' '.join(str(error).split())[:300]} "
            "Check that it is reachable and has room, then try again."
        ) from error
