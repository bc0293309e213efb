"""The planner's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.context import Context
from rna.contracts.plan import Plan
from rna.contracts.seams import PlanRequest


class BadPlan(ValueError):
    """A planner's model wrote something that is no plan. The planner is told, and asked again."""


class Planner(Protocol):
    """Turns a request, and later the evidence and feedback, into steps."""

    async def plan(self, request: PlanRequest, context: Context) -> Plan: ...
