"""One driver per episode: a lease whose fencing token is checked on every append."""

from __future__ import annotations

import logging
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rna.episodes.driver import lease_holders
from rna.episodes.journal.events import Event, Record, now
from rna.episodes.storage import index
from rna.episodes.storage.compression import deflated
from rna.episodes.storage.database import Database
from rna.episodes.storage.hash_chain import Chain, Sealed
from rna.episodes.storage.schema import episodes, escalations, events, heads
from rna.errors import BusyError, StoreError

log = logging.getLogger("rna")
_POLL_SECONDS = 0.25

_HELD = (heads.c.episode == sa.bindparam("number")) & (heads.c.token == sa.bindparam("fence"))
_UPDATE_HEAD = heads.update().where(_HELD).returning(heads.c.cancel)
_INSERT_HEAD, _INSERT_EVENTS = heads.insert(), events.insert()
_ADVANCE = (
    "UPDATE rna_heads SET length = ?, head = ? WHERE episode = ? AND token = ? RETURNING cancel"
)
_ADD = f"INSERT INTO rna_events (episode, {', '.join(Sealed._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
_INDEXED = ("escalation", "decision", "resume")
"""Kinds of event that change other tables too."""


@dataclass(eq=False)
class Lease:
    episode_id: str
    number: int
    token: int
    cancel: str | None = None
    """A request to cancel, as JSON, once one has been seen."""
    on_cancel: Callable[[], object] | None = None

    def saw(self, cancel: str | None) -> None:
        if cancel is not None and self.cancel is None:
            self.cancel = cancel
            if self.on_cancel is not None:
                self.on_cancel()


@dataclass(frozen=True)
class Batch:
    """Events that are committed together, and the labels that are new with them."""

    events: Sequence[Event]
    sealed: Sequence[Sealed]
    labels: set[tuple[str, str]]


def is_free(holder: str | None, expires: int | None) -> bool:
    return holder is None or (expires or 0) < now() or lease_holders.is_dead(holder)


