"""Finding episodes."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import AwareDatetime, Field

from rna.contracts.base import Frozen
from rna.episodes.driver.leases import is_free
from rna.episodes.journal.events import from_time, now, to_time
from rna.episodes.storage import index
from rna.episodes.storage.database import Database
from rna.episodes.storage.schema import episodes, escalations, feedback, heads, labels, reviews
from rna.errors import InputError

_EQUAL = ("status", "principal", "tenant", "agent", "thread", "trace_id", "parent")


class Filters(Frozen):
    """The conditions by which `Store.find` chooses episodes. All that are given must hold.

    Times must have a time zone.

    Attributes:
        at: Running at some moment from ``at`` to ``at + within``.
        within: The length of that window.
        since: Started at or after this time.
        until: Started before this time.
        status: Has this status.
        principal: Ran for the principal with this id.
        tenant: Ran for this tenant.
        agent: Was run by the agent with this name.
        tool: Used the tool with this name.
        thread: Belongs to a conversation with this name.
        trace_id: Has this OpenTelemetry trace id.
        parent: Is a fork of this episode.
        forks: False leaves forks out.
        tags: Has all of these tags.
        text: Has this text in its question or answer, ignoring case.
        feedback: Someone marked its answer ``"right"``, or ``"wrong"``.
        label: The audit labelled its answer ``"right"``, or ``"wrong"``.
        after: For paging, the id of the last episode of the previous page.
        limit: The size of a page, up to 10,000.
    """

    at: AwareDatetime | None = None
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
    forks: bool = True
    tags: tuple[str, ...] = ()
    text: str | None = None
    feedback: Literal["right", "wrong"] | None = None
    label: Literal["right", "wrong"] | None = None
    after: str | None = None
    limit: int = Field(default=50, ge=1, le=10_000)


class Summary(Frozen):
    """An episode as it appears in a list. `Store.get` returns the whole record.

    Attributes:
        episode_id: The episode's id.
        agent: The agent's name.
        status: The result's status, or ``"running"``.
        started: When it began.
        ended: When it ended, or None if it is running.
        principal: The caller's id.
        tenant: The caller's tenant.
        thread: The name of its conversation.
        trace_id: Its OpenTelemetry trace id.
        parent: The episode that it was forked from.
        question: What was asked.
        answer: The answer, if there is one.
        usd: What it cost in dollars, if that is known.
        tokens: The input and output tokens that it used, if that is known.
        erased: Whether its content was erased. Its question, answer, principal, tenant, thread and
            trace id are then None.
        imported: Whether it came from an export file.
    """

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
    if not filters.forks:
        found.append(episodes.c.parent.is_(None))
    if filters.tool is not None:
        found.append(_labelled("tool", filters.tool))
    found += [_labelled("tag", tag) for tag in filters.tags]
    for table, verdict in ((feedback, filters.feedback), (reviews, filters.label)):
        if verdict is not None:
            marked = table.c.correct == (verdict == "right")
            found.append(episodes.c.number.in_(sa.select(table.c.episode).where(marked)))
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
    """Episodes that could continue but that no live process runs, with their records' lengths."""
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
