import asyncio
import json
import re
import shutil
from pathlib import Path
from typing import Any

import chromadb
import pytest
from langchain_chroma import Chroma
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel

from rna import Agent, Budget, Principal
from rna.errors import InputError
from rna.knowledge import Files, Knowledge, tools
from rna.testing import EchoReasoner, FixedEvaluator
from tests.knowledge.support import WordEmbeddings, call, pdf, texts, write


def about_deposits(prompt):
    quotes = re.findall(r"[A-Z][^.\n>]*deposit[^.\n]*\.", prompt)
    return {"relevant": bool(quotes), "reason": "Names a deposit.", "passages": quotes}


class Judge(BaseChatModel):
    """Replies with ``judge(prompt)``, and notes what it was sent and how many calls overlapped."""

    judge: Any = about_deposits
    seen: list = []  # noqa: RUF012
    running: list = []  # noqa: RUF012
    peaks: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "judge"

    def _generate(self, messages, *args, **kwargs):
        raise NotImplementedError

    async def _agenerate(self, messages, *args, **kwargs):
        self.seen.append(messages[1])
        self.running.append(None)
        self.peaks.append(len(self.running))
        await asyncio.sleep(0.005)
        self.running.pop()
        reply = self.judge("\n".join(message.text for message in messages[1:]))
        text = reply if isinstance(reply, str) else json.dumps(reply)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])


async def test_relevant_passages_come_back_with_their_place_and_reason(docs, site):
    write(docs, {"a.md": "# Kit\nTents are green. Stoves need a deposit.", "b.txt": "Cats purr."})
    write(docs, {"c.pdf": pdf("Nothing much on this page.", "Boats need a deposit too.")})
    tool = Files("docs/*.md", "docs/b.txt", f"{site}/c.pdf").as_tool(model=Judge())
    found = await call(tool, query="What is held back?")
    assert [(p.source, p.section, p.text) for p in found.passages] == [
        ("docs/a.md", "Kit", "Stoves need a deposit."),
        (f"{site}/c.pdf", "page 2", "Boats need a deposit too."),
    ]
    assert found.passages[0].metadata["reading"] == {"reason": "Names a deposit."}
    assert found.problems == ()


async def test_one_of_fifty_reads_fails_and_the_rest_run_within_the_limit(docs):
    def judge(prompt):
        if "Unit 17 " in prompt:
            raise ValueError("refused")
        return about_deposits(prompt)

    model = Judge(judge=judge)
    write(docs, {f"{n}.txt": f"Unit {n} has a deposit." for n in range(50)})
    found = await call(Files(docs).as_tool(model=model, concurrency=5), query="Which?")
    assert len(found.passages) == 49
    [problem] = found.problems
    assert problem.startswith("docs/17.txt: it could not be read")
    assert max(model.peaks) == 5


async def test_a_quote_is_checked_and_given_back_as_the_documents_own_sentence(docs):
    quotes = ["need a   DEPOSIT of 'ten'", "Deposits are refunded."]
    model = Judge(judge=lambda _: {"relevant": True, "passages": quotes})
    write(docs, {"a.txt": "Hello there. Members do not need a deposit of ‘ten’. Goodbye."})
    found = await call(Files(docs).as_tool(model=model), query="Deposit?")
    assert texts(found.passages) == ["Members do not need a deposit of ‘ten’."]
    assert "not in it" in found.problems[0]


async def test_a_long_document_is_read_in_overlapping_parts(docs):
    sentences = [f"Clause {n} sets a deposit." for n in range(200)]
    model = Judge()
    tool = Files(write(docs, {"a.txt": " ".join(sentences)})).as_tool(model=model, window=300)
    assert texts((await call(tool, query="Which?")).passages) == sorted(sentences)
    parts = [re.findall(r"Clause \d+ sets a deposit\.", message.text) for message in model.seen]
    assert len(parts) > 4
    assert all(len(" ".join(part)) <= 900 for part in parts)
    assert all(later[0] in earlier for earlier, later in zip(parts, parts[1:], strict=False))  # noqa: RUF007


async def test_fields_are_validated_and_a_bad_reply_is_asked_for_again(docs):
    class Terms(BaseModel):
        deposit: int

    def judge(prompt):
        told = "deposit: Input should be a valid integer" in prompt
        reply = {"relevant": True, "passages": ["It is 40."]}
        return (
            "Prose."
            if "Hopeless" in prompt
            else reply | {"fields": {"deposit": "40" if told else "a lot"}}
        )

    write(docs, {"a.txt": "It is 40.", "b.txt": "Hopeless."})
    found = await call(Files(docs).as_tool(model=Judge(judge=judge), schema=Terms), query="Sum?")
    assert [p.metadata["reading"]["fields"] for p in found.passages] == [{"deposit": 40}]
    assert "docs/b.txt: it could not be read (the reply holds no JSON" in found.problems[0]


async def test_images_and_scans_go_only_to_a_model_that_accepts_them(docs):
    files = Files(write(docs, {"photo.PNG": b"\x89PNG", "scan.pdf": pdf(None), "bad.pdf": "x"}))
    model = Judge(judge=lambda _: {"relevant": True, "passages": ["Total 12"]})
    found = await call(files.as_tool(model=model), query="Total?")
    assert [message.content[0]["mime_type"] for message in model.seen] == [
        "image/png",
        "application/pdf",
    ]
    assert [(p.section, p.metadata["reading"]["transcribed"]) for p in found.passages] == [
        (None, True),
        ("page 1", True),
    ]
    assert "docs/bad.pdf: it is corrupt" in found.problems[0]

    blind = Judge(profile={"image_inputs": False, "pdf_inputs": False})
    found = await call(files.as_tool(model=blind), query="Total?")
    assert (blind.seen, found.passages) == ([], ())
    assert "does not accept image/png" in found.problems[1]


