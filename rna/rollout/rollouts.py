"""Endpoints' stages and observations, in the episode store."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from rna.contracts.base import Model, checked
from rna.episodes import Store, database_of
from rna.episodes.journal import from_time
from rna.episodes.storage import nano_usd
from rna.episodes.storage.schema import observations, rollouts
from rna.errors import InputError, NotFoundError, StoreError
from rna.rollout.observations import WINDOW, Observation, Side
from rna.rollout.report import Report, report_of
from rna.rollout.settings import FORMAT, Setting, require_name

MOST_REPORTED = 20_000
_BOOKKEEPING = ("format", "endpoint", "revision", "changed", "rolled_back")


class Rollouts:
    """Reads and changes stages. A running service follows a change within about a second.

    Args:
        store: The store of the agent that was given to `migrate`.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._database = store, database_of(store)

    def endpoints(self) -> list[Setting]:
        """The setting in force for each endpoint that was set or has run, by name."""
        names = sa.select(rollouts.c.endpoint).distinct().order_by(rollouts.c.endpoint)
        with self._database.read() as connection:
            found = list(connection.scalars(names))
        return list(map(self.get, found))

    def get(self, endpoint: str) -> Setting:
        """Return the setting that is in force.

        Args:
            endpoint: The name that was given to `migrate`.
        """
        return self.history(endpoint, 1)[0]

    def history(self, endpoint: str, limit: int = 50) -> list[Setting]:
        """List an endpoint's settings, newest first.

        Args:
            endpoint: The name that was given to `migrate`.
            limit: The most settings to return.
        """
        query = sa.select(rollouts.c.body).where(rollouts.c.endpoint == require_name(endpoint))
        with self._database.read() as connection:
            rows = connection.scalars(query.order_by(rollouts.c.revision.desc()).limit(limit)).all()
        if not rows:
            raise NotFoundError(
                f"There is no endpoint {endpoint!r} in {self._database.name}. "
                "List them with: rna rollout status"
            )
        return [_read(Setting, row) for row in rows]

    def set(self, endpoint: str, stage: str | None = None, **changes: Any) -> Setting:
        """Change an endpoint's stage or limits, and return the new setting.

        Args:
            endpoint: The name that was given to `migrate`.
            stage: One of ``off``, ``observe``, ``shadow``, ``canary`` and ``live``.
            **changes: Fields of `Setting`. What is left out stays as it was.
        """
        if refused := sorted(changes.keys() & _BOOKKEEPING):
            raise InputError(f"{', '.join(refused)} cannot be set. Leave that out.")
        given = {"by": None, "reason": None, **changes, **({"stage": stage} if stage else {})}
        checked(Setting, endpoint=require_name(endpoint), **given)
        while (changed := self._after(self._registered(endpoint), given)) is None:
            pass  # someone else changed it meanwhile, and this goes on top of theirs
        return changed

    def report(self, endpoint: str, *, since: datetime | None = None, worst: int = 5) -> Report:
        """Compare the old code with rna, over the latest 20,000 requests.

        Args:
            endpoint: The name that was given to `migrate`.
            since: Leave out the requests before this time.
            worst: The most disagreements to list.
        """
        setting = self.get(endpoint)
        recent = observations.c.at >= (0 if since is None else from_time(since))
        return report_of(self._store, setting, self._latest(endpoint, recent, MOST_REPORTED), worst)

    def _registered(self, endpoint: str) -> Setting:
        try:
            return self.get(endpoint)
        except NotFoundError:
            self._insert(Setting(endpoint=endpoint, changed=datetime.now(UTC)))
            return self.get(endpoint)

    def _after(self, current: Setting, changes: dict[str, Any]) -> Setting | None:
        """The next revision, or None when ``current`` is no longer in force."""
        stamp = {"revision": current.revision + 1, "changed": datetime.now(UTC)}
        changed = checked(Setting, **{**dict(current), "rolled_back": False, **changes, **stamp})
        return changed if self._insert(changed) else None

    def _insert(self, setting: Setting) -> bool:
        row = {"endpoint": setting.endpoint, "revision": setting.revision}
        insert = self._database.insert_new(rollouts).values(**row, body=setting.model_dump_json())
        with self._database.write() as connection:
            return connection.scalar(insert.returning(rollouts.c.revision)) is not None

    def _add(self, endpoint: str, seen: Sequence[Observation]) -> None:
        rows = [
            {
                "endpoint": endpoint,
                "at": from_time(one.at),
                "served": one.revision if one.served else None,
                "old": one.old and one.old.episode_id,
                "new": one.new and one.new.episode_id,
                "shadow_nano_usd": nano_usd(one.new.usd) if one.new and not one.served else 0,
                "body": one.model_dump_json(exclude_none=True),
            }
            for one in seen
        ]
        with self._database.write() as connection:
            connection.execute(observations.insert(), rows)

    def _served(self, setting: Setting) -> list[Side]:
        """The latest requests that any process gave to rna under this revision."""
        latest = self._latest(setting.endpoint, observations.c.served == setting.revision, WINDOW)
        return [one.new for one in latest if one.new]

    def _shadow_usd_today(self, endpoint: str) -> Decimal:
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        total = sa.select(sa.func.sum(observations.c.shadow_nano_usd)).where(
            observations.c.endpoint == endpoint, observations.c.at >= from_time(midnight)
        )
        with self._database.read() as connection:
            return Decimal(connection.scalar(total) or 0) / 10**9

    def _latest(self, endpoint: str, wanted: sa.ColumnElement[bool], n: int) -> list[Observation]:
        query = sa.select(observations.c.body).where(observations.c.endpoint == endpoint, wanted)
        with self._database.read() as connection:
            rows = connection.scalars(query.order_by(observations.c.at.desc()).limit(n)).all()
        return [_read(Observation, row) for row in rows]


def _read(model: type[Model], body: str) -> Model:
    stored = json.loads(body)
    if stored["format"] > FORMAT:
        raise StoreError("A newer rna wrote this rollout. Upgrade rna-agents.")
    return model.model_validate(stored)
