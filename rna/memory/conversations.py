"""Where a conversation's memories are kept. A thread belongs to one principal."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rna.contracts.conversation import ChatMessage
from rna.contracts.evidence import Memory, Recollection
from rna.contracts.principal import Principal
from rna.episodes import Store, database_of
from rna.episodes.driver import lock_head
from rna.episodes.journal import now, placeholders_of, to_time
from rna.episodes.storage import Database, find_row, plain
from rna.episodes.storage.schema import episodes, labels, memories
from rna.errors import NotFoundError
from rna.foundation import addresses
from rna.foundation.values import as_text, digest, dumps, to_json
from rna.memory.summary import summarise
from rna.memory.window import fit

_MOST_READ = 2000
_MESSAGES = ("reply", "calls", "result", "confirmation")
"""The roles whose rows hold a `ChatMessage` as JSON. The others hold plain text."""


class Remembered(Recollection):
    """One item of a thread, with when it was remembered and whether it has been retracted."""

    created: datetime
    retracted: bool
    trusted: bool = True
    """False when it is, or was written after reading, text that an outsider may control."""


def _message(row: Any) -> ChatMessage:
    if row.role in _MESSAGES:
        return ChatMessage(**json.loads(row.text), episode_id=row.episode_id)
    return ChatMessage(
        role="user" if row.role == "user" else "assistant",
        text=row.text,
        trusted=row.role != "claim",
        episode_id=row.episode_id,
    )


def _row(message: ChatMessage) -> tuple[str, str]:
    if message.confirmation:
        role = "confirmation"
    elif message.role == "user":
        return "user", message.text
    else:
        role = "result" if message.role == "tool" else "calls" if message.calls else "reply"
    return role, dumps(to_json(message))


def _remembered(row: Any) -> Remembered:
    message = _message(row)
    calls = "; ".join(f"{each.name} {as_text(each.args)}" for each in message.calls)
    return Remembered(
        id=row.id,
        role=row.role,
        text=calls or message.text,
        episode_id=row.episode_id,
        created=to_time(row.created),
        retracted=row.retracted,
        trusted=message.trusted,
    )


def _for_a_run(row: Any) -> Iterator[Recollection]:
    """What ``run`` recalls from one row. Of a tool's result, it gets only the writes made."""
    message, origin = _message(row), {"id": row.id, "episode_id": row.episode_id}
    if row.role == "result":
        for tool in dict.fromkeys(each.tool for each in message.evidence if each.written):
            yield Recollection(role="action", text=f"{tool} was run", **origin)
    elif row.role not in ("calls", "confirmation"):
        yield Recollection(role=row.role, text=message.text, **origin)


def _conversation(principal: Principal, thread: str) -> str:
    return digest([principal.tenant, principal.id, thread])


class Conversations:
    """Lists, retracts and resets what threads remember.

    A thread belongs to one principal. The same name under another id or tenant is another thread.

    Args:
        store: The store that holds the threads.

    Example:
        >>> for memory in Conversations(agent.store).history("t-1", principal):
        ...     print(memory.role, memory.text)
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._database: Database = database_of(store)

    def history(self, thread: str, principal: Principal | None = None) -> list[Remembered]:
        """Return a thread's latest 2,000 memories, oldest first, even if retracted or expired.

        Args:
            thread: The thread's name.
            principal: Whose thread it is. By default, the anonymous principal's.
        """
        return list(map(_remembered, self._rows(thread, principal or Principal())))

    def _rows(self, thread: str, principal: Principal) -> list[Any]:
        query = (
            sa.select(memories, episodes.c.id.label("episode_id"))
            .join(episodes, episodes.c.number == memories.c.episode)
            .where(memories.c.conversation == _conversation(principal, thread))
            .order_by(memories.c.created.desc(), memories.c.position.desc())
            .limit(_MOST_READ)
        )
        with self._database.read() as connection:
            return list(connection.execute(query))[::-1]

    def retract(self, id: str) -> list[str]:
        """Withdraw a memory, or all of an episode's, so that it is no longer recalled.

        Args:
            id: The id of a memory or of an episode.

        Returns:
            The later episodes that used it, as from `used_by`. Their own memories stand until they
            are retracted too.

        Raises:
            NotFoundError: If no memory or episode has that id.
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
        """Return the ids of the episodes that recalled a memory, oldest first.

        This includes episodes that used it indirectly, by recalling the memories of one that did.

        Args:
            id: The id of a memory, or of an episode to stand for all of its memories. Once a
                thread of `Agent.chat` has been reset, give the episode's.
        """
        users = sa.select(episodes.c.id, episodes.c.started).join(
            labels, (labels.c.episode == episodes.c.number) & (labels.c.kind == "recalled")
        )
        labelled = sa.select(labels.c.episode).where(
            labels.c.kind == "recalled", labels.c.value == plain(id)
        )
        direct = episodes.c.number.in_(labelled) | episodes.c.id.in_(self._turns_that_used(id))
        found = sa.select(episodes.c.id, episodes.c.started).where(direct).cte(recursive=True)
        found = found.union(users.join(found, labels.c.value == found.c.id))
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(found.c.id).order_by(found.c.started)))

    def _turns_that_used(self, id: str) -> list[str]:
        """A turn is labelled with the episodes that it recalled, and its record has the rest."""
        source = sa.select(episodes.c.id).join(memories, episodes.c.number == memories.c.episode)
        source = source.where(memories.c.id == plain(id))
        recalled_it = sa.select(labels.c.episode).where(
            labels.c.kind == "recalled", labels.c.value.in_(source)
        )
        later = sa.select(episodes.c.id).where(episodes.c.number.in_(recalled_it))
        with self._database.read() as connection:
            candidates = list(connection.scalars(later.where(~episodes.c.erased)))

        def recalled(episode_id: str) -> list[Any]:
            return list(self._store.get(episode_id).record.results[addresses.RECALL].data["result"])

        return [each for each in candidates if any(item["id"] == id for item in recalled(each))]

    def reset(self, thread: str, principal: Principal | None = None) -> int:
        """Delete all of a thread's memories. Its episodes stay in the store.

        Args:
            thread: The thread's name.
            principal: Whose thread it is. By default, the anonymous principal's.

        Returns:
            How many memories were deleted.
        """
        mine = memories.c.conversation == _conversation(principal or Principal(), thread)
        with self._database.write() as connection:
            return connection.execute(memories.delete().where(mine)).rowcount


