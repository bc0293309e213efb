"""The planner's protocol."""

from __future__ import annotations

from typing import Protocol

from rna.contracts.context import Context
from rna.contracts.plan import Plan
from rna.contracts.seams import PlanRequest


class BadPlan(ValueError):
    """Raise this when a model wrote something that is not a plan. The planner is asked again."""


class Planner(Protocol):
    """Turns a request, and later the evidence and feedback, into steps.

    It may also have ``async restate(question, memory, context) -> str``. In a conversation, every
    seam is then given that wording of the question, and the result's reason says so.
    """

    async def plan(self, request: PlanRequest, context: Context) -> Plan:
        """Return the steps to run next, or a plan with none when there is nothing to add.

        Args:
            request: The question, the tools that the caller may use, and what has been run.
            context: The position in the episode's record, through which any model is called.

        Raises:
            BadPlan: If the model's reply cannot be read as a plan.
        """
