"""An agent as a node of a host's LangGraph, where an escalation is that graph's ``interrupt``."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.types import interrupt

from rna.contracts.base import checked
from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.episodes import Episode, database_of
from rna.episodes.journal import redactor
from rna.errors import InputError, NotFoundError
from rna.foundation.values import digest, to_json
from rna.runtime.engine import Engine
from rna.runtime.event_loop import wait_for
from rna.runtime.submission import require_question

_EDITS = ("args", "result", "answer", "claim")
_HOW_TO_DECIDE = (
    'Nothing was decided. Resume with {"id": ..., "choice": ..., "by": ...}, where the id is one '
    "of these escalations'."
)


def _named_in(said: object) -> str | None:
    named = isinstance(said, Mapping) and (said.get("id") or said.get("escalation_id"))
    return named if isinstance(named, str) else None


async def _place(engine: Engine, question: str, config: RunnableConfig) -> dict[str, Any]:
    """The episode that this run of the node is, as options of `Agent.run`.

    LangGraph runs an interrupted node again from the top: under the same task's name, unless the
    host has updated the state. Then the decision that resumes it tells which episode is meant.
    """
    given, store = config.get("configurable", {}), engine.store
    if not (task := given.get("checkpoint_ns")):
        return {"episode_id": None}
    name = engine.description.name
    episode_id = f"lg-{digest([task, name, require_question(question)])}"
    # Only `interrupt` gives these out in public, and it would stop a run that has none.
    pad: Any = given.get("__pregel_scratchpad")
    answers = [*pad.resume, pad.get_null_resume(False)] if hasattr(pad, "get_null_resume") else []
    recorded = redactor(engine.redact)(to_json(question))

    def begun() -> Episode | None:
        with contextlib.suppress(NotFoundError):
            return store.get(episode_id)
        for named in filter(None, map(_named_in, answers)):
            with contextlib.suppress(NotFoundError, InputError):
                found = store.get(store.escalation(named).episode_id)
                if found.id.startswith("lg-") and (found.agent.name, found.question) == (
                    name,
                    recorded,
                ):
                    return found
        return None

    if (episode := await database_of(store).run(begun)) is None:
        return {"episode_id": episode_id}
    principal, thread = (
        given.get("principal") or episode.principal,
        given.get("thread", episode.thread),
    )
    return {"episode_id": episode.id, "principal": principal, "thread": thread}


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
            if (named := _named_in(said)) is None or named not in pending:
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
