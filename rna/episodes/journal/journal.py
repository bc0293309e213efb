"""The one function that everything unrepeatable goes through: serve it, or perform and record.

Running, resuming, replaying and forking differ only in what happens when an address is not in
the record. A journal with no ``live`` side is a replay, and can perform nothing.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import NoReturn

from rna.contracts.base import Json
from rna.contracts.escalation import Escalation
from rna.episodes.journal.divergence import Difference, Divergence, differences, same
from rna.episodes.journal.events import Event, Record
from rna.episodes.journal.forks import Parent
from rna.episodes.journal.live_calls import Call, CutShort, Live
from rna.episodes.journal.outcomes import error_of, exception_of
from rna.episodes.journal.placeholders import introduced
from rna.errors import InputError
from rna.foundation.addresses import seam_of, under
from rna.foundation.secrets import holds_secret, mask
from rna.foundation.values import clean_text, digest, dumps, map_text, to_json

Redact = Callable[[str], str]
Body = Callable[[], Awaitable[object]]


class Paused(Exception):
    """This branch can go no further for now, while others may."""


class Suspended(Paused):
    """It waits for a decision."""


class EndOfRecord(Paused):
    """A replay has reached the point where an unfinished episode stopped."""


class Diverged(Exception):
    def __init__(self, divergence: Divergence) -> None:
        super().__init__(str(divergence))
        self.divergence = divergence


class CodeAbsent(InputError):
    """Going on needs the application's own tools or models."""


def redactor(hook: Redact | None) -> Callable[[Json], Json]:
    def by_hook(text: str) -> str:
        assert hook is not None
        try:
            return clean_text(hook(mask(text)))
        except Exception as error:  # its message may quote the text
            raise InputError(
                f"redact= failed with {type(error).__name__}, so the text was not recorded. "
                "Make it return a string for any string, then resume the episode."
            ) from None

    def masked(value: Json) -> Json:
        if isinstance(value, str):
            return mask(value)
        return map_text(value, mask) if holds_secret(dumps(value)) else value

    return masked if hook is None else lambda value: map_text(value, by_hook)


