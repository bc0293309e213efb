"""Costs across episodes."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from rna.contracts.base import Frozen, Money
from rna.episodes.storage.database import Database
from rna.episodes.storage.schema import costs, episodes
from rna.episodes.storage.search import Filters, conditions
from rna.errors import InputError

_GROUPS: dict[str, sa.ColumnElement[Any]] = {
    "day": costs.c.day,
    "agent": episodes.c.agent,
    "seam": costs.c.seam,
    "tool": costs.c.name,
    "model": costs.c.name,
    "principal": episodes.c.principal,
    "tenant": episodes.c.tenant,
}
_COUNTS = ("input_tokens", "output_tokens", "calls", "unpriced", "estimated")


class Spending(Frozen):
    """What one group of calls cost, as a row of `Store.costs`.

    Attributes:
        group: The group's value for each name in ``by``, such as ``{"agent": "support"}``.
        usd: Dollars, leaving out the unpriced calls.
        episodes: How many episodes made these calls.
        input_tokens: Tokens sent to models.
        output_tokens: Tokens that models wrote.
        calls: Attempts at a model or a tool.
        unpriced: How many calls were to a model with no known price.
        estimated: How many calls have an estimated cost instead of a provider's own count.
    """

    group: dict[str, str | None]
    usd: Money
    episodes: int
    input_tokens: int
    output_tokens: int
    calls: int
    unpriced: int
    estimated: int


def spending(database: Database, by: Sequence[str], filters: Filters) -> list[Spending]:
    if not by or not set(by) <= _GROUPS.keys() or {"tool", "model"} <= set(by):
        raise InputError(
            f"Group costs by any of {', '.join(_GROUPS)}, but not by both tool and model."
        )
    by = list(dict.fromkeys(by))
    groups = [_GROUPS[name] for name in by]
    sums = [sa.func.sum(costs.c[name]) for name in ("nano_usd", *_COUNTS)]
    query = (
        sa.select(sa.func.count(costs.c.episode.distinct()), *sums, *groups)
        .join_from(costs, episodes, episodes.c.number == costs.c.episode)
        .where(*conditions(filters), *(costs.c.kind == k for k in ("tool", "model") if k in by))
        .group_by(*groups)
        .order_by(*groups)
    )
    with database.read() as connection:
        return [
            Spending(
                group=dict(zip(by, rest[len(_COUNTS) :], strict=True)),
                usd=Decimal(nano) / 10**9,
                episodes=count,
                **dict(zip(_COUNTS, map(int, rest[: len(_COUNTS)]), strict=True)),
            )
            for count, nano, *rest in connection.execute(query)
        ]
