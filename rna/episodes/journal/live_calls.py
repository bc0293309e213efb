"""Performing a call for real: admit it, commit its intent, run it, settle and record it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.escalation import Decision
from rna.episodes import telemetry
from rna.episodes.budget.ledger import Ledger, Reservation
from rna.episodes.driver.cancellation import cancelled_by
from rna.episodes.driver.writer import Writer
from rna.episodes.journal.events import Event
from rna.episodes.journal.outcomes import Outcome, Perform, attempt, error_of, failure
from rna.episodes.journal.placeholders import introduced
from rna.errors import CallFailed, Halted
from rna.foundation.values import to_json

_ONE_CALL = Cost(calls=1)
_NOTHING = Cost()
_GRACE_SECONDS = 1.0


class CutShort(Halted):
    """A seam was waiting on something of its own when the episode was halted."""


@dataclass(frozen=True)
class Call:
    """How to perform a leaf call. None of it matters to one that is served."""

    kind: str
    name: str
    perform: Perform | None
    reserve: Cost | None = None
    timeout: float | None = None
    wait: float = 0
    writes: bool = False
    write: str | None = None
    """A write's identity, by which a fork finds its outcome in the parent."""
    operation: str | None = None
    forbid: Callable[[], str | None] | None = None
    """Asked just before performing, for a reason not to."""
    gate: Callable[[], AbstractAsyncContextManager[object]] | None = None
    """A concurrency or rate limit, held for the call and waited for outside its timeout."""
    raises: tuple[type[Exception], ...] = ()
    """A read's errors that are not recorded, and leave the episode to be resumed."""


def _counted(cost: Cost | None) -> Cost:
    return (
        _ONE_CALL
        if cost is None
        else cost
        if cost.calls == 1
        else cost.model_copy(update={"calls": 1})
    )


