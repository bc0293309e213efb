"""API keys. The store holds a digest of each, and never the key."""

from __future__ import annotations

import hmac
import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

from rna.contracts.base import Frozen
from rna.contracts.principal import DECIDE_SCOPE, Principal
from rna.episodes import Store, database_of, signing_key_of
from rna.episodes.journal import from_time, now, to_time
from rna.episodes.storage import plain, sign
from rna.episodes.storage.schema import keys
from rna.errors import NotFoundError
from rna.foundation.values import clean_text

RUN_SCOPE = "episodes:run"
READ_SCOPE = "episodes:read"
SCOPES = frozenset({RUN_SCOPE, READ_SCOPE, DECIDE_SCOPE})

_KEY = re.compile(r"rna_([0-9a-f]{12})_[0-9a-f]{48}")


class Key(Frozen):
    """What is known of a key. ``id`` is the part of it between the underscores."""

    id: str
    principal: Principal
    created: datetime
    expires: datetime | None


class Keys:
    """The API keys of one store. With a signing key, writing to the table cannot make or widen one.

    Args:
        store: The store that holds a digest of each key.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, principal: Principal, *, lifetime: timedelta | None = None) -> str:
        """Make a new key and return it. This is the only time that it can be seen.

        Args:
            principal: Who the key stands for, with their scopes and tenant.
            lifetime: How long the key works. By default it does not expire.
        """
        id = secrets.token_hex(6)
        key = f"rna_{id}_{secrets.token_hex(24)}"
        holder = principal.model_dump_json()
        expires = None if lifetime is None else from_time(datetime.now(UTC) + lifetime)
        row = {"id": id, "principal": holder, "created": now(), "expires": expires}
        with database_of(self._store).write() as connection:
            connection.execute(keys.insert(), row | {"digest": self._digest(key, holder, expires)})
        return key

    def principal(self, key: str) -> Principal | None:
        """Return the key's holder, or None if the key is unknown, revoked or expired.

        Args:
            key: The whole key, as a client sent it.
        """
        if (parts := _KEY.fullmatch(key)) is None:
            return None
        with database_of(self._store).read() as connection:
            row = connection.execute(keys.select().where(keys.c.id == parts[1])).first()
        if row is None or (row.expires is not None and row.expires <= now()):
            return None
        genuine = hmac.compare_digest(row.digest, self._digest(key, row.principal, row.expires))
        return _described(row).principal if genuine else None

    def list(self) -> list[Key]:
        """Oldest first."""
        with database_of(self._store).read() as connection:
            return list(map(_described, connection.execute(keys.select().order_by(keys.c.created))))

    def revoke(self, id: str) -> None:
        """Make a key stop working at once, on every server.

        Args:
            id: The key's id, or the whole key.
        """
        id = parts[1] if (parts := _KEY.fullmatch(id)) else clean_text(id)
        with database_of(self._store).write() as connection:
            if not connection.execute(keys.delete().where(keys.c.id == plain(id))).rowcount:
                raise NotFoundError(f"There is no key {id[:16]!r}. List them with: rna keys list")

    def _digest(self, key: str, holder: str, expires: int | None) -> bytes:
        # A key is 192 random bits, so a slow password hash would add nothing.
        return sign(signing_key_of(self._store), f"{key}\n{holder}\n{expires}".encode())


def _described(row: Any) -> Key:
    return Key(
        id=row.id,
        principal=Principal.model_validate_json(row.principal),
        created=to_time(row.created),
        expires=row.expires and to_time(row.expires),
    )
