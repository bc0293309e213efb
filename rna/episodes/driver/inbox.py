"""Decisions, expiry and cancellation wait here until the episode's driver journals them."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa

from rna.contracts.escalation import Decision, Escalation
from rna.contracts.principal import Principal
from rna.episodes.driver.leases import lock_head, mark_running
from rna.episodes.journal.events import now, to_time
from rna.episodes.storage.database import Database
from rna.episodes.storage.hash_chain import key_id, sign
from rna.episodes.storage.index import RUNNING, plain
from rna.episodes.storage.lookup import stored_id
from rna.episodes.storage.schema import episodes, escalations, heads
from rna.errors import ConflictError, InputError, IntegrityError, NotFoundError
from rna.foundation.values import dumps, to_json

_JOINED = sa.select(escalations, episodes.c.id.label("episode_id")).join(
    episodes, episodes.c.number == escalations.c.episode
)


def _escalation(row: Any) -> Escalation:
    overdue = row.state == "pending" and row.expires <= now()
    return Escalation(
        **json.loads(row.body),
        episode_id=row.episode_id,
        state="expired" if overdue else row.state,
        decision=row.decision and json.loads(row.decision),
    )


def require_pending(current: Escalation) -> None:
    if current.state != "pending":
        by = f" by {current.decision.by}" if current.state == "decided" and current.decision else ""
        raise ConflictError(
            f"Escalation {current.id} is already {current.state}{by}. "
            f"See: rna episodes show {current.episode_id}"
        )


class Inbox:
    """A decision is signed like the chain, or writing to this table would approve anything."""

    def __init__(self, database: Database, key: bytes | None) -> None:
        self._database = database
        self._key = key

    def _signature(self, escalation_id: str, decision: str) -> bytes:
        return sign(self._key, f"{escalation_id}:{decision}".encode())

    def get(self, escalation_id: str) -> Escalation:
        with self._database.read() as connection:
            return _escalation(self._row(connection, escalation_id))

    def _row(self, connection: sa.Connection, escalation_id: str) -> Any:
        wanted = escalations.c.id == stored_id(escalation_id, "escalation", "id")
        row = connection.execute(_JOINED.where(wanted)).first()
        if row is None:
            raise NotFoundError(
                f"There is no escalation {escalation_id!r} in {self._database.name}. "
                "List them with: rna escalations list"
            )
        return row

    def find(
        self, *, pending: bool, tenant: str | None, episode_id: str | None, limit: int, offset: int
    ) -> list[Escalation]:
        query = _JOINED.order_by(escalations.c.created, escalations.c.id)
        if pending:
            query = query.where(escalations.c.state == "pending", escalations.c.expires > now())
        if tenant is not None:
            query = query.where(episodes.c.tenant == plain(tenant))
        if episode_id is not None:
            query = query.where(episodes.c.id == plain(episode_id))
        with self._database.read() as connection:
            return list(map(_escalation, connection.execute(query.limit(limit).offset(offset))))

    def confirmations(self, agent: str, principal: Principal, thread: str) -> list[Escalation]:
        """Those of one conversation, settled or not, oldest first."""
        query = _JOINED.where(
            episodes.c.thread == thread,
            episodes.c.principal == principal.id,
            episodes.c.tenant == principal.tenant,
            episodes.c.agent == agent,
            episodes.c.parent.is_(None),
            ~episodes.c.imported,
        ).order_by(escalations.c.created, escalations.c.id)
        with self._database.read() as connection:
            found = map(_escalation, connection.execute(query))
            return [each for each in found if each.kind == "confirmation"]

    def submit(self, escalation_id: str, decision: Decision) -> None:
        """Compare and set: of two answers to one escalation, the second is refused."""
        with self._database.write() as connection:
            number = self._row(connection, escalation_id).episode
            self._require_key(lock_head(connection, number))
            require_pending(_escalation(self._row(connection, escalation_id)))
            self._set(connection, escalation_id, "decided", decision)
            mark_running(connection, number)

    def _require_key(self, head: Any) -> None:
        """A decision under another key would use the escalation up, and never be followed."""
        if head.key_id != key_id(self._key):
            raise InputError(
                "Nothing was changed: the episode began with another RNA_SIGNING_KEY than this "
                "process has. Set the same one, or none if it had none."
            )

    def _set(self, connection: sa.Connection, id: str, state: str, decision: Decision) -> None:
        text = dumps(to_json(decision))
        connection.execute(
            escalations.update().where(escalations.c.id == id),
            {"state": state, "decision": text, "signature": self._signature(id, text)},
        )

    def cancel(self, number: int, decision: Decision) -> None:
        """Has no effect on an episode that has ended."""
        with self._database.write() as connection:
            self._require_key(lock_head(connection, number))
            status = connection.scalar(
                sa.select(episodes.c.status).where(episodes.c.number == number)
            )
            if status in (RUNNING, "escalated"):
                first = heads.update().where(heads.c.episode == number, heads.c.cancel.is_(None))
                connection.execute(first, {"cancel": dumps(to_json(decision))})
                mark_running(connection, number)

    def take(self, number: int) -> dict[str, Decision]:
        """The decisions that are not yet in the record, with any that have just expired."""
        mine = escalations.select().where(escalations.c.episode == number, ~escalations.c.journaled)
        taken = {}
        with self._database.write() as connection:
            lock_head(connection, number)
            for row in connection.execute(mine).all():
                if row.state != "pending":
                    self._require_signed(row)
                    taken[row.id] = Decision.model_validate_json(row.decision)
                elif row.expires <= now():
                    taken[row.id] = Decision(choice="expire", by="rna", at=to_time(row.expires))
                    self._set(connection, row.id, "expired", taken[row.id])
                    mark_running(connection, number)
        return taken

    def require_signed(self, escalation_id: str) -> None:
        """Checks a decision that is not in the record yet, if this process has the key for it."""
        with self._database.read() as connection:
            row = self._row(connection, escalation_id)
            signer = sa.select(heads.c.key_id).where(heads.c.episode == row.episode)
            if connection.scalar(signer) == key_id(self._key):
                self._require_signed(row)

    def _require_signed(self, row: Any) -> None:
        if row.signature != self._signature(row.id, row.decision):
            raise IntegrityError(
                f"The decision on escalation {row.id} does not match its signature, "
                "and was not followed. Find out who wrote it to the store."
            )

    def unannounced(self, episode_id: str | None, agent: str) -> list[Escalation]:
        """Pending escalations that nobody has been told of. A fork notifies no one."""
        query = _JOINED.where(
            escalations.c.state == "pending",
            escalations.c.expires > now(),
            ~escalations.c.notified,
            episodes.c.parent.is_(None),
            episodes.c.agent == agent,
        )
        if episode_id is not None:
            query = query.where(episodes.c.id == episode_id)
        with self._database.read() as connection:
            return list(map(_escalation, connection.execute(query.order_by(escalations.c.created))))

    def announced(self, escalation_id: str) -> None:
        with self._database.write() as connection:
            done = escalations.update().where(escalations.c.id == escalation_id)
            connection.execute(done, {"notified": True})
