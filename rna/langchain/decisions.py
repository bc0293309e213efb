"""Makes LangGraph's interrupt and rna's inbox two ways to the same decision."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langgraph.types import interrupt

from rna.contracts.base import checked
from rna.contracts.escalation import Escalation
from rna.contracts.principal import Principal
from rna.episodes import database_of
from rna.episodes.journal import Waiting
from rna.errors import ConflictError, InputError
from rna.runtime import Engine, OnHost

_HOW_TO_DECIDE = (
    'Nothing was decided. Resume with {"id": ..., "choice": ..., "by": ...}, where the id is one '
    "of these escalations'. After a decision in rna's inbox, resume with True."
)


async def wait_for_decision(
    engine: Engine, waiting: Waiting, error: str | None, on_host: OnHost
) -> str | None:
    """Interrupts the graph, and stores the decision with which it is resumed.

    Returns:
        Why that was no decision, to show with the next interrupt.
    """
    run, store = database_of(engine.store).run, engine.store
    current = [await run(store.escalation, each.id) for each in waiting.escalations]
    if not current or any(each.state != "pending" for each in current):
        return None
    shown = {
        "episode_id": current[0].episode_id,
        "escalations": [each.model_dump(mode="json") for each in current],
        **({"error": error} if error else {}),
    }
    said = await on_host(lambda: interrupt(shown))
    # Earlier answers come again too. Each names its escalation, so none is used twice.
    named = said.get("id") if isinstance(said, Mapping) else None
    if (escalation := next((each for each in current if each.id == named), None)) is None:
        return None if said is True or named else _HOW_TO_DECIDE
    try:
        await _decide(engine, escalation, said)
    except ConflictError:  # someone else was quicker, and their decision stands
        return None
    except InputError as refused:
        return str(refused)
    return None


async def _decide(engine: Engine, escalation: Escalation, said: Mapping[str, Any]) -> None:
    by: Any = said.get("by")
    by = checked(Principal, **by) if isinstance(by, Mapping) else by
    edit = {key: said[key] for key in ("args", "result") if key in said}
    await engine.decide(escalation.id, said.get("choice", ""), by, said.get("reason"), edit)
