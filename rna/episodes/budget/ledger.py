"""The budget: reserve the worst case before a call, then settle. Derived from the record."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from decimal import Decimal

from rna.contracts.budget import Allowance, Budget, Cost
from rna.contracts.principal import Principal
from rna.episodes.budget import allowances
from rna.episodes.journal.events import Record, now, to_time
from rna.episodes.storage.database import Database
from rna.errors import Halted
from rna.foundation.addresses import under

Interruptible = Callable[[str], AbstractAsyncContextManager[None]]
_NOTHING = Cost()


def _amounts(cost: Cost) -> dict[str, Decimal | int]:
    return {"usd": cost.usd or 0, "tokens": cost.tokens, "calls": cost.calls}


def _shown(unit: str, amount: Decimal | int) -> str:
    return f"${Decimal(amount).normalize():f}" if unit == "usd" else f"{amount} {unit}"


@dataclass
class _Account:
    """The episode's budget, or a sub-agent's, which covers the addresses under ``prefix``."""

    prefix: str
    budget: Budget
    deadline: float | None
    spent: dict[str, Decimal | int] = field(default_factory=lambda: _amounts(_NOTHING))
    open: dict[str, Decimal | int] = field(default_factory=lambda: _amounts(_NOTHING))

    def short_of(self, cost: Cost, *, counting_open: bool) -> str | None:
        for unit, amount in _amounts(cost).items():
            limit = getattr(self.budget, unit)
            if limit is not None and amount:
                used = self.spent[unit] + (self.open[unit] if counting_open else 0)
                if used + amount > limit:
                    return (
                        f"may need {_shown(unit, amount)}, and {_shown(unit, max(0, limit - used))}"
                        f" of the budget of {_shown(unit, limit)} is left"
                    )
        return None


def _move(totals: dict[str, Decimal | int], cost: Cost, sign: int) -> None:
    for unit, amount in _amounts(cost).items():
        totals[unit] += sign * amount


@dataclass(frozen=True)
class Reservation:
    cost: Cost
    accounts: list[_Account]
    holders: list[allowances.Holder]
    day: str


class Ledger:
    def __init__(self, record: Record, database: Database) -> None:
        self._record = record
        self._database = database
        self._accounts: list[_Account] = []
        self._holders: list[tuple[str, allowances.Holder]] = []
        self._overrun = any(event.data.get("overrun") for event in record.events)
        self._open = 0
        self._released = asyncio.Event()
        self._settled = asyncio.Event()

    def limit(self, prefix: str, budget: Budget, principal: Principal, since: int) -> None:
        """Hold the calls under ``prefix``, which began at event ``since``, to ``budget``."""
        if budget == Budget():
            return
        deadline = None
        if budget.seconds is not None:
            deadline = time.monotonic() + budget.seconds - self._record.active_seconds(since)
        account = _Account(prefix, budget, deadline)
        for event, cost in self._record.charges(prefix):
            intent = self._record.intents.get(event.address)
            if cost.estimated and intent is not None:
                cost = Cost.model_validate(intent.data["reserve"])
            _move(account.spent, cost, 1)
        self._accounts.append(account)
        self._holders += [(prefix, each) for each in allowances.holders_of(budget, principal)]

    def seconds_left(self, address: str) -> float | None:
        deadlines = [
            account.deadline
            for account in self._accounts
            if account.deadline is not None and under(address, account.prefix)
        ]
        return min(deadlines) - time.monotonic() if deadlines else None

    async def reserve(
        self, address: str, name: str, cost: Cost, interruptible: Interruptible
    ) -> Reservation:
        """Waits while only open reservations are in the way. Raises `Halted` if more is."""
        accounts = [account for account in self._accounts if under(address, account.prefix)]
        holders = allowances.merged(
            each for prefix, each in self._holders if under(address, prefix)
        )
        while True:
            self._refuse_outright(name, cost, accounts, holders)
            change = self._released
            if not any(account.short_of(cost, counting_open=True) for account in accounts):
                day = to_time(now()).date().isoformat() if holders else ""
                reservation = Reservation(cost, accounts, holders, day)
                change = self._settled
                if (exceeded := await self._take(reservation)) is None:
                    return reservation
                if not (self._open or change.is_set()):
                    raise Halted(f"out of budget: {exceeded} cannot cover {name}", code="budget")
            async with interruptible(address):
                await change.wait()

    def _refuse_outright(
        self, name: str, cost: Cost, accounts: list[_Account], holders: list[allowances.Holder]
    ) -> None:
        limits: list[Allowance] = [account.budget for account in accounts]
        limits += [holder.limit for holder in holders]
        if cost.usd is None and any(limit.usd is not None for limit in limits):
            raise Halted(
                f"{name} has no known price, so a budget in dollars cannot cover it. Give it one: "
                "Chat(model, price=Price(input=..., output=...)), in dollars per million tokens",
                code="budget",
            )
        metered = any(limit.usd is not None or limit.tokens is not None for limit in limits)
        if self._overrun and metered and (cost.usd != 0 or cost.tokens):
            raise Halted(
                f"budget overrun: a call cost more than was reserved, so {name} was not called",
                code="budget",
            )
        for account in accounts:
            if short := account.short_of(cost, counting_open=False):
                raise Halted(f"out of budget: {name} {short}", code="budget")

    async def _take(self, reservation: Reservation) -> str | None:
        """Gives the name of a daily budget that cannot cover it, and then takes nothing."""
        cost, holders, database = reservation.cost, reservation.holders, self._database
        for account in reservation.accounts:
            _move(account.open, cost, 1)
        if holders:
            exceeded = await database.run(
                allowances.reserve, database, holders, reservation.day, cost
            )
            if exceeded:
                self._close(reservation, _NOTHING)
                return exceeded
        self._open += 1
        return None

    def is_overrun(self, reserved: Cost, spent: Cost) -> bool:
        if spent.estimated or reserved is spent:
            return False
        dearer = reserved.usd is not None and (spent.usd or 0) > reserved.usd
        return dearer or 0 < reserved.tokens < spent.tokens

    async def settle(self, reservation: Reservation, spent: Cost) -> None:
        """A cost that is only an estimate counts as all that was reserved."""
        reserved = reservation.cost
        self._overrun |= self.is_overrun(reserved, spent)
        counted = reserved if spent.estimated and reserved.estimated else spent
        try:
            if reservation.holders:
                await self._database.run(
                    allowances.settle,
                    self._database,
                    reservation.holders,
                    reservation.day,
                    reserved,
                    counted,
                )
        finally:
            self._open -= 1
            self._close(reservation, counted)
            self._settled.set()
            self._settled = asyncio.Event()

    def _close(self, reservation: Reservation, spent: Cost) -> None:
        for account in reservation.accounts:
            _move(account.open, reservation.cost, -1)
            _move(account.spent, spent, 1)
        self._released.set()
        self._released = asyncio.Event()
