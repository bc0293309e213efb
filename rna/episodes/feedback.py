"""What an application or its users say of an answer."""

from __future__ import annotations

from datetime import datetime

from rna.contracts.base import Frozen
from rna.contracts.principal import Principal
from rna.episodes.driver.leases import lock_head
from rna.episodes.journal.events import now, to_time
from rna.episodes.journal.journal import Redact, redactor
from rna.episodes.storage.index import RUNNING, plain
from rna.episodes.storage.lookup import find_row
from rna.episodes.storage.schema import episodes, feedback
from rna.episodes.store import Store, database_of
from rna.errors import ConflictError, ErasedError, InputError, NotAllowedError
from rna.foundation.values import clean_text

MAX_NOTE = 10_000


class Rating(Frozen):
    """One person's feedback on one episode.

    Attributes:
        episode_id: The episode.
        correct: Whether they say that its answer is right.
        by: Their id.
        at: When they last said so.
        note: What they added.
    """

    episode_id: str
    correct: bool
    by: str
    at: datetime
    note: str | None = None


class Feedback:
    """Marks answers right or wrong. Find them again with ``store.find(feedback="wrong")``.

    People choose what to mark, so feedback never counts towards `Audit`'s error rate.

    Args:
        store: The store that holds the episodes.
        redact: The agent's ``redact=``, which a note on its episodes must pass through.

    Example:
        >>> Feedback(agent.store).give(result.episode_id, correct=False, by=customer)
    """

    def __init__(self, store: Store, *, redact: Redact | None = None) -> None:
        self._store, self._database, self._redact = store, database_of(store), redact

    def give(
        self, episode_id: str, *, correct: bool, by: Principal, note: str | None = None
    ) -> Rating:
        """Mark an episode's answer. It replaces any earlier feedback from the same person.

        Args:
            episode_id: An episode that has a result.
            correct: Whether the answer is right.
            by: Who says so. Someone who has a tenant can mark only that tenant's episodes.
            note: Why, or what the answer should have been.

        Raises:
            NotFoundError: If there is no such episode.
            NotAllowedError: If it is another tenant's.
            ConflictError: If it is still running.
        """
        if not isinstance(correct, bool) or not isinstance(by, Principal):
            raise InputError("Write it as: give(id, correct=False, by=Principal(id=...)).")
        if not isinstance(note, str | None) or len(note or "") > MAX_NOTE:
            raise InputError(f"A note is text of at most {MAX_NOTE:,} characters.")
        episode = self._store.get(episode_id).root
        if by.tenant not in (None, episode.principal.tenant):
            raise NotAllowedError(f"{by.id} may not mark {episode.id}: it is not this tenant's.")
        if episode.status == RUNNING:
            raise ConflictError(f"Episode {episode.id} has no result yet. Wait for it.")
        if note and episode.agent.redacts and self._redact is None:
            raise InputError(
                f"The agent {episode.agent.name!r} redacts what it records. Leave the note out, "
                "or pass its function: Feedback(store, redact=...)."
            )
        note = plain(redactor(self._redact)(clean_text(note))) if note else None
        number, at = find_row(self._database, episode.id).number, now()
        key = {"episode": number, "giver": plain(by.id)}
        with self._database.write() as connection:
            lock_head(connection, number)  # so that an erasure comes wholly before or after
            row = connection.execute(episodes.select().where(episodes.c.number == number)).first()
            if row is None or row.erased:
                raise ErasedError(f"Episode {episode.id} was erased, so it cannot be marked.")
            connection.execute(feedback.delete().filter_by(**key))
            connection.execute(
                feedback.insert(), key | {"correct": correct, "at": at, "note": note}
            )
        return Rating(episode_id=episode.id, correct=correct, by=by.id, at=to_time(at), note=note)

    def of(self, episode_id: str) -> list[Rating]:
        """List an episode's feedback, oldest first.

        Args:
            episode_id: The episode.
        """
        row = find_row(self._database, episode_id)
        query = feedback.select().where(feedback.c.episode == row.number).order_by(feedback.c.at)
        with self._database.read() as connection:
            return [
                Rating(
                    episode_id=row.id,
                    correct=each.correct,
                    by=each.giver,
                    at=to_time(each.at),
                    note=each.note,
                )
                for each in connection.execute(query)
            ]
