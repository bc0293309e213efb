"""Starts an episode for a request, whichever protocol it came in."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fastapi import Request

from rna.contracts.result import Result
from rna.contracts.updates import Update
from rna.episodes.driver import new_id
from rna.errors import ConflictError
from rna.foundation.values import digest
from rna.runtime import Submission
from rna.server.access import Caller
from rna.server.responses import outcome, updates_until_done, when_client_leaves


@dataclass(frozen=True)
class Started:
    """An episode that is recorded, and the task that waits for its result."""

    episode_id: str
    queue: asyncio.Queue[Update | None]
    task: asyncio.Task[Result]

    def updates(self) -> AsyncIterator[Update | None]:
        """Its updates until it ends, with None whenever it has been quiet for a while."""
        return updates_until_done(self.queue, self.task)

    async def result(self) -> Result:
        return await outcome(self.task, self.episode_id)


def id_for(caller: Caller, key: str | None) -> str:
    """The id of a request's episode, which is the same for each use of an idempotency key."""
    keyed = [caller.service.require_agent().name, caller.principal.tenant, caller.principal.id, key]
    return new_id() if key is None else f"ep-{digest(keyed)}"


async def start(
    asked: Submission, caller: Caller, own_id: str, *, streamed: bool, watch: Request | None
) -> Started:
    """If the client of ``watch`` disconnects, the episode is cancelled."""
    service, principal = caller.service, caller.principal
    updates: asyncio.Queue[Update | None] = asyncio.Queue()
    recorded: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    async def work() -> Result:
        try:
            submitted = await service.submit(dataclasses.replace(asked, stream=streamed), own_id)
        except ConflictError as error:
            raise ConflictError(
                "This Idempotency-Key was used with another question, thread or set of scopes. "
                "Use a new key."
            ) from error
        recorded.set_result(submitted)
        return await service.finish(submitted, updates.put_nowait if streamed else None)

    def abandon() -> None:
        service.workload.start(service.cancel(own_id, principal.id, "the client disconnected"))

    task = service.workload.admit(principal, work())
    either: list[asyncio.Future[Any]] = [recorded, task]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not recorded.done():
        await outcome(task)
    # An answer to a confirmation is a stored decision, which stands if its sender leaves.
    if watch is not None and recorded.result() == own_id:
        when_client_leaves(watch, task, abandon)
    return Started(recorded.result(), updates, task)
