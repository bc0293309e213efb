"""The planner's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.context import Context
from rna.contracts.plan import Plan
from rna.contracts.seams import PlanRequest


class BadPlan(ValueError):
    """A planner's model wrote something that is no plan. The planner is told, and asked again."""


class Planner(Protocol):
    """Turns a request, and later the evidence and feedback, into steps.

    It may also have ``async restate(question, memory, context) -> str``. In a conversation, every
    seam is then given that wording of the question, and the result's reason says so.
    """

    async def plan(self, request: PlanRequest, context: Context) -> Plan: ...