class Thread:
    """One conversation, as an episode reads and adds to it.

    ``token`` is that of the driver's lease. Once another driver has taken over, nothing is added.
    """

    def __init__(
        self, store: Store, principal: Principal, name: str, token: int | None = None
    ) -> None:
        self._store, self._principal, self._name, self._token = store, principal, name, token

    async def recall(self, settings: Memory) -> list[Recollection]:
        """What ``run`` is told of the conversation."""
        rows = await database_of(self._store).run(self._current, settings)
        return summarise([each for row in rows for each in _for_a_run(row)], settings.tokens)

    async def recall_messages(self, settings: Memory) -> list[dict[str, object]]:
        """The messages that a turn begins with, each with the memory and the episode behind it."""
        return await database_of(self._store).run(self._messages, settings)

    async def placeholders(self, episode_id: str) -> list[str]:
        """What redaction put into an episode of the thread, or into those before it."""
        episode = await database_of(self._store).run(self._store.get, episode_id)
        return sorted(placeholders_of(episode.record))

    def _current(self, settings: Memory) -> list[Any]:
        oldest = now() - int(settings.days * 86400e6)
        rows = Conversations(self._store)._rows(self._name, self._principal)
        return [row for row in rows if not row.retracted and row.created >= oldest]

    def _messages(self, settings: Memory) -> list[dict[str, object]]:
        rows = self._current(settings) if settings.chat_tokens else []
        fitted = fit(list(map(_message, rows)), settings.chat_tokens)
        # What is kept is the latest rows, after a note if any were left out.
        return [
            {"id": row.id, "episode_id": row.episode_id, "message": message}
            for row, message in zip(rows[len(rows) - len(fitted) :], fitted, strict=True)
        ]

    async def remember_messages(
        self, episode_id: str, messages: Sequence[ChatMessage], *, waited: bool
    ) -> None:
        """Store a turn, in the place of what it stored when it began to wait.

        If it has ``waited`` and none of that is left, the thread was reset, and it stores nothing.
        """
        rows = list(map(_row, messages))
        await database_of(self._store).run(self._insert, episode_id, rows, waited)

    async def remember(self, episode_id: str, items: Sequence[tuple[str, str]]) -> None:
        """Store (role, text) pairs. Doing this twice, as after a crash, stores them once."""
        await database_of(self._store).run(self._insert, episode_id, items)

    def _insert(
        self, episode_id: str, items: Sequence[tuple[str, str]], only_again: bool = False
    ) -> None:
        database = database_of(self._store)
        number = find_row(database, episode_id).number
        mine = memories.c.episode == number
        shared = {
            "episode": number,
            "conversation": _conversation(self._principal, self._name),
            "retracted": False,
        }
        rows = [
            {"id": f"mem-{digest([episode_id, position])[:16]}", "position": position}
            | {"role": role, "text": plain(text), **shared}
            for position, (role, text) in enumerate(items)
        ]
        with database.write() as connection:
            head = lock_head(connection, number)
            if head.salt is None or self._token not in (None, head.token):
                return  # It has just been erased or taken over.
            earlier = connection.execute(sa.select(memories.c.created).where(mine)).first()
            if only_again and earlier is None:
                return
            created = earlier.created if earlier else now()  # a turn keeps its place in the thread
            connection.execute(memories.delete().where(mine, ~memories.c.retracted))
            rows = [row | {"created": created} for row in rows]
            connection.execute(database.insert_new(memories), rows)
