"""An agent as a node of a host's LangGraph, where an escalation is that graph's ``interrupt``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.types import interrupt

from rna.contracts.base import checked
from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.episodes.values import digest
from rna.errors import InputError
from rna.runtime.engine import Engine
from rna.runtime.loop import wait_for

_EDITS = ("args", "result", "answer", "claim")


def as_node(
    agent: Runnable[Any, Result], engine: Engine, question: str, result: str
) -> RunnableLambda[Any, dict[str, Any]]:
    async def node(state: Any, config: RunnableConfig) -> dict[str, Any]:
        asked = (
            state.get(question) if isinstance(state, Mapping) else getattr(state, question, None)
        )
        if asked is None:
            raise InputError(
                f"The graph's state has no {question!r}. Name its key: as_node(question=)."
            )
        # LangGraph runs an interrupted node again from the top, under the same task's name.
        task = config.get("configurable", {}).get("checkpoint_ns")
        latest = await agent.ainvoke(
            asked, config, episode_id=task and f"lg-{digest([task, agent.name])}"
        )
        error = None
        while latest.status == Status.ESCALATED:
            pending = {each.id: each.model_dump(mode="json") for each in latest.escalations}
            shown = {"episode_id": latest.episode_id, "escalations": list(pending.values())}
            said = interrupt({**shown, "error": error} if error else shown)
            # Earlier answers come again too. Each names its escalation, so none is used twice.
            if not (isinstance(said, Mapping) and said.get("id") in pending):
                error = None
                continue
            try:
                by: Any = said.get("by")
                by = checked(Principal, **by) if isinstance(by, Mapping) else by
                edit = {key: said[key] for key in _EDITS if key in said}
                await engine.decide(
                    said["id"], said.get("choice", ""), by, said.get("reason"), edit
                )
                latest = await engine.resume(latest.episode_id)
                error = None
            except InputError as refused:
                error = str(refused)
        return {result: latest.model_dump(mode="json")}

    def sync_node(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return wait_for(node(state, config))

    return RunnableLambda(sync_node, node, name=agent.name)
