"""A shared Chroma server, and collections and retrievers that a team already has."""

import socket
from pathlib import Path

import chromadb
import pytest
from chromadb.api.models.Collection import Collection
from chromadb.errors import QuotaError
from langchain_chroma import Chroma

from rna.contracts.principal import Principal
from rna.errors import InputError, RnaError
from rna.knowledge import Knowledge
from rna.knowledge.search.external import ChromaFinder
from tests.knowledge.support import WordEmbeddings, knowledge_at, texts, write


@pytest.fixture
def theirs(tmp_path):
    """Made by LangChain, so it has the L2 metric and records no embedder."""
    client = chromadb.PersistentClient(tmp_path / "theirs")
    store = Chroma("handbook", WordEmbeddings(), client=client)
    store.add_texts(
        ["Refunds take five days.", "Parking is free.", "Refunds for Bolt.", "Old refunds note."],
        [
            {"source": "a.pdf", "page": 2, "live": True},
            {"source": "b.md", "live": True},
            {"source": "c.md", "tenant": "bolt", "live": True},
            {"source": "d.md", "live": False},
        ],
    )
    yield client, store
    client.close()


@pytest.fixture
def cloud_quota(monkeypatch):
    """Refuses any request for over 300 records, which is Chroma Cloud's documented quota."""

    def limited(method):
        def call(self, **args):
            asked = args.get("limit") or args.get("n_results") or len(args["ids"])
            if asked > 300:
                raise QuotaError("Quota exceeded: too many records")
            return method(self, **args)

        return call

    for name in ("get", "query", "upsert", "delete"):
        monkeypatch.setattr(Collection, name, limited(getattr(Collection, name)))


def test_a_server_is_read_in_pages_that_fit_chroma_cloud(
    chroma_server, tmp_path, docs, cloud_quota
):
    one, two = (knowledge_at(tmp_path / n, server=f"{chroma_server}/paged") for n in "12")
    one.add(write(docs, {"a.md": "".join(f"# Shed {n}\n\nKey {n}.\n\n" for n in range(320))}))
    assert len(two.search("shed key", k=400)) == 320


def test_an_existing_collection_is_read_in_pages_that_fit_chroma_cloud(theirs, request):
    client, store = theirs
    store.add_texts([f"Key {n}." for n in range(320)], [{"source": "keys.md"}] * 320)
    request.getfixturevalue("cloud_quota")
    knowledge = Knowledge.from_chroma(client, "handbook", embedder=WordEmbeddings(), reranker=False)
    assert 250 < len(knowledge.search("key", k=400, where={"source": "keys.md"})) <= 300
    (whole,) = ChromaFinder(client, "handbook", WordEmbeddings(), "source").documents(
        {}, ["keys.md"]
    )
    assert len(whole) == 320


def test_machines_share_one_index_through_a_server(chroma_server, tmp_path, docs):
    one, two = (knowledge_at(tmp_path / n, server=f"{chroma_server}/shared") for n in "12")
    one.add(
        write(docs, {"a.txt": "Code ZZZZ1 opens the shed.", "b.txt": "Code ZZZZ2 opens the shed."})
    )
    # The two codes have the same vector, so only the words can tell them apart.
    for code, source in (("zzzz1", "docs/a.txt"), ("zzzz2", "docs/b.txt")):
        best, other = two.search(code)
        assert (best.source, best.score > other.score + 0.1) == (source, True)
    assert two.add(docs).embedded == 0

    two.add(write(docs, {"a.txt": "The shed was sold."}))
    one.add(write(Path("more"), {"c.txt": "Private shed."}), metadata={"tenant": "acme"})
    for machine in (one, two):
        assert texts(machine.search("shed")) == ["Code ZZZZ2 opens the shed.", "The shed was sold."]
        assert len(machine.search("shed", principal=Principal(tenant="acme"))) == 3


def test_a_server_refuses_another_embedder_and_a_strangers_collection(
    chroma_server, tmp_path, docs
):
    write(docs, {"a.txt": "Text."})
    knowledge_at(tmp_path / "1", server=f"{chroma_server}/ours").add(docs)
    other = knowledge_at(
        tmp_path / "2", server=f"{chroma_server}/ours", embedder=WordEmbeddings("b")
    )
    with pytest.raises(InputError, match="built with the embedder"):
        other.search("text")
    with pytest.raises(InputError, match="keeps its vectors in"):
        knowledge_at(tmp_path / "1").add(docs)

    stranger = chromadb.HttpClient(chroma_server).create_collection(
        "theirs", embedding_function=None
    )
    with pytest.raises(InputError, match="not made by rna"):
        knowledge_at(tmp_path / "3", server=f"{chroma_server}/theirs").add(docs)
    assert stranger.count() == 0


def test_a_server_that_is_down_is_one_clear_error(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(RnaError, match="Check that it is reachable"):
            knowledge_at(tmp_path, server=url).search("anything")


def test_an_existing_collection_is_searched_and_never_written(theirs):
    client, store = theirs
    before = store.get()
    knowledge = Knowledge.from_chroma(client, "handbook", embedder=WordEmbeddings(), reranker=False)
    found = knowledge.search("refunds take how many days", where={"live": True})
    assert [(p.source, p.section) for p in found] == [("a.pdf", "page 2"), ("b.md", None)]
    assert found[0].score > found[1].score
    assert knowledge.search("refunds", where={"tenant": "bolt"}) == []
    as_bolt = knowledge.search("x", where={"tenant": "bolt"}, principal=Principal(tenant="bolt"))
    assert texts(as_bolt) == ["Refunds for Bolt."]
    with pytest.raises(InputError, match="never writes"):
        knowledge.add(".")
    assert store.get() == before


def test_a_mistyped_collection_is_an_error_and_is_not_created(theirs):
    client, _ = theirs
    with pytest.raises(InputError, match="This client has: handbook"):
        Knowledge.from_chroma(client, "handbok", embedder=WordEmbeddings())
    assert len(client.list_collections()) == 1


def test_an_embedder_of_the_wrong_size_is_explained(theirs):
    wrong = Knowledge.from_chroma(theirs[0], "handbook", embedder=WordEmbeddings(size=8))
    with pytest.raises(InputError, match="embedder that it was built with"):
        wrong.search("refunds")


def test_a_retriever_keeps_its_own_filter(theirs):
    retriever = theirs[1].as_retriever(search_kwargs={"filter": {"live": True}})
    knowledge = Knowledge.from_retriever(retriever, reranker=False)
    found = knowledge.search("refunds", where={"source": {"suffix": ".md"}})
    assert texts(found) == ["Parking is free."]
    with pytest.raises(InputError, match="not whole documents"):
        knowledge.as_tool("hybrid")
