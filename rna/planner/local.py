"""A planner that needs no model: it searches, follows what it found, and reads if that is weak."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

from rna.contracts.base import Component, Json
from rna.contracts.context import Context
from rna.contracts.evidence import Evidence, Recollection
from rna.contracts.plan import Plan, Step
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.models.chat import tokens
from rna.text.english import questions
from rna.text.english.follow_ups import standalone
from rna.text.english.hops import hops
from rna.text.english.names import new_names
from rna.text.english.words import coverage, words
from rna.text.statements import with_heading

_Call = tuple[ToolSpec, dict[str, Json]]

_LEADS = 2
_PER_LEAD = {"search": 3, "hybrid": 1}
_SHORT_QUESTION, _MOSTLY = 10, 0.6
_CONVINCING = 0.5
_SMALL_CORPUS = 16_384
_LONG_DOCUMENT = 1024
_SHORTLIST = 3
_CALLS_PER_DOCUMENT = 2
_TOKENS_PER_SECOND = 1000


class LocalPlanner:
    """Plans searches of documents without a model. It is the default when no model is named.

    It uses the tools that `Knowledge` and `Files` make, and your own retrievers. A retriever is a
    read tool that returns passages and needs only one argument, a string.

    Example:
        >>> Agent("ollama:smollm3", planner=LocalPlanner(), tools=[handbook.as_tool()])
    """

    version = "2"

    def describe(self) -> Component:
        """Return what an episode records about this planner."""
        return Component(name="rna.KeylessPlanner", version=self.version)

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        """Rebuild the recorded planner for a replay. It can call no model.

        Args:
            settings: The settings that `describe` returned.
        """
        return cls()

    async def restate(self, question: str, memory: Sequence[Recollection], context: Context) -> str:
        """Return an English follow-up question in words that stand alone.

        Args:
            question: What the user asked.
            memory: What the thread remembers.
            context: The position in the episode's record, through which any model is called.
        """
        return standalone(question, memory)

    async def plan(self, request: PlanRequest, context: Context) -> Plan:
        """Search, follow up on the results, and then search for a hop that has no answer yet.

        Args:
            request: The question, the tools that the caller may use, and what has been run.
            context: The position in the episode's record, through which any model is called.
        """
        if request.round == 1:
            return _plan(request, _first_look(request), final=False)
        if request.round == 2:
            return _plan(request, [*_second_hop(request), *_closer_look(request)], final=True)
        return _plan(request, _missing_hop(request), final=True)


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
    return _searches(request, _queries(request))


def _missing_hop(request: PlanRequest) -> list[_Call]:
    """The question that a chain of hops stopped at, unless it was searched for already."""
    lacking = [each for each in request.feedback if each.startswith(questions.UNANSWERED)]
    left = [each.removeprefix(questions.UNANSWERED).partition("\n")[0] for each in lacking]
    asked = [words(str(value)) for done in request.done for value in done.args.values()]
    known = set(words(request.question))
    return _searches(request, [q for q in left if words(q) not in asked and set(words(q)) - known])


def _searches(request: PlanRequest, queries: Sequence[str]) -> list[_Call]:
    ways = [(tool, "query") for tool in _cheapest(request)]
    ways += [(tool, name) for tool in request.tools if (name := _retriever_argument(tool))]
    return [
        (tool, {name: query, **({"k": _SHORTLIST} if tool.hints.get("role") == "hybrid" else {})})
        for query in queries
        for tool, name in ways
    ]


def _retriever_argument(tool: ToolSpec) -> str | None:
    required = tool.parameters.get("required", [])
    if (
        tool.effect != "read"
        or tool.returns != "passages"
        or "role" in tool.hints
        or len(required) != 1
    ):
        return None
    schema = tool.parameters.get("properties", {}).get(required[0], {})
    return str(required[0]) if schema.get("type") == "string" else None


def _second_hop(request: PlanRequest) -> list[_Call]:
    tools = [
        tool
        for tool in _cheapest(request)
        if "follow" in tool.parameters.get("properties", {}) and tool.hints["role"] in _PER_LEAD
    ]
    calls: list[_Call] = []
    for query in _queries(request):
        found = [with_heading(item, item.text) for item in _found_by(request, query)[:_LEADS]]
        if found:
            followed = found[: _worth_following(query, found[0])]
            leads = [text for text in followed if new_names(text, query)]
            calls += [
                (tool, {"query": query, "follow": lead, "k": _PER_LEAD[tool.hints["role"]]})
                for lead in leads
                for tool in tools
            ]
    return calls


def _worth_following(query: str, best: str) -> int:
    """How many passages to follow. Even one word that the ``best`` lacks can be a second hop.

    But people who ask about their own case use words of their own, with no hop in mind. And a short
    question that the best passage mostly covers can only lead on from that one.
    """
    if (covered := coverage(query, best)) == 1:
        return 0
    if hops(query):
        return _LEADS
    if questions.is_personal(query):
        return 0
    return 1 if len(query.split()) <= _SHORT_QUESTION and covered >= _MOSTLY else _LEADS


def _found_by(request: PlanRequest, query: str) -> list[Evidence]:
    """By result, since a passage that two steps found is evidence under only the first."""
    results = (done.result for done in request.done if query in done.args.values())
    lists = (each.get("passages") if isinstance(each, dict) else each for each in results)
    texts = [each["text"] for passages in lists for each in passages or ()]
    found = [item for item in request.evidence if item.text in texts]
    return sorted(found, key=lambda item: -(item.score or 0))


def _closer_look(request: PlanRequest) -> list[_Call]:
    """If search was unconvincing, read a small corpus or the likeliest long documents."""
    if not _tools(request, "search"):
        return []
    weak = [
        query
        for query in _queries(request)
        if all((item.score or 0) < _CONVINCING for item in _found_by(request, query))
    ]
    seen = sum(tokens.estimate(item.text) for item in request.evidence)
    for tool in (*_tools(request, "read"), *_tools(request, "hybrid")):
        documents, size = tool.hints.get("documents"), tool.hints.get("tokens")
        # Sizes are rounded up to a power of two, so half may be all there is.
        if not (tool.hints.get("indexed") and documents and size) or seen > size / 2:
            continue
        if tool.hints["role"] == "read":
            suits, more = size <= _SMALL_CORPUS, {}
        else:
            suits, more = _LONG_DOCUMENT <= size / documents <= _SMALL_CORPUS, {"k": _SHORTLIST}
            documents, size = _SHORTLIST, _SHORTLIST * size / documents
        if suits and _affordable(request, documents * len(weak), size * len(weak)):
            return [(tool, {"query": query, **more}) for query in weak]
    return []


def _affordable(request: PlanRequest, documents: int, size: float) -> bool:
    """Whether reading would take at most half of the budget, leaving the rest for the answer."""
    needs = (
        (request.budget.calls, documents * _CALLS_PER_DOCUMENT),
        (request.budget.tokens, size),
        (request.budget.seconds, size / _TOKENS_PER_SECOND),
    )
    return all(limit is None or need <= limit / 2 for limit, need in needs)


KeylessPlanner = LocalPlanner
"""Its name in release 0.1, which is also the name that episodes record."""
