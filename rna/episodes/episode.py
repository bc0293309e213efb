"""One episode, as a reviewer reads it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from rna.contracts.base import Frozen, Json
from rna.contracts.budget import Cost
from rna.contracts.description import Description
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.episodes.journal.divergence import Difference, all_differences
from rna.episodes.journal.events import MARKERS, Event, Record
from rna.episodes.journal.forks import Lineage
from rna.episodes.storage.index import RUNNING
from rna.foundation import addresses
from rna.foundation.addresses import seam_of, under


class Entry(Frozen):
    """One line of an episode's timeline. A call's request and its result share one entry.

    Attributes:
        seq: The event's position in the record, from 0.
        kind: The kind of event, such as ``"model"``, ``"tool"`` or ``"permission"``.
        at: When it was recorded.
        address: Its place in the episode, such as ``plan.1/step.lookup/attempt.1``.
        depth: How many levels of sub-agents down it is.
        seam: The part of the agent that made the call, such as ``"planner"`` or ``"tools"``.
        name: The model, tool or component that was called.
        request: What was asked.
        result: What came back.
        error: The failure's code and message, if the call failed.
        cost: What the call used.
        ms: How many milliseconds it took.
        origin: In a fork, ``"parent"`` for a copied result and ``"override"`` for a supplied one.
        overrun: Whether the call cost more than was reserved for it.
    """

    seq: int
    kind: str
    at: datetime
    address: str = ""
    depth: int = 0
    seam: str | None = None
    name: str | None = None
    request: Json = None
    result: Json = None
    error: Json = None
    cost: Cost | None = None
    ms: int | None = None
    origin: str | None = None
    overrun: bool = False


class Change(Frozen):
    """How two episodes differ at one address.

    Attributes:
        address: The call's address, ``(start)`` for the request and agent, or ``(result)``.
        only_in: The id of the episode that has this address, if only one does.
        differences: The values that differ. In each, ``recorded`` is from the first episode and
            ``now`` from the second.
    """

    address: str
    only_in: str | None = None
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class Episode:
    """The full record of one request: what was asked, every call, and the result.

    Get one from `Store.get` or `Store.load`.

    Attributes:
        id: The episode's id.
        record: The recorded events. A sub-agent's episode shares the record of its root.
        prefix: The address of a sub-agent's episode within that record. It is empty for a root.

    Example:
        >>> episode = agent.store.get(result.episode_id)
        >>> for entry in episode.timeline():
        ...     print(entry.address, entry.name, entry.ms)
    """

    id: str
    record: Record
    prefix: str = ""

    @classmethod
    def within(cls, root_id: str, record: Record, episode_id: str) -> Episode:
        """Find an episode within a root episode's record.

        Args:
            root_id: The id of the root episode.
            record: The root's record.
            episode_id: The id to look for.

        Returns:
            The sub-agent's episode with that id, or else the root.
        """
        for event in record.events:
            if (
                episode_id != root_id
                and event.kind == "child"
                and event.data["result"] == episode_id
            ):
                return cls(episode_id, record, addresses.parent(event.address))
        return cls(root_id, record)

    @property
    def root(self) -> Episode:
        """The top-level episode that this one ran within, or this one if it is no sub-agent's."""
        return Episode(self.id.rpartition("~")[0], self.record) if self.prefix else self

    @property
    def events(self) -> list[Event]:
        """The raw events, including those of sub-agents. `timeline` is easier to read."""
        return [event for event in self.record.events if under(event.address, self.prefix)]

    @property
    def _opening(self) -> dict[str, Json]:
        opening: dict[str, Json] = (
            self.events[0].data["request"] if self.prefix else self.record.start
        )
        return opening

    @property
    def question(self) -> str:
        """What was asked."""
        return str(self._opening["question"])

    @property
    def principal(self) -> Principal:
        """The caller that the episode ran for."""
        return Principal.model_validate(self._opening["principal"])

    @property
    def thread(self) -> str | None:
        """The name of the conversation that it belongs to, if any."""
        return self.record.start.get("thread")

    @property
    def tags(self) -> tuple[str, ...]:
        """The labels that it was started with."""
        return tuple(self.record.start.get("tags", ()))

    @property
    def lineage(self) -> Lineage | None:
        """How it was forked from another episode, or None if it is not a fork."""
        fork = self.record.start.get("fork")
        return Lineage.model_validate(fork) if fork else None

    @property
    def agent(self) -> Description:
        """The agent's configuration when the episode began."""
        described = Description.model_validate(self.record.start["agent"])
        for event in self.record.events:
            if event.kind == "child" and under(self.prefix, addresses.parent(event.address)):
                described = described.agents[event.data["name"]]
        return described

    @property
    def result(self) -> Result | None:
        """How it ended or what it waits for, or None if it is still running or was interrupted."""
        ending = self.record.ending
        if self.prefix:
            event = self.record.results.get(addresses.join(self.prefix, addresses.END))
            ending = event and event.data["request"]
        return None if ending is None else Result.model_validate(ending)

    @property
    def status(self) -> str:
        """The result's status as text, or ``"running"`` if there is no result."""
        result = self.result
        return RUNNING if result is None else result.status.value

    @property
    def cost(self) -> Cost:
        """What it has used so far, including its sub-agents."""
        return self.record.cost(self.prefix)

    def timeline(self) -> list[Entry]:
        """Return every event in order. A call that has no result has the kind ``"intent"``."""
        return [
            self._entry(event)
            for event in self.events
            if event.kind != "intent" or event.address not in self.record.results
        ]

    def report(self) -> dict[str, object]:
        """Return the request, agent, cost, result and timeline in one dict, for display."""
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
            depth=addresses.depth(event.address)
            - addresses.depth(addresses.join(self.prefix, addresses.START)),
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
        """Compare this episode with another, such as a fork of it.

        Args:
            other: The episode to compare with.

        Returns:
            What differs, in order: the request and agent, each call, and then the result.
        """
        mine, theirs = self._comparable(), other._comparable()
        addresses = [*(a for a in {**mine, **theirs} if a != "(result)"), "(result)"]
        changes = []
        for address in addresses:
            if address not in mine or address not in theirs:
                changes.append(
                    Change(address=address, only_in=self.id if address in mine else other.id)
                )
            elif found := all_differences(mine[address], theirs[address]):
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
        kept = {"status", "answer", "confidence", "reason", "actions", "reply"}
        result = self.result and self.result.model_dump(mode="json", include=kept)
        return {"(start)": start, **calls, "(result)": result}
