"""Removing content for good: erasing keeps a chain that verifies, pruning keeps nothing."""

from __future__ import annotations

import time
from collections.abc import Iterable

import sqlalchemy as sa

from rna.contracts.base import Frozen
from rna.episodes.driver.leases import lock_head
from rna.episodes.journal.events import Event, now
from rna.episodes.storage import index, schema
from rna.episodes.storage.database import Database
from rna.episodes.storage.engines import BUSY_SECONDS, when_unlocked
from rna.episodes.storage.hash_chain import Chain, key_id
from rna.episodes.storage.schema import episodes, events, heads
from rna.episodes.storage.waiting import may_wait
from rna.errors import InputError, StoreError

_PERSONAL = ("principal", "tenant", "thread", "trace_id", "question", "answer")
_CONTENT = (schema.labels, schema.escalations, schema.memories, schema.reviews, schema.feedback)
_BATCH = 500


class Erasure(Frozen):
    """What `Store.erase` removed.

    Attributes:
        erased: The ids of the erased episodes, including forks.
        quoted_in: The ids of later turns of a conversation that recalled something from those
            episodes. Their own records still hold it until they are erased too.
    """

    erased: tuple[str, ...]
    quoted_in: tuple[str, ...]


def _with_forks(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> dict[int, str]:
    family = sa.select(episodes.c.number, episodes.c.id).where(wanted).cte(recursive=True)
    forks = sa.select(episodes.c.number, episodes.c.id).join(
        family, episodes.c.parent == family.c.id
    )
    return {row.number: row.id for row in connection.execute(sa.select(family.union(forks)))}


def _with_twins(wanted: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Widen ``wanted`` to both records of a request, since a rollout records old and new."""
    pair, ids = schema.observations.c, sa.select(episodes.c.id).where(wanted).correlate(None)
    twins = sa.select(pair.new).where(pair.old.in_(ids))
    return wanted | episodes.c.id.in_(twins.union(sa.select(pair.old).where(pair.new.in_(ids))))


def erase(database: Database, wanted: sa.ColumnElement[bool], key: bytes | None) -> Erasure:
    """Erase the episodes and every fork of them, since a fork holds copies."""
    with database.write() as connection:
        found = _with_forks(connection, _with_twins(wanted))
        for number, episode_id in sorted(found.items()):
            _erase_one(connection, number, episode_id, key)
        _mark_unscrubbed(database, connection)
        labels = schema.labels
        quoting = sa.and_(
            labels.c.kind == "recalled",
            labels.c.value.in_(sa.select(episodes.c.id).where(episodes.c.erased)),
        )
        pairs = sa.select(episodes.c.id, labels.c.value).join(
            labels, labels.c.episode == episodes.c.number
        )
        erased = set(found.values())
        rows = connection.execute(pairs.where(quoting).order_by(episodes.c.started))
        quoted_in = dict.fromkeys(user for user, source in rows if source in erased)
    _scrub(database)
    return Erasure(erased=tuple(found.values()), quoted_in=tuple(quoted_in))


def _erase_one(connection: sa.Connection, number: int, episode_id: str, key: bytes | None) -> None:
    head = lock_head(connection, number)
    row = connection.execute(episodes.select().where(episodes.c.number == number)).one()
    if row.erased:
        return
    if head.key_id is not None and head.key_id != key_id(key):
        raise InputError(
            f"Episode {episode_id} is signed, so its erasure must be too. "
            "Set RNA_SIGNING_KEY to its key. Nothing was erased."
        )
    chain = Chain(episode_id, None, head.key_id, head.length, head.head)
    mark = chain.seal(Event(head.length, "erase", now(), "", {}), key if head.key_id else None)
    connection.execute(events.update().where(events.c.episode == number), {"payload": None})
    connection.execute(events.insert(), {"episode": number, **mark._asdict()})
    # The new token fences out a driver that is still running.
    sealed = {"length": chain.length, "head": chain.head, "token": head.token + 1}
    cleared = dict.fromkeys(("salt", "holder", "expires", "cancel"))
    connection.execute(heads.update().where(heads.c.episode == number), sealed | cleared)
    columns = {**dict.fromkeys(_PERSONAL), "erased": True}
    if row.status in (index.RUNNING, "escalated"):
        columns |= {"status": "cancelled", "ended": mark.at, "span": index.SPANS[-1]}
    connection.execute(episodes.update().where(episodes.c.number == number), columns)
    _delete(connection, _CONTENT, [number])


def _delete(connection: sa.Connection, tables: Iterable[sa.Table], numbers: list[int]) -> None:
    for table in tables:
        connection.execute(table.delete().where(table.c.episode.in_(numbers)))


def prune(database: Database, before: int) -> int:
    """Delete episodes that ended before then. One that runs or waits is spared.

    So is one whose fork is kept: the fork holds copies, which an erasure finds through it.
    """
    forks = episodes.alias()
    forked = sa.select(forks.c.parent).where(forks.c.parent.is_not(None), ~forks.c.erased)
    old = sa.select(episodes.c.number).where(
        episodes.c.started < before,
        episodes.c.ended < before,
        episodes.c.status.not_in((index.RUNNING, "escalated")),
        episodes.c.id.not_in(forked),
    )
    with database.write() as connection:
        connection.execute(schema.observations.delete().where(schema.observations.c.at < before))
    pruned = 0
    while True:
        with database.write() as connection:
            numbers = list(connection.scalars(old.limit(_BATCH)))
            _delete(connection, (*_CONTENT, schema.costs, events, heads), numbers)
            connection.execute(episodes.delete().where(episodes.c.number.in_(numbers)))
            if numbers:
                _mark_unscrubbed(database, connection)
        pruned += len(numbers)
        if not numbers:
            _scrub(database, only_if_marked=True)
            return pruned


def _mark_unscrubbed(database: Database, connection: sa.Connection) -> None:
    """The mark commits with the deletion, so that a later run finishes a scrub that failed."""
    if database.sqlite:
        connection.exec_driver_sql("PRAGMA user_version = 1")


def _scrub(database: Database, *, only_if_marked: bool = False) -> None:
    """Deleted rows linger in SQLite's free pages and in its log until both are rewritten."""
    if not database.sqlite:
        return
    try:
        with database.exclusively() as connection:
            if only_if_marked and not connection.exec_driver_sql("PRAGMA user_version").scalar():
                return
            when_unlocked(connection.exec_driver_sql, "VACUUM")
            blocked = _checkpoint(connection)
            if not blocked:
                when_unlocked(connection.exec_driver_sql, "PRAGMA user_version = 0")
    except StoreError as error:
        cause = str(getattr(error.__cause__, "orig", None) or error.__cause__ or error)
        raise StoreError(
            f"The rows are gone, but their content remains in the files of {database.name}, which "
            f"could not be rewritten: {cause}. That needs free space of up to twice the store's "
            "size. The next erase or prune removes the content."
        ) from error
    if blocked:
        raise StoreError(
            f"The rows are gone, but a reader holds {database.name} open in a transaction, so "
            "their content is still in its files. Close that reader and erase again."
        )


def _checkpoint(connection: sa.Connection) -> bool:
    """Empty the log. True if a reader kept that from happening."""
    began = time.monotonic()
    while blocked := connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
        if not may_wait(time.monotonic() - began, BUSY_SECONDS):
            break
        time.sleep(0.02)
    return bool(blocked)
