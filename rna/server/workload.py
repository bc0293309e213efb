"""The work that one server has in hand: how much it admits, and how it ends."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

from rna.contracts.principal import Principal
from rna.errors import InputError
from rna.server.problems import RETRY, Refusal

T = TypeVar("T")
log = logging.getLogger("rna")


class Workload:
    """Tasks belong to the server and not to a request, so that they can outlive one."""

    def __init__(self, most: int, most_each: int, grace: float) -> None:
        if most < 1 or most_each < 1 or not grace >= 0:
            raise InputError(
                "The limits on running episodes are at least 1, and the grace is 0 up."
            )
        self._most, self._most_each, self._grace = most, most_each, grace
        self._tasks: set[asyncio.Task[Any]] = set()
        self._places: Counter[tuple[str | None, str]] = Counter()
        self.closing = False

    @property
    def has_room(self) -> bool:
        return not self.closing and len(self._tasks) < self._most

    def require_open(self) -> None:
        if self.closing:
            raise Refusal(503, "shutting_down", "This server is shutting down. Try again.", RETRY)

    def admit(self, principal: Principal, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start ``work`` if there is a place for it. Nothing queues here."""
        with _closed_if_refused(work):
            self.require_open()
            holder = (principal.tenant, principal.id)
            if self._places[holder] >= self._most_each:
                raise _busy(f"You have {self._most_each} requests running, which is the limit.")
            if not self.has_room:
                raise _busy("This server is running as much as it may.")
        self._places[holder] += 1
        task = self.start(work)
        task.add_done_callback(lambda _: self._vacate(holder))
        return task

    def _vacate(self, holder: tuple[str | None, str]) -> None:
        self._places -= Counter([holder])  # which also forgets a holder with none left

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start ``work`` whatever the load: a decision that is stored is not turned away."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            expected = isinstance(error, InputError | Refusal)
            log.log(logging.DEBUG if expected else logging.WARNING, "Work stopped: %s", error)

    async def close(self) -> None:
        """Let what runs finish within the grace, and leave the rest for another driver."""
        self.closing = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._grace)
        if left := list(self._tasks):
            log.warning("Handing over %d unfinished episodes.", len(left))
            for task in left:
                task.cancel()
            await asyncio.wait(left)


def _busy(why: str) -> Refusal:
    return Refusal(429, "busy", f"{why} Try again shortly.", RETRY)


@contextlib.contextmanager
def _closed_if_refused(work: Coroutine[Any, Any, Any]) -> Iterator[None]:
    try:
        yield
    except Refusal:
        work.close()
        raise
