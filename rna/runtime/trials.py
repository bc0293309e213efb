"""An episode that only tries the agent out: it writes nothing, and waits for nobody."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from rna.contracts.principal import Principal
from rna.contracts.result import Result, Status
from rna.runtime.engine import Engine


async def trial(
    engine: Engine,
    question: str,
    principal: Principal | None,
    *,
    thread: str | None = None,
    tags: Sequence[str] = (),
    episode_id: str | None = None,
) -> Result:
    """The refusal to write is in the record, so it holds for sub-agents and after a restart.

    An escalation is withdrawn at once. The result is the one that a caller would have got.
    """
    quiet = engine if engine.notify is None else dataclasses.replace(engine, notify=None)
    start = quiet.opening(question, principal, thread, tags) | {"trial": True}
    result = await quiet.run(start, episode_id)
    if result.status == Status.ESCALATED:
        await quiet.cancel(result.episode_id, "rna", "nobody is asked about a trial")
    return result
