"""A position in a journal: the `Context` that seams get, with what the machine also needs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from rna.contracts.base import Json
from rna.contracts.budget import Cost
from rna.contracts.escalation import Decision, Escalation, EscalationKind
from rna.contracts.principal import Principal
from rna.episodes.driver.cancellation import cancelled_by
from rna.episodes.journal.events import now, to_time
from rna.episodes.journal.journal import EndOfRecord, Journal, Suspended
from rna.episodes.journal.live_calls import Call, Live
from rna.episodes.journal.outcomes import Perform, error_of, exception_of, gather_in_order
from rna.errors import Halted
from rna.foundation import addresses
from rna.foundation.values import digest


class Waiting(Suspended):
    def __init__(self, *escalations: Escalation) -> None:
        super().__init__()
        self.escalations = escalations


@dataclass(frozen=True, slots=True)
class Cursor:
    """``root_id`` is the episode whose record this is; a sub-agent has its own ``episode_id``."""

    journal: Journal
    root_id: str
    episode_id: str
    principal: Principal
    address: str = ""
    on_text: Callable[[str | None], None] | None = None
    """Set for a planner whose reply is streamed. Its children do not inherit it."""

    def at(self, key: str) -> str:
        return f"{self.address}/{key}" if self.address else key

    def child(self, key: str) -> Cursor:
        return Cursor(self.journal, self.root_id, self.episode_id, self.principal, self.at(key))

    async def call(
        self,
        key: str,
        request: object,
        perform: Perform,
        *,
        name: str,
        kind: Literal["model", "tool", "read"] = "model",
        reserve: Cost | None = None,
        timeout: float | None = None,
        wait: float = 0,
    ) -> Json:
        call = Call(kind, name, perform, reserve, timeout, wait)
        return await self.journal.call(self.at(key), request, call)

    async def gather(self, *branches: Awaitable[Json]) -> list[Json]:
        return await gather_in_order(branches)

    def route(self, key: str, to: str, why: str | None = None, *, admit: bool = True) -> None:
        """Record a route. Cancellation and the deadline take effect here too, as `Halted`."""

        def halted(live: Live) -> Json:
            halt = live.halt(self.address) if admit else None
            return halt and self.journal.redact(error_of(halt))

        request = {"to": to, "why": why} if why else {"to": to}
        if error := self.journal.note(self.at(key), request, halted, kind="route").data["result"]:
            raise exception_of(error)

    def escalate(
        self, key: str, kind: EscalationKind, reason: str, seconds: float, **about: object
    ) -> Decision:
        """A person's decision, or `Waiting` until there is one."""
        address = self.at(key)

        def opened(_: Live) -> Json:
            created = to_time(now())
            name = "esc-" + digest([self.root_id, address])[:16]
            return {"id": name, "created": created, "expires": created + timedelta(seconds=seconds)}

        asked = {
            "kind": kind,
            "reason": reason,
            **{k: v for k, v in about.items() if v is not None},
        }
        event = self.journal.note(address, asked, opened, kind="escalation")
        escalation = Escalation(
            **event.data["request"],
            **event.data["result"],
            episode_id=self.root_id,
            address=address,
        )
        live, record = self.journal.live, self.journal.record
        decision = live and (live.cancelled or live.decisions.get(escalation.id))
        if decision is None and addresses.join(address, addresses.DECISION) not in record.results:
            if live is None and not record.complete:
                raise EndOfRecord(address)
            raise Waiting(escalation)
        event = self.journal.note(
            addresses.join(address, addresses.DECISION),
            {},
            lambda _: decision,
            kind="decision",
            name=escalation.id,
        )
        decided = Decision.model_validate(event.data["result"])
        self.journal.decided.append(escalation.model_copy(update={"decision": decided}))
        if decided.choice == "cancel":
            raise Halted(cancelled_by(decided), code="cancelled")
        return decided
