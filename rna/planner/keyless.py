"""A planner that needs no model: it searches, follows what it found, and reads if that fails."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

from rna.contracts.base import Component, Json
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence
from rna.contracts.plan import Plan, Step
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.models import questions
from rna.models.names import new_names
from rna.models.statements import heading
from rna.models.text import coverage

_Call = tuple[ToolSpec, dict[str, Json]]

_LEADS = 2
_PER_LEAD = 3
_SMALL_CORPUS = 16_384
_LONG_DOCUMENT = 1024
_SHORTLIST = 3
_CALLS_PER_DOCUMENT = 2
_CALLS_TO_ANSWER = 10
_TOKENS_PER_SECOND = 1000


class KeylessPlanner:
    """Uses the tools that `Knowledge` and `Files` make, and any other whose hints give a role."""

    def describe(self) -> Component:
        return Component(name="rna.KeylessPlanner")

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        return cls()

    async def plan(self, request: PlanRequest, context: Context) -> Plan:
        if not request.done:
            return _plan(request, _first_look(request), final=False)
        if request.feedback:
            return _plan(request, _closer_look(request), final=True)
        return _plan(request, _second_hop(request) if request.round == 2 else [], final=True)


def _plan(request: PlanRequest, calls: Sequence[_Call], *, final: bool) -> Plan:
    steps = tuple(
        Step(id=f"find.{request.round}.{number}", tool=tool.name, args=args)
        for number, (tool, args) in enumerate(calls[: request.max_steps], 1)
    )
    return Plan(steps=steps, final=final or not steps)


def _tools(request: PlanRequest, role: str) -> list[ToolSpec]:
    return [tool for tool in request.tools if tool.hints.get("role") == role]


def _cheapest(request: PlanRequest) -> list[ToolSpec]:
    """One way into each set of documents: search where there is one."""
    chosen = _tools(request, "search") or _tools(request, "hybrid")
    # Files that have no index can only be read.
    return chosen + [t for t in _tools(request, "read") if not (chosen and t.hints.get("indexed"))]


def _queries(request: PlanRequest) -> list[str]:
    """Each question in the request, with what an "it" in it probably stands for."""
    parts = questions.parts(request.question)
    said = [item.text for item in request.memory if item.role == "user"][-1:]
    return [
        " ".join([*(parts[:index] or said)[-1:], part]) if questions.refers_back(part) else part
        for index, part in enumerate(parts)
    ]


def _first_look(request: PlanRequest) -> list[_Call]:
    return [(tool, {"query": query}) for query in _queries(request) for tool in _cheapest(request)]


def _second_hop(request: PlanRequest) -> list[_Call]:
    tools = [
        tool for tool in _cheapest(request) if "follow" in tool.parameters.get("properties", {})
    ]
    calls: list[_Call] = []
    for query in _queries(request):
        sources = [done.result for done in request.done if done.args.get("query") == query]
        found = [_text(item) for item in request.evidence if _is_among(item, sources)][:_LEADS]
        # Even one word that the best passage lacks ("born", "wife") can be the second hop.
        if not found or coverage(query, found[0]) == 1:
            continue
        leads = [text for text in found if new_names(text, query)]
        calls += [
            (tool, {"query": query, "follow": lead, "k": _PER_LEAD})
            for lead in leads
            for tool in tools
        ]
    return calls


def _is_among(item: Evidence, results: Sequence[Json]) -> bool:
    lists = (each.get("passages") if isinstance(each, dict) else each for each in results)
    return any(passage["text"] == item.text for each in lists for passage in each or ())


def _text(item: Evidence) -> str:
    return f"{heading(item)}: {item.text}".removeprefix(": ")


def _closer_look(request: PlanRequest) -> list[_Call]:
    """Search gave no answer: read a small corpus whole, or the likeliest long documents."""
    used = {done.tool for done in request.done}
    readers = [*_tools(request, "read"), *_tools(request, "hybrid")]
    if any(tool.name in used and tool.hints.get("indexed") for tool in readers):
        return []
    queries = _queries(request)
    for tool in readers:
        documents, tokens = tool.hints.get("documents"), tool.hints.get("tokens")
        if tool.name in used or not documents or not tokens:
            continue
        if tool.hints["role"] == "read":
            suits, more = tokens <= _SMALL_CORPUS, {}
        else:
            suits, more = tokens / documents >= _LONG_DOCUMENT, {"k": _SHORTLIST}
            documents, tokens = _SHORTLIST, _SHORTLIST * tokens / documents
            suits = suits and tokens <= 4 * _SMALL_CORPUS
        if suits and _affordable(request, documents * len(queries), tokens * len(queries)):
            return [(tool, {"query": query, **more}) for query in queries]
    return []


def _affordable(request: PlanRequest, documents: int, tokens: float) -> bool:
    budget = request.budget
    needs = (
        (budget.calls, len(request.done) + documents * _CALLS_PER_DOCUMENT + 2 * _CALLS_TO_ANSWER),
        (budget.tokens, tokens * 2),
        (budget.seconds, tokens / _TOKENS_PER_SECOND * 2),
    )
    return all(limit is None or need <= limit for limit, need in needs)
