"""Drives an episode under its lease, until it ends or waits."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from rna.contracts.base import Json
from rna.contracts.escalation import Decision
from rna.contracts.result import Result, Status
from rna.episodes import telemetry
from rna.episodes.budget.ledger import Ledger
from rna.episodes.driver.cancellation import abandoned
from rna.episodes.driver.leases import Lease
from rna.episodes.driver.writer import Writer
from rna.episodes.journal.events import Record
from rna.episodes.journal.forks import Lineage, Parent
from rna.episodes.journal.journal import CodeAbsent, Diverged, Journal, Redact
from rna.episodes.journal.live_calls import Live
from rna.episodes.storage import lookup
from rna.episodes.storage.hash_chain import Chain, key_id
from rna.episodes.storage.index import RUNNING
from rna.episodes.store import Store, database_of, inbox_of, leases_of, signing_key_of
from rna.errors import ChangedError, ErasedError, InputError, NotFoundError
from rna.foundation.values import to_json

RELEASE = version("rna-agents")
Machine = Callable[[Journal], Awaitable[Result]]


def new_id() -> str:
    """Sorts by time, and cannot be guessed."""
    return f"ep-{time.time_ns() // 10**6:011x}{secrets.token_hex(6)}"


class Driver:
    def __init__(self, store: Store, writer: Writer, parent: Parent | None = None) -> None:
        self.record = writer.record
        self.episode_id = writer.lease.episode_id
        self._store, self._writer, self._parent = store, writer, parent
        self._live: Live | None = None
        self._cancelled: Decision | None = None
        self._fresh = writer.resumption is None

    @classmethod
    async def begin(
        cls,
        store: Store,
        episode_id: str,
        start: dict[str, Json],
        parent: Parent | None = None,
    ) -> Driver | None:
        """A new episode. None when the id is taken."""
        chain = Chain(episode_id, secrets.token_bytes(16), key_id(signing_key_of(store)))
        writer = Writer(
            database_of(store), leases_of(store), chain, Record(), signing_key_of(store)
        )
        if not await writer.create({**start, "release": RELEASE}):
            return None
        return cls(store, writer, parent)

    @classmethod
    async def take_over(cls, store: Store, episode_id: str) -> Driver | Result:
        """The episode's next driver, once any other is done; or its result, if it has ended."""
        database = database_of(store)
        pause = 0.01
        while True:
            row = await database.run(lookup.find_row, database, episode_id)
            if row.status not in (RUNNING, Status.ESCALATED):
                result = (await database.run(store.get, row.id)).result
                if result is not None:
                    return result
            taking = database.run(leases_of(store).acquire, row.id, row.number)
            if (lease := await _holding(store, taking)) is not None:
                break
            await asyncio.sleep(pause)
            pause = min(0.25, pause * 2)
        try:
            chain, record, parent = await database.run(_load, store, row)
        except BaseException:
            await asyncio.shield(database.run(leases_of(store).drop, lease))
            raise
        writer = Writer(database, leases_of(store), chain, record, signing_key_of(store))
        writer.lease, writer.resumption = lease, {"release": RELEASE}
        return cls(store, writer, parent)

    def cancel(self, decision: Decision) -> None:
        self._cancelled = self._cancelled or decision
        if self._live is not None:
            self._live.cancel(decision)

    async def drop(self) -> None:
        """Leave the episode for another driver."""
        await self._writer.drop()

    async def drive(
        self, machine: Machine, *, redact: Redact | None = None, with_application: bool = True
    ) -> Result:
        """If this raises or is cancelled, the episode stays as committed, to be resumed."""
        loop, lease = asyncio.get_running_loop(), self._writer.lease
        lease.on_cancel = lambda: loop.call_soon_threadsafe(self._apply_cancellation, lease)
        began = time.perf_counter()
        name = self.record.start["agent"]["name"]
        try:
            with telemetry.operation("invoke_agent", name, self.episode_id) as span:
                while True:
                    result = await self._run(machine, redact, with_application)
                    if result.status == Status.ESCALATED and self._cancelled:
                        continue  # it came after that step began to wait
                    if await self._writer.release(to_json(result)):
                        span.ended(result.status, result.cost, time.perf_counter() - began)
                        return result
                    self._writer.resumption = {"release": RELEASE}
        except BaseException as error:
            await self.drop()
            if isinstance(error, Diverged):
                raise ChangedError(
                    f"Episode {self.episode_id} was stopped, because this agent asks for something "
                    f"else {error}. Resume it with the agent that began it, or cancel it."
                ) from None
            raise

    async def _run(self, machine: Machine, redact: Redact | None, with_application: bool) -> Result:
        ending = self.record.ending
        if ending is not None and ending["status"] != Status.ESCALATED:
            return Result.model_validate(ending)
        database, lease = database_of(self._store), self._writer.lease
        decisions = (
            {} if self._fresh else await database.run(inbox_of(self._store).take, lease.number)
        )
        self._fresh = False
        self._live = Live(self._writer, Ledger(self.record, database), decisions)
        self._apply_cancellation(lease)
        journal = Journal(
            self.record,
            self._live,
            parent=self._parent,
            redact=redact,
            with_application=with_application,
        )
        try:
            return await machine(journal)
        except (Diverged, ChangedError, CodeAbsent):
            if self._cancelled is None:
                raise
        self._writer.append("cancel", "", {"result": to_json(self._cancelled)})
        return abandoned(self.episode_id, self.record, self._cancelled)

    def _apply_cancellation(self, lease: Lease) -> None:
        asked = self._cancelled or (lease.cancel and Decision.model_validate_json(lease.cancel))
        if asked:
            self.cancel(asked)


async def _holding(store: Store, taking: asyncio.Future[Lease | None]) -> Lease | None:
    """A lease that is granted after its taker was cancelled would be renewed for ever."""
    try:
        return await asyncio.shield(taking)
    except asyncio.CancelledError:
        if (lease := await taking) is not None:
            await database_of(store).run(leases_of(store).drop, lease)
        raise


def _load(store: Store, row: object) -> tuple[Chain, Record, Parent | None]:
    chain = lookup.load_chain(database_of(store), row)
    if chain.key_id != key_id(signing_key_of(store)):
        state = (
            "is not signed, though this store has a key" if chain.key_id is None else "is signed"
        )
        raise InputError(
            f"Episode {chain.episode_id} {state}. "
            "Continue it with the RNA_SIGNING_KEY that it began with."
        )
    record = chain.open(signing_key_of(store))
    if not (fork := record.start.get("fork")):
        return chain, record, None
    lineage = Lineage.model_validate(fork)
    return chain, record, Parent(ancestry(store, lineage), lineage)


def ancestry(store: Store, lineage: Lineage | None) -> list[Record]:
    """The records that a fork descends from, nearest first, as far back as they are kept."""
    found: dict[str, Record] = {}
    with contextlib.suppress(NotFoundError, ErasedError):
        while lineage is not None and lineage.parent not in found:
            parent = store.get(lineage.parent)
            found[lineage.parent], lineage = parent.record, parent.lineage
    return list(found.values())
