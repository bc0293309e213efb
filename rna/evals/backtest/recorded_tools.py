"""An agent whose tools give only what one episode recorded."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Any

from rna.contracts.base import Json
from rna.contracts.budget import Budget
from rna.contracts.tool import ToolContext
from rna.episodes.journal import Record, same
from rna.errors import CallFailed
from rna.runtime import Engine

NOT_RECORDED = "a backtest calls no tool, and the episode has no result for this call"


def with_recorded_tools(engine: Engine, record: Record, usd: Decimal | None) -> Engine:
    """It spends at most ``usd``, none of a caller's daily allowance, and notifies nobody."""
    engine = engine.variant("chat" in record.start)
    stand_ins: dict[object, Any] = {}

    def replaced(code: Any) -> Any:
        # Tools that share their code must still do so, since that is how a write is identified.
        tools = {
            name: dataclasses.replace(
                each, invoke=stand_ins.setdefault((each.invoke, name), _recorded(record, name))
            )
            for name, each in code.tools.items()
        }
        agents = {name: replaced(child) for name, child in code.agents.items()}
        return dataclasses.replace(code, tools=tools, agents=agents, budget=Budget(), ceiling=usd)

    return Engine(engine.store, engine.description, replaced(engine.code), engine.redact)


def _recorded(
    record: Record, name: str
) -> Callable[[dict[str, Json], ToolContext[Any]], Awaitable[object]]:
    """A fork reuses a call at the same address. This finds one that has moved to another."""

    async def invoke(args: dict[str, Json], context: ToolContext[Any]) -> object:
        for event in reversed(record.events):
            if event.kind in ("tool", "seam") and event.data["name"] == name:
                asked = (record.asked(event.address) or event).data["request"]
                if "result" in event.data and same(asked.get("args"), args):
                    return event.data["result"]
        raise CallFailed(NOT_RECORDED, billed=False)

    return invoke
