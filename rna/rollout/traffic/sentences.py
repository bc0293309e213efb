"""rna's reply to a request that is streamed, a verified sentence at a time."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable

from rna.agent import Agent
from rna.contracts.updates import Said
from rna.episodes import database_of
from rna.episodes.storage import RUNNING
from rna.errors import RnaError
from rna.rollout.adapters import Asked, declines
from rna.rollout.settings import Setting
from rna.rollout.traffic.cutover import Served, serve
from rna.text.english.fixed_replies import fixed_reply


class Sentences:
    """Until the first sentence is sent, the old code can still answer instead."""

    def __init__(self, agent: Agent, setting: Setting, asked: Asked) -> None:
        self._agent, self._held = agent, list[Said]()
        self._queue: asyncio.Queue[Said | None] = asyncio.Queue()
        self._committed = False
        work = serve(agent, setting, asked, self._queue.put_nowait, lambda: self._committed)
        self.task = asyncio.create_task(work)
        self.task.add_done_callback(lambda _: self._queue.put_nowait(None))

    async def begin(self) -> bool:
        """Wait for a sentence that is worth sending. False if the episode ended before one."""
        try:
            while (said := await self._queue.get()) is not None:
                self._held.append(said)
                worth_sending = not declines("".join(each.text for each in self._held))
                if worth_sending and await self._goes_on(said.episode_id):
                    self._committed = not self.task.done()
                    if self._committed:
                        return True
        except asyncio.CancelledError:
            self.task.cancel()
            raise
        self._queue.put_nowait(None)
        return False

    async def _goes_on(self, episode_id: str) -> bool:
        """What comes after an episode's end may be an apology, and the old code may do better."""
        store = self._agent.store
        try:
            return (await database_of(store).run(store.summary, episode_id)).status == RUNNING
        except RnaError:
            return False

    async def all(self) -> AsyncGenerator[Said, None]:
        """To stop reading cancels the episode."""
        try:
            for held in self._held:
                yield held
            while (said := await self._queue.get()) is not None:
                yield said
            served = self.task.result()
            if served is not None and served.result.reply is None:  # it timed out, or broke
                apology = fixed_reply(served.result, in_thread=False)
                yield Said(episode_id=served.result.episode_id, text=f"\n\n{apology}".lstrip(" "))
        finally:
            self.task.cancel()

    def when_served(self, note: Callable[[Served], object]) -> None:
        def done(task: asyncio.Task[Served | None]) -> None:
            if not task.cancelled() and (served := task.result()) is not None:
                note(served)

        self.task.add_done_callback(done)
