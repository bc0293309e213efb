"""Plants one fault in a real episode of the local models. ``diagnosis.py`` uses this."""

import dataclasses
import uuid

from rna import Agent, ClaimEvaluator, FixedPlanner, Knowledge, Limits, Plan, Step, tool
from rna.contracts.evidence import Evidence
from rna.evals.similarity import matches
from rna.reasoner.extractive import ExtractiveReasoner
from rna.testing import EchoReasoner, FixedEvaluator
from rna.text.english.questions import refers_back
from rna.text.english.words import sentences

STAGES = ("corpus", "retrieval", "context", "reasoning", "memory")


class Reader:
    """The local reader. Like a chat model, it can overlook a passage or trust what it remembers."""

    def __init__(self, overlooks=None, credulous=False):
        self._reader, self._overlooks, self._credulous = ExtractiveReasoner(), overlooks, credulous

    async def reason(self, request, context):
        claims = [each.text for each in request.memory if each.role == "claim"]
        if self._credulous and claims:
            recalled = (Evidence(id="e99", source="memory", text=" ".join(claims)),)
            alone = request.model_copy(
                update={"evidence": recalled, "previous": None, "findings": ()}
            )
            if (draft := await self._reader.reason(alone, context.child("memory"))).answer:
                return draft
        seen = tuple(each for each in request.evidence if each.source != self._overlooks)
        return await self._reader.reason(request.model_copy(update={"evidence": seen}), context)


def index(folder, without=None):
    """A filter stands in for indexing everything again without one document."""
    return Knowledge(folder, reranker=False, access=lambda _: {"source": {"ne": without or ""}})


def agent_with(stage, gold, folder, store):
    search = index(folder, gold if stage in ("corpus", "retrieval") else None).as_tool()

    async def gold_last(args, context):
        return sorted(await search.invoke(args, context), key=lambda found: found.source == gold)

    return Agent(
        reasoner=Reader(gold if stage == "reasoning" else None, credulous=stage == "memory"),
        evaluator=ClaimEvaluator(profile="unattended"),
        tools=[dataclasses.replace(search, invoke=gold_last) if stage == "context" else search],
        limits=Limits(context_tokens=500) if stage == "context" else None,
        store=store,
    )


def earlier_turn(store, thread, said, claim):
    """A turn whose answer was accepted, and so is remembered."""

    @tool
    async def source() -> str:
        return claim

    planner = FixedPlanner(Plan(steps=[Step(id="source", tool="source")]))
    seams = {"reasoner": EchoReasoner(), "evaluator": FixedEvaluator(1)}
    Agent(planner=planner, **seams, tools=[source], store=store).run(said, thread=thread)


def plant(stage, row, other, corpus, folder, store):
    """The faulty episode's id, or None if the fault did not take or did no harm.

    Every episode follows an earlier turn, so having a memory gives nothing away.
    """
    question, answer, gold = row["question"], row["answers"][0], row["relevant"][0]
    text, unrelated = corpus[gold]["text"], corpus[other["relevant"][0]]["text"]
    said, claim = "Please keep your answers short.", unrelated[slice(*sentences(unrelated)[0])]
    agent, thread = agent_with(stage, gold, folder, store), uuid.uuid4().hex
    if stage == "memory":
        if refers_back(question):  # the planner takes the last turn for this one's topic
            said = other["question"]
        else:
            spoken = (text[start:end] for start, end in sentences(text))
            true = next((each for each in spoken if answer in each), text)
            claim = true.replace(answer, other["answers"][0])
    earlier_turn(store, thread, said, claim)
    result = agent.run(question, thread=thread)
    if result.status == "failed" or matches(result.answer or "", row["answers"]):
        return None
    if stage == "memory" and not matches(agent.run(question).answer or "", row["answers"]):
        return None  # it is wrong with no memory too
    golden = {each.id for each in result.evidence if each.source == gold and answer in each.text}
    asked = store.get(result.episode_id).record.results["reason.1"].data["request"]
    took = {
        "context": golden and golden <= set(asked.get("dropped", ())),
        "reasoning": golden & set(asked["evidence"]),
    }
    return result.episode_id if took.get(stage, True) else None
