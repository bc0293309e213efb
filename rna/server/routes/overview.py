"""Routes about the server and the store as a whole."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query

from rna.contracts.base import Frozen
from rna.contracts.principal import Principal
from rna.episodes import Audit, ErrorRate
from rna.errors import NotAllowedError
from rna.evals import Backtest, read_backtest, stored_backtests
from rna.rollout import Report, Rollouts
from rna.server.access import Anyone, Caller, Reader
from rna.server.guard import GuardedRoute
from rna.server.reports.trends import Trends, trends
from rna.text.times import moment, zone_of

router = APIRouter(route_class=GuardedRoute, tags=["overview"])


class Identity(Frozen):
    """`agent` is the one that this server runs, or null where it only reviews."""

    principal: Principal
    agent: str | None


class Overview(Frozen):
    """Both cover the episodes that started from `since` until now."""

    trends: Trends
    audit: ErrorRate


class BacktestName(Frozen):
    name: str
    updated: datetime


@router.get("/me")
async def get_identity(caller: Anyone) -> Identity:
    """Who the server takes you for."""
    agent = caller.service.agent
    return Identity(principal=caller.principal, agent=agent.name if agent else None)


@router.get("/overview")
def get_overview(
    caller: Reader,
    since: Annotated[str, Query(max_length=64)] = "7d",
    tz: Annotated[str, Query(max_length=64)] = "UTC",
    agent: Annotated[str | None, Query(max_length=256)] = None,
    tenant: Annotated[str | None, Query(min_length=1, max_length=256)] = None,
) -> Overview:
    """Outcomes, cost and latency over time, and the audited error rate."""
    zone, tenant = zone_of(tz), caller.tenant(tenant)
    start = moment(since, zone)[0]
    return Overview(
        trends=trends(caller.store, start, zone, tenant, agent),
        audit=Audit(caller.store).error_rate(tenant=tenant, agent=agent, since=start),
    )


@router.get("/rollouts")
def list_rollouts(caller: Reader) -> list[Report]:
    """Each endpoint's stage, with the old code and rna side by side."""
    _require_every_tenant(caller, "A rollout")
    rollouts = Rollouts(caller.store)
    return [rollouts.report(setting.endpoint) for setting in rollouts.endpoints()]


@router.get("/backtests")
def list_backtests(caller: Reader) -> list[BacktestName]:
    """The runs of `rna backtest` under this server's `RNA_HOME`, newest first."""
    _require_every_tenant(caller, "A backtest")
    return [BacktestName(name=name, updated=at) for name, at in stored_backtests().items()]


@router.get("/backtests/{name}")
def get_backtest(name: str, caller: Reader) -> Backtest:
    """What the change altered, worst first, as far as the run has got."""
    _require_every_tenant(caller, "A backtest")
    return read_backtest(caller.store, name)


def _require_every_tenant(caller: Caller, what: str) -> None:
    if caller.principal.tenant is not None:
        raise NotAllowedError(f"{what} spans tenants. Ask with a key that has no tenant.")
