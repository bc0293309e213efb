"""A planner that needs no model: it searches, then follows what it found to a second document."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

from rna.contracts.base import Component, Json
from rna.contracts.context import Context
from rna.contracts.plan import Plan, Step
from rna.contracts.seams import PlanRequest
from rna.contracts.tool import ToolSpec
from rna.planner.keyless_queries import follow_ups, parts


class KeylessPlanner:
    """Uses the document tools that `Knowledge` and `Files` make, and no others."""

    def describe(self) -> Component:
        return Component(name="rna.KeylessPlanner")

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        return cls()

    async def plan(self, request: PlanRequest, context: Context) -> Plan:
        tools = (
            _with_role(request, "search")
            or _with_role(request, "hybrid")
            or _with_role(request, "read")
        )
        if request.round == 1:
            return _plan(request, tools, [request.question, *parts(request.question)], final=False)
        if request.round == 2 and not request.feedback:
            return _plan(request, tools, follow_ups(request.question, request.evidence), final=True)
        return Plan()


def _with_role(request: PlanRequest, role: str) -> list[ToolSpec]:
    return [tool for tool in request.tools if tool.hints.get("role") == role]


def _plan(
    request: PlanRequest, tools: Sequence[ToolSpec], queries: Sequence[str], *, final: bool
) -> Plan:
    calls = [(tool, query) for query in queries for tool in tools][: request.max_steps]
    steps = tuple(
        Step(id=f"find{request.round}.{number}", tool=tool.name, args={"query": query})
        for number, (tool, query) in enumerate(calls, 1)
    )
    return Plan(steps=steps, final=final or not steps)
