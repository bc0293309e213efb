"""A seam's handle on the episode: the way to make a recorded call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.principal import Principal


@dataclass(frozen=True)
class Metered:
    """What ``perform`` returns when it knows what it used."""

    value: object
    cost: Cost


class Context(Protocol):
    """A position in an episode's record. Keys name structure, never arrival order."""

    @property
    def episode_id(self) -> str: ...

    @property
    def principal(self) -> Principal: ...

    @property
    def address(self) -> str: ...

    def child(self, key: str) -> Context:
        """The context under ``key``. Give each parallel branch its own."""

    async def call(
        self,
        key: str,
        request: object,
        perform: Callable[[], Awaitable[object]],
        *,
        name: str,
        kind: Literal["model", "tool", "read"] = "model",
        reserve: Cost | None = None,
        timeout: float | None = None,
        wait: float = 0,
    ) -> Json:
        """Run ``perform`` and record what it gives, or serve that from the record.

        ``request`` must hold everything that the result depends on. The value comes back as
        JSON. ``reserve`` is the most that the call can cost; ``perform`` returns `Metered` to
        settle for less. A ``"read"`` (the clock, memory, a file) is free and outside the budget.
        ``wait`` is a back-off before performing, which replay skips.

        Raises `CallFailed` when ``perform`` failed, and `Halted` when the call was refused.
        """

    async def gather(self, *branches: Awaitable[Json]) -> list[Json]:
        """Await every branch to its end, then raise the first error in argument order.

        `asyncio.gather` raises whichever error arrives first, which a replay cannot repeat.
        """
