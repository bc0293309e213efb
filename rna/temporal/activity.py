"""The activity: resume an episode from its record, and say how long its workflow may sleep."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from temporalio import activity
from temporalio.exceptions import ApplicationError

from rna.contracts.result import Result, Status
from rna.episodes import database_of
from rna.episodes.journal import explain
from rna.episodes.storage import RUNNING
from rna.errors import ErasedError, IntegrityError, NotFoundError
from rna.runtime import Engine
from rna.temporal.workflow import DRIVE

log = logging.getLogger("rna")
_LONGEST_SLEEP = 3600.0
"""So that a workflow ends soon after another process has finished its episode."""
_SHORTEST_SLEEP = 0.1
_PAGE = 10_000


class Driving:
    def __init__(self, engine: Engine, report: Callable[[Result], object] | None) -> None:
        self._engine, self._report = engine, report
        self._drives: set[asyncio.Task[float | None]] = set()
        self._handing_over = False

    def hand_over(self) -> None:
        """Leave every episode for another worker. Called again, it cuts writes in flight short."""
        self._handing_over = True
        for drive in self._drives:
            drive.cancel()

    @activity.defn(name=DRIVE)
    async def drive(self, episode_id: str) -> float | None:
        """The seconds until an escalation expires, or None once the episode has ended."""
        drive = asyncio.create_task(self._drive(episode_id))
        self._drives.add(drive)
        drive.add_done_callback(self._drives.discard)
        if self._handing_over:
            drive.cancel()
        while not drive.done():
            # Temporal cancels an activity whose heartbeats it missed. To stop would cut a write
            # short for nothing: this worker holds the lease, and the next attempt waits for it.
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([drive], timeout=1)
                activity.heartbeat()
        if drive.cancelled():
            raise ApplicationError("the worker stopped", type="HandedOver")
        if (error := drive.exception()) is None:
            return drive.result()
        log.warning("Episode %s was not carried on: %s", episode_id, explain(error))
        # An error's text may quote the episode, so only its class goes into Temporal's history.
        raise ApplicationError(
            "see the worker's log",
            type=type(error).__name__,
            non_retryable=isinstance(error, NotFoundError | ErasedError | IntegrityError),
        )

    async def _drive(self, episode_id: str) -> float | None:
        run = database_of(self._engine.store).run
        if await run(self._seconds_idle, episode_id) == 0:
            result = await self._engine.resume(episode_id)
            if self._report is not None:
                self._report(result)
            if result.status != Status.ESCALATED:
                return None
        idle = await run(self._seconds_idle, episode_id)
        return None if idle is None else min(max(idle, _SHORTEST_SLEEP), _LONGEST_SLEEP)

    def _seconds_idle(self, episode_id: str) -> float | None:
        """Zero when there is work to do. A needless resume would lengthen the record."""
        store = self._engine.store
        summary = store.summary(episode_id)
        if summary.status != Status.ESCALATED:
            return 0 if summary.status == RUNNING else None
        asked = store.escalations(pending=False, episode_id=summary.episode_id, limit=_PAGE)
        expiries = [each.expires for each in asked if each.decision is None]
        now = datetime.now(UTC)
        return max(0, (min(expiries, default=now) - now).total_seconds())
