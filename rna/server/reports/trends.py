"""Outcomes, cost and latency over time, added up by the database."""

from __future__ import annotations

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from rna.contracts.base import Frozen, Money
from rna.episodes import Store, database_of
from rna.episodes.journal import from_time
from rna.episodes.storage import Filters, conditions
from rna.episodes.storage.schema import costs, episodes, escalations
from rna.errors import InputError

_WIDTHS = (60, 300, 900, 3600, 6 * 3600, 86400, 7 * 86400)
_MOST_PERIODS = 60
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)


class Period(Frozen):
    """Episodes that started from `start` until `end`. Forks count towards cost only.

    `waiting` counts the escalated ones that can still be decided. Latency leaves out episodes that
    waited for a person, and `usd` the `unpriced` calls.
    """

    start: datetime
    end: datetime
    outcomes: dict[str, int]
    waiting: int
    usd: Money
    unpriced: int
    p50_ms: float | None
    p95_ms: float | None


class Trends(Frozen):
    seconds: int
    """The usual length of a period. The first and the last are cut to the range asked for."""
    total: Period
    periods: list[Period]


def trends(
    store: Store, since: datetime, zone: tzinfo | None, tenant: str | None, agent: str | None
) -> Trends:
    now = datetime.now(UTC)
    span = (now - since).total_seconds()
    seconds = next((each for each in _WIDTHS if 0 <= span <= each * _MOST_PERIODS), None)
    if seconds is None:
        raise InputError("since must be in the past, by at most 60 weeks. Write one such as 7d.")
    starts = [since, *_boundaries(since, now, timedelta(seconds=seconds), zone)]
    ends = [*starts[1:], now]
    chosen = conditions(Filters(since=since, until=now, tenant=tenant, agent=agent))
    before = (episodes.c.started < _number(from_time(end)) for end in ends)
    place = sa.case(*((each, _number(n)) for n, each in enumerate(before)))
    with database_of(store).read() as connection:
        whole = _measure(connection, episodes.c.started * _number(0), chosen, now)
        parts = _measure(connection, place, chosen, now)
    periods = enumerate(zip(starts, ends, strict=True))
    return Trends(
        seconds=seconds,
        total=Period(start=since, end=now, **whole[0]),
        periods=[Period(start=start, end=end, **parts[n]) for n, (start, end) in periods],
    )


def _boundaries(
    since: datetime, now: datetime, width: timedelta, zone: tzinfo | None
) -> list[datetime]:
    """The zone's own hours, midnights or Mondays in between, also where its clocks change."""
    local = since.astimezone(zone)
    first = local - (local.replace(tzinfo=UTC) - _A_MONDAY) % width
    if width <= timedelta(hours=1):  # an hour that comes twice is two periods
        first = first.astimezone(UTC)
    found = ((first + n * width).astimezone(UTC) for n in range(_MOST_PERIODS + 3))
    return [each for each in found if since < each < now]


def _number(value: int) -> sa.ColumnElement[int]:
    """Not a parameter, or PostgreSQL cannot tell that SELECT and GROUP BY hold one expression."""
    return sa.literal_column(str(value), sa.BigInteger)


def _measure(
    connection: sa.Connection,
    place: sa.ColumnElement[Any],
    chosen: list[sa.ColumnElement[bool]],
    now: datetime,
) -> dict[int, dict[str, Any]]:
    found: dict[int, dict[str, Any]] = defaultdict(
        lambda: {
            "outcomes": Counter(),
            "waiting": 0,
            "usd": 0,
            "unpriced": 0,
            "p50_ms": None,
            "p95_ms": None,
        }
    )
    real = [*chosen, episodes.c.parent.is_(None)]
    outcomes = sa.select(place, episodes.c.status, sa.func.count()).where(*real)
    for at, status, count in connection.execute(outcomes.group_by(place, episodes.c.status)):
        found[at]["outcomes"][status] = count
    undecided = sa.select(escalations.c.episode).where(
        escalations.c.state == "pending", escalations.c.expires > from_time(now)
    )
    waiting = sa.select(place, sa.func.count()).where(*real, episodes.c.number.in_(undecided))
    for at, count in connection.execute(waiting.group_by(place)):
        found[at]["waiting"] = count
    spent = (
        sa.select(place, sa.func.sum(costs.c.nano_usd), sa.func.sum(costs.c.unpriced))
        .join_from(episodes, costs, episodes.c.number == costs.c.episode)
        .where(*chosen)
    )
    for at, nano, unpriced in connection.execute(spent.group_by(place)):
        found[at] |= {"usd": Decimal(nano) / 10**9, "unpriced": int(unpriced)}
    for at, median, slow in connection.execute(_latencies(place, real)):
        found[at] |= {"p50_ms": median / 1000, "p95_ms": slow / 1000}
    return found


def _latencies(place: sa.ColumnElement[Any], chosen: list[sa.ColumnElement[bool]]) -> Any:
    took = episodes.c.ended - episodes.c.started
    waited = sa.exists().where(escalations.c.episode == episodes.c.number)
    share = sa.func.cume_dist().over(partition_by=place, order_by=took)
    ranked = (
        sa.select(place.label("place"), took.label("took"), share.label("share"))
        .where(*chosen, episodes.c.ended.is_not(None), ~waited)
        .subquery()
    )
    ranks = [sa.func.min(sa.case((ranked.c.share >= at, ranked.c.took))) for at in (0.5, 0.95)]
    return sa.select(ranked.c.place, *ranks).group_by(ranked.c.place)
