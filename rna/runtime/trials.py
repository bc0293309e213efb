"""An episode that only tries the agent out: it writes nothing, and waits for nobody."""

from __future__ import annotations

from rna.contracts.result import Result
from rna.runtime.engine import Engine
from rna.runtime.starting import Submission


async def trial(engine: Engine, request: Submission, episode_id: str | None = None) -> Result:
    """The refusal to write is in the record, so it holds for sub-agents and after a restart.

    An escalation is withdrawn at once. The result is the one that a caller would have got.
    """
    return await engine.run(engine.opening(request) | {"trial": True}, episode_id)
