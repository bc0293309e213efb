"""The episode store, as reviewers and operators use it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from types import TracebackType
from typing import Any, Self

from pydantic import ValidationError

from rna.contracts.base import checked
from rna.contracts.escalation import Escalation
from rna.episodes import erasure, export, index, reading, search
from rna.episodes.chain import Chain, Verification
from rna.episodes.database import Database
from rna.episodes.episode import Episode
from rna.episodes.events import from_time
from rna.episodes.inbox import Inbox
from rna.episodes.leases import Batch, Leases
from rna.episodes.schema import episodes
from rna.episodes.search import Filters, Summary
from rna.episodes.secrets import Secret, mark_secret
from rna.episodes.spending import Spending, spending
from rna.errors import ConflictError, ErasedError, InputError, NotFoundError

Location = str | os.PathLike[str]


def key_from(given: str | Secret | None = None) -> bytes | None:
    key = (
        given.reveal() if isinstance(given, Secret) else given or os.environ.get("RNA_SIGNING_KEY")
    )
    if key:
        mark_secret(key)
    return key.encode() if key else None


def opened(chain: Chain, key: bytes | None) -> Episode:
    """An episode from a chain that came from outside, and may hold anything."""
    episode = Episode(chain.episode_id, chain.open(key))
    try:
        _ = episode.agent, episode.result, episode.principal, episode.lineage, episode.timeline()
        index.opening_columns(episode.record)
    except (ValidationError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"Episode {chain.episode_id} is not in a form that this rna knows "
            f"({type(error).__name__}). If a newer release wrote it, upgrade rna-agents."
        ) from error
    return episode


class Store:
    """Episodes in SQLite or PostgreSQL. It is safe to share between threads and processes.

    ``url`` defaults to ``$RNA_STORE``, then to ``episodes.db`` under ``$RNA_HOME``.
    ``signing_key`` defaults to ``$RNA_SIGNING_KEY``. A driver that is silent for
    ``lease_seconds`` counts as dead.
    """

    def __init__(
        self,
        url: Location | None = None,
        *,
        signing_key: str | Secret | None = None,
        lease_seconds: float = 30,
    ) -> None:
        if lease_seconds <= 0:
            raise InputError("lease_seconds must be positive.")
        self._database = Database(url)
        self._key = key_from(signing_key)
        self._leases = Leases(self._database, lease_seconds)
        self._inbox = Inbox(self._database, self._key)

    def find(self, **filters: Any) -> list[Summary]:
        """One page, newest first. The filters are the fields of `Filters`."""
        return search.find(self._database, checked(Filters, **filters))

    def scan(self, **filters: Any) -> Iterator[Summary]:
        """Every match, a page at a time."""
        while page := self.find(**{"limit": 500, **filters}):
            yield from page
            filters["after"] = page[-1].episode_id

    def summary(self, episode_id: str) -> Summary:
        return search.summary(reading.find_row(self._database, episode_id))

    def get(self, episode_id: str) -> Episode:
        """The whole episode, after checking its chain."""
        chain = self._chain(episode_id)
        return Episode.within(chain.episode_id, chain.open(self._key), episode_id)

    def load(self, source: Location) -> Episode:
        """An episode by its id, or from an export file, which touches no database."""
        return (
            opened(export.read(source), self._key)
            if self._is_file(source)
            else self.get(str(source))
        )

    def stalled(self, agent: str | None = None) -> list[str]:
        """The ids of episodes that could go on and have no live driver."""
        return list(search.stalled(self._database, agent))

    def escalation(self, escalation_id: str) -> Escalation:
        return self._inbox.get(escalation_id)

    def escalations(
        self,
        *,
        pending: bool = True,
        tenant: str | None = None,
        episode_id: str | None = None,
        limit: int = 200,
        offset: int = 0,
    ) -> list[Escalation]:
        """Oldest first."""
        return self._inbox.find(
            pending=pending, tenant=tenant, episode_id=episode_id, limit=limit, offset=offset
        )

    def costs(self, by: Sequence[str] = ("day",), **filters: Any) -> list[Spending]:
        groups = [by] if isinstance(by, str) else by
        return spending(self._database, groups, checked(Filters, **filters))

    def verify(self, source: Location, *, head: str | None = None) -> Verification:
        """``head`` is one from an earlier verification, which the chain must still contain."""
        if self._is_file(source):
            return export.read(source).verify(self._key, head)
        row = reading.find_row(self._database, str(source))
        return reading.verify(self._database, row, self._key, head)

    def export(self, episode_id: str) -> str:
        """The episode and its sub-agents as JSON text that replays with no database."""
        chain = self._chain(episode_id)
        if not chain.erased:
            chain.open(self._key)
        return export.write(chain)

    def import_file(self, path: Location) -> str:
        """Add an export to this store, and give its id. Importing it twice changes nothing."""
        chain = export.read(path)
        record = opened(chain, self._key).record
        columns = {**index.opening_columns(record), **index.closing_columns(record)}
        batch = Batch(record.events, chain.sealed, index.labels_of(record.events))
        with self._database.write() as connection:
            number = self._leases.insert(connection, chain, columns | {"imported": True}, batch)
            if number is not None:
                index.close_rows(self._database, connection, number, record)
        if number is None and reading.find_row(self._database, chain.episode_id).erased:
            raise ErasedError(
                f"Episode {chain.episode_id} was erased from this store, and stays so. "
                "Replay the file itself, or import it into another store with --store."
            )
        if number is None and chain.head not in (
            e.hash for e in self._chain(chain.episode_id).sealed
        ):
            raise ConflictError(
                f"This store holds another or an earlier record of {chain.episode_id}, which was "
                "kept. Import into another store with --store."
            )
        return chain.episode_id

    def erase(
        self,
        episode_id: str | None = None,
        *,
        principal: str | None = None,
        tenant: str | None = None,
    ) -> erasure.Erasure:
        """Remove the content of one episode or of a principal's, with their forks and memories."""
        if (episode_id is None) == (principal is None):
            raise InputError("Name an episode or a principal to erase, and not both.")
        if not all(isinstance(each, str | None) for each in (episode_id, principal, tenant)):
            raise InputError("erase takes ids as text, such as principal=user.id.")
        if episode_id is not None:
            wanted = episodes.c.number == reading.find_row(self._database, episode_id).number
        else:
            wanted = episodes.c.principal == index.plain(principal)
        if tenant is not None:
            wanted &= episodes.c.tenant == index.plain(tenant)
        return erasure.erase(self._database, wanted, self._key)

    def prune(self, older_than: timedelta) -> int:
        """Delete episodes that ended longer ago, and count them. Those that wait are spared."""
        return erasure.prune(self._database, from_time(datetime.now(UTC) - older_than))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self._database.name!r})"

    def _is_file(self, source: Location) -> bool:
        """An episode's id holds no slash and does not end in .json. It outranks a file's name."""
        if isinstance(source, os.PathLike):
            source = os.fspath(source)
        text = reading.stored_id(source, "episode", "episode_id")
        if "/" in text or "\\" in text or text.lower().endswith(".json"):
            return True
        if not os.path.isfile(text):
            return False
        try:
            return not self.summary(text)
        except NotFoundError:
            return True

    def _chain(self, episode_id: str) -> Chain:
        return reading.load_chain(self._database, reading.find_row(self._database, episode_id))
