"""Tells people of pending escalations."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Callable

from rna.contracts.escalation import Escalation
from rna.episodes import Store, database_of, inbox_of
from rna.episodes.journal import explain
from rna.tools import in_thread

log = logging.getLogger("rna")
Notify = Callable[[Escalation], object]
_NOTIFY_WAITS = (0.0, 0.2, 1.0)
_NOTIFY_SECONDS = 15


async def announce(store: Store, notify: Notify, agent: str, episode_id: str | None) -> None:
    run, inbox = database_of(store).run, inbox_of(store)
    for escalation in await run(inbox.unannounced, episode_id, agent):
        # A confirmation is for the requester, who has it in the reply.
        if escalation.kind != "confirmation" and await _told(notify, escalation):
            await run(inbox.announced, escalation.id)


async def _told(notify: Notify, escalation: Escalation) -> bool:
    for wait in _NOTIFY_WAITS:
        await asyncio.sleep(wait)
        try:
            async with asyncio.timeout(_NOTIFY_SECONDS):
                sent = await in_thread(lambda: notify(escalation), escalation.id)
                if inspect.isawaitable(sent):
                    await sent
            return True
        except Exception as error:
            log.warning("Nobody was told of escalation %s: %s", escalation.id, explain(error))
    return False
