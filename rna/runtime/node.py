"""An agent as a node of a host's LangGraph, where an escalation is that graph's ``interrupt``."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.types import interrupt

from rna.contracts.base import checked
from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.episodes.episode import Episode
from rna.episodes.values import digest
from rna.errors import InputError, NotFoundError
from rna.runtime.engine import Engine
from rna.runtime.loop import wait_for

_EDITS = ("args", "result", "answer", "claim")
_HOW_TO_DECIDE = (
    'Nothing was decided. Resume with {"id": ..., "choice": ..., "by": ...}, where the id is one '
    "of these escalations'."
)


async def _place(engine: Engine, question: str, config: RunnableConfig) -> dict[str, Any]:
    """The episode that this run of the node is, as options of `Agent.run`.

    LangGraph runs an interrupted node again from the top: under the same task's name, unless the
    host has updated the state. Then the episode that waits is found by its tag.
    """
    given, store = config.get("configurable", {}), engine.store
    if given.get("episode_id") or not (task := given.get("checkpoint_ns")):
        return {}
    name = engine.description.name
    episode_id = f"lg-{digest([task, name, question])}"
    node = re.sub(r":[^|]*", "", task)
    tag = f"node={digest([str(given.get('thread_id', task)), node, name, question])[:16]}"
    principal, tags = given.get("principal"), given.get("tags") or ()

    def begun() -> Episode | None:
        with contextlib.suppress(NotFoundError):
            return store.get(episode_id)
        waiting = (
            store.get(each.episode_id) for each in store.find(tags=[tag], status="escalated")
        )
        return next((each for each in waiting if principal in (None, each.principal)), None)

    if (episode := await store._database.run(begun)) is None:
        return {"episode_id": episode_id, "tags": tags if isinstance(tags, str) else [*tags, tag]}
    kept = {
        "principal": principal or episode.principal,
        "thread": given.get("thread", episode.thread),
    }
    return {"episode_id": episode.id, **kept}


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
        latest = await agent.ainvoke(asked, config, **await _place(engine, asked, config))
        error = None
        while latest.status == Status.ESCALATED:
            pending = {each.id: each.model_dump(mode="json") for each in latest.escalations}
            shown = {"episode_id": latest.episode_id, "escalations": list(pending.values())}
            said = interrupt({**shown, "error": error} if error else shown)
            # Earlier answers come again too. Each names its escalation, so none is used twice.
            named = isinstance(said, Mapping) and (said.get("id") or said.get("escalation_id"))
            if not (isinstance(named, str) and named in pending):
                error = None if said is True else _HOW_TO_DECIDE
                continue
            try:
                by: Any = said.get("by")
                by = checked(Principal, **by) if isinstance(by, Mapping) else by
                edit = {key: said[key] for key in _EDITS if key in said}
                await engine.decide(named, said.get("choice", ""), by, said.get("reason"), edit)
                latest = await engine.resume(latest.episode_id)
                error = None
            except InputError as refused:
                error = str(refused)
        return {result: latest.model_dump(mode="json")}

    def sync_node(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return wait_for(node(state, config))

    return RunnableLambda(sync_node, node, name=agent.name)
