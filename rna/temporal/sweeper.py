"""Finds what was written to the store and never reached Temporal.

That is a decision from the command line, a request whose sender died, or an episode whose driver
was no worker. Temporal still does the queueing: this only starts or wakes a workflow.
"""

from __future__ import annotations

import time

from rna.episodes import database_of
from rna.episodes.storage import stalled as stalled_episodes
from rna.runtime import Engine
from rna.temporal.queue import Queue

_AGAIN_SECONDS = 300


class Sweeper:
    def __init__(self, engine: Engine, queue: Queue) -> None:
        self._engine, self._queue = engine, queue
        self._told: dict[tuple[str, int], float] = {}

    async def sweep(self) -> None:
        """A backlog is stalled too, so Temporal hears once of an episode that has not moved."""
        database = database_of(self._engine.store)
        stalled = await database.run(stalled_episodes, database, self._engine.description.name)
        recent = time.monotonic() - _AGAIN_SECONDS
        self._told = {
            (episode_id, length): when
            for (episode_id, length), when in self._told.items()
            if stalled.get(episode_id) == length and when > recent
        }
        # Those that have begun come first: a person may be waiting behind a long backlog.
        for episode_id, length in sorted(stalled.items(), key=lambda item: item[1] == 1):
            if (episode_id, length) not in self._told:
                # The workflow of one that was never driven is not asleep, and needs no signal.
                await self._queue._start(episode_id, signal=length > 1)
                self._told[episode_id, length] = time.monotonic()
