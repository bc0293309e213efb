import asyncio
import threading

from langchain_core.documents import Document

from rna import tool
from tests.support.agents import scripted, step

LEAVE = Document("Staff get 25 days of leave.", metadata={"source": "leave.md"})


def old(question: str, user: str = "ann"):
    return {"answer": "You get 30 days of leave.", "context": [LEAVE]}


@tool
async def lookup() -> str:
    return "25 days"


def reading(store, source=lookup, **options):
    return scripted(store, [step("find", source.name)], [source], **options)


def paying(store, paid, *, then=lookup, terms=(), **options):
    @tool(effect="write", scopes={"pay"}, **dict(terms))
    async def pay() -> str:
        paid.append(1)
        return "paid"

    steps = [step("pay", "pay"), step("next", then.name, "pay")]
    return scripted(store, steps, [pay, then], **options)


@tool
async def broken() -> str:
    raise RuntimeError("the index is down")


def hanging():
    """A tool that waits, and the event that lets it return."""
    release = threading.Event()

    @tool
    async def hang() -> str:
        while not release.is_set():
            await asyncio.sleep(0.01)
        return "25 days"

    return hang, release
