"""Daily spending per principal and tenant, shared by every process on the store."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rna.contracts.budget import Allowance, Budget, Cost
from rna.contracts.principal import Principal
from rna.episodes.storage.database import Database
from rna.episodes.storage.index import nano_usd
from rna.episodes.storage.schema import allowances


@dataclass(frozen=True)
class Holder:
    """``key`` is a hash, so that these rows name nobody after an erasure."""

    name: str
    key: str
    limit: Allowance


def holders_of(budget: Budget, principal: Principal) -> list[Holder]:
    candidates = [
        (
            "the principal's daily budget",
            [principal.tenant, principal.id],
            budget.principal_per_day,
        ),
        ("the tenant's daily budget", [principal.tenant], budget.tenant_per_day),
    ]
    return [
        Holder(name, hashlib.sha256(json.dumps(who).encode()).hexdigest()[:32], limit)
        for name, who, limit in candidates
        if limit is not None
    ]


def merged(holders: Iterable[Holder]) -> list[Holder]:
    """One for each key, with the tightest limits: an agent and its sub-agent may both set one."""
    found: dict[str, Holder] = {}
    for holder in holders:
        limits = (found.setdefault(holder.key, holder).limit, holder.limit)
        tightest = {
            unit: min(
                (v for each in limits if (v := getattr(each, unit)) is not None), default=None
            )
            for unit in Allowance.model_fields
        }
        found[holder.key] = Holder(holder.name, holder.key, Allowance(**tightest))
    return list(found.values())


class _Exceeded(Exception):
    pass


def reserve(database: Database, holders: Sequence[Holder], day: str, cost: Cost) -> str | None:
    """Take ``cost`` from every holder, or from none and name the one that cannot pay."""
    wanted = {"nano_usd": nano_usd(cost.usd), "tokens": cost.tokens, "calls": 1}
    try:
        with database.write() as connection:
            for holder in holders:
                row = {"holder": holder.key, "day": day, **dict.fromkeys(wanted, 0)}
                connection.execute(database.insert_new(allowances), row)
                usd = None if holder.limit.usd is None else nano_usd(holder.limit.usd)
                limits = {
                    "nano_usd": usd,
                    "tokens": holder.limit.tokens,
                    "calls": holder.limit.calls,
                }
                after = {name: allowances.c[name] + amount for name, amount in wanted.items()}
                take = allowances.update().where(
                    allowances.c.holder == holder.key,
                    allowances.c.day == day,
                    *(
                        after[name] <= min(most, 2**63 - 1)
                        for name, most in limits.items()
                        if most is not None and wanted[name]
                    ),
                )
                if connection.execute(take.values(after)).rowcount == 0:
                    raise _Exceeded(holder.name)
    except _Exceeded as exceeded:
        return str(exceeded)
    return None


def settle(
    database: Database, holders: Sequence[Holder], day: str, reserved: Cost, spent: Cost
) -> None:
    """Give back what was reserved and not spent. After a crash, the reservation stands."""
    change = {
        "nano_usd": nano_usd(spent.usd) - nano_usd(reserved.usd),
        "tokens": spent.tokens - reserved.tokens,
        "calls": spent.calls - 1,
    }
    if any(change.values()):
        values = {name: allowances.c[name] + amount for name, amount in change.items()}
        with database.write() as connection:
            for holder in holders:
                row = (allowances.c.holder == holder.key) & (allowances.c.day == day)
                connection.execute(allowances.update().where(row).values(values))