class Journal:
    """``with_application`` says that the application's code is at hand, so a replay runs it all."""

    def __init__(
        self,
        record: Record,
        live: Live | None = None,
        *,
        parent: Parent | None = None,
        redact: Redact | None = None,
        with_application: bool = True,
    ) -> None:
        self.record, self.live, self.with_application = record, live, with_application
        self.redact = redactor(redact)
        self.served_whole: dict[str, str] = {}
        self.decided: list[Escalation] = []
        """The escalations whose decisions this run has reached."""
        self.stopped: Exception | None = None
        """Why the run cannot go on. It is raised again by every call, so nothing can swallow it."""
        self._parent = parent
        self._asked: set[str] = set()

    async def call(self, address: str, request: object, call: Call) -> Json:
        """A leaf: a model, a tool or a read."""
        asked = self._ask(address, request)
        event = self._recorded(address, asked)
        if event is None:
            live = self._live(address, asked)
            try:
                if address in self.record.intents:
                    event = live.lost(self.record.intents[address])
                elif (data := self._inherited(address, asked, call.name, call.write)) is not None:
                    event = live.writer.append(call.kind, address, data)
                elif call.perform is None or not (
                    self.with_application or live.cancelled or call.kind == "read"
                ):
                    raise self._absent(address)
                else:
                    event = await live.perform(address, self._stored(asked), call, self.redact)
            except Exception as error:
                self._stop(error)
        return _served(event)

    async def enclose(
        self,
        address: str,
        request: object,
        body: Body | None,
        *,
        kind: str,
        name: str,
        by: str | None = None,
        pure: bool = False,
        redacted: bool = False,
    ) -> Json:
        """A composite, recorded after its leaves. ``body`` is None where its code is absent.

        ``by`` identifies the code and its settings. A ``pure`` body is run again even on resume.
        A ``redacted`` one has redacted its own result, sparing the fields that steer the machine.
        """
        asked = self._ask(address, request)
        event = self._recorded(address, asked)
        if event is None and self.live is not None:
            event = self._inherited_whole(address, asked, name, self.live, absent=body is None)
            pure = False
        if event is not None:
            again = pure if self.live else self.with_application or event.data.get("by") == by
            # What a fork took whole was made by its parent's code, or by a person. A seam that
            # had to be cut short would only hang again.
            if body is None or not again or "from" in event.data or "cut_short" in event.data:
                self.served_whole[address] = kind
                return _served(event)
        if body is None:
            self._live(address, asked)
            self._stop(self._absent(address))
        outcome = await self._enter(address, body, bounded=kind == "seam" and event is None)
        try:
            stored = dict(outcome)
            if "error" in outcome:
                stored["error"] = outcome["error"] | {
                    "message": self.redact(outcome["error"]["message"])
                }
            elif not redacted:
                stored["result"] = self.redact(outcome["result"])
            if event is None:
                data = {"name": name, **({"by": by} if by else {}), **self._stored(asked), **stored}
                data |= introduced(outcome, stored)
                added = self._live(address, asked).writer.append(kind, address, data)
        except Paused:
            raise
        except Exception as error:
            self._stop(error)
        if event is None:
            return _served(added)
        recorded = {key: event.data[key] for key in ("result", "error") if key in event.data}
        if not (same(recorded, outcome) or same(recorded, stored)):
            self._diverge(address, f"{name} gives another result", differences(recorded, stored))
        return _served(event)

    async def _enter(self, address: str, body: Body, *, bounded: bool) -> dict[str, Json]:
        try:
            work = self.live.bounded(address, body) if bounded and self.live else body()
            outcome = {"result": to_json(await work)}
        except Paused:
            raise
        except CutShort as halt:
            outcome = {"error": error_of(halt), "cut_short": True}
        except Exception as error:
            outcome = {"error": error_of(error)}
        if self.stopped is not None:
            raise self.stopped
        return outcome

    def note(
        self,
        address: str,
        request: object,
        observe: Callable[[Live], object],
        *,
        kind: str,
        **more: Json,
    ) -> Event:
        """Something that only the driver knows, such as the time or a person's decision."""
        asked = self._ask(address, request)
        event = self._recorded(address, asked)
        if event is not None:
            return event
        live = self._live(address, asked)
        result = to_json(observe(live))
        try:
            return live.writer.append(
                kind, address, {**more, **self._stored(asked), "result": result}
            )
        except Exception as error:
            self._stop(error)

    def supplies(self, address: str, request: object, write: str | None = None) -> bool:
        """Whether this is a fork that takes the call's result from elsewhere."""
        if (event := self.record.asked(address)) is not None:
            return "from" in event.data
        return self._inherited(address, to_json(request), "", write) is not None

    def check_consumed(self) -> None:
        """At the end of a replay: a recorded call that was never asked for is a divergence too."""
        for address in {**self.record.intents, **self.record.results}:
            if address not in self._asked and not any(under(address, p) for p in self.served_whole):
                self._diverge(address, "the record has this call, and nothing asked for it")

    def _ask(self, address: str, request: object) -> Json:
        if self.stopped is not None:
            raise self.stopped
        if address in self._asked:
            raise InputError(f"Two calls have the address {address}. Give each its own key.")
        self._asked.add(address)
        return to_json(request)

    def _stored(self, asked: Json) -> dict[str, Json]:
        """A request is its own digest, unless redaction changed it."""
        stored = self.redact(asked)
        return (
            {"request": stored}
            if stored is asked or stored == asked
            else {"request": stored, "digest": digest(asked)}
        )

    def _recorded(self, address: str, asked: Json) -> Event | None:
        earlier = self.record.asked(address)
        if earlier is not None and not _matches(earlier, asked):
            found = differences(earlier.data["request"], self.redact(asked), "request")
            self._diverge(address, "the request differs from the recorded one", found)
        return self.record.results.get(address)

    def _live(self, address: str, asked: Json) -> Live:
        if self.live is None:
            if not self.record.complete:
                raise EndOfRecord(address)
            new = Difference(path="request", recorded="(absent)", now=self.redact(asked))
            self._diverge(address, "this call is not in the record", (new,))
        return self.live

    def _from_parent(self, address: str, asked: Json) -> Event | None:
        if self._parent is None or (event := self._parent.result(address)) is None:
            return None
        return event if _matches(self._parent.record.asked(address) or event, asked) else None

    def _inherited(
        self, address: str, asked: Json, name: str, write: str | None = None
    ) -> dict[str, Json] | None:
        if self._parent is None:
            return None
        if (override := self._parent.override(address)) is not None:
            return {"name": name, **self._stored(asked), **override}
        if write is not None and (outcome := self._parent.write(write, address, asked["args"])):
            return {"name": name, **self._stored(asked), **outcome}
        event = self._from_parent(address, asked)
        return None if event is None else self._parent.copy(event)

    def _inherited_whole(
        self, address: str, asked: Json, name: str, live: Live, *, absent: bool
    ) -> Event | None:
        if self._parent is not None and self._parent.override(address) is not None:
            return live.writer.append("seam", address, self._inherited(address, asked, name) or {})
        event, parent = self._from_parent(address, asked), self._parent
        if parent is None or event is None:
            return None
        # Permissions are settled afresh wherever there is a policy to ask.
        settled = parent.precedes(event) and event.kind != "permission"
        if not (absent or settled or parent.lends(event)):
            return None
        for inner in parent.record.results.values():
            if under(inner.address, address) and inner.address not in self.record.results:
                live.writer.append(inner.kind, inner.address, parent.copy(inner))
        return self.record.results[address]

    def _absent(self, address: str) -> CodeAbsent:
        return CodeAbsent(
            f"Going on from {address} needs the application's own agent. "
            "Name it with --app module:agent."
        )

    def _diverge(self, address: str, message: str, found: tuple[Difference, ...] = ()) -> NoReturn:
        divergence = Divergence(
            address=address, seam=seam_of(address), message=message, differences=found
        )
        self._stop(Diverged(divergence))

    def _stop(self, error: Exception) -> NoReturn:
        self.stopped = self.stopped or error
        raise self.stopped


def _matches(event: Event, asked: Json) -> bool:
    return same(event.data["request"], asked) or event.data.get("digest") == digest(asked)


def _served(event: Event) -> Json:
    if "error" in event.data:
        raise exception_of(event.data["error"])
    result = event.data["result"]
    # The caller gets its own copy, so that changing it cannot change the record.
    return result if isinstance(result, str) else _copied(result)


def _copied(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value
