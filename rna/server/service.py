"""Where a server's episodes run: in this process, or on a queue's workers."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastapi.concurrency import run_in_threadpool

from rna.agent import engine_of
from rna.contracts.result import Result
from rna.episodes import Episode, Store, database_of
from rna.episodes.journal import CodeAbsent
from rna.errors import ConflictError, RnaError, StoreError
from rna.machine import Listener
from rna.runtime import Engine, ReplyRelay, Submission
from rna.server.reports.integrity import RowChecker
from rna.server.workload import Workload

if TYPE_CHECKING:
    from rna.agent import Agent
    from rna.temporal import Queue

log = logging.getLogger("rna")
SWEEP_SECONDS = 30


@dataclass
class Service:
    """With no ``agent`` it only reviews. ``setup`` holds the tags of the command line's agent."""

    store: Store
    agent: Agent | None
    workload: Workload
    queue: Queue | None = None
    setup: tuple[str, ...] | None = None
    rows: RowChecker = dataclasses.field(default_factory=RowChecker)

    def require_agent(self) -> Agent:
        if self.agent is None:
            raise ConflictError(
                "This server only reviews episodes. Start it with --app module:agent, or --docs."
            )
        return self.agent

    def agent_of(self, episode: Episode) -> Agent | None:
        """This server's agent, if the episode is one of its own."""
        if self.agent is None or episode.root.agent.name != self.agent.name:
            return None
        # Every agent of the command line has one name, whatever its documents and models.
        if self.setup is not None and {t for t in episode.tags if "=" in t} != set(self.setup):
            return None
        return self.agent

    def engine_of(self, episode: Episode) -> Engine:
        """The agent's, or one rebuilt from the episode, which can call nothing."""
        agent = self.agent_of(episode)
        return engine_of(agent) if agent else Engine(self.store, episode.root.agent)

    async def submit(self, request: Submission, episode_id: str) -> str:
        """Record a request, which from here on survives this process, and give its episode's id.

        A yes or no to a confirmation gives the id of the episode that was waiting for it.
        """
        agent = self.require_agent()
        request = dataclasses.replace(request, tags=[*request.tags, *(self.setup or ())])
        if self.queue is None:
            return await engine_of(agent).submit(engine_of(agent).opening(request), episode_id)
        # A worker's updates do not reach this process, so its reply is checked whole.
        from rna.temporal import enqueue

        request = dataclasses.replace(request, stream=False)
        return await enqueue(self.queue, agent, request, episode_id)

    async def finish(self, episode_id: str, listener: Listener | None) -> Result:
        """The result of what was submitted. Cancelling this leaves the episode to be resumed."""
        if self.queue is None:
            return await engine_of(self.require_agent()).resume(episode_id, listener)
        result = await self.queue.result(self.require_agent(), episode_id)
        ReplyRelay(listener).finish(result)
        return result

    async def finish_decided(self, episode_id: str, listener: Listener | None) -> Result:
        """As `finish`, for an episode that a stored decision lets go on."""
        if self.queue is not None:
            await _wake(self.queue, episode_id)
        return await self.finish(episode_id, listener)

    async def carry_on(self, episode: Episode) -> Result | None:
        """Act on a stored decision. None when that takes code which this server does not have."""
        if self.queue is not None and self.agent_of(episode):
            await _wake(self.queue, episode.id)
            return await self.finish(episode.id, None)
        with contextlib.suppress(CodeAbsent):
            return await self.engine_of(episode).resume(episode.id)
        return None

    async def cancel(self, episode_id: str, by: str, reason: str | None) -> Result:
        episode = await run_in_threadpool(self.store.get, episode_id)
        result = await self.engine_of(episode).cancel(episode_id, by, reason)
        if self.queue is not None and self.agent_of(episode):
            await _wake(self.queue, episode_id)  # or its workflow would wait for the expiry
        return result

    @contextlib.asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        self.workload.closing = False
        await run_in_threadpool(database_of(self.store).open)
        sweeping = asyncio.create_task(self._sweep_for_ever())
        try:
            yield
        finally:
            sweeping.cancel()
            await self.workload.close()

    async def _sweep_for_ever(self) -> None:
        """Takes up what other servers handed over, as ``rna resume --stalled`` does."""
        if self.agent is None or self.queue is not None:
            return
        taken: set[str] = set()
        while True:
            try:
                stalled = await run_in_threadpool(self.store.stalled, self.agent.name)
                taken &= set(stalled)
                for episode_id in stalled:
                    if episode_id not in taken and self.workload.has_room:
                        taken.add(episode_id)
                        self.workload.start(self._take_up(episode_id, taken))
                await engine_of(self.agent).announce()
            except RnaError as error:
                log.warning("Stalled episodes were not looked for: %s", error)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _take_up(self, episode_id: str, taken: set[str]) -> None:
        """One that this agent cannot continue stays in ``taken``, and is not tried again."""
        with contextlib.suppress(StoreError):
            agent = self.agent_of(await run_in_threadpool(self.store.get, episode_id))
            if agent is None:
                return
            await agent.aresume(episode_id)
        taken.discard(episode_id)


async def _wake(queue: Queue, episode_id: str) -> None:
    """What the workers must act on is in the store already, where they also look."""
    try:
        await queue.wake(episode_id)
    except RnaError as error:
        log.warning("Episode %s waits for a worker to find it. %s", episode_id, error)
