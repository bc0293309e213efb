"""Routes about the server and the store as a whole."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query

from rna.contracts.base import Frozen
from rna.contracts.principal import Principal
from rna.episodes import Audit, ErrorRate
from rna.errors import NotAllowedError
from rna.rollout import Report, Rollouts
from rna.server.access import Anyone, Reader
from rna.server.guard import GuardedRoute
from rna.server.trends import Trends, trends
from rna.text.times import moment, zone_of

router = APIRouter(route_class=GuardedRoute, tags=["overview"])


class Identity(Frozen):
    """`agent` is the one that this server runs, or null where it only reviews."""

    principal: Principal
    agent: str | None


class Overview(Frozen):
    """`audit` covers every label so far, whatever the period."""

    trends: Trends
    audit: ErrorRate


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
    return Overview(
        trends=trends(caller.store, moment(since, zone)[0], zone, tenant, agent),
        audit=Audit(caller.store).error_rate(tenant=tenant, agent=agent),
    )


@router.get("/rollouts")
def list_rollouts(caller: Reader) -> list[Report]:
    """Each endpoint's stage, with the old code and rna side by side."""
    if caller.principal.tenant is not None:
        raise NotAllowedError("A rollout spans tenants. Ask with a key that has no tenant.")
    rollouts = Rollouts(caller.store)
    return [rollouts.report(setting.endpoint) for setting in rollouts.endpoints()]
