"""One episode, as a reviewer reads it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from rna.contracts.base import Frozen, Json
from rna.contracts.budget import Cost
from rna.contracts.description import Description
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.episodes.divergence import Difference, differences
from rna.episodes.events import MARKERS, Event, Record, under
from rna.episodes.forks import Lineage
from rna.episodes.index import RUNNING, seam_of


class Entry(Frozen):
    """A line of the timeline: an event, joined with its intent where it had one."""

    seq: int
    kind: str
    at: datetime
    address: str = ""
    depth: int = 0
    """How many sub-agents down it is."""
    seam: str | None = None
    name: str | None = None
    request: Json = None
    result: Json = None
    error: Json = None
    cost: Cost | None = None
    ms: int | None = None
    origin: str | None = None
    """In a fork: ``parent`` or ``override``, for a result that was not performed."""
    overrun: bool = False


class Change(Frozen):
    """How two episodes differ at one address. ``recorded`` is the first, ``now`` the second."""

    address: str
    only_in: str | None = None
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class Episode:
    """``prefix`` is where a sub-agent's episode stands in its root's record."""

    id: str
    record: Record
    prefix: str = ""

    @classmethod
    def within(cls, root_id: str, record: Record, episode_id: str) -> Episode:
        for event in record.events:
            if (
                episode_id != root_id
                and event.kind == "child"
                and event.data["result"] == episode_id
            ):
                return cls(episode_id, record, event.address.rpartition("/")[0])
        return cls(root_id, record)

    @property
    def root(self) -> Episode:
        return Episode(self.id.rpartition("~")[0], self.record) if self.prefix else self

    @property
    def events(self) -> list[Event]:
        return [event for event in self.record.events if under(event.address, self.prefix)]

    @property
    def _opening(self) -> dict[str, Json]:
        opening: dict[str, Json] = (
            self.events[0].data["request"] if self.prefix else self.record.start
        )
        return opening

    @property
    def question(self) -> str:
        return str(self._opening["question"])

    @property
    def principal(self) -> Principal:
        return Principal.model_validate(self._opening["principal"])

    @property
    def thread(self) -> str | None:
        return self.record.start.get("thread")

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(self.record.start.get("tags", ()))

    @property
    def lineage(self) -> Lineage | None:
        fork = self.record.start.get("fork")
        return Lineage.model_validate(fork) if fork else None

    @property
    def agent(self) -> Description:
        described = Description.model_validate(self.record.start["agent"])
        for event in self.record.events:
            if event.kind == "child" and under(self.prefix, event.address.rpartition("/")[0]):
                described = described.agents[event.data["name"]]
        return described

    @property
    def result(self) -> Result | None:
        """None while the episode is in mid-run."""
        ending = self.record.ending
        if self.prefix:
            event = self.record.results.get(f"{self.prefix}/end")
            ending = event and event.data["request"]
        return None if ending is None else Result.model_validate(ending)

    @property
    def status(self) -> str:
        result = self.result
        return RUNNING if result is None else result.status.value

    @property
    def cost(self) -> Cost:
        return self.record.cost(self.prefix)

    def timeline(self) -> list[Entry]:
        """Every event in order. An intent stands alone only when it has no result."""
        return [
            self._entry(event)
            for event in self.events
            if event.kind != "intent" or event.address not in self.record.results
        ]

    def report(self) -> dict[str, object]:
        """All of it, for showing as JSON."""
        names = (
            "status",
            "question",
            "principal",
            "thread",
            "tags",
            "lineage",
            "agent",
            "cost",
            "result",
        )
        own = {name: getattr(self, name) for name in names}
        return {
            "episode_id": self.id,
            "started": self.events[0].at,
            **own,
            "events": self.timeline(),
        }

    def _entry(self, event: Event) -> Entry:
        data, marker = event.data, event.kind in MARKERS
        asked = None if marker else self.record.asked(event.address)
        return Entry(
            seq=event.seq,
            kind=event.kind,
            at=event.at,
            address=event.address,
            depth=event.address.count("/agent/") - f"{self.prefix}/".count("/agent/"),
            seam=None if marker else seam_of(event.address),
            name=data.get("name"),
            request=asked and asked.data.get("request"),
            result=data.get("result"),
            error=data.get("error"),
            cost=event.cost if "cost" in data else None,
            ms=data.get("ms"),
            origin=data.get("from"),
            overrun=data.get("overrun", False),
        )

    def diff(self, other: Episode) -> list[Change]:
        """What differs, in order: the request and agent, each call, then the result."""
        mine, theirs = self._comparable(), other._comparable()
        addresses = [*(a for a in {**mine, **theirs} if a != "(result)"), "(result)"]
        changes = []
        for address in addresses:
            if address not in mine or address not in theirs:
                changes.append(
                    Change(address=address, only_in=self.id if address in mine else other.id)
                )
            elif found := differences(mine[address], theirs[address]):
                changes.append(Change(address=address, differences=found))
        return changes

    def _comparable(self) -> dict[str, Json]:
        start = {
            "question": self.question,
            "principal": self.principal.model_dump(mode="json"),
            "agent": self.agent.model_dump(mode="json"),
        }
        calls = {
            entry.address.removeprefix(self.prefix).lstrip("/"): {
                "request": entry.request,
                # These results are ids and times, which always differ.
                "result": None if entry.kind in ("escalation", "child") else entry.result,
                "error": entry.error,
            }
            for entry in self.timeline()
            if entry.kind not in MARKERS and entry.kind != "return"
        }
        kept = {"status", "answer", "confidence", "reason", "actions"}
        result = self.result and self.result.model_dump(mode="json", include=kept)
        return {"(start)": start, **calls, "(result)": result}