class Leases:
    """A thread renews the leases that this process holds, so a busy event loop loses none."""

    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._seconds = seconds
        # Weak, so that the lease of a driver that was lost on its way to driving runs out.
        self._held: weakref.WeakSet[Lease] = weakref.WeakSet()
        self._dropped: set[Lease] = set()
        self._lock = threading.Lock()
        self._renewer: threading.Thread | None = None

    def _terms(self) -> dict[str, object]:
        return {"holder": lease_holders.this_process(), "expires": now() + int(self._seconds * 1e6)}

    def insert(
        self, connection: sa.Connection, chain: Chain, columns: dict[str, object], batch: Batch
    ) -> int | None:
        """Store a new episode, and give its number. None when the id is taken."""
        row = {"id": chain.episode_id, "erased": False, "imported": False, **columns}
        statement = self._database.insert_new(episodes, "number")
        number: int | None = connection.scalar(statement, row)
        if number is not None:
            head = {"length": chain.length, "head": chain.head, "salt": chain.salt}
            terms = {
                "key_id": chain.key_id,
                "token": 1,
                **({} if row["imported"] else self._terms()),
            }
            connection.execute(_INSERT_HEAD, {"episode": number, **head, **terms})
            self._store(connection, number, batch)
        return number

    def create(self, chain: Chain, record: Record, batch: Batch) -> Lease | None:
        columns = {**index.opening_columns(record), **index.closing_columns(record)}
        with self._database.write() as connection:
            number = self.insert(connection, chain, columns, batch)
        return None if number is None else self._hold(Lease(chain.episode_id, number, 1))

    def acquire(self, episode_id: str, number: int) -> Lease | None:
        """None while another driver lives."""
        with self._database.write() as connection:
            row = lock_head(connection, number)
            mine = any(held.number == number and held.token == row.token for held in self._lost())
            if not (mine or is_free(row.holder, row.expires)):
                return None
            lease = Lease(episode_id, number, row.token + 1, row.cancel)
            claim = heads.update().where(heads.c.episode == number)
            connection.execute(claim, {"token": lease.token, **self._terms()})
        return self._hold(lease)

    def append(self, lease: Lease, batch: Batch) -> None:
        database, last = self._database, batch.sealed[-1]
        if batch.labels or any(item.kind in _INDEXED for item in batch.sealed):
            with database.write() as connection:
                cancel = self._append(connection, lease, batch)
        else:
            added = [(lease.number, *e[:-1], deflated(e.payload or "")) for e in batch.sealed]
            with database.write_directly() as cursor:
                head = (last.seq + 1, last.hash, lease.number, lease.token)
                rows = cursor.execute(database.sql(_ADVANCE), head).fetchall()
                cancel = _still_held(lease, rows[0] if rows else None)
                cursor.executemany(database.sql(_ADD), added)
        lease.saw(cancel)

    def release(self, lease: Lease, batch: Batch, record: Record) -> bool:
        """Commit the ending and let go, unless a suspended episode's inbox is not empty."""
        with self._database.write() as connection:
            cancel = self._append(connection, lease, batch)
            if record.ending["status"] == "escalated":
                waiting = sa.select(escalations.c.id).where(
                    escalations.c.episode == lease.number,
                    escalations.c.state != "pending",
                    ~escalations.c.journaled,
                )
                if cancel is not None or connection.scalar(waiting.limit(1)) is not None:
                    lease.saw(cancel)
                    return False
            index.close_rows(self._database, connection, lease.number, record)
            self._update(connection, lease, {"holder": None, "expires": None, "cancel": None})
        with self._lock:
            self._held.discard(lease)
        return True

    def drop(self, lease: Lease) -> None:
        """Let go in mid-run. If the store is down, the renewer does so when it is back."""
        with self._lock:
            self._held.discard(lease)
            self._dropped.add(lease)
        try:
            with self._database.write() as connection:
                self._update(connection, lease, {"holder": None, "expires": None})
        except StoreError:
            return
        with self._lock:
            self._dropped.discard(lease)

    def _lost(self) -> list[Lease]:
        with self._lock:
            return list(self._dropped)

    def _update(self, connection: sa.Connection, lease: Lease, values: dict[str, object]) -> Any:
        fence = {"number": lease.number, "fence": lease.token}
        return connection.execute(_UPDATE_HEAD, {**fence, **values}).first()

    def _append(self, connection: sa.Connection, lease: Lease, batch: Batch) -> str | None:
        last = batch.sealed[-1] if batch.sealed else None
        head = {"length": last.seq + 1, "head": last.hash} if last else self._terms()
        cancel = _still_held(lease, self._update(connection, lease, head))
        if last is not None:
            self._store(connection, lease.number, batch)
        if batch.events and batch.events[0].kind == "resume":
            mark_running(connection, lease.number)
        return cancel

    def _store(self, connection: sa.Connection, number: int, batch: Batch) -> None:
        rows = [{"episode": number, **item._asdict()} for item in batch.sealed]
        connection.execute(_INSERT_EVENTS, rows)
        index.add_rows(self._database, connection, number, batch.events, batch.labels)

    def _hold(self, lease: Lease) -> Lease:
        with self._lock:
            self._held.add(lease)
            if self._renewer is None or not self._renewer.is_alive():
                self._renewer = threading.Thread(target=self._renew, name="rna-leases", daemon=True)
                self._renewer.start()
        return lease

    def _renew(self) -> None:
        renewed = time.monotonic()
        while True:
            time.sleep(min(_POLL_SECONDS, self._seconds / 4))
            with self._lock:
                held, dropped = list(self._held), list(self._dropped)
                if not held and not dropped:
                    self._renewer = None
                    return
            try:
                if time.monotonic() - renewed >= self._seconds / 4:
                    self._extend(held)
                    renewed = time.monotonic()
                    for lease in dropped:
                        self.drop(lease)
                self._poll(held)
            except (StoreError, RuntimeError) as error:
                log.warning("Leases were not renewed: %s", error)

    def _extend(self, held: list[Lease]) -> None:
        if held:
            expires = self._terms()["expires"]
            rows = [
                {"number": each.number, "fence": each.token, "expires": expires} for each in held
            ]
            with self._database.write() as connection:
                connection.execute(heads.update().where(_HELD), rows)

    def _poll(self, held: list[Lease]) -> None:
        by_number = {lease.number: lease for lease in held}
        if by_number:
            asked = sa.select(heads.c.episode, heads.c.cancel).where(
                heads.c.episode.in_(by_number), heads.c.cancel.is_not(None)
            )
            with self._database.read() as connection:
                rows = connection.execute(asked).all()
            for number, cancel in rows:
                by_number[number].saw(cancel)


def _still_held(lease: Lease, row: Any) -> str | None:
    """``row`` is what the fenced update returned. Gives any request to cancel."""
    if row is None:
        raise BusyError(
            f"Another process took over episode {lease.episode_id}, or it was erased. "
            f"See where it stands with: rna episodes show {lease.episode_id}"
        )
    cancel: str | None = row[0]
    return cancel


def lock_head(connection: sa.Connection, number: int) -> Any:
    """The episode's head, locked: the inbox and the driver take turns on this row."""
    return connection.execute(
        heads.select().where(heads.c.episode == number).with_for_update()
    ).one()


def mark_running(connection: sa.Connection, number: int) -> None:
    """From here on ``resume --stalled`` finds the episode, should nobody drive it."""
    connection.execute(
        episodes.update().where(episodes.c.number == number),
        {"status": index.RUNNING, "ended": None, "span": index.OPEN_SPAN},
    )
