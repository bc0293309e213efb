"""An episode that only tries the agent out: it writes nothing, and waits for nobody."""

from __future__ import annotations

from collections.abc import Sequence

from rna.contracts.principal import Principal
from rna.contracts.result import Result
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
    start = engine.opening(question, principal, thread, tags) | {"trial": True}
    return await engine.run(start, episode_id)
