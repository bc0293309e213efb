"""What a fork may take from its parent's record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pydantic import Field

from rna.contracts.base import Frozen, Json
from rna.episodes.driver.cancellation import attempts_of, may_have_acted
from rna.episodes.journal.events import LEAVES, Event, Record
from rna.errors import InputError
from rna.foundation import addresses
from rna.foundation.addresses import under

# These failures say something about the parent's circumstances, and nothing about the call.
_CIRCUMSTANCES = ("budget", "cancelled", "denied")


class Lineage(Frozen):
    """Which episode a fork came from, and how it departs from it.

    Attributes:
        parent: The id of the episode that was forked.
        at: The address of the part that is performed again, if one was named.
        results: Results to use instead of making calls, by address.
        allow_writes: Whether the fork may make new writes.
        same_view: False if the fork runs for a principal who may see different data. None of the
            parent's reads is then reused.
        reviewing: True if the fork runs for someone else, who may read the parent. It reuses the
            parent's reads together with their permissions. A call that is made anew is still
            checked against the fork's own principal.
    """

    parent: str
    at: str | None = None
    results: dict[str, Json] = Field(default_factory=dict)
    allow_writes: bool = False
    same_view: bool = True
    reviewing: bool = False


def resolve(record: Record, name: str) -> str:
    """The address that ``name`` means: an address in the record, or the id of a step."""
    if any(under(address, name) for address in record.results) and name:
        return name
    steps = [
        addresses.parent(event.address)
        for event in record.events
        if event.kind == "permission"
        and addresses.last_key(event.address) == addresses.permission()
    ]
    named = [address for address in steps if addresses.last_key(address) == addresses.step(name)]
    if len(named) == 1:
        return named[0]
    problem = "is the id of several steps" if named else "is no step or address of that episode"
    nodes = dict.fromkeys(map(addresses.first_key, record.results))
    raise InputError(f"{name!r} {problem}. Use one of: {', '.join(named or [*steps, *nodes][:20])}")


def resolve_call(record: Record, name: str) -> str:
    """Like `resolve`, for something whose result can be replaced."""
    address = resolve(record, name)
    first_attempt = addresses.join(address, addresses.attempt(1))
    for candidate in (address, first_attempt, addresses.join(address, addresses.COMPOSITE)):
        event = record.asked(candidate)
        if event is not None and (event.kind in (*LEAVES, "intent") or _is_composite(candidate)):
            return candidate
    permitted = addresses.join(address, addresses.permission()) in record.results
    delegated = addresses.join(address, addresses.SUB_AGENT, addresses.START) in record.results
    if permitted and not delegated:
        return first_attempt  # a step that never got as far as its call
    raise InputError(f"{name!r} is not a tool or model call, so it has no result to replace.")


def unused_results(record: Record) -> list[str]:
    """The addresses at which a fork was given a result, and never came to make the call."""
    given = (record.start.get("fork") or {}).get("results", {})
    used = {each.address for each in record.events if each.data.get("from") == "override"}
    return [address for address in given if address not in used]


def _is_composite(address: str) -> bool:
    return addresses.last_key(address) == addresses.COMPOSITE


class Parent:
    """Decides which recorded results a fork reuses.

    ``ancestry`` is the parent's record, followed by the records of the parent's own ancestors.
    """

    def __init__(self, ancestry: Sequence[Record], lineage: Lineage) -> None:
        self.record = record = ancestry[0] if ancestry else Record()
        self._ancestry, self._lineage = ancestry, lineage
        at = lineage.at
        first = (event.seq for event in record.events if at and under(event.address, at))
        self._point = next(first, 0)

    def _redone(self, address: str) -> bool:
        return self._lineage.at is not None and under(address, self._lineage.at)

    def override(self, address: str) -> dict[str, Json] | None:
        """The result that the fork supplies for the call at ``address``."""
        results = self._lineage.results
        return {"result": results[address], "from": "override"} if address in results else None

    def result(self, address: str) -> Event | None:
        event = self.record.results.get(address)
        if event is None or self._redone(address):
            return None
        if not self._lineage.same_view and (
            event.kind in ("tool", "read") or _is_composite(address)
        ):
            return None
        return None if event.data.get("error", {}).get("code") in _CIRCUMSTANCES else event

    def write(self, identity: str, address: str, args: Json) -> dict[str, Json] | None:
        """How an ancestor's write ended, under whatever step, so that a fork does not repeat it."""
        for record, step in self._asking_for(identity):
            attempts = attempts_of(record, step)
            if self._redone(address) or self._redone(step) or not attempts:
                continue
            last = attempts[-1].data
            if "result" in last:
                asked = (record.asked(attempts[-1].address) or attempts[-1]).data
                ran_with = last.get("args", asked["request"]["args"])
                edited = {} if ran_with == args else {"args": ran_with}
                return {"result": last["result"], **edited, "from": "parent"}
            if may_have_acted(attempts):
                error = {"code": "unknown", "message": "its outcome in the parent is unknown"}
                return {"error": error, "from": "parent"}
            if last["error"]["code"] not in _CIRCUMSTANCES:
                return {"error": last["error"], "from": "parent"}
        return None

    def _asking_for(self, identity: str) -> Iterator[tuple[Record, str]]:
        for record in self._ancestry:
            for event in record.events:
                permit = event.data.get("result", {}) if event.kind == "permission" else {}
                if permit.get("write") == identity:
                    yield record, addresses.parent(event.address)

    def precedes(self, event: Event) -> bool:
        """Whether ``event`` ended before the fork's point, and so is always reused."""
        overridden = any(under(key, event.address) for key in self._lineage.results)
        return event.seq < self._point and not overridden

    def lends(self, event: Event) -> bool:
        """Whether a reviewer's fork takes ``event`` whole, because it depends on who asked."""
        key, lineage = addresses.last_key(event.address), self._lineage
        offered = event.kind == "check" and key in (addresses.VISIBLE_TOOLS, addresses.ADMISSION)
        personal = offered or event.kind == "permission" or _is_composite(event.address)
        changed = (under(each, event.address) for each in (lineage.at or "", *lineage.results))
        return lineage.reviewing and personal and not any(changed)

    def copy(self, event: Event) -> dict[str, Json]:
        """``event``'s data for the fork's own record: with its request, and at no cost."""
        asked = (self.record.asked(event.address) or event).data
        request: dict[str, Json] = {
            key: asked[key] for key in ("request", "digest") if key in asked
        }
        kept = {
            key: item for key, item in event.data.items() if key not in ("cost", "ms", "overrun")
        }
        return {**kept, **request, "from": "parent"}
