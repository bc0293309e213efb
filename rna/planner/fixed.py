"""A plan that a developer wrote."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from rna.contracts.base import Component, Json
from rna.contracts.context import Context
from rna.contracts.plan import Plan
from rna.contracts.seams import PlanRequest
from rna.errors import InputError
from rna.foundation.values import Unrecordable, to_json

MAX_STEPS = 1000


class FixedPlanner:
    """Runs a plan that you wrote, once, whatever the request.

    Args:
        plan: It may have up to 1,000 steps.

    Raises:
        InputError: If ``plan`` is not a `Plan`.

    Example:
        >>> FixedPlanner(Plan(steps=[Step(id="count", tool="stock", args={"item": "bolts"})]))
    """

    version = "1"

    def __init__(self, plan: Plan) -> None:
        if not isinstance(plan, Plan):
            raise InputError("FixedPlanner takes a Plan: FixedPlanner(Plan(steps=[Step(...)])).")
        self._plan = plan

    def describe(self) -> Component:
        """Return what an episode records about this planner."""
        try:
            return Component(
                name="rna.FixedPlanner", version=self.version, settings=to_json(self._plan)
            )
        except Unrecordable as error:
            raise InputError(f"The plan holds {error}. Give its steps JSON arguments.") from error

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        """Rebuild the recorded planner for a replay. It can call no model.

        Args:
            settings: The settings that `describe` returned.
        """
        return cls(Plan.model_validate(settings))

    async def plan(self, request: PlanRequest, context: Context) -> Plan:
        """Return the fixed plan, whatever the request.

        Args:
            request: The question, the tools that the caller may use, and what has been run.
            context: The position in the episode's record, through which any model is called.
        """
        return self._plan
