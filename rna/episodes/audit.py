"""A random sample of answered episodes for people to label: it gives the live error rate."""

from __future__ import annotations

import math
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rna.contracts.base import Frozen
from rna.contracts.principal import Principal
from rna.episodes import reading, search
from rna.episodes.deciding import require_decider
from rna.episodes.events import now, to_time
from rna.episodes.index import plain
from rna.episodes.schema import episodes, reviews
from rna.episodes.search import Summary
from rna.episodes.secrets import mask
from rna.episodes.store import Store
from rna.episodes.values import clean_text
from rna.errors import ConflictError, InputError, NotFoundError

_Z = 1.959964  # 95%, two-sided
_LONGEST_NOTE = 10_000


class Review(Frozen):
    episode_id: str
    correct: bool
    by: str
    at: datetime
    note: str | None = None


class ErrorRate(Frozen):
    """Wrong answers among those reviewed, with a 95% Wilson interval. None before any review."""

    reviewed: int
    wrong: int
    pending: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None


def wilson(hits: int, count: int) -> tuple[float, float]:
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


class Audit:
    """``Agent(audit=0.05)`` puts one answer in twenty here. Only those can be labelled, since
    episodes that someone chose to look at would bias the rate.
    """

    def __init__(self, store: Store) -> None:
        self._database = store._database

    def _sample(self, tenant: str | None, agent: str | None) -> sa.Select[*tuple[Any, ...]]:
        conditions = search.conditions(search.Filters(tenant=tenant, agent=agent))
        joined = sa.select(episodes, reviews).join(reviews, reviews.c.episode == episodes.c.number)
        return joined.where(*conditions).order_by(reviews.c.created)

    def pending(
        self, *, tenant: str | None = None, agent: str | None = None, limit: int = 200
    ) -> list[Summary]:
        """Oldest first."""
        query = self._sample(tenant, agent).where(reviews.c.correct.is_(None)).limit(limit)
        with self._database.read() as connection:
            return list(map(search.summary, connection.execute(query)))

    def reviews(self, *, tenant: str | None = None, agent: str | None = None) -> list[Review]:
        query = self._sample(tenant, agent).where(reviews.c.correct.is_not(None))
        with self._database.read() as connection:
            return [
                Review(
                    episode_id=row.id,
                    correct=row.correct,
                    by=row.reviewer,
                    at=to_time(row.reviewed),
                    note=row.note,
                )
                for row in connection.execute(query)
            ]

    def review(
        self, episode_id: str, *, correct: bool, by: Principal, note: str | None = None
    ) -> Review:
        row = reading.find_row(self._database, episode_id)
        require_decider(by, row.tenant, f"whether {episode_id} is right")
        if note is not None and len(note) > _LONGEST_NOTE:
            raise InputError(f"The note is over {_LONGEST_NOTE:,} characters. Shorten it.")
        note, at = note and plain(mask(clean_text(note))), now()
        mine = reviews.c.episode == row.number
        label = {"correct": correct, "reviewer": by.id, "reviewed": at, "note": note}
        with self._database.write() as connection:
            first = reviews.update().where(mine, reviews.c.correct.is_(None))
            if not connection.execute(first, label).rowcount:
                if reviewer := connection.scalar(sa.select(reviews.c.reviewer).where(mine)):
                    raise ConflictError(f"Episode {row.id} was already reviewed by {reviewer}.")
                raise NotFoundError(f"Episode {row.id} is not in the sample. See: rna audit list")
        return Review(episode_id=row.id, correct=correct, by=by.id, at=to_time(at), note=note)

    def error_rate(self, *, tenant: str | None = None, agent: str | None = None) -> ErrorRate:
        sample = self._sample(tenant, agent).order_by(None)
        query = sample.with_only_columns(reviews.c.correct, sa.func.count()).group_by(
            reviews.c.correct
        )
        with self._database.read() as connection:
            counts = {row[0]: row[1] for row in connection.execute(query)}
        wrong, pending = counts.get(False, 0), counts.get(None, 0)
        if not (reviewed := wrong + counts.get(True, 0)):
            return ErrorRate(reviewed=0, wrong=0, pending=pending)
        low, high = wilson(wrong, reviewed)
        return ErrorRate(
            reviewed=reviewed,
            wrong=wrong,
            pending=pending,
            rate=wrong / reviewed,
            low=low,
            high=high,
        )
