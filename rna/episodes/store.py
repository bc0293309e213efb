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
from rna.episodes.budget.costs import Spending, spending
from rna.episodes.driver.inbox import Inbox
from rna.episodes.driver.leases import Batch, Leases
from rna.episodes.episode import Episode
from rna.episodes.journal.events import from_time
from rna.episodes.storage import erasure, export, index, lookup, search
from rna.episodes.storage.database import Database
from rna.episodes.storage.hash_chain import Chain, Verification
from rna.episodes.storage.schema import episodes
from rna.episodes.storage.search import Filters, Summary
from rna.errors import ConflictError, ErasedError, InputError, NotFoundError
from rna.foundation.secrets import Secret, mark_secret

Location = str | os.PathLike[str]
_LONGEST_TIMEOUT = 86_400


def key_from(given: str | Secret | None = None) -> bytes | None:
    key = (
        given.reveal() if isinstance(given, Secret) else given or os.environ.get("RNA_SIGNING_KEY")
    )
    if key:
        mark_secret(key)
    return key.encode() if key else None


def opened(chain: Chain, key: bytes | None) -> Episode:
    """Open an imported chain as an episode, checking that this release can read all of it."""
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
    """The database of episodes, in SQLite or PostgreSQL. Threads and processes may share it.

    Any method that uses the database can raise `StoreError`.

    Args:
        url: A database URL, or the path of a SQLite file. By default ``$RNA_STORE``, and otherwise
            ``episodes.db`` under ``$RNA_HOME``.
        signing_key: The key that signs each episode's hash chain. By default ``$RNA_SIGNING_KEY``.
            Without one, chains are hashed but not signed.
        lease_seconds: How long a process that runs an episode may be silent before it counts as
            dead, and another may take over.
        timeout: Seconds to wait for PostgreSQL to answer one statement, before a `StoreError`.

    Raises:
        InputError: If ``lease_seconds`` or ``timeout`` is not positive.

    Example:
        >>> with Store("episodes.db") as store:
        ...     for found in store.find(status="failed", limit=10):
        ...         print(found.question, store.get(found.episode_id).result.reason)
    """

    def __init__(
        self,
        url: Location | None = None,
        *,
        signing_key: str | Secret | None = None,
        lease_seconds: float = 30,
        timeout: float = 30,
    ) -> None:
        if lease_seconds <= 0:
            raise InputError("lease_seconds must be positive.")
        if not 0 < timeout <= _LONGEST_TIMEOUT:
            raise InputError("timeout must be positive, and at most a day.")
        self._database = Database(url, timeout)
        self._key = key_from(signing_key)
        self._leases = Leases(self._database, lease_seconds)
        self._inbox = Inbox(self._database, self._key)

    def find(self, **filters: Any) -> list[Summary]:
        """Return one page of episodes, newest first.

        Args:
            **filters: The fields of `Filters`, such as ``status``, ``principal``, ``since`` and
                ``text``. ``limit`` (50 by default) and ``after`` choose the page.

        Raises:
            InputError: If a filter is unknown or invalid.
        """
        return search.find(self._database, checked(Filters, **filters))

    def scan(self, **filters: Any) -> Iterator[Summary]:
        """Iterate over all matching episodes, newest first, fetching a page at a time.

        Args:
            **filters: As for `find`. Here ``limit`` is the size of a page, and not a total.
        """
        while page := self.find(**{"limit": 500, **filters}):
            yield from page
            filters["after"] = page[-1].episode_id

    def summary(self, episode_id: str) -> Summary:
        """Return an episode's summary without reading its events.

        Args:
            episode_id: The episode's id. A sub-agent's id gives the summary of its root episode.

        Raises:
            NotFoundError: If there is no such episode.
        """
        return search.summary(lookup.find_row(self._database, episode_id))

    def get(self, episode_id: str) -> Episode:
        """Return a whole episode, after checking its hash chain.

        Args:
            episode_id: The id of an episode, or of a sub-agent's episode within one.

        Raises:
            NotFoundError: If there is no such episode.
            IntegrityError: If the record has been changed.
            ErasedError: If its content was erased.
        """
        row = lookup.find_row(self._database, episode_id)
        record = lookup.load_chain(self._database, row).open(self._key)
        record.row_problem = lookup.row_problem(row, record)
        return Episode.within(row.id, record, episode_id)

    def load(self, source: Location) -> Episode:
        """Return an episode from this store, as `get` does, or from an export file.

        Args:
            source: An episode's id, or the path of an export. A file is not added to the store.

        Raises:
            InputError: If there is no such episode, or the file cannot be read as an export.
            IntegrityError: If the record has been changed.
            ErasedError: If its content was erased.
        """
        return (
            opened(export.read(source), self._key)
            if self._is_file(source)
            else self.get(str(source))
        )

    def stalled(self, agent: str | None = None) -> list[str]:
        """Return the ids of episodes that could continue but that no live process is running.

        These were interrupted, or wait on an escalation that has expired. `Agent.resume` continues
        one.

        Args:
            agent: Only episodes of the agent with this name.
        """
        return list(search.stalled(self._database, agent))

    def escalation(self, escalation_id: str) -> Escalation:
        """Return one escalation, whether or not it has been decided.

        Args:
            escalation_id: Its id.

        Raises:
            NotFoundError: If there is no such escalation.
        """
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
        """Return a page of escalations, oldest first.

        Args:
            pending: Only those that can still be decided. False includes all others too.
            tenant: Only those of this tenant's episodes.
            episode_id: Only those of this episode.
            limit: The most to return.
            offset: How many to skip.
        """
        return self._inbox.find(
            pending=pending, tenant=tenant, episode_id=episode_id, limit=limit, offset=offset
        )

    def costs(self, by: Sequence[str] = ("day",), **filters: Any) -> list[Spending]:
        """Add up what episodes spent, in groups. An episode counts once it ends or suspends.

        Args:
            by: What to group by: any of ``day``, ``agent``, ``seam``, ``tool``, ``model``,
                ``principal`` and ``tenant``, but not both ``tool`` and ``model``.
            **filters: The fields of `Filters`, which choose the episodes.

        Raises:
            InputError: If a grouping or a filter cannot be used.

        Example:
            >>> store.costs(["day", "model"], tenant="acme")
        """
        groups = [by] if isinstance(by, str) else by
        return spending(self._database, groups, checked(Filters, **filters))

    def verify(self, source: Location, *, head: str | None = None) -> Verification:
        """Check an episode's hash chain and signature. A fault is reported, not raised.

        Args:
            source: An episode's id, or the path of an export.
            head: The ``head`` of an earlier verification. The chain must still contain it, which
                detects a rollback.

        Raises:
            InputError: If there is no such episode, or the file cannot be read as an export.
        """
        if self._is_file(source):
            return export.read(source).verify(self._key, head)
        row = lookup.find_row(self._database, str(source))
        return lookup.verify(self._database, row, self._key, head)

    def export(self, episode_id: str) -> str:
        """Return an episode and its sub-agents as JSON text, which replays without a database.

        Args:
            episode_id: The episode's id.

        Raises:
            NotFoundError: If there is no such episode.
            IntegrityError: If the record has been changed.
        """
        chain = self._chain(episode_id)
        if not chain.erased:
            chain.open(self._key)
        return export.write(chain)

    def import_file(self, path: Location) -> str:
        """Add an exported episode to this store. Importing it twice changes nothing.

        Args:
            path: The export file.

        Returns:
            The episode's id.

        Raises:
            InputError: If the file cannot be read as an export.
            IntegrityError: If the record has been changed.
            ConflictError: If the store holds a different or an earlier record under that id.
            ErasedError: If the episode was erased, in the file or from this store.
        """
        chain = export.read(path)
        record = opened(chain, self._key).record
        columns = {**index.opening_columns(record), **index.closing_columns(record)}
        batch = Batch(record.events, chain.sealed, index.labels_of(record.events))
        with self._database.write() as connection:
            number = self._leases.insert(connection, chain, columns | {"imported": True}, batch)
            if number is not None:
                index.close_rows(self._database, connection, number, record)
        if number is None and lookup.find_row(self._database, chain.episode_id).erased:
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
        """Permanently remove the content of one episode, or of all of a principal's episodes.

        Their forks and memories are erased too. The hash chains remain, and still verify.

        Args:
            episode_id: The episode to erase.
            principal: The id of the principal whose episodes to erase, instead of ``episode_id``.
            tenant: Erase only episodes of this tenant.

        Returns:
            What was erased, and which later episodes still quote it.

        Raises:
            InputError: Unless exactly one of ``episode_id`` and ``principal`` is given, or if an
                episode is signed with a key that this store does not have.
            NotFoundError: If there is no such episode.
        """
        if (episode_id is None) == (principal is None):
            raise InputError("Name an episode or a principal to erase, and not both.")
        if not all(isinstance(each, str | None) for each in (episode_id, principal, tenant)):
            raise InputError("erase takes ids as text, such as principal=user.id.")
        if episode_id is not None:
            wanted = episodes.c.number == lookup.find_row(self._database, episode_id).number
        else:
            wanted = episodes.c.principal == index.plain(principal)
        if tenant is not None:
            wanted &= episodes.c.tenant == index.plain(tenant)
        return erasure.erase(self._database, wanted, self._key)

    def prune(self, older_than: timedelta) -> int:
        """Delete old episodes entirely, except those that run, wait, or have a fork that is kept.

        Args:
            older_than: How long ago an episode must have ended.

        Returns:
            How many episodes were deleted.
        """
        return erasure.prune(self._database, from_time(datetime.now(UTC) - older_than))

    def close(self) -> None:
        """Close the store's database connections."""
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
        """Whether ``source`` is a file. If it names both an episode and a file, the episode wins.

        An episode's id never holds a slash or ends in ``.json``.
        """
        if isinstance(source, os.PathLike):
            source = os.fspath(source)
        text = lookup.stored_id(source, "episode", "episode_id")
        if "/" in text or "\\" in text or text.lower().endswith(".json"):
            return True
        if not os.path.isfile(text):
            return False
        try:
            return not self.summary(text)
        except NotFoundError:
            return True

    def _chain(self, episode_id: str) -> Chain:
        return lookup.load_chain(self._database, lookup.find_row(self._database, episode_id))


# rna's other packages reach a store's parts through these, which are not part of the public API.


def database_of(store: Store) -> Database:
    """The connection pool, for the packages that keep tables of their own in the store."""
    return store._database


def inbox_of(store: Store) -> Inbox:
    return store._inbox


def leases_of(store: Store) -> Leases:
    return store._leases


def signing_key_of(store: Store) -> bytes | None:
    return store._key
