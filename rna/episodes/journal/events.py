"""An episode's events, in memory."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.foundation.addresses import under

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SPENDING = ("model", "tool")
LEAVES = (*SPENDING, "read")
MARKERS = ("start", "resume", "cancel", "end", "erase")
"""Events that the driver writes. Every other kind answers something that the machine asked."""


def now() -> int:
    """Microseconds since 1970, which both databases store and compare alike."""
    return time.time_ns() // 1000


def to_time(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def from_time(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Event:
    """One entry of the record. ``docs/formats.md`` lists the kinds and what ``data`` holds."""

    seq: int
    kind: str
    micros: int
    address: str
    data: dict[str, Json]

    @property
    def at(self) -> datetime:
        return to_time(self.micros)

    @property
    def cost(self) -> Cost:
        return Cost.model_validate(self.data.get("cost", {}))


class Record:
    """Events in order, and by address."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.vouched = True
        """False when it was read with a key that did not sign it, so that it may be forged."""
        self.row_problem: str | None = None
        """How the row that lists the episode contradicted this record, when the two were read."""
        self.events: list[Event] = []
        self.results: dict[str, Event] = {}
        self.intents: dict[str, Event] = {}
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self.events.append(event)
        if event.kind == "intent":
            self.intents[event.address] = event
        elif event.kind not in MARKERS:
            self.results[event.address] = event

    @property
    def start(self) -> dict[str, Json]:
        return self.events[0].data

    @property
    def ending(self) -> Json:
        """The result that the episode ended or was suspended with; None in mid-run."""
        last = self.events[-1]
        return last.data["result"] if last.kind == "end" else None

    @property
    def complete(self) -> bool:
        """Whether the machine itself reached the ending, so that a replay must too."""
        return self.ending is not None and self.events[-2].kind != "cancel"

    def asked(self, address: str) -> Event | None:
        """The event that holds the request made at ``address``."""
        return self.intents.get(address) or self.results.get(address)

    def charges(self, prefix: str = "") -> Iterator[tuple[Event, Cost]]:
        """Each call that was made, and its cost. An intent with no result costs its reservation."""
        for event in self.events:
            if "cost" in event.data:
                if under(event.address, prefix):
                    yield event, event.cost
            elif event.kind == "intent" and event.address not in self.results:  # noqa: SIM102
                if under(event.address, prefix):
                    yield event, Cost.model_validate(event.data["reserve"])

    def cost(self, prefix: str = "") -> Cost:
        return Cost.total([cost for _, cost in self.charges(prefix)])

    def active_seconds(self, since: int = 0) -> float:
        """Time spent running since event ``since``, without the time suspended or dead."""
        pairs = zip(self.events[since:], self.events[since + 1 :], strict=False)
        return sum(b.micros - a.micros for a, b in pairs if b.kind != "resume") / 1e6
