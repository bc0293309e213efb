"""Routes for the audit sample: what waits for a label, and the labels."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field, StrictBool

from rna.contracts.base import Frozen
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.episodes import Audit, Review
from rna.episodes.storage import Summary
from rna.server.access import Decider, Reviewer, missing
from rna.server.guard import Given, GuardedRoute
from rna.server.reports.integrity import Flaw, flaw_of

router = APIRouter(route_class=GuardedRoute, tags=["reviewing"])


class AuditLabel(Given):
    correct: StrictBool
    note: str | None = Field(default=None, max_length=10_000)


class Sample(Frozen):
    """A sampled answer with its evidence. `own` says that you asked, and so cannot label it."""

    episode_id: str
    started: datetime
    question: str
    principal: Principal
    agent: str
    result: Result | None
    label: Review | None
    own: bool
    flaw: Flaw | None


@router.get("/audit")
def list_audit_sample(
    caller: Reviewer,
    limit: Annotated[int, Query(ge=1, le=500)] = 200,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Summary]:
    """Answered episodes that were drawn at random, and wait for a label. Oldest first."""
    rows = Audit(caller.store).pending(tenant=caller.tenant(), limit=limit, offset=offset)
    return [caller.service.rows.check(caller.store, row)[0] for row in rows]


@router.get("/audit/{episode_id}")
def get_audit_sample(episode_id: str, caller: Reviewer) -> Sample:
    """One episode of the sample, with what it takes to label it, and its label if it has one."""
    audit, root = Audit(caller.store), caller.summary(episode_id).episode_id
    if not audit.is_sampled(root):
        raise missing("sampled answer", episode_id)
    episode = caller.episode(root)
    return Sample(
        episode_id=root,
        started=episode.events[0].at,
        question=episode.question,
        principal=episode.principal,
        agent=episode.agent.name,
        result=episode.result,
        label=audit.label_of(root),
        own=episode.principal.id == caller.principal.id,
        flaw=flaw_of(episode),
    )


@router.post("/audit/{episode_id}")
def label_audit_sample(episode_id: str, body: AuditLabel, caller: Decider) -> Review:
    """Say whether a sampled answer is correct. The labels give the live error rate."""
    root = caller.summary(episode_id).episode_id
    return Audit(caller.store).review(
        root, correct=body.correct, by=caller.principal, note=body.note
    )
