"""A write is identified by root episode, tool and arguments, so that it happens once."""

from __future__ import annotations

import asyncio
import decimal
import weakref
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum

from rna.contracts.base import Json
from rna.contracts.plan import StepOutcome
from rna.episodes.journal import Journal, Waiting
from rna.foundation import addresses
from rna.foundation.values import digest, to_json

_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


def identity(tool: str, args: Mapping[str, object]) -> str:
    """The same for arguments that mean the same: 40, 40.0 and "40.00" are one amount."""
    return digest([tool, _meaning(args)])[:24]


def _meaning(value: object) -> Json:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool | Enum):
        return {"": str(_EXACT.normalize(Decimal(str(value))))}
    if isinstance(value, datetime) and value.tzinfo is not None:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, Mapping):
        return {str(key): _meaning(item) for key, item in value.items()}
    return list(map(_meaning, value)) if isinstance(value, list | tuple) else to_json(value)


class Writes:
    """The first step to be permitted a write owns it. The record's order settles that race."""

    def __init__(self, journal: Journal) -> None:
        self._owners: dict[str, str] = {}
        self._outcomes: dict[str, asyncio.Future[tuple[StepOutcome, bool]]] = {}
        for event in journal.record.events:
            if event.kind == "permission" and (key := event.data.get("result", {}).get("write")):
                self.claim(key, addresses.parent(event.address))

    def claim(self, key: str, step: str) -> str:
        """The address of the step that owns the write."""
        return self._owners.setdefault(key, step)

    def is_claimed(self, key: str) -> bool:
        return key in self._owners

    def _future(self, step: str) -> asyncio.Future[tuple[StepOutcome, bool]]:
        return self._outcomes.setdefault(step, asyncio.get_running_loop().create_future())

    def settle(self, step: str, outcome: StepOutcome, *, paused: bool) -> None:
        self._future(step).set_result((outcome, paused))

    async def outcome(self, step: str) -> StepOutcome:
        """How the step ended. While it waits for a decision, so does whoever asks."""
        outcome, paused = await asyncio.shield(self._future(step))
        if paused:
            raise Waiting
        return outcome


_writes: weakref.WeakKeyDictionary[Journal, Writes] = weakref.WeakKeyDictionary()


def writes_of(journal: Journal) -> Writes:
    """Shared by an episode and all of its sub-agents."""
    if journal not in _writes:
        _writes[journal] = Writes(journal)
    return _writes[journal]
