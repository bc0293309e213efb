"""Routes for what waits on a person: escalations, and the audit sample."""

from __future__ import annotations

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, StrictBool

from rna.contracts.base import Frozen, Json
from rna.contracts.escalation import Choice, Escalation
from rna.contracts.evidence import Evidence
from rna.contracts.principal import Principal
from rna.contracts.result import Result
from rna.contracts.tool import ToolSpec
from rna.contracts.updates import Gathered, Update
from rna.episodes import Audit, Episode, Review
from rna.episodes.driver import is_own, is_requester
from rna.episodes.storage import Summary
from rna.foundation import addresses
from rna.foundation.addresses import under
from rna.runtime import replay_episode
from rna.server.access import Decider, DeciderOrRequester, Reviewer
from rna.server.guard import Given, GuardedRoute
from rna.server.responses import PENDING, reply

router = APIRouter(route_class=GuardedRoute, tags=["reviewing"])

DECISION_SECONDS = 20
"""How long the reply to a decision waits for the episode's next result."""


class EscalationDetail(Frozen):
    """An escalation, with what it takes to decide it. `question` is the asking agent's.

    `own` says that you made the request, and so can only reject it. A confirmation is the other
    way round: only its requester can approve it, and `can_confirm` says that you are they.
    """

    escalation: Escalation
    question: str
    principal: Principal
    agent: str
    tool: ToolSpec | None
    evidence: tuple[Evidence, ...]
    own: bool
    can_confirm: bool = False


class DecisionBody(Given):
    """An edit takes one of `args`, `result`, `answer` and `claim`, by the escalation's kind."""

    choice: Choice
    reason: str | None = Field(default=None, max_length=10_000)
    args: dict[str, Json] | None = None
    result: Json = None
    answer: str | None = None
    claim: str | None = None

    def edit(self) -> dict[str, Json]:
        given = {k: v for k, v in self if k not in ("choice", "reason") and v is not None}
        # Null is a result too, but generated clients also send it for every unused field.
        if not given and self.choice == "edit" and "result" in self.model_fields_set:
            return {"result": None}
        return given


class AuditLabel(Given):
    correct: StrictBool
    note: str | None = Field(default=None, max_length=10_000)


@router.get("/escalations")
def list_escalations(
    caller: Reviewer,
    pending: Annotated[bool, Query(description="False adds those that are settled.")] = True,
    episode_id: Annotated[str | None, Query(max_length=256)] = None,
    tenant: Annotated[str | None, Query(min_length=1, max_length=256)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 200,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Escalation]:
    """Oldest first, each with the exact arguments or the proposed answer."""
    return caller.store.escalations(
        pending=pending,
        tenant=caller.tenant(tenant),
        episode_id=episode_id,
        limit=limit,
        offset=offset,
    )


@router.get("/escalations/{escalation_id}")
async def get_escalation(escalation_id: str, caller: Reviewer) -> EscalationDetail:
    """One escalation, with its question and the evidence that had been gathered."""
    escalation = await run_in_threadpool(caller.escalation, escalation_id)
    root = await run_in_threadpool(caller.episode, escalation.episode_id)
    asking = _asking(root, escalation.address)
    agent, confirms = asking.agent, escalation.kind == "confirmation"
    return EscalationDetail(
        escalation=escalation,
        question=asking.question,
        principal=asking.principal,
        agent=agent.name,
        tool=next((spec for spec in agent.tools if spec.name == escalation.tool), None),
        evidence=await _evidence(asking),
        own=not confirms and is_own(root, escalation, caller.principal),
        can_confirm=confirms and is_requester(root, caller.principal),
    )


def _asking(root: Episode, address: str) -> Episode:
    """The innermost sub-agent that ``address`` is in, or else the root."""
    found = root
    for event in root.events:
        if event.kind == "child" and under(address, prefix := addresses.parent(event.address)):
            found = Episode(event.data["result"], root.record, prefix)
    return found


async def _evidence(episode: Episode) -> tuple[Evidence, ...]:
    if episode.result is not None:
        return episode.result.evidence
    # A sub-agent that waits has no result in the record, and its root numbers evidence otherwise.
    updates: list[Update] = []
    await replay_episode(episode, listener=updates.append)
    own = [u for u in updates if isinstance(u, Gathered) and u.episode_id == episode.id]
    return own[-1].evidence if own else ()


@router.post("/escalations/{escalation_id}/decision", response_model=Result, responses=PENDING)
async def decide_escalation(
    escalation_id: str, body: DecisionBody, caller: DeciderOrRequester
) -> Response:
    """Approve, edit or reject. 202 says that the decision is stored, and its effect is to come.

    Your own confirmation needs only `episodes:run`.
    """
    service = caller.service
    service.workload.require_open()
    escalation = await run_in_threadpool(caller.escalation, escalation_id)
    episode = await run_in_threadpool(caller.episode, escalation.episode_id)
    await service.engine_of(episode).decide(
        escalation.id, body.choice, caller.principal, body.reason, body.edit()
    )
    task = service.workload.start(service.carry_on(episode))
    await asyncio.wait([task], timeout=DECISION_SECONDS)
    if service.queue is not None:
        task.cancel()  # it only watches
    # Whatever went wrong after this point, the decision stands, so no error may say otherwise.
    worked = task.done() and not task.cancelled() and task.exception() is None
    return reply(episode.id, task.result() if worked else None)


@router.get("/audit")
def list_audit_sample(
    caller: Reviewer, limit: Annotated[int, Query(ge=1, le=500)] = 200
) -> list[Summary]:
    """Answered episodes that were drawn at random, and wait for a label. Oldest first."""
    return Audit(caller.store).pending(tenant=caller.tenant(), limit=limit)


@router.post("/audit/{episode_id}")
def label_audit_sample(episode_id: str, body: AuditLabel, caller: Decider) -> Review:
    """Say whether a sampled answer is correct. The labels give the live error rate."""
    root = caller.summary(episode_id).episode_id
    return Audit(caller.store).review(
        root, correct=body.correct, by=caller.principal, note=body.note
    )