@pytest.mark.parametrize("way", ["files", "read", "hybrid", "collection"])
async def test_another_tenants_document_never_reaches_the_model(knowledge, docs, tmp_path, way):
    owned = {"acme": "Acme's deposit is low.", "bolt": "Bolt's deposit is secret."}
    write(docs, {f"{name}.md": f"---\ntenant: {name}\n---\n{text}" for name, text in owned.items()})
    model = Judge()
    if way == "files":
        tool = Files(docs).as_tool(model=model)
    elif way == "collection":
        client = chromadb.PersistentClient(tmp_path / "theirs")
        tenants = [{"tenant": name} for name in owned]
        Chroma("theirs", WordEmbeddings(), client=client).add_texts(list(owned.values()), tenants)
        theirs = Knowledge.from_chroma(client, "theirs", embedder=WordEmbeddings(), reranker=False)
        tool = theirs.as_tool("hybrid", model=model)
    else:
        knowledge.add(docs)
        tool = knowledge.as_tool(way, model=model)
    acme = Principal(tenant="acme")
    assert texts((await call(tool, acme, query="deposit")).passages) == [owned["acme"]]
    assert (await call(tool, acme, query="deposit", where={"tenant": "bolt"})).passages == ()
    assert len(model.seen) == 1


async def test_hybrid_reads_the_whole_of_only_the_shortlist(knowledge, docs):
    lease = "# Lease\nThe canoe lease runs a year.\n# Money\nThere is a deposit."
    knowledge.add(write(docs, {"lease.md": lease, "other.md": "Another deposit."}))
    model = Judge()
    found = await call(knowledge.as_tool("hybrid", model=model), query="canoe", k=1)
    assert [(p.section, p.text) for p in found.passages] == [("Money", "There is a deposit.")]
    assert len(model.seen) == 1


async def test_too_many_documents_are_refused_before_any_is_read(knowledge, docs, monkeypatch):
    monkeypatch.setattr(tools, "MOST_DOCUMENTS", 2)
    model = Judge()
    tool = Files(write(docs, {f"{n}.txt": "Text." for n in range(3)})).as_tool(model=model)
    with pytest.raises(InputError, match="use the hybrid mode"):
        await call(tool, query="Which?")
    assert model.seen == []


def test_a_planner_cannot_name_a_path(docs):
    tool = Files(write(docs, {"a.txt": "Text."})).as_tool()
    with pytest.raises(ValueError, match="Extra inputs"):
        tool.validate({"query": "x", "path": str(Path("elsewhere"))})


@pytest.mark.models
async def test_the_local_models_read_with_no_key(docs):
    write(docs, {"a.md": "Refunds over 500 EUR need a manager.", "b.txt": "The cat is called Tom."})
    found = await call(
        Files(write(docs, {"c.png": b"x"})).as_tool(), query="Who approves large refunds?"
    )
    assert texts(found.passages) == ["Refunds over 500 EUR need a manager."]
    assert "accepts images" in found.problems[0]


def reading_agent(docs, model, store, **settings):
    write(docs, {f"{n}.txt": f"Unit {n} has a deposit." for n in range(12)})
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1)}
    return Agent(tools=[Files(docs).as_tool(model=model)], store=store, **seams, **settings)


def test_an_episode_that_read_replays_without_the_files_or_the_model(docs, store):
    model = Judge()
    agent = reading_agent(docs, model, store)
    result = agent.run("Which units have a deposit?")
    assert len(result.evidence) == 12
    shutil.rmtree(docs)
    assert agent.replay(result.episode_id).identical
    assert len(model.seen) == 12


def test_reading_stops_at_the_budget(docs, store):
    model = Judge()
    result = reading_agent(docs, model, store, budget=Budget(calls=5)).run("Which units?")
    assert (result.status, len(model.seen)) == ("inconclusive", 5)
    assert "budget" in result.reason


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("For temps, no overtime is paid.\n\nStaff differ. Overtime is paid.", [None]),
        ("# Basic\nOvertime is paid.\n\n# Pro\nOvertime is paid.", ["Basic", "Pro"]),
    ],
)
async def test_a_quote_is_placed_wherever_it_fits_best(docs, text, found):
    model = Judge(judge=lambda _: {"relevant": True, "passages": ["Overtime is paid."]})
    read = await call(Files(write(docs, {"a.md": text})).as_tool(model=model), query="Overtime?")
    assert [(p.section, p.text) for p in read.passages] == [(s, "Overtime is paid.") for s in found]


async def test_a_file_that_has_gone_is_named_and_the_rest_are_read(docs):
    write(docs, {"a.md": "Stoves need a deposit.", "b.md": "Boats need a deposit."})
    tool = Files("docs/a.md", "docs/b.md").as_tool(model=Judge())
    (docs / "b.md").unlink()
    read = await call(tool, query="What needs one?")
    assert texts(read.passages) == ["Stoves need a deposit."]
    assert read.problems[0].startswith("docs/b.md: it cannot be opened")


async def test_a_collection_with_numbers_for_ids_is_read_whole(tmp_path):
    client, embedder = chromadb.PersistentClient(tmp_path), WordEmbeddings()
    store = Chroma("numbered", embedder, client=client)
    store.add_texts(["Stoves need a deposit.", "Boats need a deposit."], [{"n": 0}, {"n": 19}])
    knowledge = Knowledge.from_chroma(
        client, "numbered", embedder=embedder, source_key="n", reranker=False
    )
    read = await call(knowledge.as_tool("hybrid", model=Judge()), query="deposit")
    assert sorted(each.source for each in read.passages) == ["0", "19"]
