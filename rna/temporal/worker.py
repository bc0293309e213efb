"""Takes one agent's episodes from a task queue."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TYPE_CHECKING

from rna.agent import engine_of
from rna.contracts.result import Result
from rna.episodes import database_of
from rna.episodes.driver import RELEASE
from rna.episodes.journal import explain
from rna.errors import InputError
from rna.temporal.queue import Queue, QueueError
from rna.temporal.sweeper import Sweeper

if TYPE_CHECKING:
    from rna.agent import Agent

log = logging.getLogger("rna")
_SWEEP_SECONDS = 2
_ANNOUNCE_SECONDS = 60


class Worker:
    """Runs the episodes that are submitted to a task queue.

    Args:
        agent: The agent to run. It must use the same store as the process that submits.
        queue: The task queue to take episodes from.
        concurrency: The most episodes to run at a time. One that waits for a person does not count.
        grace: The seconds that running episodes get to finish when the worker is stopped.
        report: Called with each result that this worker reaches.
    """

    def __init__(
        self,
        agent: Agent,
        queue: Queue,
        *,
        concurrency: int = 16,
        grace: float = 25,
        report: Callable[[Result], object] | None = None,
    ) -> None:
        if concurrency < 1 or not grace >= 0:
            raise InputError("concurrency is at least 1, and grace at least 0.")
        self._engine, self._queue = engine_of(agent), queue
        self._concurrency, self._grace, self._report = concurrency, grace, report

    async def run(self) -> None:
        """Until cancelled. Episodes then have ``grace`` to finish, and are handed over.

        A write in flight is let finish even then. Each further cancellation ends one of the waits.
        """
        import temporalio.worker

        from rna.temporal.activity import Driving
        from rna.temporal.workflow import HEARTBEAT, EpisodeWorkflow

        database = database_of(self._engine.store)
        await database.run(database.open)
        driving = Driving(self._engine, self._report)
        worker = temporalio.worker.Worker(
            await self._queue.connect(),
            task_queue=self._queue.task_queue,
            workflows=[EpisodeWorkflow],
            activities=[driving.drive],
            max_concurrent_activities=self._concurrency,
            # A cached workflow is tied to its worker, and would wait for one that has died.
            max_cached_workflows=0,
            max_heartbeat_throttle_interval=HEARTBEAT / 5,
            graceful_shutdown_timeout=timedelta(days=1),  # `hand_over` ends the grace
            build_id=f"rna-{RELEASE}",  # the default hashes every loaded module
        )
        running = asyncio.create_task(worker.run())
        chores = [
            asyncio.create_task(_every(_SWEEP_SECONDS, Sweeper(self._engine, self._queue).sweep)),
            asyncio.create_task(_every(_ANNOUNCE_SECONDS, self._engine.announce)),
        ]
        try:
            await asyncio.shield(running)
        except Exception as error:
            raise QueueError(f"The worker has stopped: {explain(error)}") from error
        finally:
            for chore in chores:
                chore.cancel()
            stopping = asyncio.create_task(worker.shutdown())
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([running], timeout=self._grace)
            while not running.done():
                driving.hand_over()
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.wait([running])
            stopping.cancel()


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    said = None
    while True:
        try:
            await chore()
            said = None
        except Exception as error:  # the store or Temporal is down, and will be back
            if said != (said := explain(error)):
                log.warning("%s", said)
        await asyncio.sleep(seconds)
