"""A context for using a seam on its own, outside any episode."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from typing import Literal

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.principal import Principal
from rna.episodes.journal.outcomes import Perform, attempt, exception_of, gather_in_order


@dataclass(frozen=True)
class Unrecorded:
    """Performs calls as an episode would, with no record and no budget."""

    principal: Principal = field(default_factory=Principal)
    episode_id: str = "unrecorded"
    address: str = ""

    def child(self, key: str) -> Unrecorded:
        return replace(self, address=f"{self.address}/{key}".lstrip("/"))

    async def call(
        self,
        key: str,
        request: object,
        perform: Perform,
        *,
        name: str,
        kind: Literal["model", "tool", "read"] = "model",
        reserve: Cost | None = None,
        timeout: float | None = None,
        wait: float = 0,
    ) -> Json:
        await asyncio.sleep(wait)
        outcome = await attempt(perform, timeout)
        if outcome.error is not None:
            raise exception_of(outcome.error)
        return outcome.value

    async def gather(self, *branches: Awaitable[Json]) -> list[Json]:
        return await gather_in_order(branches)
