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
    """Runs one plan, once, whatever the request. It may have 1,000 steps."""

    version = "1"

    def __init__(self, plan: Plan) -> None:
        if not isinstance(plan, Plan):
            raise InputError("FixedPlanner takes a Plan: FixedPlanner(Plan(steps=[Step(...)])).")
        self._plan = plan

    def describe(self) -> Component:
        try:
            return Component(
                name="rna.FixedPlanner", version=self.version, settings=to_json(self._plan)
            )
        except Unrecordable as error:
            raise InputError(f"The plan holds {error}. Give its steps JSON arguments.") from error

    @classmethod
    def restore(cls, settings: Mapping[str, Json]) -> Self:
        return cls(Plan.model_validate(settings))

    async def plan(self, request: PlanRequest, context: Context) -> Plan:
        return self._plan