class Live:
    """What only a driver has: the writer, the ledger, the inbox and the clock."""

    def __init__(self, writer: Writer, ledger: Ledger, decisions: dict[str, Decision]) -> None:
        self.writer, self.ledger, self.decisions = writer, ledger, decisions
        self.cancelled: Decision | None = None
        self._interruptible: dict[asyncio.Timeout, float] = {}  # each with its grace
        self._writing: set[asyncio.Event] = set()

    async def writes_finished(self) -> None:
        for write in list(self._writing):
            await write.wait()

    def cancel(self, decision: Decision) -> None:
        """Refuse new calls and cut short those in flight, except writes, whose outcome matters."""
        if self.cancelled is None:
            self.cancelled = decision
            for limit, grace in self._interruptible.items():
                if not limit.expired():
                    limit.reschedule(asyncio.get_running_loop().time() + grace)

    def halt(self, address: str) -> Halted | None:
        if self.cancelled is not None:
            return Halted(cancelled_by(self.cancelled), code="cancelled")
        left = self.ledger.seconds_left(address)
        return _out_of_time() if left is not None and left <= 0 else None

    @asynccontextmanager
    async def _until_halted(self, address: str) -> AsyncIterator[None]:
        if halt := self.halt(address):
            raise halt
        try:
            async with asyncio.timeout(self.ledger.seconds_left(address)) as limit:
                self._interruptible[limit] = 0
                try:
                    yield
                finally:
                    del self._interruptible[limit]
        except TimeoutError:
            raise self.halt(address) or _out_of_time() from None

    async def bounded(self, address: str, body: Callable[[], Awaitable[object]]) -> object:
        """Run a seam. After a halt its calls fail at once, and it has a moment to end by itself."""
        left = 0 if self.cancelled else self.ledger.seconds_left(address)
        limit = asyncio.timeout(None if left is None else max(0, left) + _GRACE_SECONDS)
        try:
            async with limit:
                self._interruptible[limit] = _GRACE_SECONDS
                return await body()
        except TimeoutError:
            if not limit.expired():
                raise
            halt = self.halt(address) or _out_of_time()
            raise CutShort(str(halt), code=halt.code) from None
        finally:
            del self._interruptible[limit]

    def lost(self, intent: Event) -> Event:
        """Close an intent whose driver died. It costs its reservation."""
        error = {"code": "unknown", "message": "the process stopped during the call"}
        data = {"name": intent.data["name"], "error": error, "cost": intent.data["reserve"]}
        return self.writer.append(intent.data["of"], intent.address, data)

    async def perform(
        self, address: str, asked: dict[str, Json], call: Call, redact: Callable[[Json], Json]
    ) -> Event:
        assert call.perform is not None
        if call.kind == "read":
            outcome = await attempt(call.perform, call.timeout, raises=call.raises)
            data = {"name": call.name, **asked, **_stored(outcome, redact)}
            return self.writer.append("read", address, data)
        async with AsyncExitStack() as held:
            try:
                reservation = await self._admit(address, call, held)
            except (Halted, CallFailed) as refusal:
                data = {"name": call.name, **asked, "error": redact(error_of(refusal))}
                return self.writer.append(call.kind, address, data)
            spent = _NOTHING
            if call.writes:
                self._writing.add(finished := asyncio.Event())
                held.callback(finished.set)
                held.callback(self._writing.discard, finished)
            try:
                data = await self._intend(address, asked, call, reservation.cost)
                if halt := self.halt(address):
                    return self.writer.append(call.kind, address, data | {"error": error_of(halt)})
                spent = reservation.cost
                event, spent = await self._run(address, asked, data, call, spent, redact)
                return event
            finally:
                await self.ledger.settle(reservation, spent)

    async def _admit(self, address: str, call: Call, held: AsyncExitStack) -> Reservation:
        if halt := self.halt(address):
            raise halt
        if call.forbid is not None and (reason := call.forbid()):
            raise CallFailed(reason, code="denied")
        if call.wait or call.gate is not None:
            async with self._until_halted(address):
                await asyncio.sleep(call.wait)
                if call.gate is not None:
                    await held.enter_async_context(call.gate())
        reservation = await self.ledger.reserve(
            address, call.name, _counted(call.reserve), self._until_halted
        )
        if halt := self.halt(address):
            await self.ledger.settle(reservation, _NOTHING)
            raise halt
        return reservation

    async def _intend(
        self, address: str, asked: dict[str, Json], call: Call, reserve: Cost
    ) -> dict[str, Json]:
        """Commit everything so far, with the intent if one is due. Begins the result's data."""
        data = {"name": call.name, **asked}
        if call.writes or reserve.usd != 0 or reserve.tokens:
            intent = {**data, "of": call.kind, "reserve": to_json(reserve)}
            self.writer.append("intent", address, intent)
            data = {"name": call.name}
        await self.writer.flush()
        return data

    async def _run(
        self,
        address: str,
        asked: dict[str, Json],
        data: dict[str, Json],
        call: Call,
        reserved: Cost,
        redact: Callable[[Json], Json],
    ) -> tuple[Event, Cost]:
        assert call.perform is not None
        operation = call.operation or ("chat" if call.kind == "model" else "execute_tool")
        episode_id = self.writer.lease.episode_id
        with telemetry.operation(operation, call.name, episode_id, address) as span:
            began = time.perf_counter()
            if call.writes:
                outcome = await attempt(call.perform, call.timeout, writes=True)
            else:
                try:
                    async with self._until_halted(address):
                        outcome = await attempt(call.perform, call.timeout)
                except Halted as halt:
                    outcome = failure(halt.code, str(halt))
            seconds = time.perf_counter() - began
            spent = reserved if outcome.cost is None else _counted(outcome.cost)
            data |= _stored(outcome, redact)
            data |= {"cost": {"calls": 1} if spent is _ONE_CALL else to_json(spent)}
            data["ms"] = round(seconds * 1000)
            if self.ledger.is_overrun(reserved, spent):
                data["overrun"] = True
            span.called(data, asked["request"], spent, seconds)
        return self.writer.append(call.kind, address, data), spent


def _stored(outcome: Outcome, redact: Callable[[Json], Json]) -> dict[str, Json]:
    if outcome.error is not None:
        message = redact(said := outcome.error["message"])
        return {"error": {**outcome.error, "message": message}, **introduced(said, message)}
    result = redact(outcome.value)
    return {"result": result, **introduced(outcome.value, result)}


def _out_of_time() -> Halted:
    return Halted("out of budget: the time allowed has passed", code="budget")
