"""A random sample of answered episodes for people to label: it gives the live error rate."""

from __future__ import annotations

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rna.contracts.base import Frozen, checked
from rna.contracts.principal import Principal
from rna.episodes.driver.decisions import require_decider
from rna.episodes.journal.events import now, to_time
from rna.episodes.storage import lookup, search
from rna.episodes.storage.index import plain
from rna.episodes.storage.schema import episodes, reviews
from rna.episodes.storage.search import Summary
from rna.episodes.store import Store, database_of
from rna.errors import ConflictError, InputError, NotAllowedError, NotFoundError
from rna.foundation.secrets import mask
from rna.foundation.values import clean_text
from rna.foundation.wilson import wilson

_LONGEST_NOTE = 10_000


class Review(Frozen):
    """A reviewer's label on a sampled answer.

    Attributes:
        episode_id: The episode that gave the answer.
        correct: Whether the answer was right.
        by: The reviewer's id.
        at: When it was labelled.
        note: The reviewer's comment.
    """

    episode_id: str
    correct: bool
    by: str
    at: datetime
    note: str | None = None


class ErrorRate(Frozen):
    """The share of wrong answers in the audit sample, with a 95% Wilson interval.

    Attributes:
        reviewed: How many answers have been labelled.
        wrong: How many of those were wrong.
        pending: How many sampled answers still wait for a label.
        rate: ``wrong / reviewed``. It is None before any review, as are the bounds.
        low: The lower bound of the interval.
        high: The upper bound of the interval.
    """

    reviewed: int
    wrong: int
    pending: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None


def _review(row: Any) -> Review:
    at = to_time(row.reviewed)
    return Review(episode_id=row.id, correct=row.correct, by=row.reviewer, at=at, note=row.note)


class Audit:
    """A random sample of answers for people to label, which measures the live error rate.

    ``Agent(audit=0.05)`` puts one answer in twenty in the sample. Only those can be labelled, since
    episodes that someone chose to look at would bias the rate.

    Args:
        store: The store that holds the episodes.

    Example:
        >>> audit = Audit(agent.store)
        >>> audit.review(audit.pending()[0].episode_id, correct=True, by=reviewer)
        >>> print(audit.error_rate().rate)
    """

    def __init__(self, store: Store) -> None:
        self._database = database_of(store)

    def _sample(
        self, tenant: str | None, agent: str | None, since: datetime | None = None
    ) -> sa.Select[*tuple[Any, ...]]:
        filters = checked(search.Filters, tenant=tenant, agent=agent, since=since)
        conditions = search.conditions(filters)
        joined = sa.select(episodes, reviews).join(reviews, reviews.c.episode == episodes.c.number)
        return joined.where(*conditions).order_by(reviews.c.created, reviews.c.episode)

    def pending(
        self,
        *,
        tenant: str | None = None,
        agent: str | None = None,
        limit: int = 200,
        offset: int = 0,
    ) -> list[Summary]:
        """Return the sampled episodes that have no label yet, oldest first.

        Args:
            tenant: Only this tenant's episodes.
            agent: Only episodes of the agent with this name.
            limit: The most to return.
            offset: How many to skip, for a later page.
        """
        query = self._sample(tenant, agent).where(reviews.c.correct.is_(None)).limit(limit)
        with self._database.read() as connection:
            return list(map(search.summary, connection.execute(query.offset(offset))))

    def reviews(self, *, tenant: str | None = None, agent: str | None = None) -> list[Review]:
        """Return the labels given so far, in the order that their episodes were sampled.

        Args:
            tenant: Only this tenant's episodes.
            agent: Only episodes of the agent with this name.
        """
        query = self._sample(tenant, agent).where(reviews.c.correct.is_not(None))
        with self._database.read() as connection:
            return list(map(_review, connection.execute(query)))

    def is_sampled(self, episode_id: str) -> bool:
        """Return whether an episode is in the sample, with a label or without.

        Args:
            episode_id: The episode.
        """
        return self._row(episode_id) is not None

    def label_of(self, episode_id: str) -> Review | None:
        """Return an episode's label, or None if it has none.

        Args:
            episode_id: The episode.
        """
        row = self._row(episode_id)
        return None if row is None or row.correct is None else _review(row)

    def _row(self, episode_id: str) -> Any:
        wanted = episodes.c.id == lookup.stored_id(episode_id, "episode", "episode_id")
        with self._database.read() as connection:
            return connection.execute(self._sample(None, None).where(wanted)).first()

    def review(
        self, episode_id: str, *, correct: bool, by: Principal, note: str | None = None
    ) -> Review:
        """Label a sampled answer as right or wrong. The first label stands.

        Args:
            episode_id: An episode from `pending`.
            correct: Whether its answer was right.
            by: The reviewer, who needs the scope ``escalations:decide``.
            note: A comment of up to 10,000 characters.

        Raises:
            NotAllowedError: If the reviewer lacks the scope, belongs to another tenant, or is the
                one who asked.
            NotFoundError: If the episode does not exist or is not in the sample.
            ConflictError: If it already has a label.
            InputError: If the note is too long.
        """
        row = lookup.find_row(self._database, episode_id)
        require_decider(by, row.tenant, f"whether {episode_id} is right")
        if by.id == row.principal:
            raise NotAllowedError(f"{by.id} asked this question, so someone else must label it.")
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

    def error_rate(
        self, *, tenant: str | None = None, agent: str | None = None, since: datetime | None = None
    ) -> ErrorRate:
        """Return the share of labelled answers that were wrong, with its confidence interval.

        Args:
            tenant: Only this tenant's episodes.
            agent: Only episodes of the agent with this name.
            since: Only episodes that started at or after this time.
        """
        sample = self._sample(tenant, agent, since).order_by(None)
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
