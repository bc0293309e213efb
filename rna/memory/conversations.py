"""Where a conversation's memories are kept. A thread belongs to one principal."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from rna.contracts.evidence import Memory, Recollection
from rna.contracts.principal import Principal
from rna.episodes.database import Database
from rna.episodes.events import now, to_time
from rna.episodes.index import plain
from rna.episodes.leases import lock_head
from rna.episodes.reading import find_row
from rna.episodes.schema import episodes, labels, memories
from rna.episodes.store import Store
from rna.episodes.values import digest
from rna.errors import NotFoundError
from rna.memory.summary import summarise

_MOST_READ = 2000


class Remembered(Recollection):
    created: datetime
    retracted: bool


def _conversation(principal: Principal, thread: str) -> str:
    return digest([principal.tenant, principal.id, thread])


class Conversations:
    """The memories in a store."""

    def __init__(self, store: Store) -> None:
        self._database: Database = store._database

    def history(self, thread: str, principal: Principal | None = None) -> list[Remembered]:
        """A thread's latest memories, oldest first, the retracted and expired among them."""
        query = (
            sa.select(memories, episodes.c.id.label("episode_id"))
            .join(episodes, episodes.c.number == memories.c.episode)
            .where(memories.c.conversation == _conversation(principal or Principal(), thread))
            .order_by(memories.c.created.desc(), memories.c.position.desc())
            .limit(_MOST_READ)
        )
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return [
            Remembered(
                id=row.id,
                role=row.role,
                text=row.text,
                episode_id=row.episode_id,
                created=to_time(row.created),
                retracted=row.retracted,
            )
            for row in reversed(rows)
        ]

    def retract(self, id: str) -> list[str]:
        """Withdraw a memory, or all of an episode's. Gives every later episode that used it.

        That includes episodes which used only the memories of one that did. Those are listed,
        and their own memories stand until they are retracted too.
        """
        wanted = plain(id)
        episode = sa.select(episodes.c.number).where(episodes.c.id == wanted)
        with self._database.write() as connection:
            matching = (memories.c.id == wanted) | memories.c.episode.in_(episode)
            changed = connection.execute(memories.update().where(matching), {"retracted": True})
            if not changed.rowcount and connection.scalar(episode) is None:
                raise NotFoundError(f"No memory or episode has the id {id!r}. See: rna memory list")
        return self.used_by(id)

    def used_by(self, id: str) -> list[str]:
        users = sa.select(episodes.c.id, episodes.c.started).join(
            labels, (labels.c.episode == episodes.c.number) & (labels.c.kind == "recalled")
        )
        found = users.where(labels.c.value == plain(id)).cte(recursive=True)
        found = found.union(users.join(found, labels.c.value == found.c.id))
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(found.c.id).order_by(found.c.started)))

    def reset(self, thread: str, principal: Principal | None = None) -> int:
        """Forget a thread, and count what was forgotten. Its episodes stay."""
        mine = memories.c.conversation == _conversation(principal or Principal(), thread)
        with self._database.write() as connection:
            return connection.execute(memories.delete().where(mine)).rowcount


class Thread:
    """One conversation, as an episode reads and adds to it."""

    def __init__(self, store: Store, principal: Principal, name: str) -> None:
        self._store, self._principal, self._name = store, principal, name

    async def recall(self, settings: Memory) -> list[Recollection]:
        history = await self._store._database.run(
            Conversations(self._store).history, self._name, self._principal
        )
        oldest = to_time(now() - int(settings.days * 86400e6))
        current = [
            Recollection(id=each.id, role=each.role, text=each.text, episode_id=each.episode_id)
            for each in history
            if not each.retracted and each.created >= oldest
        ]
        return summarise(current, settings.tokens)

    async def remember(self, episode_id: str, items: Sequence[tuple[str, str]]) -> None:
        """Doing this twice, as after a crash, stores the items once."""
        await self._store._database.run(self._insert, episode_id, items)

    def _insert(self, episode_id: str, items: Sequence[tuple[str, str]]) -> None:
        database = self._store._database
        number = find_row(database, episode_id).number
        shared = {
            "episode": number,
            "conversation": _conversation(self._principal, self._name),
            "created": now(),
            "retracted": False,
        }
        rows = [
            {"id": f"mem-{digest([episode_id, position])[:16]}", "position": position}
            | {"role": role, "text": plain(text), **shared}
            for position, (role, text) in enumerate(items)
        ]
        with database.write() as connection:
            if lock_head(connection, number).salt is not None:  # else it has just been erased
                connection.execute(database.insert_new(memories), rows)
