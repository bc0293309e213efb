"""Finding episodes."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import AwareDatetime, Field

from rna.contracts.base import Frozen
from rna.episodes import index
from rna.episodes.database import Database
from rna.episodes.events import from_time, now, to_time
from rna.episodes.leases import is_free
from rna.episodes.schema import episodes, escalations, heads, labels
from rna.errors import InputError

_EQUAL = ("status", "principal", "tenant", "agent", "thread", "trace_id", "parent")


class Filters(Frozen):
    """All that are given must hold. ``since`` and ``until`` bound the start."""

    at: AwareDatetime | None = None
    """Running at some moment from ``at`` to ``at + within``."""
    within: timedelta = timedelta(minutes=1)
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    status: (
        Literal[
            "running", "answered", "replied", "inconclusive", "escalated", "failed", "cancelled"
        ]
        | None
    ) = None
    principal: str | None = None
    tenant: str | None = None
    agent: str | None = None
    tool: str | None = None
    thread: str | None = None
    trace_id: str | None = None
    parent: str | None = None
    tags: tuple[str, ...] = ()
    text: str | None = None
    """In the question or the answer, in any case."""
    after: str | None = None
    """The last episode of the previous page."""
    limit: int = Field(default=50, ge=1, le=10_000)


class Summary(Frozen):
    episode_id: str
    agent: str
    status: str
    started: AwareDatetime
    ended: AwareDatetime | None
    principal: str | None
    tenant: str | None
    thread: str | None
    trace_id: str | None
    parent: str | None
    question: str | None
    answer: str | None
    usd: Decimal | None
    tokens: int | None
    erased: bool
    imported: bool


def summary(row: Any) -> Summary:
    own = {name: getattr(row, name) for name in Summary.model_fields if name != "episode_id"}
    times = {"started": to_time(row.started), "ended": row.ended and to_time(row.ended)}
    return Summary(episode_id=row.id, **own | times)


def _running_at(first: int, last: int) -> sa.ColumnElement[bool]:
    number, span, started = episodes.c.number, episodes.c.span, episodes.c.started
    unfinished = (span == index.OPEN_SPAN, episodes.c.status == "escalated")
    ranges = [sa.select(number).where(each, started < last) for each in unfinished]
    ranges += [
        sa.select(number).where(
            span == each,
            started >= first - index.span_micros(each),
            started < last,
            episodes.c.ended >= first,
        )
        for each in index.SPANS
    ]
    return number.in_(sa.union_all(*ranges))


def _labelled(kind: str, value: str) -> sa.ColumnElement[bool]:
    having = sa.select(labels.c.episode).where(labels.c.kind == kind)
    return episodes.c.number.in_(having.where(labels.c.value == index.plain(value)))


def conditions(filters: Filters) -> list[sa.ColumnElement[bool]]:
    found = [
        episodes.c[name] == index.plain(getattr(filters, name))
        for name in _EQUAL
        if getattr(filters, name) is not None
    ]
    if filters.at is not None:
        first = from_time(filters.at)
        found.append(_running_at(first, first + filters.within // timedelta(microseconds=1)))
    if filters.since is not None:
        found.append(episodes.c.started >= from_time(filters.since))
    if filters.until is not None:
        found.append(episodes.c.started < from_time(filters.until))
    if filters.tool is not None:
        found.append(_labelled("tool", filters.tool))
    found += [_labelled("tag", tag) for tag in filters.tags]
    if filters.text:
        text = (index.plain(filters.text) or "").lower()
        # SQLite's own lower() knows only ASCII; the connection replaces it with Python's.
        columns = (sa.func.lower(episodes.c.question), sa.func.lower(episodes.c.answer))
        found.append(sa.or_(*(column.contains(text, autoescape=True) for column in columns)))
    return found


def find(database: Database, filters: Filters) -> list[Summary]:
    """Newest first."""
    order = (episodes.c.started, episodes.c.number)
    query = episodes.select().where(*conditions(filters)).limit(filters.limit)
    with database.read() as connection:
        if filters.after is not None:
            wanted = episodes.c.id == index.plain(filters.after)
            last = connection.execute(sa.select(*order).where(wanted)).first()
            if last is None:
                raise InputError(f"No page ends at {filters.after!r}. Start from the first page.")
            query = query.where(order[0] <= last[0], (order[0] < last[0]) | (order[1] < last[1]))
        rows = connection.execute(query.order_by(*(column.desc() for column in order)))
        return list(map(summary, rows))


def stalled(database: Database, agent: str | None) -> dict[str, int]:
    """Episodes that could move and have no live driver, each with the length of its record."""
    overdue = sa.select(escalations.c.episode).where(
        escalations.c.state == "pending", escalations.c.expires <= now()
    )
    query = (
        sa.select(episodes.c.id, heads.c.holder, heads.c.expires, heads.c.length)
        .join(heads, heads.c.episode == episodes.c.number)
        .where((episodes.c.status == index.RUNNING) | episodes.c.number.in_(overdue))
        # An imported copy may still be running where it came from.
        .where(~episodes.c.erased, ~episodes.c.imported)
        .order_by(episodes.c.started)
    )
    if agent is not None:
        query = query.where(episodes.c.agent == agent)
    with database.read() as connection:
        rows = connection.execute(query).all()
    return {row.id: row.length for row in rows if is_free(row.holder, row.expires)}
