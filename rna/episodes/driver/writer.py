"""Appends to a live episode. Neighbouring events share one commit."""

from __future__ import annotations

import asyncio

from rna.contracts.base import Json
from rna.episodes.driver.leases import Batch, Lease, Leases
from rna.episodes.journal.events import Event, Record, now
from rna.episodes.storage import index
from rna.episodes.storage.database import Database
from rna.episodes.storage.hash_chain import Chain, Sealed

_LINGER_SECONDS = 0.02


class Writer:
    """An event is durable after `flush`, and within moments without it.

    After a failed commit the record in memory is ahead of the store, so every later use fails too.
    """

    lease: Lease

    def __init__(
        self, database: Database, leases: Leases, chain: Chain, record: Record, key: bytes | None
    ) -> None:
        self.record = record
        self.resumption: dict[str, Json] | None = None
        """Marked before the next event, so that a resume that adds nothing leaves no trace."""
        self._database, self._leases, self._chain, self._key = database, leases, chain, key
        self._labels = index.labels_of(record.events)
        self._durable = len(record.events)
        self._buffer: list[Sealed] = []
        self._committing = False
        self._waiters: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._failure: BaseException | None = None
        self._closed = False

    def append(self, kind: str, address: str, data: dict[str, Json]) -> Event:
        if self._failure is not None:
            raise self._failure
        if self.resumption is not None:
            marker, self.resumption = self.resumption, None
            self.append("resume", "", marker)
        event = Event(len(self.record.events), kind, now(), address, data)
        self._buffer.append(self._chain.seal(event, self._key))
        self.record.add(event)
        if self._timer is None and event.seq:
            self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._linger)
        return event

    def _take(self) -> Batch:
        sealed, self._buffer = self._buffer, []
        events = self.record.events[len(self.record.events) - len(sealed) :]
        labels = index.labels_of(events) - self._labels
        self._labels |= labels
        return Batch(events, sealed, labels)

    def _linger(self) -> None:
        self._timer = None
        if self._closed or not self._buffer or self._failure is not None:
            return
        if not self._committing:
            self._begin()
        else:
            self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._linger)

    def _begin(self) -> None:
        upto = len(self.record.events)

        def done(_: object, error: BaseException | None) -> None:
            self._committing, self._failure = False, error
            if error is None:
                self._durable = upto
            waiters, self._waiters = self._waiters, []
            for waiter in waiters:
                if not waiter.cancelled():
                    waiter.set_result(None)

        self._committing = True
        self._database.threads.start(done, self._leases.append, self.lease, self._take())

    def _settled(self) -> asyncio.Future[None]:
        """The end of the commit in progress, which no waiter's cancellation disturbs."""
        self._waiters.append(asyncio.get_running_loop().create_future())
        return self._waiters[-1]

    async def flush(self) -> None:
        target = len(self.record.events)
        while self._durable < target:
            if self._failure is not None:
                raise self._failure
            if not self._committing:
                self._begin()
            await self._settled()

    async def create(self, start: dict[str, Json]) -> bool:
        """Begin the episode. False when its id is taken."""
        self.append("start", "", start)
        lease = await self._database.run(
            self._leases.create, self._chain, self.record, self._take()
        )
        if lease is not None:
            self.lease, self._durable = lease, 1
        return lease is not None

    async def release(self, result: Json) -> bool:
        """End this drive. False when the inbox holds more for it."""
        while self._committing:
            await self._settled()
        if self._failure is not None:
            raise self._failure
        if self.record.ending is None or self.record.ending != result:
            self.append("end", "", {"result": result})
        released = await self._database.run(
            self._leases.release, self.lease, self._take(), self.record
        )
        self._durable = len(self.record.events)
        if released:
            self._close()
        return released

    async def drop(self) -> None:
        """Stop in mid-run, keeping whatever can still be committed."""
        try:
            await self.flush()
        except Exception:  # the error that stopped the run is the one to report
            pass
        finally:
            self._close()
            await asyncio.shield(self._database.run(self._leases.drop, self.lease))

    def _close(self) -> None:
        self._closed = True
        self.lease.on_cancel = None
        if self._timer is not None:
            self._timer.cancel()
