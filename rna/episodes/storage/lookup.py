"""Loads one episode's rows, and checks the index against its record."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from rna.episodes.journal.events import Record
from rna.episodes.storage import index
from rna.episodes.storage.database import Database
from rna.episodes.storage.hash_chain import Chain, Sealed, Verification
from rna.episodes.storage.schema import episodes, events, heads, labels
from rna.errors import InputError, IntegrityError, NotFoundError
from rna.foundation.values import clean_text


def stored_id(given: object, what: str, attribute: str) -> str:
    """An id as the store would hold it."""
    if not isinstance(given, str):
        hint = f"Pass its .{attribute}" if hasattr(given, attribute) else "Pass it as text"
        raise InputError(f"An {what} is named by its id, not by a {type(given).__name__}. {hint}.")
    return index.plain(clean_text(given)) or ""


def find_row(database: Database, episode_id: str) -> Any:
    """The episode's row. For a sub-agent's id it is the root's, whose record holds the child."""
    wanted = stored_id(episode_id, "episode", "episode_id")
    query = sa.select(episodes, heads).join(heads, heads.c.episode == episodes.c.number)
    as_child = sa.select(labels.c.episode).where(labels.c.kind == "child", labels.c.value == wanted)
    with database.read() as connection:
        row = connection.execute(query.where(episodes.c.id == wanted)).first()
        row = row or connection.execute(query.where(episodes.c.number.in_(as_child))).first()
    if row is None:
        raise NotFoundError(
            f"There is no episode {episode_id!r} in {database.name}. "
            "List them with: rna episodes list"
        )
    return row


def load_chain(database: Database, row: Any) -> Chain:
    columns: list[Any] = [events.c[name] for name in Sealed._fields]
    if database.sqlite:  # any column can be made to hold anything, which must read as an edit
        columns = [sa.cast(each, each.type) for each in columns]
    query = sa.select(*columns).where(events.c.episode == row.number).order_by(events.c.seq)
    head = heads.select().where(heads.c.episode == row.number)
    with database.read() as connection:
        if database.sqlite:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        now = connection.execute(head).first() or row
        sealed = [Sealed(*item) for item in connection.execute(query)]
    return Chain(row.id, now.salt, now.key_id, now.length, now.head, sealed)


def verify(database: Database, row: Any, key: bytes | None, head: str | None) -> Verification:
    chain = load_chain(database, row)
    verification = chain.verify(key, head)
    if not verification.ok or chain.erased:
        return verification
    try:
        record = chain.open(key)
    except IntegrityError as error:
        return verification.model_copy(update={"ok": False, "problem": str(error)})
    if problem := row_problem(row, record):
        return verification.model_copy(update={"ok": False, "problem": problem})
    return verification


def row_problem(row: Any, record: Record) -> str | None:
    """How an index row contradicts its record. The row was read first, so it may lag behind."""
    expected, closing = index.opening_columns(record), index.closing_columns(record)
    at_rest = row.length == len(record.events) and row.holder is None
    waits = row.status == index.RUNNING or (row.status == "escalated" and not at_rest)
    if not waits or row.answer is not None:  # only an episode that has ended has an answer
        expected |= closing
    edited = (column for column, value in expected.items() if getattr(row, column) != value)
    return next(
        (f"the {column} in its index row differs from its record" for column in edited), None
    )
