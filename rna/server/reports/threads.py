"""Finds conversations. One is the episodes of one agent, principal, tenant and thread."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rna.contracts.base import Frozen
from rna.episodes import Store, database_of
from rna.episodes.journal import now, to_time
from rna.episodes.storage import Filters, Summary, conditions, summary
from rna.episodes.storage.schema import episodes, escalations, feedback
from rna.server.reports.integrity import Flaw, RowChecker

_KEY = ("agent", "principal", "tenant", "thread")


class ConversationSummary(Frozen):
    """`first` is its first turn. `waiting`, `right` and `wrong` count escalations and feedback."""

    first: Summary
    flaw: Flaw | None
    turns: int
    updated: datetime
    waiting: int
    right: int
    wrong: int


def find_conversations(
    store: Store, checker: RowChecker, filters: Filters, offset: int
) -> list[ConversationSummary]:
    """Those with a turn that matches, in the order of the latest such turn."""
    matching = episodes.select().where(
        *conditions(filters), episodes.c.thread.is_not(None), episodes.c.parent.is_(None)
    )
    turn, later = matching.subquery(), matching.subquery()
    same = [later.c[name] == turn.c[name] for name in _KEY if name != "tenant"]
    same.append(later.c.tenant.is_not_distinct_from(turn.c.tenant))
    latest = sa.select(turn).where(~sa.exists().where(*same, later.c.number > turn.c.number))
    page = latest.order_by(turn.c.started.desc()).limit(filters.limit).offset(offset)
    with database_of(store).read() as connection:
        counted = [_counted(connection, summary(row)) for row in connection.execute(page).all()]
    found = []
    for row, counts in counted:
        first, flaw = checker.check(store, row)
        found.append(ConversationSummary(first=first, flaw=flaw, **counts))
    return found


def turns_with(store: Store, member: Summary, limit: int) -> tuple[list[Summary], int]:
    """The last turns of the conversation that ``member`` is in, oldest first, and its length."""
    chosen = _same_conversation(member)
    newest = episodes.select().where(*chosen).order_by(episodes.c.started.desc()).limit(limit)
    with database_of(store).read() as connection:
        rows = connection.execute(newest).all()
        count = connection.scalar(sa.select(sa.func.count()).where(*chosen))
    return [summary(row) for row in reversed(rows)], count or 0


def _same_conversation(member: Summary) -> list[sa.ColumnElement[bool]]:
    if member.thread is None or member.parent is not None:
        return [episodes.c.id == member.episode_id]
    return [*(episodes.c[n] == getattr(member, n) for n in _KEY), episodes.c.parent.is_(None)]


def _counted(connection: sa.Connection, member: Summary) -> tuple[Summary, dict[str, Any]]:
    chosen = _same_conversation(member)

    def count(table: sa.Table, *having: sa.ColumnElement[bool]) -> sa.ScalarSelect[int]:
        joined = sa.select(sa.func.count()).where(table.c.episode == episodes.c.number)
        return joined.where(*chosen, *having).correlate(None).scalar_subquery()

    totals = sa.select(
        sa.func.count().label("turns"),
        sa.func.max(sa.func.coalesce(episodes.c.ended, episodes.c.started)).label("updated"),
        count(escalations, escalations.c.state == "pending", escalations.c.expires > now()).label(
            "waiting"
        ),
        count(feedback, feedback.c.correct).label("right"),
        count(feedback, ~feedback.c.correct).label("wrong"),
    ).where(*chosen)
    counts = dict(connection.execute(totals).mappings().one())
    first = connection.execute(
        episodes.select().where(*chosen).order_by("started").limit(1)
    ).first()
    updated = to_time(counts["updated"]) if counts["updated"] else member.started
    return summary(first) if first else member, counts | {"updated": updated}
